"""The judge can fail. Each story is clean as the service stands, and is caught once the defence
that it tests has been taken away. The taking away happens here: the service has no such switch."""

import uuid

import pytest
from django.db import connection
from django.test import TransactionTestCase

from payments import agenda, standing
from payments.door import sends
from payments.providers.facts import Failure, FailureCode, Refused, Unknown
from payments.providers.transport import Transport
from sandbox.chaos.judge import Offence
from tests.harness import Workers, card
from tests.sandbox.chaos.witness import offences


def paid(shop, provider):
    payment = shop.pay(card(provider)).json()
    shop.settle()
    return payment


def a_refund_is_resent(shop, simulators):
    payment = paid(shop, "adyen")
    simulators["adyen"].script("refund", "reply_lost")
    shop.do("refunds", payment, amount=3_000)
    shop.workers.run(webhooks=False)


def the_shopper_reloads(shop, simulators):
    shop.pay()
    shop.pay()


def the_shop_retries_a_refund_that_it_was_told_failed(shop, simulators):
    payment = paid(shop, "stripe")
    simulators["stripe"].script("refund", "reply_lost")
    if shop.do("refunds", payment, amount=3_000, reference="return-1").status_code == 402:
        shop.do("refunds", payment, amount=3_000, reference="return-1")


def an_authorization_lands_after_the_order_was_paid_another_way(shop, simulators):
    simulators["stripe"].script("authorize", "request_delayed")
    shop.do("cancel", shop.pay().json())
    paid(shop, "adyen")
    simulators["stripe"].release()


def two_refunds_of_60_are_asked_for(shop, simulators):
    payment = paid(shop, "adyen")
    shop.do("refunds", payment, amount=6_000)
    shop.do("refunds", payment, amount=6_000)


def the_shopper_gives_up_and_no_webhook_comes(shop, simulators):
    simulators["stripe"].set_webhook_mode("discard")
    simulators["stripe"].script("authorize", "reply_lost")
    shop.do("cancel", shop.pay().json())


@pytest.fixture
def provider_key(monkeypatch):
    post = Transport.post
    monkeypatch.setattr(
        Transport, "post", lambda self, request, key: post(self, request, key=str(uuid.uuid4()))
    )


@pytest.fixture
def order_constraint(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_get_indexdef('one_live_payment_per_order'::regclass)")
        (definition,) = cursor.fetchone()
        cursor.execute("DROP INDEX one_live_payment_per_order")
    yield
    TransactionTestCase()._fixture_teardown()
    with connection.cursor() as cursor:
        cursor.execute(definition)


@pytest.fixture
def unknown_state(monkeypatch):
    unanswered = sends.unanswered

    def as_a_failure(case, attempt, fact, source):
        if isinstance(fact, Unknown):
            failure = Failure(FailureCode.PROVIDER_UNAVAILABLE)
            fact = Refused(failure=failure, operation_id=fact.operation_id)
        return unanswered(case, attempt, fact, source)

    monkeypatch.setattr(sends, "unanswered", as_a_failure)


@pytest.fixture
def winner_rule(monkeypatch):
    def capture_whatever_is_authorized(case, attempt):
        if attempt.amount_authorized and not case.operations_on(attempt, agenda.CAPTURE):
            yield agenda.Step(attempt.created_at, agenda.Do.CAPTURE, attempt)

    monkeypatch.setattr(agenda, "_for_closed_attempt", capture_whatever_is_authorized)


@pytest.fixture
def refund_reservation(monkeypatch):
    add_up = standing._add_up

    def reserve_nothing(case, attempt):
        add_up(case, attempt)
        attempt.amount_reserved = 0

    monkeypatch.setattr(standing, "_add_up", reserve_nothing)


@pytest.fixture
def polls(monkeypatch):
    monkeypatch.setattr(Workers, "run", Workers.take_in_webhooks)


STORIES = {
    "provider_key": (a_refund_is_resent, Offence.DOUBLE_REFUND),
    "order_constraint": (the_shopper_reloads, Offence.DOUBLE_CHARGE),
    "unknown_state": (the_shop_retries_a_refund_that_it_was_told_failed, Offence.DOUBLE_REFUND),
    "winner_rule": (
        an_authorization_lands_after_the_order_was_paid_another_way,
        Offence.DOUBLE_CHARGE,
    ),
    "refund_reservation": (two_refunds_of_60_are_asked_for, Offence.DOUBLE_REFUND),
    "polls": (the_shopper_gives_up_and_no_webhook_comes, Offence.HOLD_LEFT_OPEN),
}


def play(story, witness, simulators):
    story(witness, simulators)
    witness.settle()
    return offences(witness.record())


@pytest.mark.parametrize("defence", STORIES)
def test_the_story_is_clean_with_its_defence(witness, simulators, defence):
    assert play(STORIES[defence][0], witness, simulators) == set()


@pytest.mark.parametrize("defence", STORIES)
def test_the_judge_catches_the_story_without_its_defence(witness, simulators, defence, request):
    story, offence = STORIES[defence]
    request.getfixturevalue(defence)
    assert offence in play(story, witness, simulators)
