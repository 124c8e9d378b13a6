"""The one queue of things that need a person."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from payments.models import Attempt, Concern, Payment
from payments.models.calls import OPEN
from payments.money import Money
from reconciliation.models import Mismatch

# Concerns copied in one transaction.
BATCH = 500

_CAUSES = {
    Concern.Kind.UNKNOWN_OUTCOME: "The provider's answer was lost, and no lookup, webhook or "
    "report has told us since.",
    Concern.Kind.HOLD_NOT_RELEASED: "The provider refused our cancel, or never answered it.",
    Concern.Kind.AMOUNT_DIFFERS: "Someone captured or refunded in the provider's dashboard.",
    Concern.Kind.UNTRUSTED_NEWS: "Another account or mode sends its webhooks here.",
    Concern.Kind.LATE_CAPTURE: "A hold that we had given up on was captured at the provider, by "
    "hand or by an automatic capture setting.",
    Concern.Kind.CAPTURE_FAILED: "The card scheme rejected a capture that the provider had taken.",
    Concern.Kind.REFUND_FAILED: "The shopper's card or account can no longer receive it.",
    Concern.Kind.DUPLICATE_REFUND: "The provider ran one request twice.",
    Concern.Kind.REFUND_AND_DISPUTE: "The shopper went to the bank before seeing the refund.",
    Concern.Kind.CONTRADICTION: "The provider finished something that was taken to have failed.",
    Concern.Kind.PROCESSING_FAILED: "A fault of ours, or a message in a form that we do not know.",
}


class AlreadyClosed(Exception):
    """Someone else got there first. The message says who."""


def open_mismatches() -> QuerySet[Mismatch]:
    return Mismatch.objects.filter(status=Mismatch.Status.OPEN)


def resolve(mismatch_id: int, *, resolution: str, by: str, reason: str) -> Mismatch:
    """Raises AlreadyClosed. Call it first in the transaction that acts, and that acts only once."""
    return _close(mismatch_id, Mismatch.Status.RESOLVED, resolution, by, reason)


def write_off(mismatch_id: int, *, by: str, reason: str) -> Mismatch:
    """Raises AlreadyClosed."""
    return _close(mismatch_id, Mismatch.Status.WRITTEN_OFF, "Written off", by, reason)


def assign(mismatch_id: int, owner: User | None) -> None:
    Mismatch.objects.filter(pk=mismatch_id).update(owner=owner)


def _close(mismatch_id: int, status: str, resolution: str, by: str, reason: str) -> Mismatch:
    if not by.strip() or not reason.strip():
        raise ValueError("Closing a mismatch takes a name and a reason.")
    won = (
        open_mismatches()
        .filter(pk=mismatch_id)
        .update(
            status=status,
            resolution=resolution,
            resolved_by=by,
            reason=reason,
            resolved_at=timezone.now(),
        )
    )
    mismatch = Mismatch.objects.get(pk=mismatch_id)
    if not won:
        closer = f"by {mismatch.resolved_by}" if mismatch.resolved_by else "by itself"
        raise AlreadyClosed(f"This mismatch has already been closed {closer}.")
    return mismatch


def clear(mismatches: QuerySet[Mismatch], reason: str) -> None:
    """Close those that no longer need anyone."""
    mismatches.filter(status=Mismatch.Status.OPEN).update(
        status=Mismatch.Status.CLEARED, reason=reason, resolved_at=timezone.now()
    )


def take_in_concerns() -> None:
    """Queue what `payments` has sent to staff, and clear what it has settled since."""
    while _copy_batch() == BATCH:
        pass
    unknown = open_mismatches().filter(kind=Concern.Kind.UNKNOWN_OUTCOME, attempt__isnull=False)
    still_open = Q(operation__status__in=OPEN) | Q(operation=None, attempt__status__in=OPEN)
    clear(unknown.exclude(still_open), "The outcome is now known.")
    holds = open_mismatches().filter(kind=Concern.Kind.HOLD_NOT_RELEASED)
    clear(holds.filter(attempt__released_at__isnull=False), "The hold has been released.")
    clear(holds.filter(attempt__amount_captured__gt=0), "The hold has been captured.")


@transaction.atomic
def _copy_batch() -> int:
    waiting = Concern.objects.filter(queued=False).select_related("payment", "attempt")
    locked = waiting.select_for_update(skip_locked=True, no_key=True, of=["self"])
    if concerns := list(locked.order_by("pk")[:BATCH]):
        Mismatch.objects.bulk_create(map(_from_concern, concerns), ignore_conflicts=True)
        Concern.objects.filter(pk__in=[concern.pk for concern in concerns]).update(queued=True)
    return len(concerns)


def _from_concern(concern: Concern) -> Mismatch:
    kind, ours, theirs = concern.kind, {}, concern.evidence
    if (payment := concern.payment) and (attempt := concern.attempt):
        ours = {
            "order": payment.reference,
            "amount": str(payment.money),
            "status": payment.status,
            "payment_reference": attempt.provider_reference,
        }
        if kind == Concern.Kind.LATE_CAPTURE:
            taken = str(Money(concern.amount, concern.currency))
            theirs = theirs | {"amount": taken, "payment_reference": attempt.provider_reference}
            ours["payment_reference"] = payment.provider_reference
            if _is_paid_besides(payment, attempt):
                kind = Mismatch.Kind.DUPLICATE_CHARGE
    return Mismatch(
        identity=f"concern:{concern.identity}",
        kind=kind,
        provider=concern.provider,
        amount=concern.amount,
        currency=concern.currency,
        summary=concern.summary,
        cause=_CAUSES.get(Concern.Kind(concern.kind), ""),
        ours=ours,
        theirs=theirs,
        created_at=concern.created_at,
        payment_id=concern.payment_id,
        attempt_id=concern.attempt_id,
        operation_id=concern.operation_id,
        concern=concern,
    )


def _is_paid_besides(payment: Payment, attempt: Attempt) -> bool:
    same_order = Attempt.objects.filter(
        payment__storefront=payment.storefront_id, payment__reference=payment.reference
    )
    return same_order.filter(amount_captured__gt=0).exclude(pk=attempt.pk).exists()
