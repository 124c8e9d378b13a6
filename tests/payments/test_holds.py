"""Manual capture, cancel and the end of a hold."""

import pytest

from tests.harness import at_once, card, charged, concerns, events


@pytest.fixture
def held(shop, provider):
    response = shop.pay(card(provider), capture="manual")
    assert (response.status_code, response.json()["status"]) == (201, "authorized")
    return response.json()


def test_a_partial_capture_releases_the_rest_and_happens_once(shop, workers, simulator, held):
    assert shop.do("capture", held, amount=10_001).json()["code"] == "amount_too_large"
    capture = shop.do("capture", held, amount=6_000)
    assert shop.do("capture", held, amount=4_000).json()["code"] == "invalid_state"
    workers.run()

    assert (capture.again().status_code, capture.again().json()["amount_captured"]) == (201, 6_000)
    assert (charged(simulator), simulator.holds(), concerns()) == ([6_000], [], [])
    assert shop.do("refunds", held, amount=6_001).json()["code"] == "amount_too_large"
    assert shop.do("cancel", held).json()["code"] == "invalid_state"


@pytest.mark.parametrize("fault", ["reply_lost", "request_dropped", "error_after"])
@pytest.mark.parametrize(("action", "end"), [("capture", "captured"), ("cancel", "canceled")])
def test_an_unknown_capture_or_cancel_is_finished(
    shop, workers, simulator, held, action, end, fault
):
    simulator.script(action, fault)
    first = shop.do(action, held)
    assert (first.status_code, first.json()["status"]) == (202, "authorized")

    workers.run(webhooks=held["provider"] == "adyen")
    assert (first.again().status_code, first.again().json()["status"]) == (201, end)
    assert simulator.books()[0]["status"] == end


@pytest.mark.parametrize("action", ["capture", "cancel"])
def test_the_key_follows_an_operation_that_had_to_be_replaced(shop, workers, stripe, action):
    stripe.script(action, "error_before")
    first = shop.do(action, shop.pay(capture="manual").json())
    workers.run(12)
    assert (first.again().status_code, stripe.holds()) == (201, [])


def test_a_canceled_order_can_be_paid_again(shop, workers, held):
    shop.do("cancel", held)
    workers.run()
    assert shop.read(held)["failure"]["code"] == "canceled"
    assert shop.pay().status_code == 201


def test_cancel_racing_capture_ends_in_exactly_one(shop, workers, simulator, provider):
    for number in range(6):
        name = f"order-{number}"
        held = shop.pay(card(provider), capture="manual", reference=name).json()
        race = at_once(*(lambda a=a, p=held: shop.do(a, p) for a in ("capture", "cancel")))
        workers.run(0)

        end = {(201, 409): "captured", (409, 201): "canceled"}[
            tuple(answer.again().status_code for answer in race)
        ]
        assert shop.read(held)["status"] == simulator.books(name)[0]["status"] == end
    assert len(simulator.requests("capture") + simulator.requests("cancel")) == 6


@pytest.mark.parametrize("fault", ["reply_lost", "request_delayed"])
def test_an_unknown_payment_is_canceled_at_once_and_never_charged(
    shop, workers, simulator, provider, fault
):
    simulator.script("authorize", fault)
    first = shop.pay(card(provider))
    canceled = shop.do("cancel", first.json())
    assert (canceled.status_code, canceled.json()["status"]) == (201, "canceled")

    workers.run()
    simulator.release()
    workers.run()
    assert (first.again().status_code, charged(simulator), simulator.holds()) == (402, [], [])
    assert len(simulator.books()) == len(simulator.requests("authorize")) == 1


def test_a_refused_automatic_capture_is_voided(shop, workers, simulator, provider):
    simulator.script("capture", "refused")
    first = shop.pay(card(provider))
    workers.run()

    answer = first.again()
    assert (answer.status_code, answer.json()["status"]) == (402, "canceled")
    assert answer.json()["failure"]["code"] == "capture_failed"
    assert (charged(simulator), simulator.holds()) == ([], [])


def test_a_refused_manual_capture_leaves_the_hold_to_try_again(shop, workers, simulator, held):
    simulator.script("capture", "refused")
    first = shop.do("capture", held)
    workers.run()
    assert (first.again().status_code, first.again().json()["status"]) == (402, "authorized")

    shop.do("capture", held)
    workers.run()
    assert (shop.read(held)["status"], charged(simulator)) == ("captured", [10_000])


def test_the_storefront_is_warned_and_then_the_hold_ends(shop, workers, simulator, held):
    workers.run(days=3)
    assert events() == ["payment.authorized"]

    workers.run(days=8)
    assert events() == ["payment.authorized", "payment.hold_expiring", "payment.canceled"]
    assert (shop.read(held)["failure"]["code"], simulator.holds()) == ("hold_expired", [])


def test_a_hold_that_the_provider_lets_lapse_is_canceled(shop, workers, simulator, held):
    simulator.expire_hold("order-1")
    workers.run(0)
    assert shop.read(held)["failure"]["code"] == "hold_expired"


def test_a_dashboard_capture_is_booked(shop, workers, simulator, held):
    simulator.dashboard_capture("order-1", 7_000)
    workers.run(0)
    assert (shop.read(held)["status"], shop.read(held)["amount_captured"]) == ("captured", 7_000)


def test_a_cancel_that_comes_after_a_dashboard_capture_is_refused(shop, workers, simulator, held):
    simulator.dashboard_capture("order-1")
    cancel = shop.do("cancel", held)
    workers.run()
    assert (cancel.again().status_code, shop.read(held)["status"]) == (402, "captured")


def test_a_capture_that_fails_later_is_not_sent_again(shop, workers, adyen):
    payment = shop.pay(card("adyen")).json()
    workers.run(1)
    adyen.fail_capture("order-1")
    workers.run(hours=2)

    assert shop.read(payment)["status"] == "authorized"
    assert shop.read(payment)["capture"]["status"] == "unknown"
    assert shop.pay().json()["code"] == "reference_in_use"
    assert (len(adyen.requests("capture")), concerns()) == (1, ["capture_failed"])

    adyen.retry_capture("order-1")
    workers.run(0)
    assert (shop.read(payment)["status"], charged(adyen)) == ("captured", [10_000])
