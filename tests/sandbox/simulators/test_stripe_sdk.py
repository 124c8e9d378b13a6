"""Stripe's own library drives the simulator and verifies what it sends."""

import pytest
import stripe

from sandbox.simulators import credentials
from sandbox.simulators.wire import SimulatorError

DAY = 86_400


@pytest.fixture
def simulator(at_stripe):
    return at_stripe.simulator


@pytest.fixture
def api(simulator):
    key, addresses = credentials.STRIPE_SECRET_KEY, {"api": simulator.url}
    return stripe.StripeClient(key, base_addresses=addresses, max_network_retries=0).v1


def pay(api, card="pm_card_visa", key=None, **changes):
    fields = {
        "amount": 5000,
        "currency": "eur",
        "payment_method": card,
        "confirm": True,
        "capture_method": "manual",
        "allowed_payment_method_types": ["card"],
    }
    return api.payment_intents.create(fields | changes, {"idempotency_key": key} if key else {})


def events(simulator):
    secret = credentials.STRIPE_WEBHOOK_SECRET
    return [
        stripe.Webhook.construct_event(body, headers["Stripe-Signature"], secret).type
        for body, headers in simulator.take_webhooks()
    ]


def refused(call, *args, **kwargs):
    with pytest.raises(stripe.StripeError) as caught:
        call(*args, **kwargs)
    return caught.value


def test_a_payment_is_authorized_captured_in_part_and_refunded(api, simulator):
    intent = pay(api, expand=["latest_charge"])
    assert (intent.status, intent.amount_capturable) == ("requires_capture", 5000)
    assert (intent.latest_charge.paid, intent.latest_charge.captured) == (True, False)
    assert (
        api.payment_intents.capture(intent.id, {"amount_to_capture": 3000}).amount_received == 3000
    )
    refund = api.refunds.create({"payment_intent": intent.id, "amount": 1000})
    assert [found.id for found in api.refunds.list({"payment_intent": intent.id})] == [refund.id]
    assert (
        refused(api.refunds.create, {"payment_intent": intent.id, "amount": 2001}).param == "amount"
    )
    [entry] = simulator.books()
    assert [entry[name] for name in ("authorized", "held", "captured", "refunded")] == [
        5000,
        0,
        3000,
        1000,
    ]
    assert events(simulator) == [
        "payment_intent.created",
        "charge.succeeded",
        "payment_intent.amount_capturable_updated",
        "charge.captured",
        "payment_intent.succeeded",
        "refund.created",
        "charge.refunded",
    ]


def test_an_intent_confirmed_separately_cannot_succeed_twice(api):
    intent = pay(api, confirm=False, capture_method="automatic")
    assert intent.status == "requires_confirmation"
    assert api.payment_intents.confirm(intent.id).status == "succeeded"
    error = refused(api.payment_intents.confirm, intent.id).error
    assert (error.code, error.payment_intent.status) == (
        "payment_intent_unexpected_state",
        "succeeded",
    )


@pytest.mark.parametrize(
    ("card", "decline_code", "outcome"),
    [
        ("pm_card_visa_chargeDeclined", "generic_decline", "issuer_declined"),
        ("pm_card_visa_chargeDeclinedStolenCard", "stolen_card", "issuer_declined"),
        ("pm_card_chargeDeclinedProcessingError", "processing_error", "issuer_declined"),
        ("pm_card_radarBlock", "generic_decline", "blocked"),
    ],
)
def test_a_decline_is_a_card_error_with_a_failed_charge(api, card, decline_code, outcome):
    error = refused(pay, api, card)
    assert isinstance(error, stripe.CardError)
    assert error.error.decline_code == decline_code
    assert api.charges.retrieve(error.error.charge).outcome.type == outcome


def test_the_browser_can_revive_a_declined_intent_but_not_a_canceled_one(api, simulator):
    live, fenced = (
        refused(pay, api, "pm_card_chargeDeclined").error.payment_intent.id for _ in "ab"
    )
    api.payment_intents.cancel(fenced)
    simulator.approve_late(live)
    with pytest.raises(SimulatorError, match="is canceled"):
        simulator.approve_late(fenced)
    assert [hold["id"] for hold in simulator.holds()] == [live]


def test_a_replay_is_marked_and_a_key_serves_only_one_request(api):
    first, second = pay(api, key="once"), pay(api, key="once")
    assert "Idempotent-Replayed" not in first.last_response.headers
    assert second.last_response.headers["Idempotent-Replayed"] == "true"
    assert isinstance(refused(pay, api, key="once", amount=5001), stripe.IdempotencyError)
    elsewhere = refused(api.payment_intents.capture, first.id, {}, {"idempotency_key": "once"})
    assert isinstance(elsewhere, stripe.IdempotencyError)


def test_a_refusal_is_stored_only_if_execution_began(api):
    assert refused(pay, api, key="a", colour="red").code == "parameter_unknown"
    assert pay(api, key="a").status == "requires_capture"
    assert refused(pay, api, key="b", amount=1).code == "amount_too_small"
    assert isinstance(refused(pay, api, key="b"), stripe.IdempotencyError)


@pytest.mark.parametrize(
    ("changes", "param"),
    [
        ({"amount": 0}, "amount"),
        ({"currency": "kwd", "amount": 5001}, "amount"),
        ({"currency": "abc"}, "currency"),
        ({"payment_method_types": ["card"]}, "payment_method_types"),
        ({"allowed_payment_method_types": None}, "return_url"),
        ({"confirm": False, "off_session": True}, "off_session"),
        ({"metadata": {"k" * 41: "v"}}, "metadata"),
        ({"expand": ["amount"]}, "expand"),
        ({"customer": "cus_nobody"}, "customer"),
        ({"payment_method": "pm_card_visa__gremlins"}, "payment_method"),
    ],
)
def test_a_bad_parameter_is_named_and_creates_nothing(api, simulator, changes, param):
    assert refused(pay, api, **changes).param == param
    assert simulator.books() == []


def test_another_key_is_refused(simulator):
    stranger = stripe.StripeClient("sk_test_other", base_addresses={"api": simulator.url})
    assert isinstance(refused(stranger.v1.balance.retrieve), stripe.AuthenticationError)


def test_manual_confirmation_needs_a_second_confirm_after_the_challenge(api, simulator):
    intent = pay(api, "pm_card_authenticationRequired", confirmation_method="manual")
    assert intent.next_action.type == "use_stripe_sdk"
    simulator.authenticate(intent.id)
    assert api.payment_intents.retrieve(intent.id).status == "requires_confirmation"
    assert api.payment_intents.confirm(intent.id).status == "requires_capture"
    assert simulator.requests()[-1]["kind"] == "continue"


def test_a_confirmation_token_asks_for_the_sdk_unless_the_request_overrules_it(api):
    fields = {
        "confirmation_token": "ctoken_card_authenticationRequired",
        "return_url": "https://shop.example/done",
    }
    assert pay(api, None, **fields).next_action.type == "use_stripe_sdk"
    assert pay(api, None, **fields, use_stripe_sdk=False).next_action.type == "redirect_to_url"
    assert refused(pay, api, None, confirmation_token="ctoken_1").param == "confirmation_token"


def test_a_challenge_cannot_be_met_off_session(api):
    error = refused(pay, api, "pm_card_authenticationRequired", off_session=True)
    assert (error.http_status, error.code) == (402, "authentication_required")


def test_a_saved_card_works_only_for_its_customer(api):
    customer = api.customers.create({"email": "shopper@example.com"}).id
    saved = pay(api, customer=customer, setup_future_usage="off_session").payment_method
    assert pay(api, saved, customer=customer, off_session=True).status == "requires_capture"
    assert refused(pay, api, saved).param == "payment_method"


def test_search_lags_where_the_list_does_not(api, simulator):
    intent = pay(api, metadata={"cart": "7"})
    query = {"query": "metadata['cart']:'7'"}
    assert api.payment_intents.list({"created": {"gte": intent.created}}).data[0].id == intent.id
    assert api.payment_intents.search(query).data == []
    simulator.set_clock_offset(61)
    assert api.payment_intents.search(query).data[0].id == intent.id


def test_a_hold_lapses_after_seven_days(api, simulator):
    intent = pay(api)
    simulator.set_clock_offset(7 * DAY + 1)
    assert api.payment_intents.retrieve(intent.id).cancellation_reason == "expired"
    assert refused(api.payment_intents.capture, intent.id).code == "charge_expired_for_capture"
    assert events(simulator)[-2:] == ["charge.expired", "payment_intent.canceled"]


@pytest.mark.parametrize(
    ("card", "first", "last"),
    [
        ("pm_card_refundFail", "succeeded", "failed"),
        ("pm_card_pendingRefund", "pending", "succeeded"),
    ],
)
def test_a_refund_can_change_its_status_later(api, simulator, card, first, last):
    refund = api.refunds.create({"payment_intent": pay(api, card, capture_method="automatic").id})
    simulator.release()
    assert (refund.status, api.refunds.retrieve(refund.id).status) == (first, last)


def test_a_dispute_blocks_refunds_until_it_is_won(api, simulator):
    intent = pay(api, capture_method="automatic")
    dispute = simulator.open_dispute(intent.id)
    assert refused(api.refunds.create, {"payment_intent": intent.id}).code == "charge_disputed"
    simulator.close_dispute(intent.id, won=False)
    simulator.close_dispute(intent.id, won=True)
    rows = api.disputes.retrieve(dispute["id"]).balance_transactions
    assert [(row.amount, row.fee) for row in rows] == [(-5000, 1500), (5000, 0)]
    assert api.refunds.create({"payment_intent": intent.id}).amount == 5000


def test_balance_transactions_page_through_a_period_in_both_directions(
    api, simulator, time_machine
):
    noon = 1_780_000_000
    for amount, moment in [
        (101, noon),
        (104, noon + DAY),
        (102, noon),
        (100, noon - 1),
        (103, noon),
    ]:
        time_machine.move_to(float(moment), tick=False)
        simulator.plant_charge(amount)
    period = {"created": {"gte": noon, "lt": noon + DAY}, "limit": 2, "expand": ["data.source"]}
    rows = list(api.balance_transactions.list(period).auto_paging_iter())
    assert [row.source.amount_captured for row in rows] == [103, 102, 101]
    newer = api.balance_transactions.list({"ending_before": rows[-1].id, "limit": 2})
    assert ([row.amount for row in newer], newer.has_more) == ([103, 102], True)


def test_a_payout_is_the_sum_of_its_rows(api, simulator):
    simulator.plant_charge(10_000, order="order-1")
    simulator.dashboard_refund("order-1", 700)
    simulator.fail_refund("order-1")
    simulator.adjust_balance("reserve", 1000)
    simulator.pay_out()
    [payout] = api.payouts.list()
    rows = api.balance_transactions.list({"payout": payout.id})
    assert [(row.reporting_category, row.net) for row in rows] == [
        ("payout", -8825),
        ("risk_reserved_funds", -1000),
        ("refund_failure", 700),
        ("refund", -700),
        ("charge", 9825),
    ]
    assert (payout.amount, api.balance.retrieve().available[0].amount) == (8825, 0)


def test_rows_are_in_the_settlement_currency_and_sources_in_the_charged_one(api, simulator):
    simulator.settle_in("EUR", {"JPY": "0.006"})
    simulator.plant_charge(10_000, "JPY")
    [row] = api.balance_transactions.list({"expand": ["data.source"]})
    assert (row.amount, row.currency, row.exchange_rate) == (6000, "eur", 0.6)
    assert (row.source.amount, row.source.currency) == (10_000, "jpy")


def test_delayed_and_tampered_rows_change_the_report_but_not_the_books(api, simulator):
    def reported():
        rows = api.balance_transactions.list({"expand": ["data.source"]})
        return [(row.amount, row.source.amount_captured) for row in rows]

    simulator.tamper(simulator.plant_charge(100)["id"], drop=True)
    simulator.tamper(simulator.plant_charge(200)["id"], amount=250)
    simulator.delay_report_rows(None)
    simulator.plant_charge(300)
    assert reported() == [(250, 250)]
    simulator.heal()
    assert reported() == [(300, 300), (250, 250)]
    assert [charge["captured"] for charge in simulator.charges()] == [100, 200, 300]
