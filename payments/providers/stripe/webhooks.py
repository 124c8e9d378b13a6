"""Verifies and reads Stripe's events."""

import hmac
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from payments.providers.attribution import from_webhook
from payments.providers.facts import Changed, Fact
from payments.providers.fields import Fields, Unreadable, storable
from payments.providers.protocol import BadWebhook, Notification
from payments.providers.stripe.masking import mask
from payments.providers.stripe.objects import (
    charge_facts,
    dispute_fact,
    echoed,
    intent_facts,
    mode_objection,
    refund_fact,
)
from payments.providers.stripe.outgoing import ATTEMPT
from payments.providers.webhook_secrets import matches_any

EVENTS = (
    "payment_intent.amount_capturable_updated",
    "payment_intent.canceled",
    "payment_intent.payment_failed",
    "payment_intent.processing",
    "payment_intent.requires_action",
    "payment_intent.succeeded",
    "refund.created",
    "refund.failed",
    "refund.updated",
    "charge.dispute.closed",
    "charge.dispute.created",
    "charge.dispute.funds_reinstated",
    "charge.dispute.funds_withdrawn",
    "charge.dispute.updated",
)

# Stripe signs each delivery afresh, so an older signature is a replay.
TOLERANCE_SECONDS = 300


def verify(body: bytes, header: str, secrets: Sequence[str]) -> Notification:
    items = [item.strip().partition("=") for item in header.split(",")]
    timestamp = next((value for name, _, value in items if name == "t"), "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise BadWebhook("The Stripe-Signature header is missing or has no timestamp.")
    signed = f"{timestamp}.".encode() + body
    expected = [hmac.digest(secret.encode(), signed, "sha256").hex() for secret in secrets]
    if not any(matches_any(value, expected) for name, _, value in items if name == "v1"):
        raise BadWebhook("The signature does not match.")
    if abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise BadWebhook(f"The signature's time is over {TOLERANCE_SECONDS} seconds from ours.")

    text = mask(storable(body.decode(errors="replace")))
    event = Fields.parse(text)
    if not (event.reference("id") and event.text("type")):
        raise BadWebhook("The body is not a Stripe event.")
    return Notification(event_id=event.reference("id"), type=event.text("type", 100), body=text)


def read(body: str, livemode: bool) -> list[Fact]:
    event = Fields.parse(body)
    objection = mode_objection(event, livemode)
    if account := event.text("account"):
        objection = f"It is from the connected account {account}."
    return from_webhook(_facts(event), objection)


def _facts(event: Fields) -> list[Fact]:
    kind, at = event.text("type").removeprefix("v1."), event.time("created")
    if kind == "payment_intent.created":
        return []
    if related := event.child("related_object"):  # A thin event, which only names its object.
        named = related.reference("id")
        return [Changed(payment_reference=named)] if named.startswith("pi_") else []

    subject = event.child("data").child("object")
    is_intent = kind.startswith("payment_intent.")
    changed = Changed(
        attempt_id=echoed(subject, ATTEMPT),
        payment_reference=subject.reference("id" if is_intent else "payment_intent"),
    )
    try:
        if is_intent:
            # The action needs the client secret, which was masked before the event was stored.
            needs_action = subject.text("status") == "requires_action"
            return [changed] if needs_action else [replace(f, at=at) for f in intent_facts(subject)]
        if kind.startswith(("refund.", "charge.refund.")):
            return [refund_fact(subject)]
        if kind.startswith("charge.dispute."):
            return [dispute_fact(subject, at, withdrawn=kind.startswith("charge.dispute.funds_"))]
        if kind in ("charge.captured", "charge.succeeded"):
            return [replace(fact, at=at) for fact in charge_facts(subject)]
    except Unreadable:
        return [changed]  # Events follow the endpoint's API version; a lookup follows ours.
    return [changed] if kind in ("charge.expired", "charge.refunded") else []
