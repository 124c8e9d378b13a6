from dataclasses import replace
from urllib.parse import parse_qsl

import pytest
import responses
from django.core.exceptions import ImproperlyConfigured

from payments.ids import new_id
from payments.money import Money
from payments.providers import facts as f
from payments.providers.facts import FailureCode as Code
from payments.providers.protocol import InvalidInput
from tests.payments.providers.samples import (
    ATTEMPT,
    BASE,
    CANCEL,
    CAPTURE,
    CLIENT_SECRET,
    CREATED_AT,
    MONEY,
    OPERATION,
    REFUND,
    STRIPE,
    answer,
    charge,
    decline,
    error,
    intent,
    kinds,
    new_stripe,
    purchase,
    refund,
    subject,
)

REPLAYED = {"Idempotent-Replayed": "true"}


def form(**fields):
    return dict(parse_qsl(STRIPE.prepare_authorization(purchase(**fields)).body))


def test_an_authorization_holds_and_never_captures():
    assert form(order_reference="a&capture_method=automatic", return_url="https://s.invalid/r") == {
        "amount": "4999",
        "currency": "eur",
        "payment_method": "pm_1",
        "allowed_payment_method_types[]": "card",
        "capture_method": "manual",
        "confirm": "true",
        "description": "a&capture_method=automatic",
        "metadata[chargeonce_attempt]": ATTEMPT,
        "metadata[chargeonce_order]": "a&capture_method=automatic",
        "expand[]": "latest_charge",
        "return_url": "https://s.invalid/r",
    }


def test_a_card_is_saved_only_while_the_shopper_is_present():
    assert form(customer="cus_1", save=True)["setup_future_usage"] == "off_session"
    with pytest.raises(InvalidInput):
        form(customer="cus_1", save=True, off_session=True)
    absent = form(customer="cus_1", off_session=True, return_url="https://s.invalid")
    assert absent["off_session"] == "true"
    assert not {"setup_future_usage", "return_url"} & absent.keys()


@pytest.mark.parametrize("method", [{"data": {"type": "scheme"}}, {"save": True}])
def test_input_that_stripe_has_no_place_for_is_refused(method):
    with pytest.raises(InvalidInput):
        form(**method)


def test_some_operations_have_nothing_to_send():
    assert STRIPE.prepare_operation(subject(f.OperationKind.CONTINUE, "pi_1")) is None
    assert STRIPE.prepare_operation(subject(CANCEL)) is None


@responses.activate
def test_a_stored_request_follows_a_changed_base_unaltered():
    request = new_stripe(api_base="https://old.invalid").prepare_authorization(purchase())
    request = replace(request, headers=request.headers | {"Stripe-Version": "older"})
    call = responses.post(f"{BASE}/v1/payment_intents", json=intent())
    STRIPE.send(request, key="key-1", subject=subject())
    sent = call.calls[0].request
    assert sent.body == request.body.encode()
    assert (sent.headers["Idempotency-Key"], sent.headers["Stripe-Version"]) == ("key-1", "older")


def test_an_approval_names_the_card_the_charge_and_the_deadline():
    saved = {"setup_future_usage": "off_session", "customer": "cus_1", "payment_method": "pm_1"}
    [fact] = answer(STRIPE, intent(**saved)).facts
    assert (fact.attempt_id, fact.payment_reference, fact.money) == (ATTEMPT, "pi_1", MONEY)
    assert (fact.card, fact.charge_reference) == (f.Card("visa", "4242", "pm_1", "cus_1"), "ch_1")
    assert (fact.expires_at - CREATED_AT).total_seconds() == 600_000


def test_a_partial_capture_reports_both_amounts():
    held, taken = answer(STRIPE, intent("succeeded", amount_received=30), kind=CAPTURE).facts
    assert (held.money, held.operation_id) == (MONEY, "")
    assert (taken.money, taken.operation_id, taken.reference) == (Money(30, "EUR"), OPERATION, "")


def test_three_d_secure_reaches_the_shopper_but_not_the_evidence():
    url = f"https://hooks.invalid/3ds?payment_intent_client_secret={CLIENT_SECRET}&x=1"
    action = {"redirect_to_url": {"url": url}, "note": f"see%20{CLIENT_SECRET}"}
    reply = answer(STRIPE, intent("requires_action", next_action=action))
    assert reply.facts[0].action == f.Action("redirect", url=url, method="GET")
    assert "Zq81mVb0" not in repr(reply.transcripts)
    assert "&x=1" in reply.transcripts[0].response_body

    [fact] = answer(STRIPE, intent("requires_action", next_action={"use_stripe_sdk": {}})).facts
    assert fact.action == f.Action("sdk", data={"client_secret": CLIENT_SECRET})


MASTERCARD = {"payment_method": {"card": {"brand": "mastercard"}}}
VISA = {"payment_method": {"card": {"brand": "visa"}}}
BLOCKED = intent("requires_payment_method", latest_charge=charge(outcome={"type": "blocked"}))


@pytest.mark.parametrize(
    ("code", "more", "failure", "retryable", "fail_over"),
    [
        ("processing_error", {}, Code.PROCESSING_ERROR, True, True),
        ("do_not_honor", {"network_decline_code": "05"}, Code.CARD_DECLINED, True, True),
        ("generic_decline", {}, Code.CARD_DECLINED, False, False),
        ("try_again_later", {"payment_intent": BLOCKED}, Code.PROCESSING_ERROR, False, False),
        ("try_again_later", {"advice_code": "do_not_try_again"}, None, False, False),
        ("try_again_later", {"network_decline_code": "57"}, None, False, False),
        ("try_again_later", {"network_advice_code": "21"}, None, False, False),
        ("try_again_later", {"network_advice_code": "25"}, None, True, False),
        ("try_again_later", {"network_advice_code": "02", **MASTERCARD}, None, True, False),
        ("try_again_later", {"network_advice_code": "02", **VISA}, None, True, True),
        ("insufficient_funds", {}, Code.INSUFFICIENT_FUNDS, True, False),
        ("stolen_card", {}, Code.CARD_DECLINED, False, False),
        ("duplicate_transaction", {}, Code.CARD_DECLINED, False, False),
        ("authentication_required", {}, Code.AUTHENTICATION_REQUIRED, False, False),
        ("invented_next_year", {}, Code.CARD_DECLINED, False, False),
    ],
)
def test_only_listed_declines_may_fail_over(code, more, failure, retryable, fail_over):
    [fact] = answer(STRIPE, decline(code, **more), 402).facts
    assert fact.failure.code == (failure or Code.PROCESSING_ERROR)
    assert (fact.failure.retryable, fact.may_fail_over) == (retryable, fail_over)
    assert (fact.may_revive, fact.payment_reference) == (True, "pi_1")


def wrong_state(status):
    return error("payment_intent_unexpected_state", payment_intent=intent(status))


@pytest.mark.parametrize(
    ("kind", "status", "body", "headers", "expected"),
    [
        (None, 200, intent("processing"), {}, [f.Acknowledged]),
        (None, 200, intent("invented_next_year"), {}, [f.Unknown]),
        (None, 200, intent(amount_capturable=49.99), {}, [f.Unknown]),
        (None, 400, error("parameter_unknown"), {}, [f.Refused]),
        (None, 400, error("amount_too_small"), REPLAYED, [f.Declined]),
        (None, 400, error(type="idempotency_error"), {}, [f.Unknown]),
        (None, 400, "<html>Bad request</html>", {}, [f.Unknown]),
        (None, 403, {"blocked": "by a firewall"}, {}, [f.Unknown]),
        (None, 402, decline("x", payment_intent=intent()), {}, [f.Authorized]),
        (None, 409, error("idempotency_key_in_use"), {}, [f.Unknown]),
        (None, 424, error(), {}, [f.Unknown]),
        (CANCEL, 200, intent("canceled"), {}, [f.Released]),
        (CANCEL, 400, wrong_state("succeeded"), {}, [f.Authorized, f.Captured]),
        (CAPTURE, 400, wrong_state("canceled"), {}, [f.Released]),
        (CAPTURE, 400, error("payment_intent_unexpected_state"), {}, [f.Unknown]),
        (CAPTURE, 400, error("charge_already_captured"), REPLAYED, [f.Unknown]),
        (CAPTURE, 400, error("charge_expired_for_capture"), {}, [f.OperationFailed, f.Released]),
        (CAPTURE, 402, error("card_declined"), {}, [f.OperationFailed]),
        (CAPTURE, 404, error("resource_missing"), {}, [f.Unknown]),
        (REFUND, 200, refund(), {}, [f.Refunded]),
        (REFUND, 200, refund("pending"), {}, [f.Acknowledged]),
        (REFUND, 200, refund("failed"), {}, [f.OperationFailed]),
        (REFUND, 400, error("charge_disputed"), {}, [f.Refused]),
        (REFUND, 400, error("charge_disputed"), REPLAYED, [f.OperationFailed]),
        (REFUND, 400, error("resource_missing"), {}, [f.Unknown]),
    ],
)
def test_what_each_answer_proves(kind, status, body, headers, expected):
    assert kinds(answer(STRIPE, body, status, headers, kind=kind).facts) == expected


@pytest.mark.parametrize("status", [401, 403, 429])
def test_bad_credentials_and_rate_limits_may_pass(status):
    reply = answer(STRIPE, error(message="Invalid key: sk_test_****cess"), status)
    assert (reply.facts[0].temporary, reply.facts[0].may_fail_over) == (True, False)
    assert "cess" not in repr(reply)


@pytest.mark.parametrize(
    ("status", "headers", "stored"),
    [
        (500, REPLAYED, True),
        (500, {"Stripe-Should-Retry": "false"}, True),
        (500, {}, False),
        (503, {"Stripe-Should-Retry": "true"}, False),
    ],
)
def test_a_server_error_counts_as_stored_only_when_stripe_says_so(status, headers, stored):
    assert answer(STRIPE, error(type="api_error"), status, headers).facts[0].stored is stored


def test_a_currency_that_is_not_offered_may_fail_over_and_a_bad_token_may_not():
    [currency] = answer(STRIPE, error(param="currency"), 400).facts
    [token] = answer(STRIPE, error("resource_missing", param="payment_method"), 400).facts
    assert (currency.failure.code, currency.may_fail_over) == (Code.NOT_SUPPORTED, True)
    assert (token.failure.code, token.may_fail_over) == (Code.INVALID_PAYMENT_METHOD, False)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (None, intent(metadata={"chargeonce_attempt": new_id("att")})),
        (None, intent(livemode=True)),
        (CAPTURE, intent("succeeded", id="pi_2")),
        (REFUND, refund(metadata={"chargeonce_operation": new_id("op")})),
    ],
)
def test_an_answer_about_something_else_is_objected_to(kind, body):
    facts = answer(STRIPE, body, kind=kind).facts
    assert {(bool(fact.objection), fact.attempt_id) for fact in facts} == {(True, ATTEMPT)}


def test_the_second_intent_of_a_resend_can_be_cancelled_under_a_row_of_its_own():
    twin = intent("canceled", metadata={"chargeonce_attempt": new_id("att")})
    assert answer(STRIPE, twin, kind=CANCEL).facts == [
        f.Released(attempt_id=ATTEMPT, operation_id=OPERATION, payment_reference="pi_1")
    ]


@pytest.mark.parametrize(
    ("key", "live"), [("sk_live_1", True), ("rk_live_1", True), ("sk_test_1", False)]
)
def test_the_key_says_the_mode(key, live):
    assert new_stripe(secret_key=key).livemode is live


@pytest.mark.parametrize(
    "options",
    [
        {"webhook_secrets": []},
        {"webhook_secrets": ["whsec_a", " "]},
        {"secret_key": "pk_test_1"},
        {"secret_key": "sk_test_1\nX: y"},
        {"api_base": f"{BASE}/v1"},
    ],
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(ImproperlyConfigured):
        new_stripe(**options)
