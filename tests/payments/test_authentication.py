"""3-D Secure, saved cards and payments with no shopper present."""

import pytest
from django.apps import apps

from sandbox.simulators.credentials import STRIPE_CUSTOMER
from tests.harness import DROP_IN_CARD, card, charged, events

RETURN_URL = "https://shop.example/done?lang=nl"


@pytest.fixture
def challenged(shop, provider):
    response = shop.pay(card(provider, "3ds"), return_url=RETURN_URL)
    assert (response.status_code, response.json()["next_action"]["type"]) == (202, "redirect")
    return response


def test_a_shopper_who_passes_is_charged_once(shop, workers, simulator, challenged):
    payment = challenged.json()
    assert f"{RETURN_URL}&payment={payment['id']}" in simulator.requests()[0]["body"].values()
    assert challenged.again().json()["next_action"] == payment["next_action"]

    back = shop.do("continue", payment, details=simulator.authenticate("order-1"))
    assert back.json()["next_action"] is None
    workers.run()
    assert (back.again().status_code, challenged.again().status_code) == (201, 201)
    assert events() == ["payment.action_required", "payment.authorized", "payment.captured"]
    assert charged(simulator) == [10_000]


def test_a_shopper_who_fails_is_not_charged(shop, simulator, challenged):
    details = simulator.authenticate("order-1", passed=False)
    back = shop.do("continue", challenged.json(), details=details)
    assert (back.status_code, back.json()["failure"]["code"]) == (402, "authentication_failed")


def test_a_lost_reply_to_continue_is_recovered(shop, workers, simulator, challenged):
    details = simulator.authenticate("order-1")
    simulator.script("any", "reply_lost")
    back = shop.do("continue", challenged.json(), details=details)
    assert back.status_code == 202

    workers.run(webhooks=False)
    workers.run(0)
    assert (back.again().status_code, charged(simulator)) == (201, [10_000])


def test_a_webhook_may_get_there_before_the_shopper(shop, workers, stripe):
    payment = shop.pay(card("stripe", "3ds"), return_url=RETURN_URL).json()
    details = stripe.authenticate("order-1")
    workers.run(0)
    assert shop.do("continue", payment, details=details).status_code == 201


@pytest.mark.parametrize(("return_url", "action"), [(RETURN_URL, "redirect"), (None, "sdk")])
def test_a_return_url_decides_the_action_for_a_confirmation_token(shop, stripe, return_url, action):
    method = card("stripe", token="ctoken_card_authenticationRequired")
    payment = shop.pay(method, return_url=return_url).json()
    assert payment["next_action"]["type"] == action
    assert shop.do("continue", payment, details=stripe.authenticate("order-1")).status_code == 201


def test_a_saved_card_at_adyen_is_challenged_in_the_browser_that_the_shop_describes(shop, adyen):
    browser = {"accept_header": "text/html", "user_agent": "Firefox", "language": "nl-NL"}
    browser |= {"color_depth": 24, "screen_height": 900, "screen_width": 1440}
    browser |= {"time_zone_offset": 0, "java_enabled": False}
    response = shop.pay(card("adyen", "3ds"), return_url=RETURN_URL, shopper={"browser": browser})
    assert response.json()["next_action"]["type"] == "redirect"
    sent = adyen.requests()[0]["body"]
    assert (sent["channel"], sent["origin"]) == ("Web", "https://shop.example")
    assert sent["browserInfo"] == {
        "acceptHeader": "text/html",
        "userAgent": "Firefox",
        "language": "nl-NL",
        "colorDepth": 24,
        "screenHeight": 900,
        "screenWidth": 1440,
        "timeZoneOffset": 0,
        "javaEnabled": False,
    }


def test_coming_back_without_authenticating_proves_nothing(shop, stripe):
    payment = shop.pay(card("stripe", "3ds"), return_url=RETURN_URL).json()
    back = shop.do("continue", payment, details={"redirect_status": "succeeded"})
    assert (back.status_code, back.json()["next_action"]) == (202, payment["next_action"])


def test_an_abandoned_payment_frees_the_order(shop, workers, simulator, challenged):
    workers.run(minutes=29)
    assert challenged.again().status_code == 202

    workers.run(minutes=2)
    payment = challenged.again().json()
    assert (payment["status"], payment["failure"]["code"]) == ("canceled", "abandoned")
    assert (payment["next_action"], shop.pay().status_code) == (None, 201)


def test_passing_after_a_cancel_is_voided(shop, workers, simulator, challenged):
    shop.do("cancel", challenged.json())
    simulator.approve_late("order-1")
    workers.run()
    assert (charged(simulator), simulator.holds()) == ([], [])


def test_no_client_secret_outlives_the_challenge(shop, workers, stripe):
    payment = shop.pay(card("stripe", "3ds"), return_url=RETURN_URL).json()
    details = stripe.authenticate("order-1")
    shop.do("continue", payment, details=details)
    workers.run()

    everything = str([list(model.objects.values()) for model in apps.get_models()])
    assert payment["provider_reference"] in everything
    assert details["payment_intent_client_secret"] not in everything


def test_a_saved_card_is_charged_with_no_shopper_present(shop, workers, simulator, provider):
    customer = STRIPE_CUSTOMER if provider == "stripe" else "shopper-7"
    new_card = card("stripe") if provider == "stripe" else DROP_IN_CARD
    first = shop.pay(new_card | {"customer": customer, "save": True}).json()
    workers.run(0)
    saved = shop.read(first)["payment_method"]
    assert saved["customer"] == customer

    again = {"provider": provider, "token": saved["token"], "customer": customer}
    shop.pay(again, reference="order-2", off_session=True)
    assert charged(simulator) == [10_000, 10_000]


def test_with_no_shopper_present_a_challenge_is_a_decline(shop, provider):
    response = shop.pay(card(provider, "3ds"), off_session=True)
    assert (response.status_code, response.json()["failure"]["code"]) == (
        402,
        "authentication_required",
    )
