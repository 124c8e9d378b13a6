"""Actions on a payment. Each previews itself by deciding on a copy that is never committed."""

import logging
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from django import forms
from django.db.models import Model

from backoffice import cells, limits
from backoffice.actions.base import Action, Plan, Signature
from payments import actions, interventions, orchestrator, refusals, standing, store
from payments.case import Case
from payments.models import Attempt, Operation, Payment, Source
from payments.models.payment import UNDECIDED
from payments.money import EXPONENTS, Money
from payments.providers.facts import OperationKind
from payments.providers.reports.protocol import RowKind
from reconciliation.mismatches import open_mismatches
from reconciliation.models import Mismatch

log = logging.getLogger(__name__)
S = TypeVar("S", bound=Model)
STAFF = Operation.Origin.STAFF


class AmountField(forms.DecimalField):
    """Typed in major units, and cleaned to minor units."""

    def __init__(self, most: Money) -> None:
        self.exponent = EXPONENTS[most.currency]
        super().__init__(
            label=f"Amount in {most.currency}",
            initial=most.major,
            min_value=Money(1, most.currency).major,
            max_digits=18,
            decimal_places=self.exponent,
            widget=forms.TextInput(attrs={"inputmode": "decimal"}),
            help_text=f"At most {most}.",
            error_messages={"invalid": f"Write the amount like this: {most.major:f}"},
        )

    def clean(self, value: Any) -> int:
        major: Decimal = super().clean(value)
        return int(major.scaleb(self.exponent))


class OnCase(Action[S]):
    """Decides on one payment and leaves the sending to the driver."""

    sent: Operation | None = None

    def decide(self, case: Case) -> Plan:
        raise NotImplementedError

    def case(self) -> Case:
        assert self.payment_id
        return store.load(self.payment_id)

    def plan(self) -> Plan:
        return self.decide(self.case())

    def perform(self, by: Signature) -> str:
        def decide_and_sign(case: Case) -> str:
            effect = self.decide(case).effects[0]
            case.note(Source.STAFF, f"{effect} Reason: {by.reason}", by.actor)
            return effect

        assert self.payment_id
        return store.change(self.payment_id, decide_and_sign)[1]

    def follow_up(self) -> str:
        assert self.payment_id
        return drive(self.payment_id, lambda op: self.sent is not None and op.id == self.sent.id)


def drive(payment_id: str, awaited: Callable[[Operation], bool]) -> str:
    """Take the payment's due steps now, and say where that leaves the awaited operation."""
    try:
        case = orchestrator.drive(payment_id)
    except Exception:
        # The decision is committed, and an error page would invite making it again.
        log.exception("Could not drive %s.", payment_id, extra={"payment": payment_id})
        return "It is recorded, and a worker will carry it out."
    if not (call := next(filter(awaited, case.operations), None)):
        return f"The payment is {case.payment.status}."
    call = case.in_place_of(call)
    if case.is_undecided(call):
        return f"The {call.kind} is not confirmed yet. We follow it up, so do not repeat it."
    if call.failure:
        return f"The {call.kind} failed ({call.failure['detail'] or call.failure['code']})."
    return f"The provider has confirmed the {call.kind}."


def refund_plan(case: Case, refund: Operation, *more: str) -> Plan:
    """All staff refunds of a payment count together, so splitting one gains nothing."""
    _require_no_unbooked_repayment(case)
    by_staff = sum(
        op.amount
        for op in case.operations
        if op.kind == OperationKind.REFUND and op.origin == STAFF and op.status != op.Status.FAILED
    )
    money, provider = case.money(refund.amount), case.attempt_of(refund).provider.title()
    caution = limits.caution(case.money(by_staff), "Refunds of this payment by staff")
    return Plan([f"Refund {money} to the shopper through {provider}.", *more], caution, money)


def _require_no_unbooked_repayment(case: Case) -> None:
    """Our books would offer that money for refund, though the shopper already has it."""
    unbooked = open_mismatches().filter(
        payment=case.payment.id,
        kind=Mismatch.Kind.MISSING_LOCALLY,
        row__kind__in=(RowKind.REFUND, RowKind.CHARGEBACK),
    )
    if mismatch := unbooked.first():
        raise refusals.InvalidState(
            f"{mismatch.summary} Deal with mismatch {mismatch.pk} first, "
            "or the shopper could be repaid twice."
        )


class OnPayment(OnCase[Payment]):
    model = Payment

    @property
    def payment_id(self) -> str:
        return self.subject.id

    @property
    def about(self) -> cells.Link:
        return cells.link(self.subject, f"{self.subject.reference} ({self.subject.money})")


class Refund(OnPayment):
    name, label = "refund", "Refund"

    def fits(self) -> bool:
        return bool(self.subject.status == Payment.Status.CAPTURED)

    def questions(self) -> dict[str, forms.Field]:
        case = self.case()
        return {"amount": AmountField(case.money(actions.refundable(case)))}

    def decide(self, case: Case) -> Plan:
        before = case.lead.amount_refunded + case.lead.amount_reserved
        self.sent = actions.refund(case, self.answer("amount"), origin=STAFF)
        earlier = [f"{case.money(before)} was refunded before, or is on its way."] * bool(before)
        left = f"{case.money(actions.refundable(case))} will be left to refund."
        return refund_plan(case, self.sent, *earlier, left, "The storefront is told.")


class GiveBack(OnPayment):
    """We never repeat a refund on our own, so when ours has failed, staff may."""

    name, label = "give-back", "Give the money back"

    def fits(self) -> bool:
        return stranded(self.case()) is not None

    def decide(self, case: Case) -> Plan:
        self.sent = give_back(case)
        return refund_plan(case, self.sent, "This charge never paid for the order.")


def stranded(case: Case) -> Attempt | None:
    """A closed attempt that holds money which nothing is bringing back."""
    closed = (a for a in case.attempts if a.is_closed and not case.disputes_on(a))
    return next((attempt for attempt in closed if attempt.amount_unrefunded), None)


def give_back(case: Case) -> Operation:
    if not (attempt := stranded(case)):
        raise refusals.InvalidState("Nothing is left to give back.")
    refund = case.open_operation(attempt, OperationKind.REFUND, attempt.amount_unrefunded, STAFF)
    standing.update(case)
    return refund


class Capture(OnPayment):
    name, label = "capture", "Capture"

    def fits(self) -> bool:
        manual = self.subject.capture_mode == Payment.CaptureMode.MANUAL
        return manual and self.subject.status == Payment.Status.AUTHORIZED

    def questions(self) -> dict[str, forms.Field]:
        return {"amount": AmountField(self.subject.money)}

    def decide(self, case: Case) -> Plan:
        self.sent = actions.capture(case, self.answer("amount"), origin=STAFF)
        rest = case.money(case.payment.amount - self.sent.amount)
        released = [f"The other {rest} is released and cannot be captured later."]
        charge = f"Capture {case.money(self.sent.amount)} from the shopper's card."
        return Plan([charge, *released * bool(rest.amount), "The storefront is told."])


class Cancel(OnPayment):
    name, label = "cancel", "Cancel payment"

    def fits(self) -> bool:
        return self.subject.status in (*UNDECIDED, Payment.Status.AUTHORIZED)

    def decide(self, case: Case) -> Plan:
        self.sent = actions.cancel(case, origin=STAFF)
        return Plan(
            [
                f"Cancel the payment of {case.payment.money}.",
                "Whatever the provider holds on the card, now or later, is released.",
                "The storefront is told, and the order can be paid again.",
            ]
        )


class Asking(OnCase[S]):
    label = "Ask the provider again"

    def decide(self, case: Case) -> Plan:
        interventions.ask_again(case)
        name = case.lead.provider.title()
        if not case.provider_of(case.lead).can_look_up and not _has_open_call(case):
            raise refusals.InvalidState(f"{name} offers no way to look a payment up.")
        resend = "An open request may be sent again under its own key, so it cannot happen twice."
        return Plan([f"Ask {name} again what happened to this payment.", resend])

    def follow_up(self) -> str:
        result = super().follow_up()
        if _has_open_call(self.case()):  # Lookups and resends take turns, and both deserve one.
            store.change(self.case(), interventions.ask_again)
            return super().follow_up()
        return result


def _has_open_call(case: Case) -> bool:
    return any(call.is_open for call in (*case.attempts, *case.operations))


class AskAgain(Asking[Payment], OnPayment):
    name = "ask"
