"""What a storefront or staff can ask of an existing payment.

Each decides on a locked case and records the intent; the driver sends it. Each raises a Refusal
before it changes anything.
"""

from collections.abc import Mapping
from typing import Any

from payments import refusals, standing
from payments.case import Case
from payments.door import authorization
from payments.models import Operation, Payment, Source
from payments.models.payment import UNDECIDED
from payments.providers.facts import (
    CANCEL,
    CAPTURE,
    REFUND,
    DisputeStatus,
    Failure,
    FailureCode,
    OperationKind,
)
from payments.providers.protocol import InvalidInput, Unsupported

STOREFRONT = Operation.Origin.STOREFRONT


def capture(case: Case, amount: int | None = None, *, origin: str = STOREFRONT) -> Operation:
    payment = case.payment
    _require(case, Payment.Status.AUTHORIZED, "captured")
    if payment.capture_mode != Payment.CaptureMode.MANUAL:
        raise refusals.InvalidState("This payment is captured automatically.")
    if rival := _under_way(case):
        raise refusals.InvalidState(f"A {rival.kind} of this payment is already under way.")
    amount = amount or payment.amount
    if amount > payment.amount:
        raise refusals.AmountTooLarge(f"Only {payment.money} was authorized.")
    return _open(case, CAPTURE, amount, origin)


def cancel(case: Case, *, origin: str = STOREFRONT) -> Operation | None:
    """With no winner there is nothing to wait for: whatever the attempt comes to hold is voided."""
    if case.payment.status == Payment.Status.CANCELED:
        return None
    if case.payment.status in UNDECIDED:
        if case.lead.is_open:
            authorization.close(case, case.lead, Failure(FailureCode.CANCELED, True), watch=True)
        case.note(Source(origin), "Cancelled before any attempt had won.")
        standing.update(case, canceled=True)
        return None
    _require(case, Payment.Status.AUTHORIZED, "canceled")
    rival = _under_way(case)
    if rival and rival.kind == CAPTURE:
        raise refusals.InvalidState("A capture of this payment is already under way.")
    return rival or _open(case, CANCEL, case.payment.amount, origin)


def refund(
    case: Case, amount: int | None = None, *, reference: str = "", origin: str = STOREFRONT
) -> Operation:
    for earlier in case.operations_on(case.lead, REFUND):
        if reference and earlier.reference == reference and earlier.status != earlier.Status.FAILED:
            detail = "This payment already has a refund with that reference."
            raise refusals.ReferenceInUse(detail, payment=case.payment.id, refund=earlier.id)
    _require(case, Payment.Status.CAPTURED, "refunded")
    if any(dispute.is_open for dispute in case.disputes_on(case.lead)):
        raise refusals.InvalidState("A dispute is open: a refund could repay the shopper twice.")
    left = refundable(case)
    if not left or (amount or left) > left:
        raise refusals.AmountTooLarge(f"{case.money(left)} is left to refund.", refundable=left)
    operation = _open(case, REFUND, amount or left, origin)
    operation.reference = reference
    return operation


def refundable(case: Case) -> int:
    """What neither a refund, an open refund nor a lost dispute has given back."""
    lost = [d for d in case.disputes_on(case.lead) if d.status == DisputeStatus.LOST]
    if case.lead.is_closed or any(dispute.currency != case.payment.currency for dispute in lost):
        return 0
    return max(case.lead.amount_unrefunded - sum(dispute.amount for dispute in lost), 0)


def continue_authentication(case: Case, details: Mapping[str, Any]) -> Operation | None:
    """The provider's webhook may have got here first, which leaves nothing to do."""
    if not case.payment.next_action:
        return None
    return _open(case, OperationKind.CONTINUE, case.payment.amount, STOREFRONT, details)


def _under_way(case: Case) -> Operation | None:
    return case.in_doubt(case.lead) or case.open_on(case.lead, CAPTURE, CANCEL)


def _require(case: Case, status: str, verb: str) -> None:
    if case.payment.status != status:
        raise refusals.InvalidState(f"A payment that is {case.payment.status} cannot be {verb}.")


def _open(
    case: Case,
    kind: OperationKind,
    amount: int,
    origin: str,
    details: Mapping[str, Any] | None = None,
) -> Operation:
    try:
        operation = case.open_operation(case.lead, kind, amount, origin, details)
    except (Unsupported, InvalidInput) as error:
        field = "amount" if details is None else "details"
        raise refusals.InvalidRequest(f"{field}: {error}") from error
    standing.update(case)
    return operation
