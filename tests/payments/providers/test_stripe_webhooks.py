import json

import pytest
import stripe as stripe_sdk

from payments.providers import facts as f
from payments.providers.facts import DisputeStatus as Status
from payments.providers.protocol import BadWebhook
from tests.payments.providers.samples import (
    ATTEMPT,
    CLIENT_SECRET,
    CREATED_AT,
    STRIPE,
    charge,
    dispute,
    event,
    hear,
    intent,
    kinds,
    new_stripe,
    refund,
    stripe_delivery,
)

PAID = event("payment_intent.succeeded", intent("succeeded", description="Zoë"))
CHARGE = charge(status="succeeded", amount=4999, currency="eur", payment_intent="pi_1")


def read(*args, **fields):
    return hear(STRIPE, stripe_delivery(event(*args, **fields)))


def test_an_event_is_stored_as_it_came_but_for_its_secret():
    body, headers = stripe_delivery(PAID)
    stripe_sdk.WebhookSignature.verify_header(body.decode(), headers["Stripe-Signature"], "whsec_a")
    [notification] = STRIPE.verify_webhook(body, headers)
    assert (notification.event_id, notification.type) == ("evt_1", "payment_intent.succeeded")
    assert notification.body == body.decode().replace(CLIENT_SECRET, "[masked]")


def test_any_signature_may_match_any_secret_during_a_rotation():
    body, headers = stripe_delivery(PAID, "whsec_new")
    header = headers["Stripe-Signature"].replace(",", ",v1=00,v0=11, secret=x,")
    adapter = new_stripe(webhook_secrets=["whsec_old", " whsec_new "])
    assert len(adapter.verify_webhook(body, {"stripe-signature": header})) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda header: "",
        lambda header: header.replace("v1=", "v0="),
        lambda header: header.replace("t=1", "t=01"),
        lambda header: header.replace("t=", "t=" + "9" * 5000),
        lambda header: header.partition(",")[0],
        lambda header: header.partition(",")[0] + ",v1=",
        lambda header: header.partition(",")[2],
        lambda header: header[:-1],
        lambda header: header[:-1] + "é",
    ],
)
def test_a_spoiled_header_is_refused(spoil):
    body, headers = stripe_delivery(PAID)
    with pytest.raises(BadWebhook):
        STRIPE.verify_webhook(body, {"Stripe-Signature": spoil(headers["Stripe-Signature"])})


@pytest.mark.parametrize(
    ("body", "options", "reason"),
    [
        (PAID, {"secret": "whsec_b"}, "does not match"),
        (PAID, {"age": 310}, "300 seconds"),
        (PAID, {"age": -310}, "300 seconds"),
        (b"[]", {}, "not a Stripe event"),
        (b"[" * 100_000, {}, "not a Stripe event"),
    ],
    ids=["forged", "old", "early", "array", "deep"],
)
def test_what_is_not_a_fresh_event_from_stripe_is_refused(body, options, reason):
    with pytest.raises(BadWebhook, match=reason):
        STRIPE.verify_webhook(*stripe_delivery(body, **options))


def test_the_signature_is_of_the_bytes_and_not_of_their_meaning():
    _, headers = stripe_delivery(PAID)
    with pytest.raises(BadWebhook):
        STRIPE.verify_webhook(json.dumps(PAID, indent=1).encode(), headers)


@pytest.mark.parametrize(
    ("kind", "about", "expected"),
    [
        ("payment_intent.created", intent("requires_payment_method"), []),
        ("payment_intent.amount_capturable_updated", intent(), [f.Authorized]),
        ("payment_intent.succeeded", intent("succeeded"), [f.Authorized, f.Captured]),
        ("payment_intent.succeeded", intent("succeeded", amount_received=None), [f.Changed]),
        ("payment_intent.payment_failed", intent("requires_payment_method"), [f.Declined]),
        ("payment_intent.requires_action", intent("requires_action"), [f.Changed]),
        ("payment_intent.canceled", intent("canceled"), [f.Released]),
        ("charge.succeeded", CHARGE, [f.Authorized]),
        (
            "charge.captured",
            CHARGE | {"captured": True, "amount_captured": 9},
            [f.Authorized, f.Captured],
        ),
        ("charge.refunded", CHARGE, [f.Changed]),
        ("charge.refund.updated", refund(), [f.Refunded]),
        ("refund.created", refund(payment_intent=None, metadata={}), []),
        ("customer.created", {"id": "cus_1"}, []),
    ],
)
def test_what_each_event_says(kind, about, expected):
    facts = read(kind, about)
    assert kinds(facts) == expected
    assert all((fact.payment_reference, fact.objection) == ("pi_1", "") for fact in facts)


def test_an_expired_hold_is_told_from_a_cancelled_one():
    lapsed = intent("canceled", cancellation_reason="expired")
    assert read("payment_intent.canceled", lapsed)[0].expired
    assert not read("payment_intent.canceled", intent("canceled"))[0].expired


def test_the_refund_that_older_versions_make_of_a_lapsed_hold_moves_no_money():
    lapsed = refund(reason="expired_uncaptured_charge", metadata={})
    assert read("refund.created", lapsed) == [
        f.Released(expired=True, payment_reference="pi_1", at=CREATED_AT)
    ]


def test_a_thin_event_asks_for_a_lookup():
    facts = read("v1.payment_intent.succeeded", None, related_object={"id": "pi_1"})
    assert facts == [f.Changed(payment_reference="pi_1")]


def test_a_refund_s_failure_is_never_older_than_its_success():
    [success] = read("refund.updated", refund(), created=1_900_000_000)
    [failure] = read("refund.failed", refund("failed"))
    assert success.at == failure.at == CREATED_AT
    assert (failure.reverses, failure.money) == (True, success.money)


@pytest.mark.parametrize(
    ("status", "entries", "expected"),
    [
        ("warning_needs_response", [], Status.NEEDS_RESPONSE),
        ("warning_closed", [], Status.WON),
        ("lost", [{"amount": -4999}], Status.LOST),
        ("won", [{"amount": -4999}, {"amount": 4999}], Status.WON),
        ("prevented", [], Status.WON),
        ("prevented", [{"amount": -4999}], Status.LOST),
        ("invented_next_year", [], Status.UNDER_REVIEW),
    ],
)
def test_a_dispute_has_a_status_a_deadline_and_the_event_s_time(status, entries, expected):
    [fact] = read("charge.dispute.updated", dispute(status, balance_transactions=entries))
    assert (fact.status, fact.funds_withdrawn) == (expected, bool(entries))
    assert [(t - CREATED_AT).total_seconds() for t in (fact.at, fact.respond_by)] == [60, 86_400]


def test_only_our_kind_of_id_is_believed():
    kind = "payment_intent.amount_capturable_updated"
    assert read(kind, intent())[0].attempt_id == ATTEMPT
    assert read(kind, intent(metadata={"chargeonce_attempt": "order-7"}))[0].attempt_id == ""


@pytest.mark.parametrize("origin", [{"livemode": True}, {"account": "acct_2"}])
def test_another_mode_or_account_is_objected_to(origin):
    assert read("refund.created", refund(), **origin)[0].objection
