"""What happens to payments in the simulated Adyen account, and the webhooks that tell of it."""

import string
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from sandbox.simulators.adyen import notifications, reports
from sandbox.simulators.adyen.cards import AUTHENTICATION_FAILED, GOOD_CARD, Decline
from sandbox.simulators.adyen.records import CardPayment, decimals, local
from sandbox.simulators.books import Part
from sandbox.simulators.cards import AFTERMATH_SECONDS, Behaviour, Card
from sandbox.simulators.ledger import Payout, Pricing
from sandbox.simulators.provider import DAY, Account
from sandbox.simulators.wire import Json, SimulatorError, Webhook

HOLD_SECONDS = 28 * DAY
DEFENCE_SECONDS = 18 * DAY
REFERENCE_CHARACTERS = string.ascii_uppercase + string.digits


class AdyenAccount(Account[CardPayment]):
    pricing = Pricing(Decimal("0.011"), 11, 2500, decimals)
    # The short end of the documented 7 to 14 days.
    key_retention = 7 * DAY

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed)
        self.stored: dict[str, Card] = {}
        self.tokens_of: dict[str, list[str]] = {}
        self.challenges: dict[str, tuple[CardPayment, bool]] = {}
        self.published: set[date] = set()
        self._active_days: set[date] = set()

    def new_reference(self) -> str:
        return "".join(self.random.choices(REFERENCE_CHARACTERS, k=16))

    def new_part(self, payment: CardPayment, amount: int, reference: str | None = None) -> Part:
        return Part(
            id=self.new_reference(),
            created=self.now(),
            payment_id=payment.id,
            amount=amount,
            status="succeeded",
            reference=reference,
        )

    def book(self, kind: str, payment: CardPayment, amount: int, part: Part | None = None) -> None:
        super().book(kind, payment, amount, part)
        today = local(self.now()).date()
        if today not in self._active_days:
            self._active_days.add(today)
            announce = partial(self._announce_report, reports.daily_name(today))
            self.deadlines.add(reports.midnight(today + timedelta(days=1)), announce)

    def receive(self, amount: int, currency: str, card: Card, **details: Any) -> CardPayment:
        payment = CardPayment(
            id=self.new_reference(),
            created=self.now(),
            amount=amount,
            currency=currency,
            card=card,
            **details,
        )
        self.book("received", self.books.add(payment), amount)
        return payment

    def plant(
        self, amount: int, currency: str, reference: str | None, order: str | None
    ) -> CardPayment:
        payment = self.receive(amount, currency, GOOD_CARD, reference=reference, order=order)
        self.authorize(payment)
        return payment

    def authorize(self, payment: CardPayment) -> None:
        payment.status, payment.authorized, payment.decline = "authorized", payment.amount, None
        if payment.store and payment.shopper:
            payment.stored_as = f"8415{self.random.randrange(10**12):012}"
            self.stored[payment.stored_as] = payment.card
            self.tokens_of.setdefault(payment.shopper, []).append(payment.stored_as)
        self.book("authorized", payment, payment.amount)
        self.tell(
            "AUTHORISATION",
            payment,
            reason=f"{self.random.randrange(10**6):06}:{payment.card.last4}:03/2030",
            additionalData=payment.additional_data(),
            operations=["CANCEL", "CAPTURE", "REFUND"],
        )
        if payment.capture_after is None:
            self.deadlines.add(self.now() + HOLD_SECONDS, partial(self.expire, payment))
        elif payment.capture_after:
            due = self.now() + payment.capture_after
            self.deadlines.add(due, partial(self._capture_automatically, payment))
        else:
            self._capture_automatically(payment)

    def decline(self, payment: CardPayment, decline: Decline) -> None:
        payment.status, payment.decline = "declined", decline
        self.book(decline.result.lower(), payment, payment.amount)
        data = payment.additional_data()
        self.tell(
            "AUTHORISATION", payment, success="false", reason=decline.reason, additionalData=data
        )

    def authenticate(self, payment: CardPayment, passed: bool) -> dict[str, str]:
        """The payment itself moves on only when these details reach /payments/details."""
        result = self.new_id("Ab02b4c0")
        self.challenges[result] = (payment, passed)
        return {"threeDSResult" if payment.native_challenge else "redirectResult": result}

    def end_challenge(self, payment: CardPayment, passed: bool) -> None:
        if passed:
            self.authorize(payment)
        else:
            self.decline(payment, AUTHENTICATION_FAILED)

    def approve_late(self, payment: CardPayment) -> None:
        self.authorize(payment)

    def _capture_automatically(self, payment: CardPayment) -> None:
        """Adyen sends no webhook for this."""
        if payment.held:
            self._take(payment, self.new_part(payment, payment.amount, "<auto>"))

    def capture(self, payment: CardPayment, amount: int, capture: Part | None = None) -> None:
        capture = capture or self.new_part(payment, amount)
        self._take(payment, capture)
        self.tell("CAPTURE", payment, capture)
        if payment.card.behaviour is Behaviour.CAPTURE_FAILS:
            self.later(AFTERMATH_SECONDS, partial(self._fail_capture_if_standing, payment))

    def _take(self, payment: CardPayment, capture: Part) -> None:
        payment.status, payment.captured, payment.capture = "captured", capture.amount, capture
        self.book("capture", payment, capture.amount, capture)
        if payment.card.behaviour is Behaviour.DISPUTED:
            self.later(AFTERMATH_SECONDS, partial(self.open_dispute, payment, capture.amount))

    def _fail_capture_if_standing(self, payment: CardPayment) -> None:
        if payment.captured and not (payment.refunded or payment.disputes):
            self.fail_capture(payment)

    def fail_capture(self, payment: CardPayment) -> None:
        if payment.refunded or payment.disputes:
            raise SimulatorError(f"{payment.id} was refunded or disputed, so its capture stands.")
        self.book("capture_failed", payment, payment.captured, payment.capture)
        payment.status, payment.captured = "authorized", 0
        self.tell("CAPTURE_FAILED", payment, payment.capture, reason="Capture Failed")

    def retry_capture(self, payment: CardPayment) -> None:
        if payment.capture is None:
            raise SimulatorError(f"{payment.id} has no failed capture.")
        self._take(payment, payment.capture)
        self.tell("CAPTURE", payment, payment.capture, reason="Transaction Recaptured")

    def release_hold(self, payment: CardPayment, cancel: Part) -> None:
        payment.status = "canceled"
        self.book("canceled", payment, payment.authorized, cancel)

    def cancel(self, payment: CardPayment, cancel: Part | None = None) -> None:
        cancel = cancel or self.new_part(payment, payment.amount)
        self.release_hold(payment, cancel)
        self.tell("CANCELLATION", payment, cancel)

    def expire(self, payment: CardPayment) -> None:
        if payment.held:
            payment.status = "expired"
            self.book("expired", payment, payment.authorized)
            self.tell("EXPIRE", payment)

    def give_back(self, payment: CardPayment, refund: Part) -> None:
        self.book("refund", payment, refund.amount, self.books.add_refund(refund))

    def refund(self, payment: CardPayment, amount: int, refund: Part | None = None) -> Part:
        refund = refund or self.new_part(payment, amount)
        self.give_back(payment, refund)
        self.tell("REFUND", payment, refund)
        if payment.card.behaviour is Behaviour.REFUND_FAILS:
            self.later(AFTERMATH_SECONDS, partial(self.fail_refund, refund))
        return refund

    def fail_refund(self, refund: Part) -> None:
        if refund.status != "failed":
            payment = self.books.payment_of(refund)
            refund.status = "failed"
            self.book("refund_failed", payment, refund.amount, refund)
            self.tell("REFUND_FAILED", payment, refund, reason="Refund Failed")

    def retry_refund(self, refund: Part) -> None:
        payment = self.books.payment_of(refund)
        if refund.amount > payment.refundable:
            raise SimulatorError(f"Too little of {payment.id} is left to retry {refund.id}.")
        refund.status = "succeeded"
        self.book("refund", payment, refund.amount, refund)
        self.tell("REFUND", payment, refund)

    def open_dispute(self, payment: CardPayment, amount: int) -> Part:
        dispute = self.new_part(payment, amount)
        dispute.status = "open"
        self.book("chargeback", payment, amount, self.books.add_dispute(dispute))
        data = {
            "chargebackReasonCode": "10.4",
            "chargebackSchemeCode": payment.card.brand,
            "defendable": "true",
            "defensePeriodEndsAt": local(int(self.now()) + DEFENCE_SECONDS).isoformat(),
        }
        for event in ("NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK"):
            self.tell(event, payment, dispute, reason="Other Fraud", additionalData=data)
        return dispute

    def close_dispute(self, dispute: Part, won: bool) -> None:
        """A defence reverses the chargeback; a loss is that, followed by a second chargeback."""
        payment = self.books.payment_of(dispute)
        dispute.status = "won" if won else "lost"
        self.book("chargeback_reversed", payment, dispute.amount, dispute)
        self.tell("CHARGEBACK_REVERSED", payment, dispute, originalReference=None)
        if not won:
            self.book("second_chargeback", payment, dispute.amount, dispute)
            self.tell("SECOND_CHARGEBACK", payment, dispute, originalReference=None)

    def announce_payout(self, payout: Payout) -> None:
        self._announce_report(reports.batch_name(payout))

    def publish_today(self) -> str:
        today = local(self.now()).date()
        self.published.add(today)
        self._announce_report(reports.daily_name(today))
        return reports.daily_name(today)

    def _announce_report(self, name: str) -> None:
        url = f"{self.origin}{reports.DOWNLOADS}{name}"
        self.tell("REPORT_AVAILABLE", None, pspReference=name, reason=url)

    def tell(
        self, event: str, payment: CardPayment | None, part: Part | None = None, **fields: Any
    ) -> None:
        """Send a webhook about a payment or one of its parts. A field set to None is left out."""
        item = {
            name: v for name, v in (_item(event, payment, part) | fields).items() if v is not None
        }
        self.notify(event, payment, lambda: notifications.render(item, self._event_time(payment)))

    def _event_time(self, payment: CardPayment | None) -> int:
        """A payment's events never share a millisecond, even while the clock stands still."""
        now = int(self.now() * 1000)
        if payment:
            now = payment.last_event = max(now, payment.last_event + 1)
        return now

    def forgery(self, payment: CardPayment) -> bytes:
        item = _item("AUTHORISATION", payment, None)
        return notifications.render(item, self._event_time(None), key=b"guessed")

    def webhook_headers(self, webhook: Webhook) -> dict[str, str]:
        return dict(notifications.HEADERS)


def _item(event: str, payment: CardPayment | None, part: Part | None) -> Json:
    item: Json = {
        "amount": {"currency": "EUR", "value": 0},
        "eventCode": event,
        "merchantReference": "",
        "reason": "",
        "success": "true",
    }
    if payment:
        item |= {
            "amount": {"currency": payment.currency, "value": (part or payment).amount},
            "merchantReference": (part and part.reference) or payment.merchant_reference,
            "paymentMethod": payment.card.brand,
            "pspReference": (part or payment).id,
        }
    if part:
        item["originalReference"] = part.payment_id
    return item
