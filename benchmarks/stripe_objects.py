"""Stripe's objects with all their usual fields, since both sides pay for every byte."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

ACCOUNT = "acct_benchmark"
API_VERSION = "2026-12-16.endive"
HOLD_SECONDS = 7 * 24 * 3600


@dataclass
class Intent:
    id: str
    amount: int
    currency: str
    description: str
    metadata: dict[str, str]
    created: int
    # One for each capture that a real provider would have carried out or refused.
    capture_keys: set[str] = field(default_factory=set)

    @property
    def captured(self) -> int:
        return self.amount if self.capture_keys else 0

    def id_of(self, prefix: str) -> str:
        return prefix + self.id.removeprefix("pi")


def _nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


_BILLING = {
    "address": _nulls("city country line1 line2 postal_code state"),
    **_nulls("email name phone tax_id"),
}
_CARD = {
    "brand": "visa",
    "checks": {"cvc_check": "pass", **_nulls("address_line1_check address_postal_code_check")},
    "country": "NL",
    "exp_month": 12,
    "exp_year": 2034,
    "fingerprint": "b3nchM4rkF1ng3rp",
    "funding": "credit",
    "last4": "4242",
    "regulated_status": "unregulated",
    "wallet": None,
}
_CHARGED_CARD = _CARD | {
    "authorization_code": "204817",
    "network": "visa",
    "network_token": {"used": False},
    "network_transaction_id": "985111099104775",
    **{
        feature: {"status": "unavailable"}
        for feature in ("extended_authorization", "incremental_authorization", "multicapture")
    },
    **_nulls("installments mandate three_d_secure"),
}
_OUTCOME = {
    "network_status": "approved_by_network",
    "risk_level": "normal",
    "risk_score": 17,
    "seller_message": "Payment complete.",
    "type": "authorized",
    **_nulls("advice_code network_advice_code network_decline_code reason"),
}
_UNSET_ON_CHARGE = _nulls(
    "application application_fee application_fee_amount balance_transaction customer "
    "failure_balance_transaction failure_code failure_message on_behalf_of receipt_email "
    "receipt_number review shipping source_transfer statement_descriptor "
    "statement_descriptor_suffix transfer_data transfer_group"
)
_UNSET_ON_INTENT = _nulls(
    "application application_fee_amount automatic_payment_methods canceled_at cancellation_reason "
    "customer excluded_payment_method_types last_payment_error next_action on_behalf_of "
    "payment_method_configuration_details processing receipt_email review setup_future_usage "
    "shipping statement_descriptor statement_descriptor_suffix transfer_data transfer_group"
)
_OPTIONS = {
    "card": {
        "request_three_d_secure": "automatic",
        **_nulls("installments mandate_options network"),
    }
}


def _common(intent: Intent) -> Json:
    return {
        "amount": intent.amount,
        "created": intent.created,
        "currency": intent.currency,
        "description": intent.description,
        "livemode": False,
        "metadata": intent.metadata,
        "payment_method": intent.id_of("pm"),
    }


def payment_intent(intent: Intent, *, with_charge: bool = False) -> Json:
    return {
        "id": intent.id,
        "object": "payment_intent",
        **_common(intent),
        "amount_capturable": intent.amount - intent.captured,
        "amount_details": {"tip": {}},
        "amount_received": intent.captured,
        "capture_method": "manual",
        "client_secret": f"{intent.id}_secret_{'s' * 25}",
        "confirmation_method": "automatic",
        "latest_charge": _charge(intent) if with_charge else intent.id_of("ch"),
        "payment_method_options": _OPTIONS,
        "payment_method_types": ["card"],
        "status": "succeeded" if intent.captured else "requires_capture",
        **_UNSET_ON_INTENT,
    }


def _charge(intent: Intent) -> Json:
    hold = {"amount_authorized": intent.amount, "capture_before": intent.created + HOLD_SECONDS}
    return {
        "id": intent.id_of("ch"),
        "object": "charge",
        **_common(intent),
        "amount_captured": intent.captured,
        "amount_refunded": 0,
        "billing_details": _BILLING,
        "calculated_statement_descriptor": "BENCHMARK SHOP",
        "captured": bool(intent.captured),
        "disputed": False,
        "fraud_details": {},
        "outcome": _OUTCOME,
        "paid": True,
        "payment_intent": intent.id,
        "payment_method_details": {"type": "card", "card": _CHARGED_CARD | hold},
        "receipt_url": f"https://pay.example/receipts/payment/{intent.id * 4}",
        "refunded": False,
        "status": "succeeded",
        **_UNSET_ON_CHARGE,
    }


def payment_method(method_id: str, created: int) -> Json:
    return {
        "id": method_id,
        "object": "payment_method",
        "billing_details": _BILLING,
        "card": _CARD,
        "created": created,
        "customer": None,
        "livemode": False,
        "metadata": {},
        "type": "card",
    }


def event(kind: str, number: int, subject: Json) -> Json:
    return {
        "id": f"evt_{subject['id'].partition('_')[2]}{number}",
        "object": "event",
        "api_version": API_VERSION,
        "created": subject["created"] + number,
        "data": {"object": subject},
        "livemode": False,
        "pending_webhooks": 1,
        "request": {"id": "req_benchmark", "idempotency_key": None},
        "type": kind,
    }
