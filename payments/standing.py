"""Derives where a payment stands from its attempts, operations and disputes.

Totals are added up afresh each time, never adjusted, so the order of the news cannot change them.
"""

from collections.abc import Callable
from typing import Any

from django.utils import timezone

from payments.case import Case
from payments.documents import event_document, to_json
from payments.ids import new_id
from payments.models import Attempt, Dispute, Event, Operation, Payment
from payments.models.payment import NOT_CHARGED, Status
from payments.providers.facts import OperationKind

_FORWARD: dict[str, Callable[[Payment], None]] = {
    Status.PENDING: Payment.submit,
    Status.UNKNOWN: Payment.mark_unknown,
    Status.AUTHORIZED: Payment.mark_authorized,
    Status.CAPTURED: Payment.mark_captured,
    Status.REFUNDED: Payment.mark_refunded,
    Status.FAILED: Payment.mark_failed,
    Status.CANCELED: Payment.mark_canceled,
}
_BACK: dict[tuple[str, str], Callable[[Payment], None]] = {
    (Status.REFUNDED, Status.CAPTURED): Payment.reverse_refund,
    (Status.CAPTURED, Status.AUTHORIZED): Payment.reverse_capture,
}


def update(case: Case, *, canceled: bool = False) -> None:
    """Bring the payment in line with its rows, and add an event for each piece of news.

    `canceled` is for a cancel that finds no live attempt to close, between two providers.
    """
    payment = case.payment
    for attempt in case.attempts:
        _add_up(case, attempt)
    _forget_secrets(case)

    status = Status.CANCELED if canceled else _status(case)
    visible = _visible(case, status)
    changed = any(getattr(payment, name) != value for name, value in visible.items())
    vars(payment).update(visible)
    if status != payment.status:
        _move(case, status)
        changed = True
    if changed or case.news:
        payment.version += 1
    _announce(case)


def _add_up(case: Case, attempt: Attempt) -> None:
    captures = case.operations_on(attempt, OperationKind.CAPTURE)
    refunds = case.operations_on(attempt, OperationKind.REFUND)
    succeeded = Operation.Status.SUCCEEDED
    attempt.amount_captured = sum(op.amount for op in captures if op.status == succeeded)
    attempt.amount_refunded = sum(op.amount for op in refunds if op.status == succeeded)
    attempt.amount_reserved = sum(op.amount for op in refunds if op.is_open)


def _forget_secrets(case: Case) -> None:
    for row in (*case.attempts, *case.operations):
        if row.acknowledged or not row.is_open:
            row.unmasked_body = ""
    for attempt in case.attempts:
        if not attempt.is_open:
            attempt.next_action = None
        if case.operations_on(attempt, OperationKind.CANCEL):  # It is never resent after that.
            attempt.unmasked_body = ""


def _status(case: Case) -> str:
    current: str = case.payment.status
    lead = case.lead
    if current in NOT_CHARGED:
        return current
    if current == Status.CREATED:
        return Status.PENDING
    match lead.status:
        case Attempt.Status.AUTHORIZED if not lead.amount_captured:
            return Status.AUTHORIZED
        case Attempt.Status.AUTHORIZED if lead.amount_refunded < lead.amount_captured:
            return Status.CAPTURED
        case Attempt.Status.AUTHORIZED:
            return Status.REFUNDED
        case Attempt.Status.UNKNOWN:
            return Status.UNKNOWN
        case Attempt.Status.CANCELED:
            return Status.CANCELED
        case Attempt.Status.FAILED if not case.awaits_failover:
            return Status.FAILED
    return current


def _visible(case: Case, status: str) -> dict[str, Any]:
    lead = case.lead
    # Money that turns up on a closed attempt is given back. It never pays for the order.
    paying = not lead.is_closed
    captures = case.operations_on(lead, OperationKind.CAPTURE)
    capture = next((op for op in captures if op.status == Operation.Status.SUCCEEDED), None)
    if not paying:
        capture, captures = None, [op for op in captures if op.status == Operation.Status.FAILED]
    capture_status = (capture or captures[-1]).status if captures else ""
    if case.in_doubt(lead) in captures:
        capture_status = Operation.Status.UNKNOWN
    disputed = sum(
        dispute.amount
        for dispute in case.disputes_on(lead)
        if dispute.status != Dispute.Status.WON and dispute.currency == case.payment.currency
    )
    waits_for_shopper = lead.next_action and not case.open_on(lead, OperationKind.CONTINUE)
    return {
        "provider": lead.provider,
        "provider_reference": lead.provider_reference,
        "card": lead.card,
        "next_action": lead.next_action if waits_for_shopper else None,
        "failure": lead.failure if status in NOT_CHARGED else None,
        "amount_captured": lead.amount_captured if paying else 0,
        "amount_refunded": lead.amount_refunded if paying else 0,
        "amount_disputed": disputed if paying else 0,
        "capture_status": capture_status,
        "captured_at": capture and capture.succeeded_at,
    }


def _move(case: Case, status: str) -> None:
    payment = case.payment
    if step_back := _BACK.get((payment.status, status)):
        # The reversal has its own event. "payment.captured" here could ship an order twice.
        step_back(payment)
    else:
        _FORWARD[status](payment)
        if status != Status.PENDING:
            case.news.append((f"payment.{status}", None))
    case.states.append(status)
    if status not in (Status.PENDING, Status.UNKNOWN):
        payment.failover_until = None


def _announce(case: Case) -> None:
    payment = case.payment
    for type, about in case.news:
        event_id, now = new_id("evt"), timezone.now()
        event = Event(
            id=event_id,
            storefront_id=payment.storefront_id,
            payment_id=payment.id,
            type=type,
            body=to_json(event_document(event_id, type, now, payment, about)),
            created_at=now,
        )
        case.additions.append(event)
    case.news.clear()
