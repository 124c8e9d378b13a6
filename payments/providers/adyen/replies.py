"""What Adyen's answer to one POST proves."""

from dataclasses import replace

from payments.providers.adyen.outcomes import declined, read_card, read_money
from payments.providers.adyen.units import UNITS
from payments.providers.attribution import from_reply, other_operation
from payments.providers.facts import (
    Acknowledged,
    Action,
    ActionRequired,
    Authorized,
    Declined,
    Fact,
    Failure,
    FailureCode,
    OperationKind,
    Refused,
    Unknown,
)
from payments.providers.fields import Fields, Unreadable
from payments.providers.protocol import Subject
from payments.providers.transport import RawExchange

_KEY_STORE_DOWN, _KEY_IN_FLIGHT, _NOT_SET_UP = "703", "704", "905"
_NOT_SUPPORTED = {"138", _NOT_SET_UP}  # A currency; a method or currency on this account.
_BAD_PAYMENT_METHOD = {"101", "103", "129", "172", "174", "800", "803"}


def describe(error: Fields) -> str:
    return " ".join(filter(None, [error.text("errorCode"), error.text("message")]))


def other_account(said: str, account: str) -> str:
    return "" if said == account else f"It is from the merchant account {said!r}."


def read_reply(exchange: RawExchange, subject: Subject, account: str) -> list[Fact]:
    if no_answer := exchange.no_answer():
        return [no_answer]
    body = exchange.json
    try:
        if exchange.status not in (200, 201):
            fact = _error(exchange, subject)
        elif subject.kind in (None, OperationKind.CONTINUE):
            fact = _attributed(_result(body, subject), body, subject)
        else:
            fact = _acknowledgement(body, subject)
    except Unreadable as unreadable:
        return [Unknown(reason=f"HTTP {exchange.status}, but {unreadable}")]
    objection = other_account(body.text("merchantAccount") or account, account)
    return from_reply([fact], subject, objection)


def _attributed(fact: Fact, body: Fields, subject: Subject) -> Fact:
    echoed, reference = body.text("merchantReference"), body.reference("pspReference")
    if subject.kind and not (echoed or subject.payment_reference):
        # The details passed through the shopper's hands, and nothing shows that they belong to
        # this payment rather than a cheaper one. The webhook will.
        reference = ""
        fact = Acknowledged(kind=subject.kind) if isinstance(fact, Authorized) else fact
        fact = replace(fact, may_revive=True) if isinstance(fact, Declined) else fact
    return replace(
        fact, attempt_id=echoed, operation_id=subject.operation_id, payment_reference=reference
    )


def _result(body: Fields, subject: Subject) -> Fact:
    extra, brand = body.child("additionalData"), body.child("paymentMethod").text("brand")
    match result := body.text("resultCode"):
        case "Authorised" | "PartiallyAuthorised":
            body.required_reference("pspReference")  # Nothing can be captured without it.
            # The answer after 3-D Secure may leave the amount out.
            has_amount = "amount" in body.raw
            money, objection = (
                read_money(body.child("amount")) if has_amount else (subject.money, "")
            )
            if result == "PartiallyAuthorised":
                objection = "Only a part of the amount was authorized."
                if "authorisedAmountValue" in extra.raw:
                    money, _ = UNITS.read(
                        extra.required_amount("authorisedAmountValue"), money.currency
                    )
            return Authorized(objection=objection, money=money, card=read_card(extra, brand))
        case "Refused" | "Cancelled" | "Error":
            code, text = body.text("refusalReasonCode"), body.text("refusalReason")
            return declined(result, code=code, text=text, extra=extra, brand=brand)
        case "RedirectShopper" | "IdentifyShopper" | "ChallengeShopper" | "PresentToShopper":
            return ActionRequired(action=_action(body.child("action")))
        case "Received" | "Pending":
            return Acknowledged(kind=subject.kind)
        case _:
            raise Unreadable(f"the result is {result!r}")


def _action(action: Fields) -> Action:
    if not action.text("type"):
        raise Unreadable("the payment needs an action and names none")
    if action.text("type") != "redirect":
        return Action("sdk", data=action.untouched())
    return Action(
        "redirect",
        url=action.required_url(),
        method="POST" if action.text("method").upper() == "POST" else "GET",
        data=action.child("data").untouched() or None,
    )


def _acknowledgement(body: Fields, subject: Subject) -> Acknowledged:
    if body.text("status") != "received":
        raise Unreadable(f"the status is {body.text('status')!r}")
    money, objection = read_money(body.child("amount")) if "amount" in body.raw else (None, "")
    return Acknowledged(
        attempt_id=body.text("paymentReference"),
        operation_id=subject.operation_id,
        payment_reference=body.reference("paymentPspReference"),
        objection=other_operation(body.text("reference"), subject) or objection,
        kind=subject.kind,
        reference=body.required_reference("pspReference"),
        money=money,
    )


def _error(exchange: RawExchange, subject: Subject) -> Fact:
    """An error's own pspReference names the request, not a payment, so it is not passed on."""
    status, code = exchange.status or 0, exchange.json.text("errorCode")
    if not code:
        raise Unreadable("the body is not one of Adyen's errors")
    reason = f"HTTP {status} {describe(exchange.json)}"
    family = code.partition("_")[0]

    if status == 409 or code in (_KEY_STORE_DOWN, _KEY_IN_FLIGHT):
        return Unknown(reason=reason)
    if status in (401, 403, 429):
        return Refused.for_now(reason)
    if exchange.says("transient-error"):
        return Unknown(reason=reason)
    if status not in (400, 404, 405, 413, 422) and (status, family) != (500, _NOT_SET_UP):
        return Unknown(reason=reason, stored=status == 500)
    if subject.kind is None and family in _NOT_SUPPORTED:
        failure = Failure(FailureCode.NOT_SUPPORTED, detail=reason)
        return Refused(failure=failure, may_fail_over=True)
    if subject.kind is None and code in _BAD_PAYMENT_METHOD:
        return Refused(failure=Failure(FailureCode.INVALID_PAYMENT_METHOD, detail=reason))
    return Refused(failure=Failure(FailureCode.PROVIDER_REFUSED, detail=reason))
