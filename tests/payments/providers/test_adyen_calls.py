import json
from datetime import UTC, datetime, timedelta

import pytest
import responses
from django.core.exceptions import ImproperlyConfigured

from payments.ids import new_id
from payments.money import Money
from payments.providers import facts as f
from payments.providers.facts import FailureCode as Code
from payments.providers.protocol import InvalidInput
from tests.payments.providers.samples import (
    ADYEN,
    ATTEMPT,
    BASE,
    CANCEL,
    CAPTURE,
    MONEY,
    OPERATION,
    REFUND,
    answer,
    kinds,
    new_adyen,
    purchase,
    received,
    result,
    subject,
)

CONTINUE = f.OperationKind.CONTINUE
CARD = {
    "type": "scheme",
    "encryptedCardNumber": "eyJsecret1",
    "encryptedSecurityCode": "eyJsecret2",
}
DROP_IN = {
    "paymentMethod": CARD,
    "browserInfo": {"userAgent": "Firefox", "colorDepth": 24, "javaEnabled": False},
    "origin": "https://shop.invalid",
    "clientStateDataIndicator": True,
}


def body(**fields):
    return json.loads(ADYEN.prepare_authorization(purchase(**fields)).body)


def test_an_authorization_holds_and_never_captures(settings):
    assert body(token="8415000011112222", customer="shopper-7", off_session=True) == {
        "merchantAccount": "Shop",
        "reference": ATTEMPT,
        "merchantOrderReference": "order-7",
        "amount": {"value": 4999, "currency": "EUR"},
        "paymentMethod": {"type": "scheme", "storedPaymentMethodId": "8415000011112222"},
        "shopperReference": "shopper-7",
        "shopperInteraction": "ContAuth",
        "recurringProcessingModel": "UnscheduledCardOnFile",
        "returnUrl": f"{settings.PUBLIC_URL}/",
        "additionalData": {"manualCapture": "true"},
    }


def test_drop_in_data_is_sent_whole_and_kept_masked():
    request = ADYEN.prepare_authorization(purchase(data=DROP_IN, customer="shopper-7", save=True))
    sent = json.loads(request.body)
    assert (sent["paymentMethod"], sent["storePaymentMethod"]) == (CARD, True)
    assert sent["authenticationData"] == {"threeDSRequestData": {"nativeThreeDS": "preferred"}}
    assert "clientStateDataIndicator" not in sent
    assert json.loads(request.masked_body) == sent | {
        "paymentMethod": dict.fromkeys(CARD, "[masked]") | {"type": "scheme"}
    }


CLICK_TO_PAY = {"type": "scheme", "srcScheme": "visa", "srcCorrelationId": "c-1"}


@pytest.mark.parametrize(
    "data",
    [
        {"paymentMethod": CLICK_TO_PAY | {"srcCheckoutPayload": "eyJsecret"}},
        {"paymentMethod": CLICK_TO_PAY | {"srcTokenReference": "t-1"}},
        {"paymentMethod": CLICK_TO_PAY | {"type": "clicktopay", "srcDigitalCardId": "d-1"}},
        {
            "paymentMethod": {"type": "applepay", "applePayToken": "secret", "subtype": "express"},
            "deliveryAddress": {"city": "Gent", "firstName": "An", "lastName": "Maes"},
        },
        {"paymentMethod": CARD, "socialSecurityNumber": "secret"},
        {"paymentMethod": CARD | {"taxNumber": "secret", "encryptedPassword": "eyJsecret"}},
    ],
)
def test_each_kind_of_card_in_drop_in_is_sent_on_and_kept_without_its_secrets(data):
    request = ADYEN.prepare_authorization(purchase(data=data))
    assert json.loads(request.body).items() >= data.items()
    assert "secret" not in request.masked_body


def test_the_shops_account_of_the_browser_yields_to_drop_in_and_needs_a_shopper_present():
    shopper = {"browser": {"accept_header": "*/*", "user_agent": "Shop/2"}}
    assert body(shopper=shopper)["browserInfo"] == {"acceptHeader": "*/*", "userAgent": "Shop/2"}
    assert body(shopper=shopper, data=DROP_IN)["browserInfo"] == DROP_IN["browserInfo"]
    assert "browserInfo" not in body(shopper=shopper, off_session=True)


def test_the_payment_method_alone_will_do_and_gets_a_redirect():
    assert body(data=CARD)["paymentMethod"] == CARD
    assert "authenticationData" not in body(data=CARD)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (CARD | {"number": "4111111111111111"}, "clear card data"),
        ({"paymentMethod": CARD | {"cvc": "737"}}, "clear card data"),
        (CARD | {"encryptedCardNumber": "4111 1111 1111 1111"}, "not encrypted"),
        (CARD | {"holderName": "4111111111111111"}, "holds a card number"),
        (CARD | {"4111111111111111": ""}, "not a field"),
        (DROP_IN | {"captureDelayHours": 0}, "data.captureDelayHours is not a field"),
        (DROP_IN | {"installments": {"value": 3}}, "settle such a payment in parts"),
        (DROP_IN | {"amount": {"value": 1}}, "data.amount is not a field"),
        (DROP_IN | {"browserInfo": {"colorDepth": "24"}}, "must be an integer"),
        (DROP_IN | {"browserInfo": {"colorDepth": 2**70}}, "cannot be written"),
        (DROP_IN | {"storePaymentMethod": True}, "needs a customer"),
        ({"paymentMethod": "scheme"}, "must be an object"),
        ({"paymentMethod": None}, "must be one of"),
        ({"type": "ideal"}, "must be one of"),
    ],
)
def test_data_that_is_not_listed_is_refused_without_repeating_a_card_number(data, reason):
    with pytest.raises(InvalidInput, match=reason) as refusal:
        body(data=data)
    assert "4111" not in str(refusal.value)


def test_a_customer_that_adyen_would_refuse_is_refused_first():
    with pytest.raises(InvalidInput, match="at least 3 characters"):
        body(token="8415000011112222", customer="7")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"state": "NV"}, ("89501", "NV")),
        ({"state": " nv", "postal_code": "89501-1234"}, ("89501", "NV")),
        ({"state": "NV", "postal_code": "895011234"}, ("89501", "NV")),
        ({"country": "CA", "state": "ON", "postal_code": "K1A 0B1"}, ("K1A 0B1", "ON")),
        ({"country": "AU", "state": "NSW", "postal_code": "2000"}, ("2000", "NSW")),
        ({"country": "DE", "state": "Bayern"}, ("89501", None)),
        ({}, None),
        ({"state": "Nevada"}, None),
        ({"state": "Nev"}, None),
        ({"country": "CA", "state": ""}, None),
        ({"state": "NV", "postal_code": "895"}, None),
        ({"state": "NV", "city": ""}, None),
    ],
)
def test_only_an_address_that_adyen_takes_is_sent(changes, expected):
    address = {"line1": "1 Elm St", "city": "Reno", "postal_code": "89501", "country": "US"}
    sent = body(shopper={"billing_address": address | changes, "ip": "127.0.0.1"})
    billing = sent.get("billingAddress")
    assert (billing and (billing["postalCode"], billing.get("stateOrProvince"))) == expected
    assert sent["shopperIP"] == "127.0.0.1"


def test_a_cancel_goes_by_our_reference_only_for_a_day_and_only_for_want_of_theirs():
    assert ADYEN.prepare_operation(subject(CANCEL, "PSP1")).url.endswith("/payments/PSP1/cancels")
    technical = ADYEN.prepare_operation(subject(CANCEL))
    assert technical.url == f"{BASE}/v72/cancels"
    assert json.loads(technical.body)["paymentReference"] == ATTEMPT
    yesterday = datetime.now(UTC) - timedelta(hours=25)
    assert ADYEN.prepare_operation(subject(CANCEL, first_sent_at=yesterday)) is None


@pytest.mark.parametrize(
    "details", [{"redirectResult": "Ab02", "payment": "1"}, {"details": {"redirectResult": "Ab02"}}]
)
def test_details_come_from_the_return_url_or_from_drop_in(details):
    request = ADYEN.prepare_operation(subject(CONTINUE, details=details))
    assert json.loads(request.body) == {"details": {"redirectResult": "Ab02"}}
    assert "Ab02" not in request.masked_body


def test_continuing_needs_a_result():
    with pytest.raises(InvalidInput, match="redirectResult"):
        ADYEN.prepare_operation(subject(CONTINUE, details={"payment": "1"}))


@responses.activate
def test_a_stored_request_keeps_its_version_and_never_changes_region():
    older = new_adyen(api_base=f"{BASE}/v71").prepare_authorization(purchase())
    elsewhere = new_adyen(api_base="https://us.invalid/v72").prepare_authorization(purchase())
    responses.post(f"{BASE}/v71/payments", json=result())
    assert kinds(ADYEN.send(older, key="1", subject=subject()).facts) == [f.Authorized]
    assert kinds(ADYEN.send(elsewhere, key="2", subject=subject()).facts) == [f.NeverLeft]
    assert len(responses.calls) == 1


def test_an_approval_names_the_saved_card():
    extra = {
        "cardSummary": "4444",
        "tokenization.storedPaymentMethodId": "T1",
        "tokenization.shopperReference": "shopper-7",
    }
    [fact] = answer(ADYEN, result(additionalData=extra, paymentMethod={"brand": "mc"})).facts
    assert (fact.attempt_id, fact.payment_reference) == (ATTEMPT, "PSP1")
    assert fact.card == f.Card("mastercard", "4444", "T1", "shopper-7")


def test_a_bare_approval_after_three_d_secure_is_for_the_amount_that_we_asked():
    bare = {"resultCode": "Authorised", "pspReference": "PSP1"}
    [fact] = answer(ADYEN, bare, kind=CONTINUE).facts
    assert (fact.money, fact.attempt_id, fact.operation_id) == (MONEY, ATTEMPT, OPERATION)


def test_actions_reach_the_shopper_but_not_the_evidence():
    native = {"type": "threeDS2", "token": 'secret"1', "paymentData": "secret2"}
    reply = answer(ADYEN, {"resultCode": "IdentifyShopper", "action": native})
    assert reply.facts[0].action == f.Action("sdk", data=native)
    assert json.loads(reply.transcripts[0].response_body)["action"]["token"] == "[masked]"
    assert "secret" not in repr(reply.transcripts)

    url, fields = "https://3ds.invalid/?redirectData=secret3", {"MD": "secret4"}
    redirect = {"type": "redirect", "url": url, "method": "POST", "data": fields}
    reply = answer(ADYEN, result("RedirectShopper", action=redirect))
    assert reply.facts[0].action == f.Action("redirect", url, "POST", fields)
    assert "secret" not in repr(reply.transcripts)


@pytest.mark.parametrize(
    ("outcome", "code", "extra", "failure", "fail_over", "revive"),
    [
        ("Refused", "9", {}, Code.PROCESSING_ERROR, True, False),
        ("Refused", "2", {"refusalReasonRaw": "05 : Do not honor"}, None, True, False),
        ("Refused", "2", {"refusalReasonRaw": "R1: Revoked"}, None, False, False),
        ("Refused", "2", {"merchantAdviceCode": "03 : Do not try again"}, None, False, False),
        ("Refused", "2", {"merchantAdviceCode": "Unheard of"}, None, False, False),
        ("Refused", "20", {}, None, False, False),
        ("Refused", "12", {}, Code.INSUFFICIENT_FUNDS, False, False),
        ("Refused", "999", {}, None, False, True),
        ("Refused", None, {}, None, False, True),
        ("Cancelled", "2", {}, None, False, False),
        ("Error", "9", {}, Code.PROCESSING_ERROR, False, True),
        ("Error", "4", {}, Code.PROCESSING_ERROR, False, True),
    ],
)
def test_only_listed_refusals_may_fail_over(outcome, code, extra, failure, fail_over, revive):
    [fact] = answer(ADYEN, result(outcome, refusalReasonCode=code, additionalData=extra)).facts
    assert fact.failure.code == (failure or Code.CARD_DECLINED)
    assert (fact.may_fail_over, fact.may_revive) == (fail_over, revive)


@pytest.mark.parametrize(
    "unclear",
    [
        result("Success"),
        result(pspReference=None),
        result("RedirectShopper"),
        result("RedirectShopper", action={"type": "redirect", "url": "javascript:alert(1)"}),
    ],
)
def test_a_result_that_cannot_be_acted_on_is_unknown(unclear):
    assert kinds(answer(ADYEN, unclear).facts) == [f.Unknown]


@pytest.mark.parametrize("kind", [CAPTURE, CANCEL, REFUND])
def test_received_is_not_an_outcome(kind):
    ids = {"attempt_id": ATTEMPT, "operation_id": OPERATION, "payment_reference": "PSP1"}
    assert answer(ADYEN, received(), 201, kind=kind).facts == [
        f.Acknowledged(kind=kind, reference="MOD1", money=MONEY, **ids)
    ]


@pytest.mark.parametrize(
    ("status", "code", "transient", "expected", "flags"),
    [
        (422, "130", False, f.Refused, set()),
        (422, "704", False, f.Unknown, set()),
        (409, "000", False, f.Unknown, set()),
        (401, "000", False, f.Refused, {"temporary"}),
        (429, "705", True, f.Refused, {"temporary"}),
        (500, "905_1", False, f.Refused, {"may_fail_over"}),
        (500, "903", False, f.Unknown, {"stored"}),
        (500, "903", True, f.Unknown, set()),
        (503, "703", False, f.Unknown, set()),
        (408, "000", False, f.Unknown, set()),
        (422, None, False, f.Unknown, set()),
    ],
)
def test_what_each_error_proves(status, code, transient, expected, flags):
    error = {"status": status, "errorCode": code, "pspReference": "REQ1"}
    [fact] = answer(ADYEN, error, status, {"Transient-Error": str(transient).lower()}).facts
    assert (type(fact), fact.payment_reference) == (expected, "")
    assert {name for name, value in vars(fact).items() if value is True} == flags


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        (None, result(merchantReference=new_id("att"))),
        (REFUND, received(reference=new_id("op"))),
        (REFUND, received(paymentPspReference="PSP2")),
        (REFUND, received(merchantAccount="Other")),
    ],
)
def test_an_answer_about_something_else_is_objected_to(kind, reply):
    assert answer(ADYEN, reply, kind=kind).facts[0].objection


def test_a_partial_approval_pays_nothing():
    partial = result("PartiallyAuthorised", additionalData={"authorisedAmountValue": "1000"})
    [fact] = answer(ADYEN, partial).facts
    assert (fact.money, bool(fact.objection)) == (Money(1000, "EUR"), True)


def test_the_base_says_the_mode():
    assert new_adyen(api_base="https://a1-shop-checkout-live.invalid/checkout/v72").livemode
    assert not new_adyen(api_base="https://checkout-test.invalid/v72").livemode


@pytest.mark.parametrize(
    "options",
    [
        {"hmac_keys": ["not hex"]},
        {"hmac_keys": [""]},
        {"webhook_user": ""},
        {"webhook_passwords": []},
        {"merchant_account": " "},
        {"api_base": BASE},
    ],
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(ImproperlyConfigured):
        new_adyen(**options)
