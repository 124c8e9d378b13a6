"""Sends events to storefronts, at least once each, in a lane per storefront."""

import random
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connection
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from payments import crashes
from payments.documents import to_json
from payments.lanes import Lane
from payments.models import Storefront
from webhooks import endpoints
from webhooks.models import Delivery, DeliveryStatus, DeliveryTry

LANE_WIDTH = 8
# One thread sends this many in a row and records them together, which saves most of the SQL.
PARCEL = 25

FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(hours=6)
# Covers an endpoint that breaks on a Friday evening.
GIVE_UP_AFTER = timedelta(days=3)

# Every event passes through both of these, so each is one round trip.
_CLAIM = """
    WITH claimed AS (
        UPDATE webhooks_delivery SET due_at = %(leased_until)s WHERE event_id = ANY(ARRAY(
            SELECT event_id FROM webhooks_delivery
            WHERE storefront_id = %(storefront)s AND due_at <= %(now)s
            ORDER BY due_at, event_id LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING event_id, queued_at, failures
    )
    SELECT serial, id, body, queued_at, failures
    FROM claimed JOIN payments_event ON serial = event_id ORDER BY serial
"""
# Once the lease has been taken over, or staff have resent it, only the try is ours to record.
_RECORD = """
    INSERT INTO webhooks_deliverytry
        (delivery_id, url, started_at, duration_ms, status, reply_excerpt, error)
    SELECT delivery_id, url, started_at, duration_ms, status, reply_excerpt, error
    FROM json_populate_recordset(NULL::webhooks_deliverytry, %(tries)s);
    UPDATE webhooks_delivery AS delivery
    SET status = new.status, failures = new.failures, due_at = new.due_at
    FROM json_populate_recordset(NULL::webhooks_delivery, %(deliveries)s) AS new
    WHERE delivery.event_id = new.event_id AND delivery.event_id = ANY(%(serials)s)
        AND delivery.due_at = %(leased_until)s
"""


class Letter(NamedTuple):
    serial: int
    event_id: str
    body: str
    queued_at: datetime
    failures: int


class Parcel(NamedTuple):
    storefront: Storefront
    letters: list[Letter]
    # No send begins later, so that the last one ends well within the lease.
    send_until: datetime
    leased_until: datetime


@cache
def lane(storefront_id: int) -> Lane[Parcel]:
    name = f"storefront-{storefront_id}"
    return Lane(name, width=LANE_WIDTH, claim=partial(claim, storefront_id), work=send)


def storefronts_due() -> list[int]:
    """Deliveries to a storefront whose URL was removed wait until it has one again."""
    queue = Delivery.objects.filter(storefront=OuterRef("pk"), due_at__isnull=False)
    first_due_at = Subquery(queue.order_by("due_at").values("due_at")[:1])
    listening = Storefront.objects.exclude(webhook_url="").alias(due_at=first_due_at)
    return list(listening.filter(due_at__lte=timezone.now()).values_list("pk", flat=True))


def claim(storefront_id: int, parcels: int) -> list[Parcel]:
    """The longest overdue first. If this process dies, they fall due again when the lease ends."""
    storefront = Storefront.objects.get(pk=storefront_id)
    if not storefront.webhook_url:
        return []
    now, timeout = timezone.now(), settings.DELIVERY_TIMEOUT
    send_until, leased_until = now + timeout / 2, now + timeout * 2
    values: dict[str, Any] = {"storefront": storefront_id, "limit": parcels * PARCEL, "now": now}
    with connection.cursor() as cursor:
        cursor.execute(_CLAIM, values | {"leased_until": leased_until})
        letters = [Letter(*row) for row in cursor.fetchall()]
    shares = (letters[first::parcels] for first in range(parcels))
    return [Parcel(storefront, share, send_until, leased_until) for share in shares if share]


def send(parcel: Parcel) -> None:
    connection.close()  # Back to the pool: a slow storefront must not starve it.
    url, secret = parcel.storefront.webhook_url, parcel.storefront.webhook_secret
    tries: dict[int, DeliveryTry] = {}
    for letter in parcel.letters:
        if timezone.now() > parcel.send_until:
            break
        made = endpoints.post(url, secret, event_id=letter.event_id, body=letter.body)
        made.delivery_id = letter.serial
        tries[letter.serial] = made
    _record(parcel, tries)


def resend(deliveries: QuerySet[Delivery]) -> int:
    """Send again now, however they ended, with three more days of retries. Says how many."""
    now = timezone.now()
    return deliveries.update(status=DeliveryStatus.PENDING, queued_at=now, due_at=now, failures=0)


def _record(parcel: Parcel, tries: dict[int, DeliveryTry]) -> None:
    states = [_state_after(letter, tries.get(letter.serial)) for letter in parcel.letters]
    # Staff hear first: if we die in between, the last try is merely made again.
    if any(state["status"] == DeliveryStatus.GIVEN_UP for state in states):
        _tell_staff(parcel.storefront)
    values: dict[str, Any] = {
        "tries": to_json([vars(made) | {"_state": None} for made in tries.values()]),
        "deliveries": to_json(states),
        "serials": [letter.serial for letter in parcel.letters],
        "leased_until": parcel.leased_until,
    }
    with connection.cursor() as cursor:
        cursor.execute(_RECORD, values)


def _state_after(letter: Letter, made: DeliveryTry | None) -> dict[str, Any]:
    now, last_try_at = timezone.now(), letter.queued_at + GIVE_UP_AFTER
    failures = letter.failures + (made is not None and not made.succeeded)
    if made is None:  # There was no time for it.
        status, due_at = DeliveryStatus.PENDING, now
    elif made.succeeded:
        status, due_at = DeliveryStatus.DELIVERED, None
    elif now >= last_try_at:
        status, due_at = DeliveryStatus.GIVEN_UP, None
    else:
        # The jitter keeps what failed together from coming back together.
        wait = min(FIRST_WAIT * 3 ** min(letter.failures, 10), LONGEST_WAIT)
        status = DeliveryStatus.PENDING
        due_at = min(now + wait * random.uniform(0.8, 1), last_try_at)
    return {"event_id": letter.serial, "status": status, "failures": failures, "due_at": due_at}


def _tell_staff(storefront: Storefront) -> None:
    """Once a day for each storefront, since a dead endpoint fails every one of its events."""
    crashes.tell_staff(
        f"deliveries:{storefront.pk}:{timezone.now().date()}",
        summary=f"We gave up sending events to {storefront} after {GIVE_UP_AFTER.days} days. "
        "They are still in its feed. Resend them once its endpoint works.",
        evidence={"storefront": storefront.pk},
    )
