"""What the hot paths say to PostgreSQL. A new line here is a cost on every request."""

import os
import re
from contextlib import contextmanager

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from payments import health, polling
from payments.models import ProviderState
from sandbox.stack import databases
from tests.harness import card
from webhooks import inbox

SIGN_IN, FIND_KEY = "SELECT apikey", "SELECT idempotencykey"
STORE_ANSWER = "UPDATE idempotencykey"
LOAD = "SELECT payment"  # With its attempts, operations and disputes, in one message.
PUBLISH = "SELECT event"  # Takes a lock and numbers the new events, in one message.


@pytest.fixture(autouse=True)
def steady_conditions(monkeypatch):
    """They are read once a second, not once a request."""
    monkeypatch.setattr(health, "conditions", lambda: health.Conditions(frozenset(), {}))


@contextmanager
def round_trips():
    """Filled on leaving. Django's query log has BEGIN and COMMIT, which no cursor gets to see."""
    trips = []
    with CaptureQueriesContext(connection) as queries:
        yield trips
    trips += [describe(query["sql"]) for query in queries]


def describe(sql):
    if written := re.findall(r"(\w+)_rows =>", sql):
        return f"write {' '.join(sorted(written))}"
    table = re.search(r"(?:payments|webhooks)_([a-z]+)", sql)
    return f"{sql.split()[0]} {table[1]}" if table else sql


def test_a_payment_takes_two_reads_and_four_commits(shop):
    with round_trips() as trips:
        assert shop.pay().status_code == 201
    assert trips == [
        SIGN_IN,
        FIND_KEY,
        "write attempt idempotencykey payment",
        "write attempt event exchange operation payment",
        "write attempt event exchange operation payment",
        STORE_ANSWER,
    ]


def test_a_replay_takes_two_reads(shop):
    first = shop.pay()
    with round_trips() as trips:
        assert first.again().content == first.content
    assert trips == [SIGN_IN, FIND_KEY]


def test_reading_a_payment_takes_two_reads(shop):
    payment = shop.pay().json()
    with round_trips() as trips:
        assert shop.read(payment) == payment
    assert trips == [SIGN_IN, "SELECT payment"]


@pytest.mark.parametrize("payments", [1, 10])
def test_a_list_takes_two_reads_however_long(shop, payments):
    for number in range(payments):
        shop.pay(reference=f"order-{number}")
    with round_trips() as trips:
        assert len(shop.get("/v1/payments").json()["results"]) == payments
    assert trips == [SIGN_IN, "SELECT payment"]


def test_the_feed_publishes_then_finds_its_place_and_reads(shop):
    shop.pay()
    last = shop.get("/v1/events").json()["results"][-1]
    shop.pay(reference="order-2")
    with round_trips() as trips:
        assert len(shop.get("/v1/events", after=last["id"]).json()["results"]) == 2
    assert trips == [SIGN_IN, PUBLISH, "SELECT event", "SELECT event"]


def test_a_sweep_with_nothing_due_is_one_read(shop):
    shop.pay()
    with round_trips() as trips:
        assert polling.claim("stripe", polling.LANE_WIDTH) == []
    assert trips == ["SELECT payment"]


@pytest.mark.parametrize("payments", [1, 3])
def test_a_sweep_claims_its_payments_together_then_commits_twice_for_each(shop, workers, payments):
    ProviderState.objects.create(provider="stripe")
    for number in range(payments):
        assert shop.pay(card("stripe", "3ds"), reference=f"order-{number}").status_code == 202
    workers.clock.shift(60)
    with round_trips() as trips:
        for payment_id in polling.claim("stripe", polling.LANE_WIDTH):
            polling.advance("stripe", payment_id)
    take_turns = ["SELECT providerstate", "UPDATE providerstate"]
    claim = ["SELECT payment", *take_turns, "BEGIN", "SELECT payment", "UPDATE payment", "COMMIT"]
    lookup = [LOAD, "write attempt payment", *take_turns, "write attempt exchange payment"]
    assert trips == claim + lookup * payments


def test_a_refund_loads_its_payment_once(shop):
    payment = shop.pay().json()
    with round_trips() as trips:
        assert shop.do("refunds", payment, amount=100).status_code == 201
    assert trips == [
        SIGN_IN,
        "SELECT payment",
        FIND_KEY,
        "BEGIN",
        LOAD,
        "write attempt idempotencykey operation payment",
        "COMMIT",
        "write attempt event exchange operation payment",
        STORE_ANSWER,
    ]


def test_taking_in_a_webhook_is_one_insert(shop, workers, stripe):
    shop.pay()
    with round_trips() as trips:
        assert workers.post_webhook("stripe", stripe.take_webhooks()[0]).status_code == 200
    assert trips == ["INSERT webhookevent"]


@pytest.mark.parametrize("payments", [1, 10])
def test_a_batch_of_webhooks_takes_as_many_trips_as_one(shop, workers, adyen, payments):
    paying = [shop.pay(card("adyen"), reference=f"order-{n}").json() for n in range(payments)]
    for delivery in adyen.take_webhooks():
        workers.post_webhook("adyen", delivery)
    with round_trips() as trips:
        inbox.process_due()
    assert {shop.read(payment)["status"] for payment in paying} == {"captured"}
    assert trips == [
        "BEGIN",
        "SELECT webhookevent",
        "SELECT attempt",
        LOAD,
        "write attempt event operation payment",
        "UPDATE webhookevent",
        "COMMIT",
        "BEGIN",
        "SELECT webhookevent",
        "COMMIT",
    ]


def test_connections_that_the_server_has_closed_cost_no_request(shop):
    payment = shop.pay().json()
    connection.close()
    with databases.connect(os.environ["DATABASE_URL"]) as outsider:
        ended = outsider.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = %s AND backend_type = 'client backend'",
            [connection.settings_dict["NAME"]],
        )
        assert ended.rowcount
    assert shop.read(payment) == payment
