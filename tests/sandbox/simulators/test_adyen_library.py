"""Adyen's own library drives the simulator and verifies what it sends."""

from datetime import UTC, datetime
from decimal import Decimal

import Adyen
import pytest
from Adyen.util import is_valid_hmac_notification

from sandbox.simulators import credentials
from tests.sandbox.simulators.merchants import adyen_item

ACCOUNT = {"merchantAccount": credentials.ADYEN_MERCHANT_ACCOUNT}
NEW_CARD = {"type": "scheme", "encryptedCardNumber": "test_4111111111111111"}
SHOPPER = {"shopperReference": "shopper-7", "recurringProcessingModel": "CardOnFile"}


@pytest.fixture
def simulator(at_adyen):
    return at_adyen.simulator


@pytest.fixture
def checkout(simulator):
    checkout = Adyen.Adyen(xapikey=credentials.ADYEN_API_KEY, platform="test").checkout
    checkout.payments_api.baseUrl = checkout.modifications_api.baseUrl = f"{simulator.url}/v72"
    return checkout


def euros(value):
    return ACCOUNT | {"amount": {"value": value, "currency": "EUR"}}


def pay(checkout, key=None, **changes):
    request = euros(5000) | {
        "reference": "attempt-1",
        "paymentMethod": NEW_CARD,
        "returnUrl": "http://127.0.0.1/return",
        "additionalData": {"manualCapture": "true"},
    }
    return checkout.payments_api.payments(request | changes, idempotency_key=key).message


def items(simulator):
    found = [adyen_item(body) for body, _ in simulator.take_webhooks()]
    assert all(is_valid_hmac_notification(item, credentials.ADYEN_HMAC_KEY) for item in found)
    return found


def outcomes(simulator):
    return [f"{item['eventCode']} {item['success']}" for item in items(simulator)]


def test_modifications_are_only_received_and_a_webhook_gives_the_outcome(checkout, simulator):
    payment, modify = pay(checkout)["pspReference"], checkout.modifications_api
    replies = [
        modify.refund_captured_payment(euros(100), payment),
        modify.capture_authorised_payment(euros(5001), payment),
        modify.capture_authorised_payment(euros(3000), payment),
        modify.cancel_authorised_payment_by_psp_reference(dict(ACCOUNT), payment),
        modify.refund_captured_payment(euros(3001), payment),
        modify.refund_captured_payment(euros(1000) | {"reference": "a:b\\c"}, payment),
    ]
    assert {(reply.status_code, reply.message["status"]) for reply in replies} == {
        (201, "received")
    }
    _, *told = items(simulator)
    assert [item["pspReference"] for item in told] == [r.message["pspReference"] for r in replies]
    assert [item["success"] == "true" for item in told] == [False, False, True, False, False, True]
    assert (told[-1]["originalReference"], told[-1]["merchantReference"]) == (payment, "a:b\\c")
    assert [(entry["captured"], entry["refunded"]) for entry in simulator.books()] == [(3000, 1000)]


def test_automatic_capture_sends_no_webhook_and_a_reversal_refunds_it(checkout, simulator):
    payment = pay(checkout, additionalData={})["pspReference"]
    checkout.modifications_api.refund_or_cancel_payment(dict(ACCOUNT), payment)
    assert outcomes(simulator) == ["AUTHORISATION true", "CANCEL_OR_REFUND true"]
    assert simulator.charges()[0]["refunded"] == 5000


def test_a_technical_cancel_releases_a_hold_but_blocks_no_later_payment(checkout, simulator):
    cancel = ACCOUNT | {"paymentReference": "attempt-1"}
    checkout.modifications_api.cancel_authorised_payment(cancel)
    pay(checkout)
    assert len(simulator.holds()) == 1
    checkout.modifications_api.cancel_authorised_payment(cancel)
    assert outcomes(simulator) == [
        "TECHNICAL_CANCEL false",
        "AUTHORISATION true",
        "TECHNICAL_CANCEL true",
    ]
    assert simulator.holds() == []


def test_a_key_reused_with_another_body_replays_the_first_answer(checkout):
    assert pay(checkout, key="once") == pay(checkout, key="once", reference="attempt-2")


def test_a_refusal_can_be_followed_by_success_for_the_same_payment(checkout, simulator):
    reply = pay(checkout, paymentMethod=NEW_CARD | {"holderName": "NOT_ENOUGH_BALANCE"})
    assert (reply["resultCode"], reply["refusalReasonCode"]) == ("Refused", "12")
    simulator.approve_late(reply["pspReference"])
    assert outcomes(simulator) == ["AUTHORISATION false", "AUTHORISATION true"]


@pytest.mark.parametrize(("passed", "result"), [(True, "Authorised"), (False, "Refused")])
def test_a_challenge_ends_when_its_details_are_submitted(checkout, simulator, passed, result):
    reply = pay(checkout, paymentMethod=NEW_CARD | {"encryptedCardNumber": "test_4917610000000000"})
    assert (reply["resultCode"], "pspReference" in reply) == ("RedirectShopper", False)
    details = {"details": simulator.authenticate("attempt-1", passed)}
    for _ in range(2):
        assert checkout.payments_api.payments_details(details).message["resultCode"] == result
    assert len(items(simulator)) == 1


def test_a_stored_card_works_only_for_its_shopper(checkout):
    stored = pay(checkout, storePaymentMethod=True, **SHOPPER)["additionalData"]
    token = stored["tokenization.storedPaymentMethodId"]
    listed = checkout.payments_api.payment_methods(ACCOUNT | SHOPPER).message
    assert [method["id"] for method in listed["storedPaymentMethods"]] == [token]
    again = SHOPPER | {"paymentMethod": {"type": "scheme", "storedPaymentMethodId": token}}
    assert pay(checkout, **again)["resultCode"] == "Authorised"
    with pytest.raises(Adyen.AdyenError) as caught:
        pay(checkout, **again | {"shopperReference": "shopper-8"})
    assert caught.value.error_code == "800"


@pytest.mark.parametrize(
    ("changes", "status", "code"),
    [
        ({"merchantAccount": "Other"}, 403, "901"),
        ({"returnUrl": None}, 422, "130"),
        ({"amount": {"value": 1.5, "currency": "EUR"}}, 422, "137"),
        ({"paymentMethod": "card"}, 400, "702"),
        ({"paymentMethod": {"type": "ideal"}}, 500, "905"),
        ({"metadata": {"k" * 21: "v"}}, 422, "177"),
        (
            {"additionalData": {"RequestedTestErrorResponseCode": "NO_CONNECTION_AVAILABLE"}},
            503,
            "703",
        ),
    ],
)
def test_a_bad_request_has_its_code_and_creates_nothing(checkout, simulator, changes, status, code):
    with pytest.raises(Adyen.AdyenError) as caught:
        pay(checkout, **changes)
    assert (caught.value.status_code, caught.value.error_code) == (status, code)
    assert simulator.books() == []


def test_failed_captures_and_refunds_are_retried_under_their_own_reference(simulator, time_machine):
    time_machine.move_to(datetime(2026, 7, 1, tzinfo=UTC), tick=False)
    payment = simulator.plant_charge(5000)["id"]
    simulator.fail_capture(payment)
    assert simulator.charges() == []
    simulator.retry_capture(payment)
    simulator.dashboard_refund(payment, 100)
    simulator.fail_refund(payment)
    assert simulator.books()[0]["refunded"] == 0
    simulator.retry_refund(payment)
    _, *told = items(simulator)
    codes = ["CAPTURE", "CAPTURE_FAILED", "CAPTURE", "REFUND", "REFUND_FAILED", "REFUND"]
    assert [item["eventCode"] for item in told] == codes
    assert len({item["pspReference"] for item in told}) == 2
    assert [item["eventDate"] for item in told] == sorted({item["eventDate"] for item in told})


def test_a_days_report_appears_at_midnight_in_amsterdam(at_adyen, simulator, time_machine):
    name = "payments_accounting_report_2026_07_01.csv"
    time_machine.move_to(datetime(2026, 7, 1, 21, 59, tzinfo=UTC), tick=False)
    simulator.plant_charge(1040, order="order-1")
    assert at_adyen.download(name).status_code == 404
    time_machine.shift(60)
    simulator.plant_charge(999)
    assert name in [item["pspReference"] for item in items(simulator)]
    lines = at_adyen.report(name)
    assert [
        (line["Record Type"], line["Authorised (PC)"], line["Captured (PC)"]) for line in lines
    ] == [
        ("Received", "", ""),
        ("Authorised", "10.40", ""),
        ("SentForSettle", "-10.40", "10.40"),
    ]
    assert (lines[0]["Booking Date"], lines[0]["TimeZone"]) == ("2026-07-01 23:59:00", "CEST")
    assert at_adyen.download(name, key=credentials.ADYEN_API_KEY).status_code == 401


def test_todays_report_can_be_published_and_uses_adyens_decimals(at_adyen, simulator):
    for currency in ("JPY", "CLP", "KWD"):
        simulator.plant_charge(12_300, currency)
    captured = [line["Captured (PC)"] for line in at_adyen.report(simulator.publish_today())]
    assert [amount for amount in captured if amount] == ["12300", "123.00", "12.300"]


def test_a_settlement_batch_balances(at_adyen, simulator):
    simulator.settle_in("EUR", {"USD": "0.9"})
    simulator.dashboard_refund(simulator.plant_charge(20_000, "USD")["id"], 500)
    simulator.open_dispute(simulator.plant_charge(3000)["id"])
    simulator.adjust_balance("fee", 180)
    [payout] = simulator.pay_out()
    lines = at_adyen.report(f"settlement_detail_report_batch_{payout['batch']}.csv")
    types = ["Settled", "Refunded", "Settled", "Chargeback", "Fee", "MerchantPayout"]
    assert [line["Type"] for line in lines] == types
    assert (lines[0]["Gross Credit (GC)"], lines[0]["Net Credit (NC)"]) == ("200.00", "177.91")
    credits, debits = (
        sum(Decimal(line[f"Net {side} (NC)"] or 0) for line in lines)
        for side in ("Credit", "Debit")
    )
    assert credits == debits
    assert at_adyen.download("settlement_detail_report_batch_2.csv").status_code == 404
