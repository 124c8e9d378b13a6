"""The queue of providers' webhooks. A request stores them; a worker takes them in batches."""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from payments import crashes
from payments.documents import to_json
from payments.providers.protocol import Notification
from webhooks import processing
from webhooks.models import WebhookEvent

log = logging.getLogger(__name__)

# A batch keeps its payments locked, and the storefront's requests may be waiting for them.
BATCH = 100
FIRST_PAUSE_AFTER_CRASH = timedelta(seconds=2)

# Through the ORM, this insert would take three round trips and most of the request's time.
_STORE = """
    INSERT INTO webhooks_webhookevent (provider, event_id, type, body, received_at, due_at)
    VALUES (%(provider)s, %(event_id)s, %(type)s, %(body)s, %(now)s, %(now)s)
    ON CONFLICT ON CONSTRAINT event_id_unique_per_provider DO NOTHING
"""
# `bulk_update` would build a CASE for each row and column.
_MARK = """
    UPDATE webhooks_webhookevent AS event SET {assignments}
    FROM json_populate_recordset(NULL::webhooks_webhookevent, %(events)s) AS new
    WHERE event.id = new.id AND event.id = ANY(%(ids)s)
"""
# An event that is locked is in another batch, which will see the news once it gets the payment.
_WAKE = """
    UPDATE webhooks_webhookevent SET due_at = %(now)s WHERE id = ANY(ARRAY(
        SELECT id FROM webhooks_webhookevent WHERE awaits = ANY(%(names)s) AND awaits <> ''
        FOR UPDATE SKIP LOCKED
    ))
"""
_MARKS = ("status", "payment_id", "outcome", "processed_at", "due_at", "awaits", "tries", "crashes")
_MARK_AND_WAKE = ";".join(
    [_MARK.format(assignments=", ".join(f"{name} = new.{name}" for name in _MARKS)), _WAKE]
)


class Batch(NamedTuple):
    event_ids: list[int]
    # The providers at which it left a payment with a step to take now.
    due_providers: set[str]


def receive(provider: str, notifications: Sequence[Notification]) -> int:
    """Store those that are new, and say how many were."""
    stored = 0
    with connection.cursor() as cursor:
        for notification in notifications:
            cursor.execute(
                _STORE, vars(notification) | {"provider": provider, "now": timezone.now()}
            )
            stored += cursor.rowcount
    return stored


def process_due() -> int:
    """Handle every event that is due, and say how many there were."""
    return len({pk for batch in batches() for pk in batch.event_ids})


def batches() -> Iterator[Batch]:
    """Handle what is due, yielding after each commit."""
    while True:
        taken: list[int] = []
        try:
            batch = _process(_due(), taken)
        except Exception as error:
            if not taken or crashes.is_outage(error):
                raise
            yield from map(_process_alone, taken)
            continue
        if not taken:
            return
        yield batch


def retry(event: WebhookEvent) -> None:
    """Have a worker take the event again. That is always safe: what is known changes nothing."""
    WebhookEvent.objects.filter(pk=event.pk).update(
        status=WebhookEvent.Status.RECEIVED, due_at=timezone.now(), crashes=0
    )


def _due() -> QuerySet[WebhookEvent]:
    due = WebhookEvent.objects.filter(due_at__lte=timezone.now())
    return due.select_for_update(skip_locked=True).order_by("due_at")


def _process(due: QuerySet[WebhookEvent], taken: list[int]) -> Batch:
    """Fills `taken` first, so that after a failure the caller knows whom to suspect."""
    with transaction.atomic():
        events = sorted(due[:BATCH], key=lambda event: event.pk)
        taken += [event.pk for event in events]
        if not events:
            return Batch([], set())
        effects = processing.apply(events)
        marks = [{name: getattr(event, name) for name in ("id", *_MARKS)} for event in events]
        values: dict[str, Any] = {"events": to_json(marks), "ids": taken, "now": timezone.now()}
        with connection.cursor() as cursor:
            cursor.execute(_MARK_AND_WAKE, values | {"names": list(effects.heard_of)})
    return Batch(taken, effects.due_providers)


def _process_alone(event_id: int) -> Batch:
    try:
        return _process(_due().filter(pk=event_id), [])
    except Exception as error:
        if crashes.is_outage(error):
            raise
        log.exception("Could not process the webhook event %s.", event_id)
        _set_aside(event_id, error)
        return Batch([event_id], set())


@transaction.atomic
def _set_aside(event_id: int, error: Exception) -> None:
    event = _due().filter(pk=event_id).first()
    if event is None:  # Another worker has taken it since.
        return
    event.outcome = f"Processing failed with {type(error).__name__}."
    event.status, event.awaits = WebhookEvent.Status.FAILING, ""
    event.due_at = timezone.now() + FIRST_PAUSE_AFTER_CRASH * 2**event.crashes
    event.crashes += 1
    if event.crashes >= crashes.BEFORE_STAFF:
        event.status, event.due_at = WebhookEvent.Status.PARKED, None
        crashes.tell_staff(
            # A retry that fails again must be heard of, even if the first concern is resolved.
            f"webhook:{event.pk}:{event.tries}",
            provider=event.provider,
            payment_id=event.payment_id,
            summary=f"The webhook {event} ({event.type}) keeps failing with "
            f"{type(error).__name__}. It is parked until someone retries it.",
            evidence={"webhook_event": event.pk},
        )
    event.tries += 1
    event.save(update_fields=_MARKS)
