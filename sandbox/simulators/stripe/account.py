"""What happens to payments in the simulated Stripe account, and the events that tell of it."""

import hmac
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import orjson

from sandbox.simulators import credentials
from sandbox.simulators.books import Part
from sandbox.simulators.cards import AFTERMATH_SECONDS, Behaviour, Card
from sandbox.simulators.ledger import Payout, Pricing
from sandbox.simulators.provider import DAY, HOUR, Account
from sandbox.simulators.stripe import amounts
from sandbox.simulators.stripe.cards import AUTHENTICATION_FAILED, CARDS, Decline
from sandbox.simulators.stripe.objects import API_VERSION, HOLD_SECONDS, Objects
from sandbox.simulators.stripe.records import (
    ATTEMPT_KEY,
    OPERATION_KEY,
    ORDER_KEY,
    Charge,
    Intent,
    Method,
)
from sandbox.simulators.timeline import Chronicle
from sandbox.simulators.wire import Json, SimulatorError, Webhook

GOOD_CARD = CARDS["pm_card_visa"]
# Under manual confirmation, how long a passed challenge waits for the second confirm.
SECOND_CONFIRM_SECONDS = HOUR


class StripeAccount(Account[Intent]):
    pricing = Pricing(Decimal("0.015"), 25, 1500, amounts.decimals)
    key_retention = DAY

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed)
        self.show = Objects(self)
        self.charges: Chronicle[Charge] = Chronicle()
        self.methods: dict[str, Method] = {}
        self.customers: dict[str, Json] = {}
        self.by_metadata: dict[tuple[str, str], list[Intent]] = {}
        self.add_customer(credentials.STRIPE_CUSTOMER, {})

    def add_customer(self, customer_id: str, details: Json) -> Json:
        customer = {"id": customer_id, "object": "customer", "created": int(self.now())}
        self.customers[customer_id] = customer | {"livemode": False, "metadata": {}} | details
        return self.customers[customer_id]

    def add_method(self, card: Card) -> Method:
        method = Method(id=self.new_id("pm"), created=self.now(), card=card)
        self.methods[method.id] = method
        return method

    def create(self, amount: int, currency: str, metadata: Json, **settings: Any) -> Intent:
        intent_id = self.new_id("pi")
        intent = Intent(
            id=intent_id,
            created=self.now(),
            secret=self.new_id(f"{intent_id}_secret"),
            amount=amount,
            currency=currency,
            card=GOOD_CARD,
            reference=metadata.get(ATTEMPT_KEY),
            order=metadata.get(ORDER_KEY),
            **settings,
        )
        self.annotate(self.books.add(intent), metadata)
        self._intent_event("created", intent)
        return intent

    def annotate(self, intent: Intent, metadata: Json) -> None:
        for pair in metadata.items() - intent.metadata.items():
            self.by_metadata.setdefault(pair, []).append(intent)
        # A new dictionary, because charges keep the metadata that they were made with.
        intent.metadata = intent.metadata | metadata

    def plant(self, amount: int, currency: str, reference: str | None, order: str | None) -> Intent:
        ours = {ATTEMPT_KEY: reference, ORDER_KEY: order}
        metadata = {key: value for key, value in ours.items() if value}
        intent = self.create(amount, currency, metadata, capture_method="manual")
        self.authorize(intent)
        return intent

    def _add_charge(self, intent: Intent, decline: Decline | None) -> Method:
        method = intent.method = intent.method or self.add_method(GOOD_CARD)
        charge = Charge(
            id=self.new_id("ch"),
            created=self.now(),
            payment_id=intent.id,
            method=method,
            metadata=intent.metadata,
            decline=decline,
        )
        intent.charges += (self.charges.add(charge),)
        intent.decline, intent.authenticated = decline, False
        return method

    def authorize(self, intent: Intent) -> None:
        method = self._add_charge(intent, None)
        intent.status, intent.authorized = "authorized", intent.amount
        if intent.setup_future_usage:
            method.customer = intent.customer
        if intent.capture_method != "manual":
            self._take(intent, intent.amount, "succeeded")
            return
        self.deadlines.add(self.now() + HOLD_SECONDS, partial(self.expire, intent))
        self._charge_event("succeeded", intent)
        self._intent_event("amount_capturable_updated", intent)

    def decline(self, intent: Intent, decline: Decline) -> None:
        intent.status, intent.decline = "declined", decline
        if decline.decline_code:
            self._add_charge(intent, decline)
            self._charge_event("failed", intent)
        self._intent_event("payment_failed", intent)

    def challenge(self, intent: Intent) -> None:
        intent.status = "requires_action"
        self._intent_event("requires_action", intent)

    def process(self, intent: Intent) -> None:
        intent.status = "pending"
        self._intent_event("processing", intent)
        self.later(AFTERMATH_SECONDS, partial(self._finish_processing, intent))

    def _finish_processing(self, intent: Intent) -> None:
        if intent.status == "pending":
            self.authorize(intent)

    def authenticate(self, payment: Intent, passed: bool) -> dict[str, str]:
        if not passed:
            self.decline(payment, AUTHENTICATION_FAILED)
        elif payment.confirmation_method == "manual":
            payment.status, payment.authenticated = "incomplete", True
            self.deadlines.add(self.now() + SECOND_CONFIRM_SECONDS, partial(self._lapse, payment))
        else:
            self.authorize(payment)
        return {"payment_intent": payment.id, "payment_intent_client_secret": payment.secret}

    def _lapse(self, intent: Intent) -> None:
        if intent.status == "incomplete" and intent.authenticated:
            intent.method, intent.authenticated = None, False

    def approve_late(self, payment: Intent) -> None:
        if payment.confirmation_method == "manual" and payment.status != "pending":
            raise SimulatorError("Under manual confirmation the browser cannot confirm an intent.")
        if payment.status == "declined":
            payment.card, payment.method = GOOD_CARD, None
        self.authorize(payment)

    def capture(self, payment: Intent, amount: int) -> None:
        self._take(payment, amount, "captured")

    def _take(self, intent: Intent, amount: int, charge_event: str) -> None:
        intent.status, intent.captured = "captured", amount
        self.book("capture", intent, amount)
        self._charge_event(charge_event, intent)
        self._intent_event("succeeded", intent)
        if intent.card.behaviour is Behaviour.DISPUTED:
            self.later(AFTERMATH_SECONDS, partial(self.open_dispute, intent, amount))

    def cancel(self, payment: Intent, reason: str | None = None) -> None:
        payment.status = "expired" if reason == "expired" else "canceled"
        payment.canceled_at, payment.cancellation_reason = int(self.now()), reason
        self._intent_event("canceled", payment)

    def expire(self, payment: Intent) -> None:
        if payment.held:
            self._charge_event("expired", payment)
            self.cancel(payment, "expired")

    def refund(
        self, payment: Intent, amount: int, metadata: Json | None = None, reason: str | None = None
    ) -> Part:
        behaviour, metadata = payment.card.behaviour, metadata or {}
        refund = Part(
            id=self.new_id("re"),
            created=self.now(),
            payment_id=payment.id,
            amount=amount,
            status="pending" if behaviour is Behaviour.REFUND_PENDING else "succeeded",
            reference=metadata.get(OPERATION_KEY),
            reason=reason,
            metadata=metadata,
        )
        self.book("refund", payment, amount, self.books.add_refund(refund))
        self._refund_event("refund.created", refund)
        self._charge_event("refunded", payment)
        if behaviour is Behaviour.REFUND_PENDING:
            self.later(AFTERMATH_SECONDS, partial(self._complete_refund, refund))
        elif behaviour is Behaviour.REFUND_FAILS:
            self.later(AFTERMATH_SECONDS, partial(self.fail_refund, refund))
        return refund

    def _complete_refund(self, refund: Part) -> None:
        if refund.status == "pending":
            refund.status = "succeeded"
            for event in ("refund.updated", "charge.refund.updated"):
                self._refund_event(event, refund)

    def fail_refund(self, refund: Part) -> None:
        if refund.status != "failed":
            refund.status = "failed"
            self.book("refund_failed", self.books.payment_of(refund), refund.amount, refund)
            for event in ("refund.updated", "refund.failed", "charge.refund.updated"):
                self._refund_event(event, refund)

    def open_dispute(self, payment: Intent, amount: int) -> Part:
        dispute = Part(
            id=self.new_id("du"),
            created=self.now(),
            payment_id=payment.id,
            amount=amount,
            status="open",
            reason="fraudulent",
        )
        self.book("chargeback", payment, amount, self.books.add_dispute(dispute))
        self._dispute_event("created", dispute)
        self._dispute_event("funds_withdrawn", dispute)
        return dispute

    def close_dispute(self, dispute: Part, won: bool) -> None:
        dispute.status = "won" if won else "lost"
        if won:
            intent = self.books.payment_of(dispute)
            self.book("chargeback_reversed", intent, dispute.amount, dispute)
            self._dispute_event("funds_reinstated", dispute)
        self._dispute_event("closed", dispute)

    def announce_payout(self, payout: Payout) -> None:
        for event in ("payout.paid", "payout.reconciliation_completed"):
            self._event(event, None, partial(self.show.payout, payout))

    def _intent_event(self, change: str, intent: Intent) -> None:
        self._event(f"payment_intent.{change}", intent, partial(self.show.intent, intent))

    def _charge_event(self, change: str, intent: Intent) -> None:
        self._event(f"charge.{change}", intent, partial(self.show.charge, intent.charges[-1]))

    def _refund_event(self, event: str, refund: Part) -> None:
        self._event(event, self.books.payment_of(refund), partial(self.show.refund, refund))

    def _dispute_event(self, change: str, dispute: Part) -> None:
        intent = self.books.payment_of(dispute)
        self._event(f"charge.dispute.{change}", intent, partial(self.show.dispute, dispute))

    def _event(self, event: str, intent: Intent | None, show: Callable[[], Json]) -> None:
        self.notify(event, intent, lambda: self._envelope(event, show()))

    def _envelope(self, event: str, shown: Json) -> bytes:
        call = self.call
        envelope = {
            "id": self.new_id("evt"),
            "object": "event",
            "api_version": API_VERSION,
            "created": int(self.now()),
            "data": {"object": shown},
            "livemode": False,
            "pending_webhooks": 1,
            "request": {"id": call and call.request_id, "idempotency_key": call and call.key},
            "type": event,
        }
        # Indented as Stripe's are, which catches a receiver that verifies re-encoded JSON.
        return orjson.dumps(envelope, option=orjson.OPT_INDENT_2)

    def forgery(self, payment: Intent) -> bytes:
        paid = {"status": "succeeded", "amount_received": payment.amount, "amount_capturable": 0}
        return self._envelope("payment_intent.succeeded", self.show.intent(payment) | paid)

    def webhook_headers(self, webhook: Webhook) -> dict[str, str]:
        secrets = ["whsec_guessed" if webhook.forged else credentials.STRIPE_WEBHOOK_SECRET]
        if webhook.rolled_secret:
            secrets = ["whsec_previous", *secrets, "whsec_next"]
        # The real time, whatever the clock offset: the receiver compares it with its own.
        timestamp = int(time.time())
        signed = b"%d.%b" % (timestamp, webhook.body)
        items = [f"v1={hmac.digest(secret.encode(), signed, 'sha256').hex()}" for secret in secrets]
        return {
            "Content-Type": "application/json; charset=utf-8",
            "Stripe-Signature": ",".join([f"t={timestamp}", *items]),
        }
