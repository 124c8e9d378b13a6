"""Adyen's captures, cancels and refunds. Each answers `received`; a webhook tells the outcome."""

from collections.abc import Callable
from functools import partial

from sandbox.simulators.adyen.account import AdyenAccount
from sandbox.simulators.adyen.records import CardPayment
from sandbox.simulators.books import Part
from sandbox.simulators.cards import AFTERMATH_SECONDS, Behaviour
from sandbox.simulators.provider import DAY
from sandbox.simulators.wire import Json, Response

TECHNICAL_CANCEL_SECONDS = DAY
EVENTS = {
    "captures": "CAPTURE",
    "cancels": "CANCELLATION",
    "refunds": "REFUND",
    "reversals": "CANCEL_OR_REFUND",
    "technical": "TECHNICAL_CANCEL",
}
NOT_FOUND = "Transaction not found"
NO_BALANCE = "Insufficient balance on payment"


class Modifications:
    def __init__(self, account: AdyenAccount) -> None:
        self._account = account

    def receive(self, given: Json, kind: str, target: str) -> Response:
        """`target` is the payment's pspReference or, for a technical cancel, its reference."""
        account = self._account
        psp_reference, payment = account.new_reference(), self.payment(kind, target)
        process = partial(self._process, given, kind, target, psp_reference, account.refusing)
        if kind == "refunds" and payment and payment.card.behaviour is Behaviour.REFUND_PENDING:
            account.later(AFTERMATH_SECONDS, process)
        else:
            process()
        echoed = ("merchantAccount", "reference", "amount", "merchantRefundReason")
        reply = {name: given[name] for name in echoed if name in given}
        reply["paymentReference" if kind == "technical" else "paymentPspReference"] = target
        return Response.json(reply | {"pspReference": psp_reference, "status": "received"}, 201)

    def payment(self, kind: str, target: str) -> CardPayment | None:
        books = self._account.books
        return (books.by_reference if kind == "technical" else books.payments.by_id).get(target)

    def _process(
        self, given: Json, kind: str, target: str, psp_reference: str, refused: bool
    ) -> None:
        payment, amount = self.payment(kind, target), given.get("amount")
        # A technical cancel's webhook names the payment, not the cancel.
        reference = target if kind == "technical" else given.get("reference")
        if payment is None:
            reason: str | None = NOT_FOUND
        elif refused:
            reason = "Modification was refused"
        elif amount and amount["currency"] != payment.currency:
            reason = "Modification in different currency than authorisation"
        else:
            part = self._account.new_part(payment, amount["value"] if amount else payment.amount)
            part.id, part.reference = psp_reference, reference
            steps: dict[str, Callable[[CardPayment, Part], str | None]] = {
                "captures": self._capture,
                "cancels": self._cancel,
                "refunds": self._refund,
                "reversals": self._reverse,
                "technical": self._cancel_technically,
            }
            reason = steps[kind](payment, part)
        if reason:
            asked_for = None if kind == "technical" else target
            fields: Json = {"amount": amount, "merchantReference": reference}
            self._account.tell(
                EVENTS[kind],
                payment,
                success="false",
                reason=reason,
                pspReference=psp_reference,
                originalReference=payment.id if payment else asked_for,
                **{name: value for name, value in fields.items() if value},
            )

    # Each step gives the reason for turning the request down, or does it.

    def _capture(self, payment: CardPayment, capture: Part) -> str | None:
        if not 0 < capture.amount <= payment.held:
            return NO_BALANCE
        self._account.capture(payment, capture.amount, capture)
        return None

    def _cancel(self, payment: CardPayment, cancel: Part) -> str | None:
        if payment.status != "authorized":
            return NO_BALANCE
        self._account.cancel(payment, cancel)
        return None

    def _cancel_technically(self, payment: CardPayment, cancel: Part) -> str | None:
        if not payment.authorized or cancel.created - payment.created > TECHNICAL_CANCEL_SECONDS:
            return NOT_FOUND
        if payment.status != "authorized":
            return NO_BALANCE
        self._account.release_hold(payment, cancel)
        self._account.tell("TECHNICAL_CANCEL", payment, cancel)
        return None

    def _refund(self, payment: CardPayment, refund: Part) -> str | None:
        if not payment.captured:
            return "Transaction hasn't been captured, refund not possible"
        if not 0 < refund.amount <= payment.refundable:
            return "Requested refund amount too high"
        self._account.refund(payment, refund.amount, refund)
        return None

    def _reverse(self, payment: CardPayment, reversal: Part) -> str | None:
        if payment.held:
            self._account.release_hold(payment, reversal)
        elif payment.refundable:
            reversal.amount = payment.refundable
            self._account.give_back(payment, reversal)
        else:
            return NO_BALANCE
        action = {"modification.action": "refund" if payment.captured else "cancel"}
        self._account.tell("CANCEL_OR_REFUND", payment, reversal, additionalData=action)
        return None
