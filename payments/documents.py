"""Payments, refunds and events as storefronts see them."""

from datetime import datetime
from typing import Any

import orjson

from payments.models import Dispute, Operation, Payment
from payments.providers.facts import FailureCode

Document = dict[str, Any]

# Safe to show a shopper: none tells a thief why the card was refused.
FAILURE_MESSAGES = {
    FailureCode.CARD_DECLINED: "The card was declined.",
    FailureCode.INSUFFICIENT_FUNDS: "The card has insufficient funds.",
    FailureCode.EXPIRED_CARD: "The card has expired.",
    FailureCode.INCORRECT_CARD_DETAILS: "The card's details are incorrect.",
    FailureCode.AUTHENTICATION_REQUIRED: "The bank wants the cardholder to confirm this payment.",
    FailureCode.AUTHENTICATION_FAILED: "The cardholder could not be authenticated.",
    FailureCode.PROCESSING_ERROR: "The bank could not process the card.",
    FailureCode.INVALID_PAYMENT_METHOD: "The provider does not know this payment method.",
    FailureCode.NOT_SUPPORTED: "The provider does not support this card, currency or amount.",
    FailureCode.PROVIDER_UNAVAILABLE: "The payment provider was unavailable.",
    FailureCode.PROVIDER_REFUSED: "The payment provider refused the request.",
    FailureCode.ABANDONED: "The cardholder did not confirm the payment in time.",
    FailureCode.HOLD_EXPIRED: "The authorization expired before it was captured.",
    FailureCode.CAPTURE_FAILED: "The payment was authorized but could not be captured.",
    FailureCode.CANCELED: "The payment was canceled.",
}


def to_json(document: Any) -> str:
    return orjson.dumps(document, option=orjson.OPT_UTC_Z).decode()


def _failure(failure: Document | None) -> Document | None:
    return failure and {
        "code": failure["code"],
        "message": FAILURE_MESSAGES[failure["code"]],
        "retryable": failure["retryable"],
    }


def _sorted(document: Any) -> Any:
    # PostgreSQL reorders the keys of stored JSON; a payment should read the same before and after.
    return document and dict(sorted(document.items()))


def payment_document(payment: Payment) -> Document:
    card = payment.card
    return {
        "id": payment.id,
        "reference": payment.reference,
        "status": payment.status,
        "amount": payment.amount,
        "currency": payment.currency,
        "amount_captured": payment.amount_captured,
        "amount_refunded": payment.amount_refunded,
        "amount_disputed": payment.amount_disputed,
        "capture": {"mode": payment.capture_mode, "status": payment.capture_status or None},
        "provider": payment.provider,
        "provider_reference": payment.provider_reference or None,
        "payment_method": card
        and {name: card[name] or None for name in ("brand", "last4", "token", "customer")},
        "next_action": _sorted(payment.next_action),
        "failure": _failure(payment.failure),
        "livemode": payment.livemode,
        "version": payment.version,
        "metadata": _sorted(payment.metadata),
        "created_at": payment.created_at,
        "captured_at": payment.captured_at,
    }


def refund_document(refund: Operation, currency: str) -> Document:
    return {
        "id": refund.id,
        "payment": refund.payment_id,
        "reference": refund.reference or None,
        "amount": refund.amount,
        "currency": currency,
        "status": refund.status,
        "failure": _failure(refund.failure) if refund.status == Operation.Status.FAILED else None,
        "created_at": refund.created_at,
    }


def dispute_document(dispute: Dispute) -> Document:
    return {
        "id": dispute.id,
        "payment": dispute.payment_id,
        "amount": dispute.amount,
        "currency": dispute.currency,
        "status": dispute.status,
        "reason": dispute.reason or None,
        "respond_by": dispute.respond_by,
        "created_at": dispute.created_at,
    }


def event_document(
    event_id: str, type: str, at: datetime, payment: Payment, about: Operation | Dispute | None
) -> Document:
    snapshot = payment_document(payment)
    if action := snapshot["next_action"]:
        # Events are kept for good, and these two can hold a client secret.
        snapshot["next_action"] = action | {"url": None, "data": None}
    document = {"id": event_id, "type": type, "created_at": at, "payment": snapshot}
    if isinstance(about, Operation):
        document["refund"] = refund_document(about, payment.currency)
    elif about:
        document["dispute"] = dispute_document(about)
    return document
