"""Pairs an attempt's report rows with our records of it. Reads and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from payments.money import Money
from payments.providers.reports.protocol import REVERSALS, RowKind
from reconciliation.matching.dossiers import Dossier, Record
from reconciliation.models import ReportRow


@dataclass(eq=False)
class Movement:
    """A capture, refund or chargeback as the reports tell it, and what we have for it."""

    kind: RowKind
    row: ReportRow
    money: Money
    # The row that took it back. That is `row` itself if we have not seen what it undid.
    reversal: ReportRow | None = None
    record: Record | None = None

    @property
    def stands(self) -> bool:
        return self.reversal is None

    @property
    def is_exact(self) -> bool:
        return self.record is not None and self.record.money == self.money

    @property
    def may_be_partial(self) -> bool:
        """It is from a list of charges, which may give what was authorized for what was taken."""
        return self.row.key == self.row.charge_reference and not self.row.net_currency


def pair(dossier: Dossier) -> list[Movement]:
    movements = _movements(dossier)
    own = [movement for movement in movements if dossier.is_own(movement.row)]
    # A record has one standing movement at most, but may have failed any number of times before.
    for group in ([m for m in own if m.stands], *([m] for m in own if not m.stands)):
        # What we have as done goes before what we have as failed.
        free = sorted(dossier.records, key=lambda r: (r.booked_at is None, r.status == "failed"))
        for rule in _RULES:
            for movement in group:
                fitting = (r for r in free if r.kind is movement.kind and rule(movement, r))
                if not movement.record and (record := next(fitting, None)):
                    movement.record = record
                    free.remove(record)
    return movements


def _movements(dossier: Dossier) -> list[Movement]:
    movements: list[Movement] = []
    # Two passes, since a file may list a reversal before what it reversed in the same second.
    for row in dossier.rows:
        if row.kind in REVERSALS.values():
            movements.append(Movement(RowKind(row.kind), row, Money(abs(row.amount), row.currency)))
    for row in dossier.rows:
        kind = RowKind(row.kind)
        if kind is RowKind.UNCAPTURED and (charge := _undone(movements, RowKind.CAPTURE, row)):
            charge.money = Money(charge.money.amount + row.amount, charge.money.currency)
        elif kind in REVERSALS and (undone := _undone(movements, REVERSALS[kind], row)):
            undone.reversal = row
        elif kind in REVERSALS:
            money = Money(abs(row.amount), row.currency)
            movements.append(Movement(REVERSALS[kind], row, money, reversal=row))
    return movements


def _undone(movements: list[Movement], kind: RowKind, row: ReportRow) -> Movement | None:
    earlier = [
        m
        for m in movements
        if m.kind is kind
        and m.stands
        and m.row.occurred_at <= row.occurred_at
        and _may_be_same(m.row.payment_reference, row.payment_reference)
    ]
    if row.kind == RowKind.UNCAPTURED:
        return next(iter(earlier), None)
    named = (m for m in earlier if row.reference and m.row.reference == row.reference)
    alike = (
        m
        for m in earlier
        if m.row.amount == -row.amount
        and (kind is not RowKind.REFUND or _may_be_same(m.row.reference, row.reference))
    )
    return next(named, None) or next(alike, None)


def _may_be_same(one: str, other: str) -> bool:
    return not one or not other or one == other


def _could_be(movement: Movement, record: Record) -> bool:
    """Only a refund is sure to have the same reference in every report and webhook."""
    return not movement.row.linked_record and (
        movement.kind is not RowKind.REFUND
        or (
            _may_be_same(movement.row.reference, record.reference)
            and _may_be_same(movement.row.operation_id, record.id)
        )
    )


def _is_named(movement: Movement, record: Record) -> bool:
    row = movement.row
    by_reference = not row.linked_record and "" != row.reference == record.reference
    return by_reference or (row.operation_id == record.id and _could_be(movement, record))


# From the surest to the least sure. Each takes all that it can before the next is tried.
_RULES: tuple[Callable[[Movement, Record], bool], ...] = (
    lambda m, record: m.row.linked_record == record.id,
    lambda m, record: _is_named(m, record) and m.money == record.money,
    _is_named,
    lambda m, record: _could_be(m, record) and m.money == record.money,
    # A payment has one capture and seldom two disputes, but any number of refunds.
    lambda m, record: (
        _could_be(m, record)
        and record.status != "failed"
        and (m.kind is not RowKind.REFUND or m.money.currency != record.money.currency)
    ),
)
