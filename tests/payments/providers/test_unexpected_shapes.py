"""Whatever a provider sends, an adapter answers with facts that can be stored."""

import json
from copy import deepcopy
from dataclasses import asdict
from datetime import datetime
from random import Random

import pytest
import responses

from payments.providers import facts as f
from payments.providers.protocol import BadWebhook
from tests.payments.providers import samples as s

ROUNDS = 120
ODD_VALUES = [
    *(None, True, -1, 0, 2**63, 10**30, 1.5, float("nan"), [], [[]], [None], {}, {"id": {}}),
    *(
        "",
        "\x00",
        "a\ud83d",
        "٣",
        "x" * 5000,
        "9" * 5000,
        "0001-01-01T00:00:00+23:59",
        "2027-01-01",
    ),
]


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def variations(sample):
    random = Random(repr(sorted(sample)))
    for _ in range(ROUNDS):
        varied = deepcopy(sample)
        for _ in range(random.randint(1, 2)):
            node, key = random.choice(list(places(varied)))
            node[key] = deepcopy(random.choice(ODD_VALUES))
        text = json.dumps(varied).encode()
        yield text[: random.randrange(len(text))] if random.random() < 0.05 else text


def assert_storable(record, longest=1000):
    for node, key in places(asdict(record)):
        value = node[key]
        if isinstance(value, str):
            assert b"\x00" not in value.encode()
            assert len(value) <= longest or "action" in vars(record)
        elif isinstance(value, datetime):
            assert value.tzinfo
        elif key == "amount":
            assert 0 <= value < 2**63


REDIRECT = {"type": "redirect", "url": "https://3ds.invalid", "data": {"MD": "1"}}
EXTRA = {"cardSummary": "4242", "merchantAdviceCode": "02", "authorisedAmountValue": "1"}


@pytest.mark.parametrize(
    ("adapter", "kind", "status", "sample"),
    [
        (s.STRIPE, None, 200, s.intent()),
        (
            s.STRIPE,
            None,
            200,
            s.intent("requires_action", next_action={"redirect_to_url": REDIRECT}),
        ),
        (s.STRIPE, None, 402, s.decline("do_not_honor", advice_code="try_again_later")),
        (s.STRIPE, s.CAPTURE, 200, s.intent("succeeded")),
        (s.STRIPE, s.REFUND, 200, s.refund("failed", failure_reason="declined")),
        (s.ADYEN, None, 200, s.result("PartiallyAuthorised", additionalData=EXTRA)),
        (s.ADYEN, None, 200, s.result("Refused", refusalReason="Refused", additionalData=EXTRA)),
        (s.ADYEN, None, 200, s.result("RedirectShopper", action=REDIRECT)),
        (
            s.ADYEN,
            None,
            200,
            s.result("ChallengeShopper", action={"type": "threeDS2", "token": "1"}),
        ),
        (s.ADYEN, None, 422, {"errorCode": "130", "message": "Missing"}),
        (s.ADYEN, s.REFUND, 201, s.received()),
    ],
)
def test_any_reply_gives_facts(adapter, kind, status, sample):
    about = s.subject(kind, "id" if kind else "")
    request = adapter.prepare_authorization(s.purchase())
    with responses.RequestsMock() as provider:
        stub = provider.post(request.url, status=status)
        for stub.body in variations(sample):
            reply = adapter.send(request, key="key", subject=about)
            assert reply.facts
            for fact in reply.facts:
                assert_storable(fact)
            assert_storable(reply.transcripts[0], longest=20_000)


def test_any_list_gives_facts():
    with responses.RequestsMock(assert_all_requests_are_fired=False) as stripe:
        stub = stripe.get(f"{s.BASE}/v1/payment_intents")
        stripe.get(f"{s.BASE}/v1/payment_intents/pi_1", json=s.intent())
        for stub.body in variations({"data": [s.intent()], "has_more": False}):
            reply = s.STRIPE.look_up(s.subject(), lambda: True)
            assert reply.facts
            for record in (*reply.facts, *reply.transcripts):
                assert_storable(record, longest=20_000)


@pytest.mark.parametrize(
    ("adapter", "sample"),
    [
        (s.STRIPE, s.event("payment_intent.succeeded", s.intent("succeeded"))),
        (s.STRIPE, s.event("refund.failed", s.refund("failed"))),
        (s.STRIPE, s.event("charge.dispute.created", s.dispute())),
        (s.ADYEN, s.envelope(s.item(additionalData=EXTRA, paymentMethod="visa"))),
        (s.ADYEN, s.envelope(s.item("REFUND_FAILED", reason="No"), s.item("CAPTURE"))),
        (s.ADYEN, s.envelope(s.item("CHARGEBACK", additionalData={"defensePeriodEndsAt": ""}))),
    ],
)
def test_any_webhook_is_refused_or_read(adapter, sample):
    deliver = s.stripe_delivery if adapter is s.STRIPE else s.adyen_delivery
    accepted = 0
    for body in variations(sample):
        # Most changes break Adyen's signature, so the reader is also tried on its own.
        for fact in adapter.read_webhook(body.decode()):
            assert_storable(fact)
        try:
            notifications = adapter.verify_webhook(*deliver(body))
        except BadWebhook:
            continue
        accepted += 1
        for notification in notifications:
            assert json.loads(notification.body)
            assert_storable(notification, longest=20_000)
    assert accepted


def test_a_broken_character_does_not_hide_an_approval():
    reply = s.answer(s.ADYEN, s.result(additionalData={"cardHolderName": "Zo\ud83d"}))
    assert s.kinds(reply.facts) == [f.Authorized]
