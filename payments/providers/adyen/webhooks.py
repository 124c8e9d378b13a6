"""The facts in Adyen's Standard webhooks. With no lookup, they are how most outcomes arrive."""

from dataclasses import replace

from payments.providers.adyen.outcomes import declined, read_card, read_money
from payments.providers.adyen.replies import other_account
from payments.providers.adyen.signatures import plain
from payments.providers.attribution import from_webhook, wrong_mode
from payments.providers.facts import (
    Authorized,
    Captured,
    Changed,
    Declined,
    Disputed,
    DisputeStatus,
    Fact,
    Failure,
    FailureCode,
    NoSuchPayment,
    OperationFailed,
    OperationKind,
    Refunded,
    Released,
)
from payments.providers.fields import Fields, Unreadable

_ABOUT_THE_PAYMENT = ("AUTHORISATION", "EXPIRE", "OFFER_CLOSED")
_OPERATIONS = {
    "CANCELLATION": OperationKind.CANCEL,
    "TECHNICAL_CANCEL": OperationKind.CANCEL,
    "CAPTURE": OperationKind.CAPTURE,
    "CAPTURE_FAILED": OperationKind.CAPTURE,
    "REFUND": OperationKind.REFUND,
    "REFUND_FAILED": OperationKind.REFUND,
    "REFUNDED_REVERSED": OperationKind.REFUND,
}
_REVERSAL_ACTIONS = {"cancel": "CANCELLATION", "refund": "REFUND"}
_DISPUTES = {
    "NOTIFICATION_OF_CHARGEBACK": DisputeStatus.NEEDS_RESPONSE,
    "CHARGEBACK": DisputeStatus.NEEDS_RESPONSE,
    "DISPUTE_DEFENSE_PERIOD_ENDED": DisputeStatus.LOST,
    "CHARGEBACK_REVERSED": DisputeStatus.WON,  # The money is back, unless a second one follows.
    "ISSUER_RESPONSE_TIMEFRAME_EXPIRED": DisputeStatus.WON,
    "SECOND_CHARGEBACK": DisputeStatus.LOST,
    "PREARBITRATION_OPEN": DisputeStatus.UNDER_REVIEW,
    "PREARBITRATION_ACCEPTED": DisputeStatus.LOST,
    "PREARBITRATION_LOST": DisputeStatus.LOST,
    "PREARBITRATION_ISSUER_WITHDRAWN": DisputeStatus.WON,
    "PREARBITRATION_WON": DisputeStatus.WON,
    "SCHEME_ARBITRATION": DisputeStatus.UNDER_REVIEW,
    "SCHEME_ARBITRATION_LOST": DisputeStatus.LOST,
    "SCHEME_ARBITRATION_WON": DisputeStatus.WON,
}
# Some chargebacks are already decided, or being defended by Adyen, when we first hear of them.
_DISPUTE_STATUSES = {
    "Accepted": DisputeStatus.LOST,
    "Lost": DisputeStatus.LOST,
    "Pending": DisputeStatus.UNDER_REVIEW,
}
_PROVE_A_DEBIT = ("CHARGEBACK", "CHARGEBACK_REVERSED", "SECOND_CHARGEBACK")

EVENTS = (*_ABOUT_THE_PAYMENT, *_OPERATIONS, "CANCEL_OR_REFUND", "VOID_PENDING_REFUND", *_DISPUTES)


def read(body: str, account: str, livemode: bool) -> list[Fact]:
    delivery = Fields.parse(body)
    live = plain(delivery.raw.get("live"))
    mode = wrong_mode(live == "true", livemode) if live else ""
    facts: list[Fact] = []
    for entry in delivery.children("notificationItems"):
        item = entry.child("NotificationRequestItem")
        objection = other_account(item.text("merchantAccountCode"), account) or mode
        facts += from_webhook(_addressed_facts(item), objection)
    return facts


def _addressed_facts(item: Fields) -> list[Fact]:
    code = item.text("eventCode")
    if code not in EVENTS:
        return []
    try:
        facts = _facts(item, code)
    except Unreadable as unreadable:
        # There is no lookup to fall back on, so a person has to read it.
        facts = [Changed(objection=f"{code} could not be read: {unreadable}.")]

    # It is the operation's id if we sent one, else the attempt's. Its prefix says which.
    echoed = item.text("merchantReference")
    payment = item.reference("originalReference")
    if _found_nothing(item):
        payment = ""
    # A late dispute event may lack the payment's reference, or have it in place of its own.
    elif code in _ABOUT_THE_PAYMENT or (code in _DISPUTES and not echoed.startswith("att_")):
        payment = payment or item.reference("pspReference")
    return [
        replace(
            fact,
            attempt_id=echoed,
            operation_id=echoed,
            payment_reference=payment,
            # Adyen looked at some time before it told us, and does not say when.
            at=None if isinstance(fact, NoSuchPayment) else item.time("eventDate"),
        )
        for fact in facts
    ]


def _facts(item: Fields, code: str) -> list[Fact]:
    extra, success = item.child("additionalData"), plain(item.raw.get("success"))
    if success not in ("true", "false"):
        raise Unreadable("success is neither true nor false")
    if code == "AUTHORISATION":
        return [_authorization(item, success == "true")]
    if code in ("CAPTURE_FAILED", "REFUND_FAILED"):
        return [_failed(item, code, reverses=True, provider_may_retry=True)]
    if success == "false":
        rejected = code in _OPERATIONS and code != "REFUNDED_REVERSED"
        failed: list[Fact] = [_failed(item, code)] if rejected else []
        return [*failed, NoSuchPayment()] if _found_nothing(item) else failed
    if code == "CANCEL_OR_REFUND":
        code = _REVERSAL_ACTIONS.get(extra.text("modification.action"), code)

    match code:
        case "CANCELLATION" | "TECHNICAL_CANCEL":
            return [Released()]
        case "EXPIRE":
            return [Released(expired=True, remainder_only=True)]
        case "OFFER_CLOSED":  # It is known to come before and after an approval.
            return [Declined(failure=Failure(FailureCode.ABANDONED, True, code), may_revive=True)]
        case "CAPTURE" | "REFUND":
            money, objection = read_money(item.child("amount"))
            reference = item.required_reference("pspReference")
            moved = Captured if code == "CAPTURE" else Refunded
            return [moved(objection=objection, money=money, reference=reference)]
        case "REFUNDED_REVERSED":
            return [_failed(item, code, reverses=True)]
        case _ if code in _DISPUTES:
            return [_dispute(item, code)]
        case _:
            raise Unreadable("it does not say what became of the money")


def _found_nothing(item: Fields) -> bool:
    return (
        item.text("eventCode") == "TECHNICAL_CANCEL"
        and plain(item.raw.get("success")) == "false"
        # Had it found the payment, it would name it.
        and (not item.reference("originalReference") or "not found" in item.text("reason").lower())
    )


def _authorization(item: Fields, approved: bool) -> Fact:
    extra, brand = item.child("additionalData"), item.text("paymentMethod")
    if not approved:
        return declined("Refused", code="", text=item.text("reason"), extra=extra, brand=brand)
    item.required_reference("pspReference")
    money, objection = read_money(item.child("amount"))
    return Authorized(objection=objection, money=money, card=read_card(extra, brand))


def _failed(
    item: Fields, code: str, *, reverses: bool = False, provider_may_retry: bool = False
) -> OperationFailed:
    kind = _OPERATIONS[code]
    money, objection = (
        (None, "") if kind is OperationKind.CANCEL else read_money(item.child("amount"))
    )
    is_capture = kind is OperationKind.CAPTURE
    return OperationFailed(
        objection=objection,
        kind=kind,
        failure=Failure(
            FailureCode.CAPTURE_FAILED if is_capture else FailureCode.PROVIDER_REFUSED,
            detail=item.text("reason") or code,
        ),
        reference=item.required_reference("pspReference"),
        money=money,
        reverses=reverses,
        provider_may_retry=provider_may_retry,
        hold_was_spent=kind is not OperationKind.REFUND
        and "insufficient balance" in item.text("reason").lower(),
    )


def _dispute(item: Fields, code: str) -> Disputed:
    extra, status = item.child("additionalData"), _DISPUTES[code]
    if status is DisputeStatus.NEEDS_RESPONSE:
        defended = extra.text("autoDefended") == "true"
        status = _DISPUTE_STATUSES.get(
            extra.text("disputeStatus"), DisputeStatus.UNDER_REVIEW if defended else status
        )
    money, objection = read_money(item.child("amount"))
    return Disputed(
        objection=objection,
        reference=item.required_reference("pspReference"),
        money=money,
        status=status,
        reason=item.text("reason"),
        respond_by=extra.time("defensePeriodEndsAt"),
        funds_withdrawn=code in _PROVE_A_DEBIT,
    )
