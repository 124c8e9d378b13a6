"""Finds the payments whose next step is due, and drives them. This is also crash recovery: a
process that dies mid-call leaves a payment that falls due when its lease ends."""

import logging
from functools import cache, partial

from django.db import transaction
from django.utils import timezone

from payments import allowance, crashes, orchestrator, store, timing
from payments.lanes import Lane
from payments.models import Payment

log = logging.getLogger(__name__)

LANE_WIDTH = 16


@cache
def lane(provider: str) -> Lane[str]:
    return Lane(
        provider, width=LANE_WIDTH, claim=partial(claim, provider), work=partial(advance, provider)
    )


def claim(provider: str, limit: int) -> list[str]:
    """The longest overdue first, as far as the provider's allowance goes."""
    due = Payment.objects.filter(due_provider=provider, due_at__lte=timezone.now())
    wanted = due[:limit].count()
    if not (granted := wanted and allowance.payments_to_take_up(provider, wanted)):
        return []
    with transaction.atomic():
        batch = due.select_for_update(skip_locked=True, no_key=True).order_by("due_at")[:granted]
        ids = list(batch.values_list("pk", flat=True))
        Payment.objects.filter(pk__in=ids).update(due_at=timezone.now() + timing.lease())
    return ids


def advance(provider: str, payment_id: str) -> None:
    try:
        case = store.load(payment_id)
        orchestrator.drive(case, calling=lambda attempt: attempt.provider == provider)
    except Exception as error:
        if crashes.is_outage(error):
            raise
        log.exception("Could not advance %s.", payment_id, extra={"payment": payment_id})
        _set_aside(payment_id, error)


def _set_aside(payment_id: str, error: Exception) -> None:
    with transaction.atomic():
        payment = Payment.objects.select_for_update(no_key=True).get(pk=payment_id)
        payment.crashes += 1
        payment.due_at = timezone.now() + timing.watch_delay(payment.crashes - 1)
        payment.save(update_fields=["crashes", "due_at"])
        if payment.crashes == crashes.BEFORE_STAFF:
            crashes.tell_staff(
                # A later run of crashes must be heard of, even if the first concern is resolved.
                f"{payment_id}:{payment.revision}",
                provider=payment.provider,
                payment=payment,
                amount=payment.amount,
                currency=payment.currency,
                summary=f"Its next step keeps failing with {type(error).__name__}.",
            )
