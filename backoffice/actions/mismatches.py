"""Actions on a mismatch. Those that settle it also close it, in the same commit."""

from dataclasses import replace

from django import forms

from backoffice import cells, limits
from backoffice.actions import payments as on_payments
from backoffice.actions.base import Action, Plan, Signature
from backoffice.actions.payments import STAFF, OnCase
from payments import actions, interventions, refusals, store
from payments.card_numbers import holds_card_number
from payments.case import Case
from payments.models import Attempt, Concern, Operation
from reconciliation import mismatches
from reconciliation.models import Mismatch

FORCED = "This sets an outcome on a person's word."


class OnMismatch(Action[Mismatch]):
    model = Mismatch

    @property
    def payment_id(self) -> str | None:
        return self.subject.payment_id

    @property
    def about(self) -> cells.Link:
        kind = self.subject.get_kind_display()
        return cells.link(self.subject, f"Mismatch {self.subject.pk}: {kind.lower()}")

    @property
    def unknown(self) -> Attempt | Operation | None:
        """The call that it is about, while that is open or in doubt."""
        call = self.subject.operation or self.subject.attempt
        if not self.subject.concern_id or call is None:
            return None
        if self.subject.kind == Concern.Kind.HOLD_NOT_RELEASED:
            case = store.load(call.payment_id)
            return case.in_doubt(case.lead) if call.id == case.lead.id else None
        return call if call.is_open else None

    def fits(self) -> bool:
        return self.subject.is_open and self.suits()

    def suits(self) -> bool:
        raise NotImplementedError

    def close(self, by: Signature) -> None:
        mismatches.resolve(self.subject.pk, resolution=self.label, by=by.actor, reason=by.reason)


class Settling(OnMismatch, OnCase[Mismatch]):
    def perform(self, by: Signature) -> str:
        self.close(by)
        return super().perform(by)


class AskAgain(OnMismatch, on_payments.Asking[Mismatch]):
    name = "ask-about"
    in_bulk = True

    def suits(self) -> bool:
        return self.subject.payment_id is not None

    def follow_up(self) -> str:
        standing = super().follow_up()
        mismatches.take_in_concerns()  # It also clears what is now settled.
        return standing


class RefundAgain(Settling):
    name, label = "refund-again", "Refund again"

    def suits(self) -> bool:
        refund = self.subject.operation
        failed = refund is not None and refund.status == Operation.Status.FAILED
        return failed and self.subject.kind == Concern.Kind.REFUND_FAILED

    def decide(self, case: Case) -> Plan:
        failed = self.subject.operation
        assert failed
        if Concern.objects.filter(kind=Concern.Kind.DUPLICATE_REFUND, operation=failed).exists():
            raise refusals.InvalidState(
                "This refund was the provider's repeat of another, so it is not owed."
            )
        since = [op for op in case.operations if op.created_at > failed.created_at]
        if any(op.kind == failed.kind and op.status != op.Status.FAILED for op in since):
            raise refusals.InvalidState("Another refund has been made since. See the payment.")
        if case.attempt_of(failed).is_closed:
            self.sent = on_payments.give_back(case)
        else:
            self.sent = actions.refund(
                case, failed.amount, reference=failed.reference, origin=STAFF
            )
        return on_payments.refund_plan(case, self.sent, "The mismatch is closed.")


def _no_card_number(text: str) -> None:
    if holds_card_number(text):
        raise forms.ValidationError("This is kept for good, so leave out the card number.")


class CloseUnknown(Settling):
    name, label = "close-unknown", "Close the unknown"

    def suits(self) -> bool:
        return self.unknown is not None

    @property
    def what(self) -> str:
        return self.unknown.kind if isinstance(self.unknown, Operation) else "authorization"

    def questions(self) -> dict[str, forms.Field]:
        outcomes = [
            ("no", f"The {self.what} did not happen"),
            ("yes", f"The {self.what} went through"),
        ]
        return {
            "outcome": forms.ChoiceField(
                label="What did the provider confirm?", choices=outcomes, widget=forms.RadioSelect
            ),
            "confirmation": forms.CharField(
                label="Where it confirmed that",
                max_length=200,
                validators=[_no_card_number],
                help_text="A support ticket's number, or the place in its dashboard.",
            ),
            "reference": forms.RegexField(
                r"^[\w-]+$",
                label="The provider's id for it",
                required=False,
                max_length=255,
                strip=True,
                help_text="If it went through.",
            ),
        }

    def decide(self, case: Case) -> Plan:
        call, happened = self.unknown, self.answer("outcome") == "yes"
        assert call
        # Without its id, the provider's own news of it would be booked as a second one.
        nameless = not (call.provider_reference or self.answer("reference"))
        if happened and nameless and self.what in ("authorization", "refund"):
            raise refusals.InvalidRequest(f"Give the provider's id for the {self.what}.")
        money = case.subject(call).money
        interventions.close_unknown(
            case, call.id, happened=happened, reference=self.answer("reference")
        )
        outcome = "having gone through" if happened else "never having happened"
        known_as = f" ({self.answer('reference')})" if happened and self.answer("reference") else ""
        effects = [
            f"Book the {self.what} of {money}{known_as} as {outcome}, "
            f"on this confirmation: {self.answer('confirmation')}.",
            f"The payment is then {case.payment.status}, and goes on from there.",
            "If the provider later says otherwise, that applies and comes back to the queue.",
        ]
        return Plan(effects, FORCED)


class Closing(OnMismatch):
    """Closes the mismatch and leaves the money where it is."""

    in_bulk = True

    def suits(self) -> bool:
        # Closing an unknown's mismatch would only hide it.
        return self.unknown is None

    def plan_to(self, effect: str) -> Plan:
        at_stake = replace(self.subject.money, amount=abs(self.subject.amount))
        if not at_stake.amount:
            return Plan([effect, "No money moves."])
        caution = limits.caution(at_stake, "The money given up on")
        return Plan(
            [effect, f"No money moves, and {at_stake} is no longer at stake."], caution, at_stake
        )


class WriteOff(Closing):
    name, label = "write-off", "Write off"

    def suits(self) -> bool:
        return super().suits() and self.subject.amount != 0

    def plan(self) -> Plan:
        return self.plan_to(f"Write off {self.subject.money} and close the mismatch.")

    def perform(self, by: Signature) -> str:
        mismatches.write_off(self.subject.pk, by=by.actor, reason=by.reason)
        return f"Wrote off {self.subject.money}."


class MarkSettled(Closing):
    name, label = "settled", "Mark as settled"

    def plan(self) -> Plan:
        return self.plan_to("Close the mismatch: nothing is owed, or it was put right elsewhere.")

    def perform(self, by: Signature) -> str:
        self.close(by)
        return "Closed the mismatch as settled."
