"""One e-mail a day to finance staff, and only when something needs a person."""

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.utils import timezone

from backoffice import cells, overview, roles
from backoffice.models import Digest, Role


@transaction.atomic
def send_if_due() -> None:
    """Safe to call at any time. If the mail server fails, the day stays open for the next call."""
    now = timezone.now()
    if now.hour < settings.DIGEST_HOUR or not Digest.objects.get_or_create(day=now.date())[1]:
        return
    needs = [each for each in (*overview.tiles(), *overview.alerts()) if each.tone == "bad"]
    addresses = [user.email for user in roles.holders(Role.FINANCE) if user.email]
    if needs and addresses:
        subject = f"ChargeOnce: {cells.count(len(needs), 'thing needs', 'things need')} a person"
        paragraphs = (
            f"{need.title}: {need.figure}\n{need.detail}\n{settings.PUBLIC_URL}{need.url}\n"
            for need in needs
        )
        send_mail(subject, "\n".join(paragraphs), None, addresses)
