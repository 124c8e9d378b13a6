"""Whatever happens to a call, the payment ends in the state that the provider's books show."""

from datetime import timedelta

import pytest

from payments import providers
from payments.models import Attempt, Exchange
from tests.harness import DROP_IN_CARD, card, charged, concerns, events

# Faults after which a resend under the same key gets the true answer.
PASSING = [
    "request_dropped",
    "reply_lost",
    "reply_cut_off",
    "reply_garbled",
    "bad_gateway_before",
    "bad_gateway_after",
]


@pytest.mark.parametrize("fault", PASSING)
def test_an_authorization_with_no_answer_is_unknown_and_then_charged_once(
    shop, workers, simulator, provider, fault
):
    simulator.script("authorize", fault)
    first = shop.pay(card(provider))
    assert (first.status_code, first.json()["status"]) == (202, "unknown")
    assert "html" not in first.text

    workers.run(webhooks=False)
    workers.run(0)
    assert (first.again().status_code, charged(simulator)) == (201, [10_000])
    sent, resent = simulator.requests("authorize")
    assert (sent["key"], sent["body"]) == (resent["key"], resent["body"])
    assert events() == ["payment.unknown", "payment.authorized", "payment.captured"]


@pytest.mark.parametrize("fault", [*PASSING, "rate_limited", "unauthorized", "error_after"])
def test_a_capture_with_no_answer_ends_captured_once(shop, workers, simulator, provider, fault):
    simulator.script("capture", fault)
    first = shop.pay(card(provider))
    assert (first.status_code, first.json()["status"]) == (202, "authorized")

    workers.run()
    assert (first.again().status_code, charged(simulator), concerns()) == (201, [10_000], [])


def test_repeating_the_request_finishes_it_with_no_worker_at_all(shop, stripe, clock):
    stripe.script("authorize", "reply_lost")
    first = shop.pay()
    assert first.again().status_code == 202
    clock.shift(timedelta(seconds=3))
    assert (first.again().status_code, charged(stripe)) == (201, [10_000])


def test_a_stored_error_after_the_effect_is_found_by_lookup(shop, workers, stripe):
    stripe.script("authorize", "error_after")
    first = shop.pay()
    workers.run(webhooks=False)
    assert (first.again().status_code, charged(stripe)) == (201, [10_000])


def test_a_stored_error_with_no_effect_ends_not_charged(shop, workers, simulator, provider):
    simulator.script("authorize", "error_before")
    first = shop.pay(card(provider))
    workers.run(2)
    assert first.again().status_code == 202

    workers.run(8)
    assert (first.again().status_code, simulator.books()) == (402, [])
    assert first.again().json()["failure"]["retryable"] is True


@pytest.mark.parametrize("webhooks", [True, False], ids=["told", "untold"])
def test_a_payment_that_lands_after_we_gave_up_is_voided(
    shop, workers, simulator, provider, webhooks
):
    simulator.script("authorize", "error_completed_later")
    first = shop.pay(card(provider))
    workers.run()
    assert first.again().status_code == 402

    simulator.release()
    assert len(simulator.holds()) == 1
    if not webhooks:
        simulator.take_webhooks()
    workers.run(minutes=10)
    assert (simulator.holds(), charged(simulator), concerns()) == ([], [], [])


def test_a_capture_that_provably_never_ran_is_sent_under_a_new_key(shop, workers, stripe):
    stripe.script("capture", "error_before")
    first = shop.pay()
    workers.run(12)

    assert (first.again().status_code, charged(stripe)) == (201, [10_000])
    assert "payment.capture_failed" not in events()


def test_an_order_cannot_be_paid_again_while_it_is_unknown(shop, workers, stripe, adyen):
    stripe.script("any", "reply_lost", None)
    first = shop.pay()
    workers.run(60, webhooks=False)
    second = shop.pay(card("adyen"))
    assert (second.status_code, second.json()["code"]) == (409, "reference_in_use")

    stripe.heal()
    workers.run(webhooks=False)
    assert (first.again().status_code, charged(stripe), adyen.requests()) == (201, [10_000], [])


def test_a_provider_that_cannot_be_reached_has_certainly_not_charged(shop, simulator, provider):
    with simulator.down():
        response = shop.pay(card(provider))
    assert (response.status_code, response.json()["failure"]["code"]) == (
        402,
        "provider_unavailable",
    )


@pytest.mark.parametrize("then", ["down", "rate_limited", "unauthorized"])
def test_a_refusal_of_a_resend_says_nothing_about_the_first_send(
    shop, workers, simulator, provider, then
):
    simulator.script("authorize", "reply_lost")
    first = shop.pay(card(provider))
    if then == "down":
        with simulator.down():
            workers.run(webhooks=False)
    else:
        simulator.script("any", then, None)
        workers.run(webhooks=False)
    assert shop.read(first.json())["status"] == "unknown"

    simulator.heal()
    workers.run(webhooks=False)
    workers.run(0)
    assert (first.again().status_code, charged(simulator)) == (201, [10_000])


def test_a_resend_is_the_same_after_the_configuration_changes(shop, workers, adyen, settings):
    adyen.script("authorize", "request_dropped")
    shop.pay(card("adyen"))
    settings.PUBLIC_URL = "https://moved.example"
    providers.configured.cache_clear()
    workers.run()

    sent, resent = adyen.requests("authorize")
    assert (sent["key"], sent["body"]) == (resent["key"], resent["body"])


def test_no_authorization_is_resent_after_the_shopper_has_gone(shop, workers, simulator, provider):
    simulator.script("authorize", "request_dropped")
    first = shop.pay(card(provider))
    workers.clock.shift(timedelta(minutes=31))
    workers.run()

    assert len(simulator.requests("authorize")) == 1
    assert (first.again().status_code, simulator.books()) == (402, [])


def test_no_timer_ends_an_unknown_but_staff_hear_of_it(shop, workers, simulator, provider):
    simulator.script("any", "bad_gateway_after", None)
    first = shop.pay(card(provider))
    for _ in range(4):
        workers.clock.shift(timedelta(days=1))
        workers.run(1, webhooks=False)
    assert (shop.read(first.json())["status"], concerns()) == ("unknown", ["unknown_outcome"])

    simulator.heal()
    workers.run(hours=7)
    assert first.again().status_code == (201 if charged(simulator) else 402)
    assert simulator.holds() == []


def test_a_key_that_the_provider_forgot_makes_a_second_hold_which_is_voided(
    shop, workers, simulator, provider
):
    simulator.script("authorize", "reply_lost")
    first = shop.pay(card(provider))
    simulator.prune_keys()
    workers.run(1, webhooks=False)
    assert len(simulator.books()) == 2

    workers.run()
    assert (first.again().status_code, charged(simulator), simulator.holds()) == (201, [10_000], [])


def test_a_late_approval_of_a_decline_is_voided_not_captured(shop, workers, simulator, provider):
    declined = shop.pay(card(provider, "no_funds")).json()
    simulator.approve_late("order-1")
    shop.pay(card(provider))
    workers.run()

    assert (charged(simulator), simulator.holds()) == ([10_000], [])
    assert shop.read(declined)["status"] == "failed"


def test_a_late_approval_that_was_captured_is_refunded_and_staff_are_told(
    shop, workers, simulator, provider
):
    declined = shop.pay(card(provider, "no_funds")).json()
    simulator.approve_late("order-1")
    simulator.dashboard_capture("order-1")
    workers.run()

    [entry] = simulator.books()
    assert (entry["captured"], entry["refunded"], concerns()) == (10_000, 10_000, ["late_capture"])
    assert (shop.read(declined)["status"], shop.read(declined)["amount_captured"]) == ("failed", 0)
    assert (events(), shop.refunds(declined)) == (["payment.failed"], [])


def test_a_slow_error_cannot_overwrite_what_a_webhook_settled(shop, workers, stripe, monkeypatch):
    adapter = providers.named("stripe")
    send = adapter.send

    def send_and_be_overtaken(*args, **kwargs):
        reply = send(*args, **kwargs)
        workers.take_in_webhooks()
        return reply

    monkeypatch.setattr(adapter, "send", send_and_be_overtaken)
    stripe.script("any", "bad_gateway_after", 2)
    response = shop.pay()

    assert (response.status_code, response.json()["status"]) == (201, "captured")
    assert events() == ["payment.authorized", "payment.captured"]
    assert list(Exchange.objects.values_list("status", flat=True)) == [502, 502]


def test_encrypted_card_fields_last_only_while_they_may_be_resent(shop, workers, adyen):
    adyen.script("authorize", "request_dropped")
    first = shop.pay(DROP_IN_CARD)
    workers.run()

    assert (first.again().status_code, charged(adyen)) == (201, [10_000])
    assert "test_" not in str([*Attempt.objects.values(), *Exchange.objects.values()])
