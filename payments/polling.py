"""Finds the payments whose next step is due, and drives them. This is also crash recovery: a
process that dies mid-call leaves a payment that falls due when its lease ends."""

import logging
from datetime import timedelta
from functools import cache, partial

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from payments import orchestrator, store, timing
from payments.lanes import Lane
from payments.models import Concern, Payment, ProviderState

log = logging.getLogger(__name__)

LANE_WIDTH = 16
# From one sweep to the next. The first second after an outage can spend it on top of its own.
ALLOWANCE_KEPT = timedelta(seconds=0.5)
CRASHES_BEFORE_STAFF = 5


@cache
def lane(provider: str) -> Lane[str]:
    return Lane(
        provider, width=LANE_WIDTH, claim=partial(claim, provider), work=partial(advance, provider)
    )


def claim(provider: str, limit: int) -> list[str]:
    """The longest overdue first, and no faster than POLLS_PER_SECOND across all workers."""
    due = Payment.objects.filter(due_provider=provider, due_at__lte=timezone.now())
    if not due.exists():
        return []
    interval = timedelta(seconds=1) / settings.POLLS_PER_SECOND
    with transaction.atomic():
        state, _ = ProviderState.objects.select_for_update().get_or_create(provider=provider)
        now = timezone.now()
        start = now - max(ALLOWANCE_KEPT, interval)
        start = max(start, min(state.polled_until or start, now))
        limit = min(limit, (now - start) // interval)
        batch = due.select_for_update(skip_locked=True, no_key=True).order_by("due_at")[:limit]
        ids = list(batch.values_list("pk", flat=True))
        Payment.objects.filter(pk__in=ids).update(due_at=now + timing.lease())
        state.polled_until = start + interval * len(ids)
        state.save(update_fields=["polled_until"])
    return ids


def advance(provider: str, payment_id: str) -> None:
    try:
        case = store.load(payment_id)
        orchestrator.drive(case, calling=lambda attempt: attempt.provider == provider)
    except (OperationalError, InterfaceError):
        raise  # The database is away, which is not this payment's fault.
    except Exception as error:
        log.exception("Could not advance %s.", payment_id, extra={"payment": payment_id})
        _set_aside(payment_id, error)


def _set_aside(payment_id: str, error: Exception) -> None:
    with transaction.atomic():
        payment = Payment.objects.select_for_update(no_key=True).get(pk=payment_id)
        payment.crashes += 1
        payment.due_at = timezone.now() + timing.watch_delay(payment.crashes - 1)
        payment.save(update_fields=["crashes", "due_at"])
        if payment.crashes >= CRASHES_BEFORE_STAFF:
            Concern.objects.get_or_create(
                identity=f"{Concern.Kind.PROCESSING_FAILED}:{payment_id}",
                defaults={
                    "kind": Concern.Kind.PROCESSING_FAILED,
                    "provider": payment.provider,
                    "payment": payment,
                    "amount": payment.amount,
                    "currency": payment.currency,
                    "summary": f"Its next step keeps failing with {type(error).__name__}.",
                },
            )
