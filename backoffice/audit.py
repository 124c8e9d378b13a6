"""Who did what. PostgreSQL refuses to change or delete an entry."""

from typing import Any

from axes.signals import user_locked_out
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.db import models
from django.dispatch import receiver

from backoffice.models import AuditEntry, Decision
from payments.models import Payment


def record(
    actor: User | str, action: str, subject: models.Model | None = None, *, detail: str = ""
) -> None:
    entry = AuditEntry(actor=str(actor), action=action, detail=detail)
    if subject:
        entry.subject_type, entry.subject_id = subject._meta.label_lower, str(subject.pk)
        entry.subject_name = str(subject)
        entry.payment = subject if isinstance(subject, Payment) else None
    entry.save()


def record_decision(actor: User, action: str, decision: Decision, reason: str, detail: str) -> None:
    AuditEntry.objects.create(
        actor=actor.username,
        action=action,
        subject_type=decision.subject_type,
        subject_id=decision.subject_id,
        subject_name=decision.subject_name,
        payment_id=decision.payment_id,
        reason=reason,
        detail=detail,
    )


def history(subject: models.Model) -> models.QuerySet[AuditEntry]:
    entries = AuditEntry.objects.filter(
        subject_type=subject._meta.label_lower, subject_id=str(subject.pk)
    )
    return entries.order_by("pk")


@receiver(user_logged_in)
def _signed_in(user: User, **_: Any) -> None:
    record(user, "Sign in")


@receiver(user_login_failed)
def _refused(credentials: dict[str, str], **_: Any) -> None:
    _record_if_known(credentials.get("username", ""), "Sign-in refused")


@receiver(user_locked_out)
def _locked_out(username: str, **_: Any) -> None:
    _record_if_known(username, "Locked out")


def _record_if_known(username: str, action: str) -> None:
    # Anything else may be a password typed into the wrong box.
    if User.objects.filter(username=username).exists():
        record(username, action)
