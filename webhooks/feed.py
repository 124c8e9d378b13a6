"""Each storefront's events, in an order that a reader can follow without ever missing one."""

from typing import NamedTuple

from django.db import connection
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from payments import refusals
from payments.models import Event, Storefront

# More than a page, so that a reader who leaves some unpublished is always told to come back.
BATCH = 1000

# Publishers take turns under a lock that writers never ask for, so positions become visible in
# order. As one message this is one transaction, which no stalled process can keep open.
_PUBLISH = """
    SELECT pg_advisory_xact_lock(hashtext('chargeonce.feed'), %(storefront)s::integer);
    WITH waiting AS (
        SELECT ARRAY(
            SELECT serial FROM payments_event
            WHERE storefront_id = %(storefront)s AND position IS NULL
            ORDER BY serial LIMIT %(batch)s
        ) AS serials
    ), published AS (
        UPDATE payments_event
        SET position = array_position((TABLE waiting), serial) + (
            SELECT coalesce(max(position), 0) FROM payments_event
            WHERE storefront_id = %(storefront)s AND position IS NOT NULL
        )
        WHERE serial = ANY((TABLE waiting)::bigint[])
        RETURNING serial
    )
    INSERT INTO webhooks_delivery (event_id, storefront_id, queued_at, due_at)
    SELECT serial, storefront.id, %(now)s, %(now)s FROM published, payments_storefront AS storefront
    WHERE storefront.id = %(storefront)s AND storefront.webhook_url <> ''
"""


class Page(NamedTuple):
    # Each event's JSON.
    bodies: list[str]
    has_more: bool


def publish(storefront_id: int) -> None:
    """Give the events that have committed their positions, and queue their deliveries."""
    with connection.cursor() as cursor:
        cursor.execute(
            _PUBLISH, {"storefront": storefront_id, "batch": BATCH, "now": timezone.now()}
        )


def publish_all() -> None:
    waiting = Event.objects.filter(storefront=OuterRef("pk"), position=None).order_by("serial")
    behind = Storefront.objects.alias(first=Subquery(waiting.values("serial")[:1]))
    for storefront_id in behind.filter(first__isnull=False).values_list("pk", flat=True):
        publish(storefront_id)


def read(storefront_id: int, *, limit: int, after: str | None = None) -> Page:
    publish(storefront_id)
    events = Event.objects.filter(storefront_id=storefront_id, position__isnull=False)
    position = 0
    if after:
        try:
            position = events.values_list("position", flat=True).get(id=after) or 0
        except Event.DoesNotExist:
            raise refusals.NotFound("after: this storefront has no event with that id.") from None
    following = events.filter(position__gt=position).order_by("position")
    bodies = list(following.values_list("body", flat=True)[: limit + 1])
    return Page(bodies[:limit], has_more=len(bodies) > limit)
