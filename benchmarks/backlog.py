"""Workers return from an outage to stored webhooks and overdue lookups.

The peer is a tenth of the backlog. Lookups and deliveries must go on while it drains.
"""

import time
from datetime import UTC, datetime
from typing import Any

import orjson
from psycopg import Connection

from benchmarks import stripe_objects, webhooks
from benchmarks.arena import Arena
from benchmarks.measuring import Figures, Result, expect, expect_within, interleave
from sandbox.stack import databases
from sandbox.stack.ports import http_url
from sandbox.stack.processes import wait_for

# One of them changes the payment. More payments would take longer to make than to drain.
EVENTS_PER_PAYMENT = 10
# At the default POLLS_PER_SECOND these last about as long as the backlog.
EVENTS_PER_LOOKUP = 125
LIMITS: Figures = {
    # Beat sweeps twice a second, so work that waits this long is being starved.
    "longest_lookup_gap_s": 2,
    "longest_delivery_wait_s": 2,
    # What Stripe allows one endpoint.
    "most_lookups_in_a_second": 25,
}
DRAIN_SECONDS = 600
# Asking more often would compete with the workers.
ASK_EVERY_SECONDS = 0.1

_STORE = (
    "COPY webhooks_webhookevent (provider, event_id, type, body, received_at, due_at) FROM STDIN"
)
OWE_LOOKUPS = """
    WITH owed AS (
        UPDATE payments_attempt SET stale_since = now() WHERE provider_reference = ANY(%s)
        RETURNING payment_id
    )
    UPDATE payments_payment SET due_at = now(), due_provider = 'stripe' WHERE id IN (TABLE owed)
"""
_OTHER_WORK = """
    SELECT EXISTS (SELECT FROM payments_attempt WHERE stale_since IS NOT NULL)
        OR EXISTS (SELECT FROM payments_event WHERE position IS NULL)
        OR EXISTS (SELECT FROM webhooks_delivery WHERE status <> 'delivered')
"""
_LOOKUPS = """
    SELECT count(*), extract(epoch FROM max(started_at - previous)), max(in_a_second) FROM (
        SELECT started_at, lag(started_at, 1, %(since)s) OVER earlier AS previous,
            count(*) OVER (earlier RANGE '1 second' PRECEDING) AS in_a_second
        FROM payments_exchange WHERE purpose = 'lookup' AND started_at > %(since)s
        WINDOW earlier AS (ORDER BY started_at)
    ) AS lookups
"""
_DELIVERIES = """
    SELECT count(*), extract(epoch FROM max(started_at - created_at))
    FROM payments_event JOIN webhooks_deliverytry ON delivery_id = serial
    WHERE created_at > %(since)s
"""


def run(arena: Arena, *, quick: bool) -> Result:
    events = 10_000 if quick else 100_000
    receiver = webhooks.chargeonce(arena)
    with databases.connect(receiver.service.database_url) as database:
        shop = f"{http_url(arena.stub_port)}/shop"
        database.execute("UPDATE payments_storefront SET webhook_url = %s", [shop])
        sides = {
            "peer": lambda: _play(arena, receiver, database, events // 10),
            "ours": lambda: _play(arena, receiver, database, events),
        }
        return Result.of_sides("events a second", interleave(sides, rounds=1))


def _play(
    arena: Arena, receiver: webhooks.Receiver, database: Connection[Any], events: int
) -> Figures:
    def is_idle(query: str) -> bool:
        time.sleep(ASK_EVERY_SECONDS)
        return database.execute(query).fetchone() == (False,)

    def settles(query: str) -> None:
        expect("The workers finished", wait_for(lambda: is_idle(query), DRAIN_SECONDS), True)

    service = receiver.service
    captured = receiver.hold(events // EVENTS_PER_PAYMENT)
    overdue = receiver.hold(events // EVENTS_PER_LOOKUP)
    with service.turn():
        settles(_OTHER_WORK)
    before = receiver.stored()
    _store(database, webhooks.capture_in_dashboard(arena, captured))
    database.execute(OWE_LOOKUPS, [overdue])
    since = {"since": service.value("SELECT now()")}
    with service.turn() as cpu:
        started = time.monotonic()
        settles(receiver.busy)
        figures = {"rate": events / (time.monotonic() - started)} | cpu.per(events)
        settles(_OTHER_WORK)
    [(lookups, longest_gap, peak)] = database.execute(_LOOKUPS, since)
    [(delivered, longest_wait)] = database.execute(_DELIVERIES, since)
    paid = service.value(receiver.count, captured, receiver.captured)
    expect("Captures, deliveries", (paid, delivered), (len(captured), len(captured)))
    expect("Lookups", lookups, len(overdue))
    receiver.expect_stored(before, applied=len(captured), stale=events - len(captured))
    figures |= {
        "longest_lookup_gap_s": float(longest_gap),
        "most_lookups_in_a_second": peak,
        "longest_delivery_wait_s": float(longest_wait),
    }
    expect_within(LIMITS, figures)
    return figures


def _store(database: Connection[Any], news: list[stripe_objects.Json]) -> None:
    """In laps over all the payments, so that each event of a batch locks another one.

    A payment's authorization is repeated until the lap of its capture, and its capture from then
    on. Neighbours are captured in different laps, so every batch has its share of changes.
    """
    payments = len(news) // 2
    pairs = list(zip(news[:payments], news[payments:], strict=True))
    with database.cursor() as cursor, cursor.copy(_STORE) as copy:
        for lap in range(EVENTS_PER_PAYMENT):
            for number, (held, captured) in enumerate(pairs):
                event = held if lap < number % EVENTS_PER_PAYMENT else captured
                body, now = orjson.dumps(event, option=orjson.OPT_INDENT_2), datetime.now(UTC)
                event_id = f"{event['id']}_{lap}"
                copy.write_row(("stripe", event_id, event["type"], body.decode(), now, now))
