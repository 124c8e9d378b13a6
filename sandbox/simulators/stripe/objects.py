"""Records as Stripe's API shows them."""

from typing import TYPE_CHECKING

from sandbox.simulators import credentials
from sandbox.simulators.books import Part
from sandbox.simulators.cards import Card
from sandbox.simulators.ledger import Payout, Row
from sandbox.simulators.provider import DAY
from sandbox.simulators.stripe.cards import Decline
from sandbox.simulators.stripe.records import Charge, Intent, Method
from sandbox.simulators.wire import Json, with_query

if TYPE_CHECKING:
    from sandbox.simulators.stripe.account import StripeAccount

API_VERSION = "2026-12-16.endive"
HOLD_SECONDS = 7 * DAY
EVIDENCE_SECONDS = 10 * DAY
# Each kind of ledger row as (type, reporting_category).
ROW_TYPES = {
    "capture": ("charge", "charge"),
    "refund": ("refund", "refund"),
    "refund_failed": ("refund_failure", "refund_failure"),
    "chargeback": ("adjustment", "dispute"),
    "chargeback_reversed": ("adjustment", "dispute_reversal"),
    "fee": ("stripe_fee", "fee"),
    "reserve": ("reserved_funds", "risk_reserved_funds"),
    "adjustment": ("adjustment", "other_adjustment"),
    "payout": ("payout", "payout"),
}


def listing(data: list[Json], url: str, *, has_more: bool = False) -> Json:
    return {"object": "list", "data": data, "has_more": has_more, "url": url}


def _card(card: Card) -> Json:
    return {
        "brand": card.brand,
        "country": "US",
        "exp_month": 12,
        "exp_year": 2034,
        "funding": "credit",
        "last4": card.last4,
        "wallet": None,
    }


def _advice(decline: Decline | None) -> Json:
    return {
        "advice_code": decline and decline.advice,
        "network_advice_code": decline and decline.network_advice,
        "network_decline_code": decline and decline.network_code,
    }


def _outcome(decline: Decline | None) -> Json:
    if decline is None:
        kind, network, reason = "authorized", "approved_by_network", None
    elif decline.blocked:
        kind, network, reason = "blocked", "not_sent_to_network", "highest_risk_level"
    else:
        kind, network, reason = "issuer_declined", "declined_by_network", decline.decline_code
    return {"type": kind, "network_status": network, "reason": reason, **_advice(decline)}


class Objects:
    def __init__(self, account: "StripeAccount") -> None:
        self._account = account

    def method(self, method: Method) -> Json:
        return {
            "id": method.id,
            "object": "payment_method",
            "card": _card(method.card),
            "created": int(method.created),
            "customer": method.customer,
            "livemode": False,
            "metadata": {},
            "type": "card",
        }

    def payment_error(self, intent: Intent, decline: Decline) -> Json:
        charge = intent.charges[-1] if intent.charges else None
        error = {
            "type": "card_error" if decline.decline_code else "invalid_request_error",
            "code": decline.code,
            "decline_code": decline.decline_code,
            "message": decline.message,
            "charge": charge.id if charge and charge.decline == decline else None,
            "payment_method": intent.method and self.method(intent.method),
            **_advice(decline),
        }
        return {name: value for name, value in error.items() if value is not None}

    def _next_action(self, intent: Intent) -> Json:
        browser_keys = {
            "payment_intent_client_secret": intent.secret,
            "publishable_key": credentials.STRIPE_PUBLISHABLE_KEY,
        }
        url = with_query(self._account.challenge_url(intent), browser_keys)
        if intent.return_url:
            redirect = {"url": url, "return_url": intent.return_url}
            return {"type": "redirect_to_url", "redirect_to_url": redirect}
        opaque = {"type": "three_d_secure_redirect", "stripe_js": url}
        return {"type": "use_stripe_sdk", "use_stripe_sdk": opaque}

    def intent(self, intent: Intent) -> Json:
        declined = intent.status == "declined"
        decline = intent.decline if declined else None
        return {
            "id": intent.id,
            "object": "payment_intent",
            "amount": intent.amount,
            "amount_capturable": intent.held,
            "amount_received": intent.captured,
            "canceled_at": intent.canceled_at,
            "cancellation_reason": intent.cancellation_reason,
            "capture_method": intent.capture_method,
            "client_secret": intent.secret,
            "confirmation_method": intent.confirmation_method,
            "created": int(intent.created),
            "currency": intent.currency.lower(),
            "customer": intent.customer,
            "description": intent.description,
            "last_payment_error": decline and self.payment_error(intent, decline),
            "latest_charge": intent.charges[-1].id if intent.charges else None,
            "livemode": False,
            "metadata": intent.metadata,
            "next_action": (
                self._next_action(intent) if intent.status == "requires_action" else None
            ),
            "payment_method": intent.method.id if intent.method and not intent.decline else None,
            "payment_method_types": ["card"],
            "setup_future_usage": intent.setup_future_usage,
            "status": intent.stripe_status,
        }

    def _row_id(self, source_id: str, kind: str) -> str | None:
        row = self._account.ledger.latest(source_id, kind)
        return row.id if row and row.listed else None

    def charge(self, charge: Charge) -> Json:
        intent, decline = self._account.books.payments.by_id[charge.payment_id], charge.decline
        captured, refunded = (0, 0) if decline else (intent.captured, intent.refunded)
        card = _card(charge.method.card)
        if intent.capture_method == "manual" and not decline:
            card["capture_before"] = int(charge.created) + HOLD_SECONDS
        return {
            "id": charge.id,
            "object": "charge",
            "amount": intent.amount,
            "amount_captured": captured,
            "amount_refunded": refunded,
            "balance_transaction": self._row_id(intent.id, "capture") if captured else None,
            "captured": bool(captured),
            "created": int(charge.created),
            "currency": intent.currency.lower(),
            "customer": intent.customer,
            "description": intent.description,
            "disputed": bool(captured and intent.disputes),
            "failure_code": decline and decline.code,
            "failure_message": decline and decline.message,
            "livemode": False,
            "metadata": charge.metadata,
            "outcome": _outcome(decline),
            "paid": not decline,
            "payment_intent": intent.id,
            "payment_method": charge.method.id,
            "payment_method_details": {"type": "card", "card": card},
            "refunded": 0 < captured == refunded,
            "status": "failed" if decline else "succeeded",
        }

    def _part(self, part: Part, kind: str) -> Json:
        intent = self._account.books.payment_of(part)
        return {
            "id": part.id,
            "object": kind,
            "amount": part.amount,
            "charge": intent.charges[-1].id,
            "created": int(part.created),
            "currency": intent.currency.lower(),
            "metadata": part.metadata,
            "payment_intent": intent.id,
            "reason": part.reason,
            "status": part.status,
        }

    def refund(self, refund: Part) -> Json:
        shown = self._part(refund, "refund")
        shown["balance_transaction"] = self._row_id(refund.id, "refund")
        if refund.status == "pending":
            shown["pending_reason"] = "processing"
        elif refund.status == "failed":
            shown["failure_reason"] = "expired_or_canceled_card"
            shown["failure_balance_transaction"] = self._row_id(refund.id, "refund_failed")
        return shown

    def dispute(self, dispute: Part) -> Json:
        rows = self._account.ledger.of_source(dispute.id)
        due_by = int(dispute.created) + EVIDENCE_SECONDS
        return self._part(dispute, "dispute") | {
            "balance_transactions": [self.row(row) for row in rows if row.listed],
            "evidence_details": {"due_by": due_by, "has_evidence": False, "past_due": False},
            "is_charge_refundable": dispute.status == "won",
            "livemode": False,
            "status": "needs_response" if dispute.status == "open" else dispute.status,
        }

    def source_id(self, row: Row) -> str | None:
        if row.part:
            return row.part.id
        if row.payment:
            return self._account.books.payments.by_id[row.payment.id].charges[-1].id
        return row.payout.id if row.payout and row.kind == "payout" else None

    def row(self, row: Row) -> Json:
        kind, category = ROW_TYPES[row.kind]
        currency = row.settlement_currency.lower()
        fee = {"amount": row.fee, "currency": currency, "type": "stripe_fee"}
        return {
            "id": row.id,
            "object": "balance_transaction",
            "amount": row.gross,
            "available_on": int(row.created),
            "balance_type": "payments",
            "created": int(row.created),
            "currency": currency,
            "description": None,
            "exchange_rate": float(row.rate) if row.rate else None,
            "fee": row.fee,
            "fee_details": [fee] if row.fee else [],
            "net": row.net,
            "reporting_category": category,
            "source": self.source_id(row),
            "status": "available",
            "type": kind,
        }

    def payout(self, payout: Payout) -> Json:
        own_row = next(row for row in reversed(payout.rows.records) if row.kind == "payout")
        return {
            "id": payout.id,
            "object": "payout",
            "amount": payout.amount,
            "arrival_date": int(payout.created),
            "automatic": True,
            "balance_transaction": own_row.id,
            "created": int(payout.created),
            "currency": payout.currency.lower(),
            "description": "STRIPE PAYOUT",
            "livemode": False,
            "metadata": {},
            "method": "standard",
            "reconciliation_status": "completed",
            "status": "paid",
            "type": "bank_account",
        }
