import pytest
from Adyen.util import is_valid_hmac_notification

from payments.providers import facts as f
from payments.providers.facts import DisputeStatus as Status
from payments.providers.protocol import BadWebhook
from tests.payments.providers.samples import (
    ADYEN,
    ATTEMPT,
    CANCEL,
    CAPTURE,
    CREATED_AT,
    HMAC_KEY,
    MONEY,
    OPERATION,
    REFUND,
    adyen_delivery,
    answer,
    envelope,
    hear,
    item,
    kinds,
    new_adyen,
    result,
)


def verify(*items, adapter=ADYEN, **options):
    return adapter.verify_webhook(*adyen_delivery(envelope(*items), **options))


def read(*args, **fields):
    return hear(ADYEN, adyen_delivery(envelope(item(*args, **fields))))


@pytest.mark.parametrize("reference", [r"a:b\c/d", "Zoë", ""])
def test_we_and_adyen_s_library_accept_the_same_signatures(reference):
    signed = item(merchantReference=reference)
    signature = signed["additionalData"]["hmacSignature"]
    [notification] = verify(signed)
    assert signature not in notification.body
    assert is_valid_hmac_notification(signed, HMAC_KEY)


def test_a_null_signs_as_empty_and_an_amount_may_be_text():
    [fact] = read(originalReference=None, amount={"value": "4999", "currency": "EUR"})
    assert fact.money == MONEY


def test_old_and_new_secrets_both_work_during_a_rotation():
    adapter = new_adyen(hmac_keys=[HMAC_KEY, " 0f0f "], webhook_passwords=["open", " n:ew"])
    assert verify(item(), adapter=adapter) == verify(
        item(key="0F0F"), adapter=adapter, login="hook:n:ew"
    )


@pytest.mark.parametrize(
    "change",
    [
        {"pspReference": "X"},
        {"originalReference": "X"},
        {"merchantAccountCode": "X"},
        {"merchantReference": "X"},
        {"amount": {"value": 1, "currency": "EUR"}},
        {"amount": {"value": 4999, "currency": "USD"}},
        {"eventCode": "CAPTURE"},
        {"success": "false"},
        {"additionalData": {}},
        {"additionalData": {"hmacSignature": "é"}},
    ],
)
def test_one_altered_item_spoils_the_delivery(change):
    with pytest.raises(BadWebhook, match="HMAC"):
        verify(item(), item() | change)


@pytest.mark.parametrize(
    "header", ["", "Basic", "Basic é", "Basic aG9vazo=", "Bearer aG9vazpvcGVu"]
)
def test_a_good_signature_is_not_enough_without_the_password(header):
    body, _ = adyen_delivery(envelope(item()))
    with pytest.raises(BadWebhook, match="Basic"):
        ADYEN.verify_webhook(body, {"Authorization": header})


@pytest.mark.parametrize(
    "body", [b"", b"a=b", envelope(), envelope(*[item()] * 21), envelope(None)]
)
def test_what_is_not_a_delivery_is_refused(body):
    with pytest.raises(BadWebhook):
        ADYEN.verify_webhook(*adyen_delivery(body))


def test_a_repeat_has_the_same_id_and_a_new_outcome_or_date_has_not():
    later = item(eventDate="2027-01-16T09:00:00+01:00")
    notifications = verify(item(), item(reason="again"), item(success="false"), later)
    ids = [notification.event_id for notification in notifications]
    assert (ids[0], len(set(ids))) == (ids[1], 3)
    assert [len(ADYEN.read_webhook(n.body)) for n in notifications] == [1] * 4


@pytest.mark.parametrize(
    ("code", "success", "expected", "flags"),
    [
        ("AUTHORISATION", "true", f.Authorized, set()),
        ("AUTHORISATION", "false", f.Declined, {"may_revive"}),
        ("CAPTURE", "true", f.Captured, set()),
        ("CAPTURE", "false", CAPTURE, set()),
        ("CAPTURE_FAILED", "true", CAPTURE, {"reverses", "provider_may_retry"}),
        ("CANCELLATION", "true", f.Released, set()),
        ("CANCELLATION", "false", CANCEL, set()),
        ("TECHNICAL_CANCEL", "true", f.Released, set()),
        ("TECHNICAL_CANCEL", "false", CANCEL, set()),
        ("REFUND", "true", f.Refunded, set()),
        ("REFUND", "false", REFUND, set()),
        ("REFUND_FAILED", "true", REFUND, {"reverses", "provider_may_retry"}),
        ("REFUNDED_REVERSED", "true", REFUND, {"reverses"}),
        ("EXPIRE", "true", f.Released, {"expired", "remainder_only"}),
        ("OFFER_CLOSED", "true", f.Declined, {"may_revive"}),
    ],
)
def test_what_each_event_says(code, success, expected, flags):
    [fact] = read(code, success)
    assert (fact.kind if isinstance(fact, f.OperationFailed) else type(fact)) == expected
    assert {name for name, value in vars(fact).items() if value is True} == flags
    assert (fact.payment_reference, fact.at, fact.objection) == ("PSP1", CREATED_AT, "")


@pytest.mark.parametrize("code", ["REPORT_AVAILABLE", "INVENTED_NEXT_YEAR"])
def test_other_events_say_nothing(code):
    assert read(code) == []


@pytest.mark.parametrize(
    ("echoed", "expected"),
    [
        (OPERATION, ("", OPERATION)),
        (ATTEMPT, (ATTEMPT, "")),
        ("by hand", ("", "")),
        (None, ("", "")),
    ],
)
def test_the_merchant_reference_may_be_either_of_our_ids_or_neither(echoed, expected):
    [fact] = read("REFUND", merchantReference=echoed)
    assert (fact.attempt_id, fact.operation_id, fact.reference) == (*expected, "MOD1")


@pytest.mark.parametrize(
    ("outcome", "code", "text"),
    [
        ("Refused", "2", "Refused"),
        ("Refused", "6", "Expired Card"),
        ("Refused", "9", "Issuer Unavailable"),
        ("Refused", "20", "FRAUD"),
        ("Cancelled", "16", "Shopper Cancelled"),
        ("Error", "4", "Acquirer Error"),
    ],
)
def test_a_refusal_means_the_same_whichever_way_it_comes(outcome, code, text):
    [replied] = answer(ADYEN, result(outcome, refusalReasonCode=code, refusalReason=text)).facts
    [heard] = read(success="false", reason=text)
    meanings = {
        (fact.failure.code, fact.failure.retryable, fact.may_fail_over, fact.may_revive)
        for fact in (replied, heard)
    }
    assert len(meanings) == 1


def test_only_a_technical_cancel_that_found_nothing_says_that_there_is_no_payment():
    missing = {"reason": "Transaction not found", "merchantReference": ATTEMPT}
    failed, absent = read("TECHNICAL_CANCEL", "false", **missing)
    assert (failed.kind, failed.payment_reference) == (CANCEL, "")
    assert absent == f.NoSuchPayment(attempt_id=ATTEMPT)
    assert kinds(read("CANCELLATION", "false", **missing)) == [f.OperationFailed]


@pytest.mark.parametrize(
    ("action", "expected"), [("cancel", f.Released), ("refund", f.Refunded), (None, f.Changed)]
)
def test_a_reversal_that_does_not_say_what_it_did_goes_to_staff(action, expected):
    [fact] = read("CANCEL_OR_REFUND", additionalData={"modification.action": action})
    assert (type(fact), bool(fact.objection)) == (expected, action is None)


@pytest.mark.parametrize(
    ("code", "extra", "status", "withdrawn"),
    [
        ("NOTIFICATION_OF_CHARGEBACK", {}, Status.NEEDS_RESPONSE, False),
        ("CHARGEBACK", {}, Status.NEEDS_RESPONSE, True),
        ("CHARGEBACK", {"autoDefended": "true"}, Status.UNDER_REVIEW, True),
        ("CHARGEBACK", {"disputeStatus": "Lost"}, Status.LOST, True),
        ("CHARGEBACK_REVERSED", {"disputeStatus": "Pending"}, Status.WON, True),
        ("SECOND_CHARGEBACK", {}, Status.LOST, True),
    ],
)
def test_the_course_of_a_dispute(code, extra, status, withdrawn):
    [fact] = read(code, additionalData=extra)
    assert (fact.status, fact.funds_withdrawn, fact.reference) == (status, withdrawn, "MOD1")


def test_a_dispute_s_own_reference_is_tried_as_the_payment_s_only_as_a_last_resort():
    [named] = read("SECOND_CHARGEBACK", originalReference=None, merchantReference=ATTEMPT)
    [unnamed] = read("SECOND_CHARGEBACK", originalReference=None, merchantReference="")
    assert (named.payment_reference, unnamed.payment_reference) == ("", "MOD1")


def test_another_mode_or_account_is_objected_to():
    assert "Other" in read(merchantAccountCode="Other")[0].objection
    assert "live" in hear(ADYEN, adyen_delivery(envelope(item(), live="true")))[0].objection
