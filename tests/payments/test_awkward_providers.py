"""What a provider's contract allows, but the simulators do not do of their own accord."""

from datetime import timedelta

import orjson
import pytest
from django.utils import timezone

from payments import door, interventions, orchestrator, providers
from payments.models import Attempt, Operation, Payment
from payments.money import Money
from payments.providers import facts, transport
from sandbox.simulators.adyen import modifications
from tests.harness import DROP_IN_CARD, card, charged, concerns, events, tell
from webhooks import inbox


@pytest.fixture
def wire(monkeypatch):
    """`refuse` maps part of a URL to an error in place of the call. `edit` changes a reply."""

    class Wire:
        refuse = {}
        edit = staticmethod(lambda url, body: None)

    real = transport.Transport.call

    def call(self, method, url, **options):
        for part, (status, error) in Wire.refuse.items():
            if part in url:
                values = {"headers": {}, "status": status, "content": orjson.dumps(error)}
                return transport.RawExchange(
                    method=method, url=url, started_at=timezone.now(), **values
                )
        exchange = real(self, method, url, **options)
        if exchange.status == 200 and not exchange.error:
            body = orjson.loads(exchange.content)
            Wire.edit(url, body)
            exchange.content = orjson.dumps(body)
        return exchange

    monkeypatch.setattr(transport.Transport, "call", call)
    return Wire


@pytest.fixture
def paid_at_adyen(shop, workers):
    payment = shop.pay(card("adyen")).json()
    workers.run(1)
    return payment


@pytest.mark.parametrize("status", [500, 503])
def test_an_outage_that_looks_like_a_stored_error_ends_nothing(shop, workers, adyen, wire, status):
    def through_an_outage(path, request):
        wire.refuse = {path: (status, {"errorCode": "904", "message": "Unable to process"})}
        first = request()
        workers.run(30)
        wire.refuse = {}
        workers.run()
        assert first.again().status_code == 201
        return first.json()

    payment = through_an_outage("/captures", lambda: shop.pay(card("adyen")))
    through_an_outage("/refunds", lambda: shop.do("refunds", payment, amount=100))
    assert (charged(adyen), adyen.books()[0]["refunded"], concerns()) == ([10_000], 100, [])


@pytest.mark.parametrize("fault", ["error_before", "error_after"])
def test_our_own_capture_outlives_a_stored_error_with_no_lookup(shop, workers, adyen, fault):
    adyen.script("capture", fault)
    first = shop.pay(card("adyen"))
    workers.run(webhooks=False)
    for delivery in reversed(adyen.take_webhooks()):
        workers.post_webhook("adyen", delivery)
        workers.run(0)
    workers.run()

    assert (first.again().status_code, charged(adyen)) == (201, [10_000])
    assert (events(), concerns()) == (["payment.authorized", "payment.captured"], [])


def test_another_payments_details_do_not_pay_for_this_one(shop, workers, adyen, wire):
    def least_that_adyen_promises(url, body):
        kept = {"resultCode", "pspReference" if url.endswith("details") else "action"}
        for name in body.keys() - kept:
            del body[name]

    wire.edit = least_that_adyen_promises
    dear, cheap = (
        shop.pay(card("adyen", "3ds"), reference=name, amount=amount, capture="manual").json()
        for name, amount in (("dear", 90_000), ("cheap", 100))
    )
    swapped = shop.do("continue", dear, details=adyen.authenticate("cheap"))
    workers.run(minutes=31)
    assert (swapped.status_code, swapped.again().status_code) == (202, 402)
    assert shop.read(cheap)["status"] == "authorized"


def test_a_release_that_overtakes_our_partial_capture_waits_for_it(shop, workers, adyen):
    payment = shop.pay(card("adyen"), capture="manual").json()
    shop.do("capture", payment, amount=6_000)
    release = facts.Released(payment_reference=payment["provider_reference"])
    assert tell(payment, release) is door.Result.EARLY

    workers.run()
    assert (tell(payment, release), shop.read(payment)["status"]) == (door.Result.STALE, "captured")


def test_a_failed_capture_is_not_hidden_by_an_open_refund(shop, workers, adyen, paid_at_adyen):
    adyen.fail_capture("order-1")
    shop.do("refunds", paid_at_adyen, amount=100)
    workers.run()
    assert shop.read(paid_at_adyen)["status"] == "authorized"
    assert "payment.capture_failed" in events()


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("end", ["dashboard_cancel", "expire_hold"])
def test_a_hold_that_ends_after_a_failed_capture_frees_the_order(
    shop, workers, adyen, paid_at_adyen, end, step
):
    adyen.fail_capture("order-1")
    getattr(adyen, end)("order-1")
    for delivery in adyen.take_webhooks()[::step]:
        workers.post_webhook("adyen", delivery)
        inbox.process_due()
    workers.run()
    assert shop.read(paid_at_adyen)["status"] == "canceled"


def test_a_blind_cancel_is_answered_even_if_its_reply_is_lost(shop, workers, adyen):
    adyen.script("authorize", "error_completed_later")
    adyen.script("cancel", "reply_lost")
    shop.pay(card("adyen"))
    workers.run(hours=2)
    adyen.release()
    adyen.take_webhooks()
    workers.run(hours=3)
    assert (adyen.holds(), concerns()) == ([], [])


def test_a_hold_that_turns_up_late_is_no_cause_for_alarm(shop, workers, adyen):
    adyen.script("authorize", "error_completed_later")
    shop.pay(card("adyen"))
    workers.run(hours=2)
    adyen.release()
    workers.run()
    assert (adyen.holds(), concerns()) == ([], [])


def test_no_such_payment_does_not_depend_on_the_wording(shop, workers, adyen, monkeypatch):
    monkeypatch.setattr(modifications, "NOT_FOUND", "Original pspReference required")
    adyen.script("authorize", "error_before")
    first = shop.pay(DROP_IN_CARD)
    workers.run(4, webhooks=False)
    assert Attempt.objects.get().unmasked_body == ""

    workers.run()
    assert first.again().status_code == 402


def test_an_intent_that_was_never_confirmed_is_cancelled(shop, workers, stripe, wire):
    def unconfirmed(url, body):
        if body.get("status") == "requires_action":
            body |= {"status": "requires_confirmation", "next_action": None}

    wire.edit = unconfirmed
    stripe.script("authorize", "error_after")
    first = shop.pay(card("stripe", "3ds"))
    workers.run(webhooks=False)
    assert (first.again().status_code, stripe.books()[0]["status"]) == (402, "canceled")


def test_a_stale_processing_event_does_not_strand_the_shopper(shop, workers):
    payment = shop.pay(card("stripe", "3ds")).json()
    tell(payment, facts.Acknowledged(payment_reference=payment["provider_reference"]))
    workers.run()
    assert shop.read(payment)["next_action"] == payment["next_action"]


def test_continuing_too_soon_announces_nothing_new(shop):
    payment = shop.pay(card("stripe", "3ds")).json()
    shop.do("continue", payment)
    assert events() == ["payment.action_required"]


def test_a_late_hold_is_found_where_stripe_offers_no_search(shop, workers, stripe, wire):
    wire.refuse = {"/search": (404, {"error": {"type": "invalid_request_error"}})}
    stripe.script("authorize", "request_delayed")
    shop.do("cancel", shop.pay().json())
    workers.run(12, webhooks=False)
    stripe.release()
    workers.run(hours=1, webhooks=False)
    assert stripe.books()[0]["status"] == "canceled"


def test_a_settled_payment_is_not_polled_for_ever(shop, workers, stripe, wire):
    wire.refuse = {"payment_intents?": (400, {"error": {"type": "invalid_request_error"}})}
    stripe.script("authorize", "reply_lost")
    shop.pay()
    workers.run(webhooks=False)
    workers.clock.shift(86_400)
    workers.run(webhooks=False)
    assert Payment.objects.get().due_at  # A second hold could still stand.

    workers.clock.shift(providers.named("stripe").longest_hold)
    workers.run(webhooks=False)
    assert Payment.objects.values_list("status", "due_at").get() == ("captured", None)


def test_asking_again_finds_that_the_only_refund_failed(shop, stripe):
    payment = shop.pay().json()
    shop.do("refunds", payment)
    stripe.fail_refund("order-1")
    orchestrator.drive(payment["id"], interventions.ask_again)
    assert shop.read(payment)["status"] == "captured"


def test_a_late_capture_is_given_back_once_its_dispute_is_won(shop, workers, stripe):
    shop.pay(card("stripe", "no_funds"))
    for happen in (stripe.approve_late, stripe.dashboard_capture, stripe.open_dispute):
        happen("order-1")
    workers.run()
    stripe.close_dispute("order-1", won=True)
    workers.run()
    assert stripe.books()[0]["refunded"] == 10_000


def test_our_refund_is_not_taken_for_a_strangers_while_its_reply_is_lost(
    shop, workers, adyen, paid_at_adyen
):
    adyen.script("refund", "reply_lost")
    first = shop.do("refunds", paid_at_adyen, amount=3_000)
    unnamed = facts.Refunded(
        payment_reference=paid_at_adyen["provider_reference"],
        reference=adyen.books()[0]["refunds"][0]["id"],
        money=Money(3_000, "EUR"),
    )
    assert tell(paid_at_adyen, unnamed) is door.Result.EARLY

    workers.run(webhooks=False)
    tell(paid_at_adyen, unnamed)
    assert (first.again().status_code, Operation.objects.filter(kind="refund").count()) == (201, 1)


def test_a_straggler_under_a_forgotten_key_is_voided_with_no_webhook(straggler, workers, stripe):
    assert (charged(stripe), len(stripe.holds())) == ([10_000], 1)

    workers.run(minutes=3, webhooks=False)
    assert (charged(stripe), stripe.holds()) == ([10_000], [])
    assert not Payment.objects.filter(due_at__isnull=False).exists()


@pytest.fixture
def straggler(shop, workers, stripe):
    """A first send that lands after the resend has paid, under a forgotten key and unannounced."""
    stripe.script("authorize", "request_delayed")
    shop.pay()
    workers.run(6, webhooks=False)
    stripe.prune_keys()
    stripe.release()
    stripe.take_webhooks()


@pytest.mark.parametrize("status", [200, 502], ids=["garbled", "and the listing after it"])
def test_a_search_for_a_straggler_that_fails_is_made_again(
    straggler, workers, stripe, wire, status
):
    def garble_the_listing_that_would_show_it(url, body):
        if any(each["status"] == "requires_capture" for each in body.get("data", ())):
            body.clear()

    wire.refuse, wire.edit = {"/search": (status, {})}, garble_the_listing_that_would_show_it
    workers.run(minutes=3, webhooks=False)
    assert len(stripe.holds()) == 1

    wire.refuse, wire.edit = {}, lambda url, body: None
    workers.run(webhooks=False)
    assert (charged(stripe), stripe.holds()) == ([10_000], [])
    assert not Payment.objects.filter(due_at__isnull=False).exists()


def test_with_no_search_a_straggler_is_found_days_later_in_a_short_listing(
    straggler, workers, stripe, wire
):
    asked = []
    wire.refuse = {"/search": (404, {"error": {"type": "invalid_request_error"}})}
    wire.edit = lambda url, body: asked.append(url)
    workers.clock.shift(timedelta(days=2))
    workers.run(webhooks=False)
    assert stripe.holds() == []
    assert {"lte" in url for url in asked if "gte" in url} == {True}


def test_a_webhook_about_one_late_hold_leads_to_the_other(shop, workers, stripe):
    stripe.script("authorize", "request_dropped", times=None)
    payment = shop.pay().json()
    workers.run(minutes=10, webhooks=False)
    assert shop.read(payment)["status"] == "failed"
    for _ in range(2):
        stripe.plant_charge(10_000, "EUR", reference=Attempt.objects.get().id, capture=False)
    assert len(stripe.holds()) == 2

    first = stripe.holds()[0]["id"].encode()
    for delivery in stripe.take_webhooks():
        if first in delivery[0]:
            workers.post_webhook("stripe", delivery)
    workers.clock.shift(timedelta(minutes=2))
    workers.run()
    assert stripe.holds() == []
