"""News that is lost, late or taken back, at each provider, judged by both providers' books."""

import pytest

from payments import providers
from payments.models import Attempt
from tests.harness import card, charged, concerns, events


@pytest.fixture
def other(provider):
    return "adyen" if provider == "stripe" else "stripe"


@pytest.mark.parametrize("fault", ["bad_gateway_before", "bad_gateway_after", "reply_cut_off"])
def test_a_broken_reply_neither_fails_over_nor_frees_the_order(
    shop, workers, simulators, provider, other, fault
):
    simulators[provider].script("authorize", fault)
    first = shop.pay(card(provider), card(other))
    assert (first.status_code, first.json()["status"]) == (202, "unknown")
    assert shop.pay(card(other)).json()["code"] == "reference_in_use"

    workers.run()
    assert (first.again().status_code, charged(simulators[provider])) == (201, [10_000])
    assert simulators[other].requests() == []
    assert "Bad Gateway" not in first.text + shop.get("/v1/events").text


def test_a_late_approval_of_an_order_that_nobody_paid_is_recorded_and_voided(
    shop, workers, simulator, provider
):
    declined = shop.pay(card(provider, "no_funds")).json()
    simulator.approve_late("order-1")
    assert len(simulator.holds()) == 1
    workers.run()

    attempt = Attempt.objects.get()
    assert (attempt.amount_authorized, bool(attempt.released_at)) == (10_000, True)
    assert (simulator.books()[0]["status"], simulator.requests("capture")) == ("canceled", [])
    assert (shop.read(declined)["status"], events()) == ("failed", ["payment.failed"])


def test_a_late_capture_is_given_back_when_the_order_was_paid_another_way(
    shop, workers, simulators, provider, other
):
    declined = shop.pay(card(provider, "no_funds")).json()
    paid = shop.pay(card(other)).json()
    simulators[provider].approve_late("order-1")
    simulators[provider].dashboard_capture("order-1")
    workers.run()

    [late], [wanted] = simulators[provider].books(), simulators[other].books()
    assert (late["captured"], late["refunded"]) == (10_000, 10_000)
    assert (wanted["captured"], wanted["refunded"]) == (10_000, 0)
    assert (shop.read(declined)["status"], shop.read(paid)["status"]) == ("failed", "captured")
    assert concerns() == ["late_capture"]


def test_an_error_that_its_webhook_overtook_changes_nothing(
    shop, workers, simulator, provider, monkeypatch
):
    adapter = providers.named(provider)
    send = adapter.send

    def send_and_be_overtaken(*args, **kwargs):
        reply = send(*args, **kwargs)
        workers.take_in_webhooks()
        return reply

    monkeypatch.setattr(adapter, "send", send_and_be_overtaken)
    simulator.script("any", "error_after", 2)
    answer = shop.pay(card(provider))
    workers.run()

    assert (answer.status_code, shop.read(answer.json())["status"]) == (201, "captured")
    assert events() == ["payment.authorized", "payment.captured"]
    assert (charged(simulator), concerns()) == ([10_000], [])


@pytest.mark.parametrize(
    ("provider", "news"), [("stripe", "refund.failed"), ("adyen", "refund.unknown")]
)
def test_the_shop_hears_of_a_refund_that_fails_later(shop, workers, simulator, paid, news):
    shop.do("refunds", paid)
    workers.run(1)
    assert shop.read(paid)["status"] == "refunded"
    simulator.fail_refund("order-1")
    workers.run()

    payment, [entry] = shop.read(paid), simulator.books()
    assert (payment["status"], payment["amount_refunded"], entry["refunded"]) == ("captured", 0, 0)
    assert (events()[-1], concerns()) == (news, ["refund_failed"])
