"""Actions on a charge or other report row that only the provider knows of."""

from collections import Counter

from django import forms
from django.db import IntegrityError, transaction
from django.db.models import Q

from backoffice import limits
from backoffice.actions import payments as on_payments
from backoffice.actions.base import Plan, Signature
from backoffice.actions.mismatches import FORCED, OnMismatch
from payments import interventions, refusals, store
from payments.case import Case
from payments.models import Attempt, Payment, Source, Storefront
from payments.models.payment import NOT_CHARGED
from payments.money import Money
from payments.providers.reports.protocol import RowKind
from reconciliation.models import Mismatch, ReportRow

_TAKEN = (RowKind.CAPTURE, RowKind.UNCAPTURED, RowKind.CAPTURE_REVERSAL)


class OnStrayCharge(OnMismatch):
    """Books the charge as a payment of its own, so that it is watched like any other."""

    fulfil: bool
    booked: Case | None = None

    @property
    def payment_id(self) -> str | None:
        return self.booked.payment.id if self.booked else self.subject.payment_id

    @property
    def row(self) -> ReportRow:
        assert self.subject.row
        return self.subject.row

    def suits(self) -> bool:
        kinds = (Mismatch.Kind.MISSING_LOCALLY, Mismatch.Kind.DUPLICATE_CHARGE)
        row = self.subject.row
        if self.subject.kind not in kinds or not row or row.kind != RowKind.CAPTURE:
            return False
        if self.subject.attempt and not self.subject.attempt.provider_reference:
            return False  # It is that attempt's own charge, whose answer never reached us.
        ours = Attempt.objects.filter(
            provider=row.provider, provider_reference=row.payment_reference
        )
        return not (row.payment_reference and ours.exists())

    def money(self) -> Money:
        """What the reports say that the provider took."""
        row = self.row
        if not row.payment_reference or row.converted:
            raise refusals.InvalidState(
                "The report lacks the provider's id for the payment, or the amount that the "
                "shopper paid. Import a report that has both."
            )
        sums: Counter[str] = Counter()
        its = ReportRow.objects.filter(payment_reference=row.payment_reference, repeat_of=None)
        for kind, amount in its.filter(provider=row.provider).values_list("kind", "amount"):
            sums[kind] += amount
        refunded = sums[RowKind.REFUND] + sums[RowKind.REFUND_REVERSAL]
        disputed = sums[RowKind.CHARGEBACK] + sums[RowKind.CHARGEBACK_REVERSAL]
        taken = sum(sums[kind] for kind in _TAKEN)
        # What is partly refunded still pays for an order. Its refunds are booked after it.
        if disputed or taken + refunded <= 0 or (refunded and not self.fulfil):
            raise refusals.InvalidState("The reports show that some or all of it has gone back.")
        return Money(taken, row.currency)

    def draft(self, storefront: Storefront, reference: str) -> Case:
        return interventions.adopt_charge(
            storefront_id=storefront.pk,
            reference=reference,
            provider=self.row.provider,
            payment_reference=self.row.payment_reference,
            charge_reference=self.row.charge_reference,
            capture_reference=self.row.reference
            if self.row.reference != self.row.charge_reference
            else "",
            money=self.money(),
            fulfil=self.fulfil,
        )

    def book(self, case: Case, by: Signature) -> str:
        self.close(by)
        effect = self.plan().effects[0]
        case.note(Source.STAFF, f"{effect} Reason: {by.reason}", by.actor)
        try:
            with transaction.atomic():
                store.commit([case])
        except IntegrityError:
            raise refusals.InvalidState("The order or the charge has just been booked.") from None
        self.booked = case
        return effect

    def likely_storefront(self) -> Storefront | None:
        same_order = Payment.objects.filter(reference=self.row.order_reference).order_by("-pk")
        payment = self.subject.payment or same_order.first()
        return payment.storefront if payment else Storefront.objects.order_by("pk").first()


class Adopt(OnStrayCharge):
    name, label, fulfil = "adopt", "Adopt the charge", True

    def suits(self) -> bool:
        return super().suits() and self.subject.kind == Mismatch.Kind.MISSING_LOCALLY

    def questions(self) -> dict[str, forms.Field]:
        shops = Storefront.objects.order_by("name")
        return {
            "storefront": forms.ModelChoiceField(shops, initial=self.likely_storefront()),
            "reference": forms.CharField(
                label="Order reference", max_length=255, initial=self.row.order_reference
            ),
        }

    def plan(self) -> Plan:
        storefront, reference = self.answer("storefront"), self.answer("reference")
        payments = Payment.objects.filter(storefront=storefront, reference=reference)
        if rival := payments.filter(~Q(status__in=NOT_CHARGED)).first():
            raise refusals.InvalidState(
                f"That order already has a payment that is {rival.status}. Refund this charge."
            )
        money = self.draft(storefront, reference).payment.money
        effects = [
            f"Book the charge of {money} as the payment for {reference}.",
            f"{storefront} is told that the order is paid, and can fulfil it.",
            "No money moves. The mismatch is closed.",
        ]
        return Plan(effects, FORCED)

    def perform(self, by: Signature) -> str:
        case = self.draft(self.answer("storefront"), self.answer("reference"))
        interventions.ask_again(case)
        return self.book(case, by)


class RefundCharge(OnStrayCharge):
    name, label, fulfil = "refund-charge", "Refund the charge", False
    in_bulk = True

    def unwanted(self) -> Case:
        if not (storefront := self.likely_storefront()):
            raise refusals.InvalidState("Add a storefront first: every payment belongs to one.")
        order = self.subject.payment.reference if self.subject.payment else self.row.order_reference
        return self.draft(storefront, (order or self.row.payment_reference)[:255])

    def plan(self) -> Plan:
        money = self.unwanted().payment.money
        effects = [
            f"Refund the charge {self.row.payment_reference} of {money} in full "
            f"through {self.row.provider.title()}.",
            "It is booked as a cancelled payment. Any other payment for the order stands.",
            "The mismatch is closed. If the refund fails, that comes back to the queue.",
        ]
        return Plan(effects, limits.caution(money, "The refund"), money)

    def perform(self, by: Signature) -> str:
        return self.book(self.unwanted(), by)

    def follow_up(self) -> str:
        assert self.booked
        return on_payments.drive(self.booked.payment.id, lambda op: op.kind == op.Kind.REFUND)
