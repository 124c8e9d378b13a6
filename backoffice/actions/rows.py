"""Actions that say what a report row is in our books."""

from datetime import timedelta
from typing import NamedTuple

from django import forms
from django.db.models import F
from django.db.models.functions import Abs

from backoffice import limits
from backoffice.actions.base import Plan, Signature
from backoffice.actions.mismatches import FORCED, OnMismatch
from payments import refusals
from payments.money import Money
from payments.providers.reports.protocol import RowKind
from reconciliation import decisions, mismatches, sql
from reconciliation.models import Mismatch, ReportRow

CANDIDATES = 20
# How far from our record a provider may date its row.
NEAR = timedelta(days=3)
# A reversal is no record of its own in our books, so there is nothing to link it to.
_LINKABLE = (RowKind.CAPTURE, RowKind.REFUND, RowKind.CHARGEBACK)
_UNPLACED = (
    ReportRow.Finding.MISMATCH,
    ReportRow.Finding.OTHER_SYSTEM,
    ReportRow.Finding.UNVERIFIED,
)


class Side(NamedTuple):
    """One of the two things that a link joins."""

    text: str
    money: Money


class OnRow(OnMismatch):
    def lock(self) -> None:
        sql.take_turn(self.subject.provider)  # Reconciliation takes this first, then payments.

    @property
    def record_id(self) -> str | None:
        return self.subject.operation_id or self.subject.dispute_id


class Link(OnRow):
    """Offered from either side: on our record that no row shows, and on a row that we lack."""

    name, label = "link", "Link two records"

    def suits(self) -> bool:
        if row := self.subject.row:
            kinds = (Mismatch.Kind.MISSING_LOCALLY, Mismatch.Kind.DUPLICATE_CHARGE)
            return self.subject.kind in kinds and row.kind in _LINKABLE and bool(self._records(row))
        is_absent = self.subject.kind == Mismatch.Kind.MISSING_AT_PROVIDER
        return is_absent and self.subject.ours["kind"] in _LINKABLE

    def _records(self, row: ReportRow) -> dict[tuple[int, str], Side]:
        absent = mismatches.open_mismatches().filter(
            kind=Mismatch.Kind.MISSING_AT_PROVIDER, provider=row.provider, ours__kind=row.kind
        )
        closest = absent.order_by(Abs(F("amount") - abs(row.amount)), "pk")[:CANDIDATES]
        return {
            (row.pk, str(each.operation_id or each.dispute_id)): _ours(each) for each in closest
        }

    def _rows(self) -> dict[tuple[int, str], Side]:
        record = self.subject.operation or self.subject.dispute
        assert record
        unplaced = ReportRow.objects.filter(
            provider=self.subject.provider,
            kind=self.subject.operation.kind if self.subject.operation else RowKind.CHARGEBACK,
            finding__in=_UNPLACED,
            linked_record="",
            repeat_of=None,
            occurred_at__range=(record.created_at - NEAR, record.created_at + NEAR),
        )
        closest = unplaced.order_by(Abs(Abs("amount") - record.amount), "pk")[:CANDIDATES]
        return {(row.pk, record.id): _theirs(row) for row in closest}

    def questions(self) -> dict[str, forms.Field]:
        row = self.subject.row
        candidates = self._records(row) if row else self._rows()
        if not candidates:
            raise refusals.InvalidState("No unmatched report row lies within three days of it.")
        self.choices = {f"{pk} {record}": side for (pk, record), side in candidates.items()}
        field = forms.ChoiceField(
            label="Which is the same?",
            choices={pair: side.text for pair, side in self.choices.items()},
            widget=forms.RadioSelect,
            help_text="The closest amounts come first.",
        )
        return {"pair": field}

    def plan(self) -> Plan:
        row, other = self.subject.row, self.choices[self.answer("pair")]
        ours, theirs = (other, _theirs(row)) if row else (_ours(self.subject), other)
        effects = [
            f"Treat these as one. {ours.text}. {theirs.text}.",
            "The mismatches of both are closed. No money moves.",
            "If the amounts differ, that becomes a mismatch of its own.",
        ]
        # Both mismatches close, so a small one must not carry a large one past the limit.
        cautions = (limits.caution(side.money, "The money linked") for side in (ours, theirs))
        return Plan(effects, next(filter(None, cautions), ""))

    def perform(self, by: Signature) -> str:
        row_id, record_id = self.answer("pair").split()
        try:
            decisions.link(int(row_id), record_id, by=by.actor, reason=by.reason)
        except decisions.NotPossible as error:
            raise refusals.InvalidState(str(error)) from None
        return self.plan().effects[0]


def _ours(absent: Mismatch) -> Side:
    text = f"Our {absent.ours['kind']} of {absent.money} for {absent.ours['order']}"
    return Side(text, absent.money)


def _theirs(row: ReportRow) -> Side:
    name = row.payment_reference or row.charge_reference or row.reference or f"line {row.line}"
    return Side(f"The report's {row} ({name})", Money(abs(row.amount), row.currency))


class Book(OnRow):
    name, label = "book", "Enter it in our books"

    def suits(self) -> bool:
        unrecorded = self.subject.row_id and self.subject.attempt_id and not self.record_id
        return bool(unrecorded) and self.subject.kind == Mismatch.Kind.MISSING_LOCALLY

    def plan(self) -> Plan:
        row, payment = self.subject.row, self.subject.payment
        assert row
        assert payment
        effects = [
            f"Book the {row.kind} of {self.subject.money} on the payment for {payment.reference}, "
            "as if the provider had told us of it.",
            "The storefront is told. If we had given the payment up, a charge is refunded.",
            "The mismatch is closed.",
        ]
        return Plan(effects, FORCED)

    def perform(self, by: Signature) -> str:
        assert self.subject.row_id
        self.close(by)
        try:
            return decisions.book(self.subject.row_id, by=by.actor)
        except decisions.NotPossible as error:
            raise refusals.InvalidState(str(error)) from None
