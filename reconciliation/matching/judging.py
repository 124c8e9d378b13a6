"""Decides what each leftover row and record means, and words the mismatches."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import Q

from payments.ids import is_id
from payments.models import Attempt, Dispute, Payment
from payments.models.calls import OPEN
from payments.money import Money
from payments.providers.reports.protocol import MOVEMENTS, REVERSALS, Reports, RowKind
from reconciliation import calendar
from reconciliation.importing import is_our_account
from reconciliation.matching import causes
from reconciliation.matching.dossiers import Dossier, Record
from reconciliation.matching.pairing import Movement, pair
from reconciliation.models import Day, Mismatch, ReportRow

Finding, Kind = ReportRow.Finding, Mismatch.Kind
_OF_DISPUTES = (RowKind.CHARGEBACK, RowKind.CHARGEBACK_REVERSAL)


class Horizon:
    """What a provider's reports can speak for, during one run."""

    def __init__(self, reports: Reports) -> None:
        self.reports = reports
        days = Day.objects.filter(provider=reports.name, covered_by__isnull=False)
        self.covered = set(days.values_list("date", flat=True))

    @cached_property
    def go_live(self) -> datetime | None:
        began = calendar.go_live(self.reports)
        return began and began.replace(microsecond=0)  # Reports know only whole seconds.

    def day_of(self, moment: datetime) -> date:
        return calendar.day_of(self.reports, moment)

    def would_show(self, earliest: datetime, latest: datetime) -> bool:
        """Whether what happened between these moments must be in a report that we have."""
        last = self.day_of(latest + settings.RECONCILE_GRACE)
        return self.covered.issuperset(calendar.span(self.day_of(earliest), last))


class Judgement:
    """The outcome for one batch. Nothing is written here."""

    def __init__(self, horizon: Horizon, dossiers: list[Dossier], strays: list[ReportRow]) -> None:
        self.horizon = horizon
        self.findings: dict[ReportRow, str] = {}
        self.mismatches: list[Mismatch] = []
        # Ours that no report shows, each with its day, and whether a report should have by now.
        self.absent: list[tuple[Dossier, Record, date, bool]] = []
        # By day, rows whose reversal we expect in a report that is still to come.
        self.waiting: Counter[date] = Counter()
        for dossier in dossiers:
            self._judge(dossier)
        self._judge_strays([row for row in strays if row.kind in MOVEMENTS])

    def _judge(self, dossier: Dossier) -> None:
        self.findings |= dict.fromkeys(dossier.rows, Finding.NONE)
        movements = pair(dossier)
        for movement in movements:
            # What has been reversed leaves nothing at stake.
            if movement.stands:
                self._judge_movement(dossier, movement, movements)
        self._judge_returns(dossier, movements)
        shown = {m.record for m in movements if m.stands or m.kind is RowKind.CHARGEBACK}
        for record in (*dossier.records, *_returns_owed(movements)):
            if record.booked_at and record not in shown:
                overdue = self.horizon.would_show(record.began_at, record.booked_at)
                self.absent.append(
                    (dossier, record, self.horizon.day_of(record.booked_at), overdue)
                )

    def _judge_returns(self, dossier: Dossier, movements: list[Movement]) -> None:
        """Disputed money that has come back, while our books still count it as gone."""
        still_gone = {movement.record for movement in movements if movement.stands}
        for movement in movements:
            row, record = movement.reversal, movement.record
            if not (row and record and record.as_of) or record in still_gone:
                continue
            unaware = record.status in (Dispute.Status.NEEDS_RESPONSE, Dispute.Status.LOST)
            if unaware and record.as_of < row.occurred_at:
                money, cause = movement.money, causes.UNRECORDED[movement.kind]
                summary = f"The report returns a chargeback of {money} that we count as gone."
                self._raise(Kind.MISSING_LOCALLY, row, money, summary, cause, dossier, record)

    def _judge_movement(self, dossier: Dossier, movement: Movement, others: list[Movement]) -> None:
        row, record, money = movement.row, movement.record, movement.money
        as_converted = row.converted and row.currency != dossier.currency
        as_authorized = movement.may_be_partial and money == dossier.money and not movement.is_exact
        if record and (as_converted or (as_authorized and record.status != "failed")):
            self.findings[row] = Finding.UNVERIFIED
        elif record and record.money != money:
            same_currency = record.money.currency == money.currency
            gap = Money(abs(record.money.amount - money.amount), money.currency)
            summary = f"The report has a {row.kind} of {money} where we have {record.money}."
            cause = causes.of_difference(record.money, money)
            at_stake = gap if same_currency else record.money
            self._raise(Kind.AMOUNT_DIFFERS, row, at_stake, summary, cause, dossier, record)
        elif record is None:
            self._judge_unrecorded(dossier, movement, others)
        elif not record.booked_at and movement.kind is not RowKind.CHARGEBACK:
            undone_at = record.as_of if record.as_of and record.as_of >= row.occurred_at else None
            if undone_at and not self.horizon.would_show(undone_at, undone_at):
                self.waiting[self.horizon.day_of(row.occurred_at)] += 1
            else:
                summary = f"The report has a {row.kind} of {money} that we have as {record.status}."
                self._raise(
                    Kind.MISSING_LOCALLY, row, money, summary, causes.NOT_DONE, dossier, record
                )

    def _judge_unrecorded(
        self, dossier: Dossier, movement: Movement, others: list[Movement]
    ) -> None:
        row, money = movement.row, movement.money
        is_charge = movement.kind is RowKind.CAPTURE
        captures = [r for r in dossier.records if r.kind is RowKind.CAPTURE and r.booked_at]
        rivals = [m for m in others if m.kind is RowKind.CAPTURE and m.stands and m is not movement]
        if is_charge and (captures or any(rival.row.pk < row.pk for rival in rivals)):
            summary = f"Order {dossier.order} was charged again, for {money}."
            cause = causes.CAPTURED_TWICE if dossier.is_own(row) else causes.RAN_TWICE
            first = next(iter(captures), None)
            self._raise(Kind.DUPLICATE_CHARGE, row, money, summary, cause, dossier, first)
        elif is_charge and money != dossier.money and not row.converted:
            summary = f"The report has a charge of {money} on a payment of {dossier.money}."
            cause = causes.of_difference(dossier.money, money)
            self._raise(Kind.AMOUNT_DIFFERS, row, money, summary, cause, dossier)
        else:
            summary = f"The report has a {row.kind} of {money} that we do not."
            cause = causes.LOST_ANSWER if dossier.status in OPEN else causes.UNRECORDED[row.kind]
            self._raise(Kind.MISSING_LOCALLY, row, money, summary, cause, dossier)

    def _judge_strays(self, rows: list[ReportRow]) -> None:
        named = {row.order_reference for row in rows if row.kind == RowKind.CAPTURE} - {""}
        orders: dict[str, list[Payment]] = defaultdict(list)
        for payment in Payment.objects.filter(Q(reference__in=named) | Q(pk__in=named)):
            orders[payment.reference].append(payment)
            orders[payment.pk].append(payment)
        carried = Attempt.objects.filter(pk__in={row.attempt_id for row in rows} - {""})
        known_attempts = set(carried.values_list("pk", flat=True))
        nameless: Counter[str] = Counter()
        for row in sorted(rows, key=lambda row: row.pk):
            payments = orders[row.order_reference] if row.kind == RowKind.CAPTURE else []
            own_account = is_our_account(self.horizon.reports, row.account)
            has_our_id = row.attempt_id in known_attempts or (
                own_account and (is_id(row.attempt_id, "att") or is_id(row.operation_id, "op"))
            )
            if not (row.payment_reference or row.charge_reference or row.reference or has_our_id):
                # It may well be the charge that we know of, but there cannot be more than those.
                nameless[row.order_reference] += bool(payments)
                self.findings[row] = Finding.UNVERIFIED
                if nameless[row.order_reference] > sum(p.amount_captured > 0 for p in payments):
                    self._raise_stray(row, payments, causes.ORDER_ONLY)
            elif (has_our_id and row.kind in REVERSALS.values()) or payments:
                cause = causes.UNKNOWN_ID if has_our_id else causes.ORDER_ONLY
                self._raise_stray(row, payments, cause if own_account else causes.OTHER_ACCOUNT)
            elif not own_account:
                self.findings[row] = Finding.OTHER_ACCOUNT
            elif (go_live := self.horizon.go_live) is None or row.occurred_at < go_live:
                self.findings[row] = Finding.BEFORE_GO_LIVE
            else:
                self.findings[row] = Finding.OTHER_SYSTEM

    def _raise_stray(self, row: ReportRow, payments: list[Payment], cause: str) -> None:
        money = Money(abs(row.amount), row.currency)
        payment = max(payments, key=lambda p: (p.amount_captured > 0, p.pk), default=None)
        if payment and payment.amount_captured:
            kind = Kind.DUPLICATE_CHARGE
            summary = f"Order {payment.reference} was charged again, for {money}."
        else:
            kind = Kind.MISSING_LOCALLY
            summary = f"The report has a {row.kind} of {money} that we do not."
        mismatch = self._raise(kind, row, money, summary, cause)
        if payment:
            mismatch.payment = payment
            mismatch.ours = {
                "order": payment.reference,
                "amount": str(payment.money),
                "status": payment.status,
                "payment_reference": payment.provider_reference,
            }

    def _raise(
        self,
        kind: str,
        row: ReportRow,
        at_stake: Money,
        summary: str,
        cause: str,
        dossier: Dossier | None = None,
        record: Record | None = None,
    ) -> Mismatch:
        self.findings[row] = Finding.MISMATCH
        mismatch = Mismatch(
            identity=f"row:{row.pk}:{kind}",
            kind=kind,
            provider=row.provider,
            day=self.horizon.day_of(row.occurred_at),
            amount=at_stake.amount,
            currency=at_stake.currency,
            summary=summary,
            cause=cause,
            row_id=row.pk,
            theirs=_their_side(row),
            **(_our_side(dossier, record) if dossier else {}),
        )
        self.mismatches.append(mismatch)
        return mismatch


def _returns_owed(movements: list[Movement]) -> Iterator[Record]:
    """Disputes that we won, and whose money the reports have not given back."""
    for record in {movement.record for movement in movements if movement.stands}:
        if record and record.status == Dispute.Status.WON and record.as_of:
            won_at = record.as_of
            yield record._replace(
                kind=RowKind.CHARGEBACK_REVERSAL, began_at=won_at, booked_at=won_at
            )


def absence_identity(record: Record) -> str:
    """What staff closed stays closed, so a dispute's return cannot share its chargeback's."""
    is_return = record.kind is RowKind.CHARGEBACK_REVERSAL
    return f"record:{record.id}:return" if is_return else f"record:{record.id}"


def missing_at_provider(provider: str, dossier: Dossier, record: Record, day: date) -> Mismatch:
    what = record.kind.replace("_", " ")
    return Mismatch(
        identity=absence_identity(record),
        kind=Kind.MISSING_AT_PROVIDER,
        provider=provider,
        day=day,
        amount=record.money.amount,
        currency=record.money.currency,
        summary=f"We have a {what} of {record.money} that no report shows.",
        cause=causes.NOT_REPORTED,
        **_our_side(dossier, record),
    )


def _our_side(dossier: Dossier, record: Record | None) -> dict[str, Any]:
    ours = {
        "order": dossier.order,
        "amount": str(dossier.money),
        "status": dossier.status,
        "payment_reference": dossier.payment_reference,
    }
    fields = {"payment_id": dossier.payment_id, "attempt_id": dossier.attempt_id, "ours": ours}
    if record:
        fields["dispute_id" if record.kind in _OF_DISPUTES else "operation_id"] = record.id
        ours |= {
            "kind": record.kind,
            "amount": str(record.money),
            "status": record.status,
            "reference": record.reference,
            "time": (record.booked_at or record.began_at).isoformat(timespec="seconds"),
        }
    return fields


def _their_side(row: ReportRow) -> dict[str, Any]:
    return {
        "order": row.order_reference,
        "kind": row.kind,
        "amount": str(Money(abs(row.amount), row.currency)),
        "status": row.type,
        "payment_reference": row.payment_reference or row.charge_reference,
        "reference": row.reference,
        "time": row.occurred_at.isoformat(timespec="seconds"),
        "line": row.line,
    }
