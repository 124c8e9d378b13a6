"""Any order and any repetition of a payment's webhooks ends in the same state and totals."""

import itertools
from functools import partial

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from payments.models import Event
from tests.harness import at_once, card, concerns
from webhooks import inbox

names = (f"order-{number}" for number in itertools.count())

# What can happen at the provider to a captured payment, each a call on its simulator.
HAPPENINGS = {
    "refund": lambda simulator, name: simulator.dashboard_refund(name, 4_000),
    "refund the rest": lambda simulator, name: simulator.dashboard_refund(name),
    "refund fails": lambda simulator, name: simulator.fail_refund(name),
    "dispute": lambda simulator, name: simulator.open_dispute(name, 1_000),
    "won": lambda simulator, name: simulator.close_dispute(name, won=True),
    "lost": lambda simulator, name: simulator.close_dispute(name, won=False),
    "refund retried": lambda simulator, name: simulator.retry_refund(name),
}
# Each story, and the status, amount refunded and amount disputed in which it ends.
STORIES = [
    ([], ("captured", 0, 0)),
    (["refund", "refund"], ("captured", 8_000, 0)),
    (["refund", "refund the rest"], ("refunded", 10_000, 0)),
    (["refund", "refund the rest", "refund fails"], ("captured", 4_000, 0)),
    (["dispute", "won", "refund"], ("captured", 4_000, 0)),
    (["refund", "dispute", "lost"], ("captured", 4_000, 1_000)),
]
REFUND_TRIED_AGAIN = {"stripe": "refund the rest", "adyen": "refund retried"}


def unanswered_payment(shop, simulator, provider):
    """A payment of which we know nothing but what the webhooks will say."""
    name = next(names)
    simulator.script("authorize", "reply_lost")
    payment = shop.pay(card(provider), reference=name, capture="manual").json()
    simulator.dashboard_capture(name)
    return payment


def hear_only_webhooks(workers):
    for _ in range(6):
        inbox.process_due()
        workers.clock.shift(20)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_order_and_repetition(shop, workers, simulator, provider, data):
    again = (
        ["refund the rest", "refund fails", REFUND_TRIED_AGAIN[provider]],
        ("refunded", 10_000, 0),
    )
    story, end = data.draw(st.sampled_from([*STORIES, again]))
    random = data.draw(st.randoms(use_true_random=True))
    payment = unanswered_payment(shop, simulator, provider)
    for happening in story:
        workers.clock.shift(2)
        HAPPENINGS[happening](simulator, payment["reference"])

    deliveries = simulator.take_webhooks()
    deliveries += random.choices(deliveries, k=3)
    random.shuffle(deliveries)
    for delivery in deliveries:
        assert workers.post_webhook(provider, delivery).status_code == 200
        if random.random() < 0.7:
            inbox.process_due()
    hear_only_webhooks(workers)

    found = shop.read(payment)
    assert (found["status"], found["amount_refunded"], found["amount_disputed"]) == end
    assert found["amount_captured"] == 10_000
    assert Event.objects.filter(payment=payment["id"], type="payment.captured").count() == 1


@pytest.mark.parametrize("turns", list(itertools.permutations(range(3))), ids=str)
def test_authorized_captured_refunded_five_times_at_once(shop, workers, simulator, provider, turns):
    simulator.script("authorize", "reply_lost")
    payment = shop.pay(card(provider), capture="manual").json()
    stages = [simulator.take_webhooks()]
    for happen in (simulator.dashboard_capture, simulator.dashboard_refund):
        happen("order-1")
        stages.append(simulator.take_webhooks())

    def deliver(stage):
        statuses = {workers.post_webhook(provider, delivery).status_code for delivery in stage}
        inbox.process_due()
        return statuses

    for turn in turns:
        assert at_once(*[partial(deliver, stages[turn])] * 5) == [{200}] * 5
    hear_only_webhooks(workers)

    found = shop.read(payment)
    assert (found["status"], found["amount_captured"], found["amount_refunded"]) == (
        "refunded",
        10_000,
        10_000,
    )
    versions = [
        orjson.loads(event.body)["payment"]["version"] for event in Event.objects.order_by("serial")
    ]
    assert (versions, concerns()) == (sorted(versions), [])
