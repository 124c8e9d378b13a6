"""The facts in Stripe's objects, whether a reply, a lookup or an event brought them."""

from dataclasses import replace
from datetime import datetime

from payments.money import Money
from payments.providers.attribution import wrong_mode
from payments.providers.facts import (
    Acknowledged,
    Action,
    ActionRequired,
    Authorized,
    Captured,
    Disputed,
    DisputeStatus,
    Fact,
    Failure,
    FailureCode,
    OperationFailed,
    OperationKind,
    Refunded,
    Released,
)
from payments.providers.fields import Fields, Unreadable
from payments.providers.stripe.declines import declined, read_card
from payments.providers.stripe.outgoing import ATTEMPT, OPERATION
from payments.providers.stripe.units import UNITS

_DISPUTE_STATUSES = {
    "appeal_needs_response": DisputeStatus.NEEDS_RESPONSE,
    "needs_response": DisputeStatus.NEEDS_RESPONSE,
    "warning_needs_response": DisputeStatus.NEEDS_RESPONSE,
    "lost": DisputeStatus.LOST,
    "warning_closed": DisputeStatus.WON,
    "won": DisputeStatus.WON,
}


def echoed(stripe_object: Fields, key: str) -> str:
    return stripe_object.child("metadata").text(key)


def mode_objection(stripe_object: Fields, livemode: bool) -> str:
    said_live = stripe_object.raw.get("livemode")
    return wrong_mode(said_live, livemode) if isinstance(said_live, bool) else ""


def about_intent(intent: Fields, facts: list[Fact]) -> list[Fact]:
    reference, attempt_id = intent.required_reference("id"), echoed(intent, ATTEMPT)
    return [replace(fact, payment_reference=reference, attempt_id=attempt_id) for fact in facts]


def intent_facts(intent: Fields) -> list[Fact]:
    facts: list[Fact]
    charge = intent.child("latest_charge")
    match status := intent.text("status"):
        case "requires_capture":
            facts = [_authorized(intent, "amount_capturable", charge)]
        case "succeeded":
            facts = [_authorized(intent, "amount", charge), _captured(intent, "amount_received")]
        case "canceled":
            facts = [
                Released(expired=intent.text("cancellation_reason") in ("expired", "automatic"))
            ]
        case "requires_payment_method":
            facts = [declined(intent.child("last_payment_error"), intent)]
        case "requires_action":
            facts = [ActionRequired(action=_action(intent))]
        case "processing":
            facts = [Acknowledged()]
        case "requires_confirmation":
            facts = []  # We confirm as we create, so Stripe is half-way or has broken down.
        case _:
            raise Unreadable(f"the intent's status is {status!r}")
    return about_intent(intent, facts)


def charge_facts(charge: Fields) -> list[Fact]:
    if charge.text("status") != "succeeded":
        return []
    facts: list[Fact] = [_authorized(charge, "amount", charge)]
    if charge.raw.get("captured") is True:
        facts.append(_captured(charge, "amount_captured"))
    reference, attempt_id = charge.required_reference("payment_intent"), echoed(charge, ATTEMPT)
    return [replace(fact, payment_reference=reference, attempt_id=attempt_id) for fact in facts]


def refund_fact(refund: Fields) -> Fact:
    reference = refund.required_reference("id")
    money, objection = _money(refund, "amount")
    fact: Fact
    match status := refund.text("status"):
        case _ if refund.text("reason") == "expired_uncaptured_charge":
            # Older API versions record a lapsed hold as a refund, though no money moved.
            fact = Released(expired=True)
        case "succeeded":
            fact = Refunded(money=money, reference=reference)
        case "failed" | "canceled":
            fact = OperationFailed(
                kind=OperationKind.REFUND,
                failure=Failure(
                    FailureCode.PROVIDER_REFUSED, detail=refund.text("failure_reason") or status
                ),
                reference=reference,
                money=money,
                reverses=True,
            )
        case "pending" | "requires_action":
            fact = Acknowledged(kind=OperationKind.REFUND, reference=reference, money=money)
        case _:
            raise Unreadable(f"the refund's status is {status!r}")
    return replace(
        fact,
        attempt_id=echoed(refund, ATTEMPT),
        operation_id=echoed(refund, OPERATION),
        payment_reference=refund.reference("payment_intent"),
        # One time for all its news, so that its failure, which is final, always wins.
        at=refund.time("created"),
        objection=objection,
    )


def dispute_fact(dispute: Fields, at: datetime | None, *, withdrawn: bool = False) -> Disputed:
    money, objection = _money(dispute, "amount")
    # The first entry, if there is one, is always the withdrawal.
    withdrawn = withdrawn or bool(dispute.children("balance_transactions"))
    if dispute.text("status") == "prevented":
        status = DisputeStatus.LOST if withdrawn else DisputeStatus.WON
    else:
        # A status that we do not know leaves the dispute open, which holds refunds back.
        status = _DISPUTE_STATUSES.get(dispute.text("status"), DisputeStatus.UNDER_REVIEW)
    return Disputed(
        payment_reference=dispute.reference("payment_intent"),
        at=at,
        objection=objection,
        reference=dispute.required_reference("id"),
        money=money,
        status=status,
        reason=dispute.text("reason"),
        respond_by=dispute.child("evidence_details").time("due_by"),
        funds_withdrawn=withdrawn,
    )


def _money(stripe_object: Fields, key: str) -> tuple[Money, str]:
    return UNITS.read(stripe_object.required_amount(key), stripe_object.required_currency())


def _authorized(payment: Fields, amount_key: str, charge: Fields) -> Authorized:
    money, objection = _money(payment, amount_key)
    details = charge.child("payment_method_details").child("card")
    customer = payment.reference("customer") if payment.text("setup_future_usage") else ""
    token = payment.reference("payment_method") if customer else ""
    return Authorized(
        objection=objection,
        money=money,
        card=read_card(details, token=token, customer=customer),
        expires_at=details.time("capture_before"),
        charge_reference=charge.reference("id") or payment.reference("latest_charge"),
    )


def _captured(payment: Fields, amount_key: str) -> Captured:
    money, objection = _money(payment, amount_key)
    return Captured(operation_id=echoed(payment, OPERATION), objection=objection, money=money)


def _action(intent: Fields) -> Action:
    if redirect := intent.child("next_action").child("redirect_to_url"):
        return Action("redirect", url=redirect.required_url(), method="GET")
    if client_secret := intent.text("client_secret"):
        return Action("sdk", data={"client_secret": client_secret})
    raise Unreadable("the intent needs an action and names none")
