"""Gathers all that we and the reports have on some attempts, in a fixed number of queries."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

from payments.models import Attempt, Dispute, Operation
from payments.money import Money
from payments.providers.reports.protocol import MOVEMENTS, OUTCOMES, Reports, RowKind
from reconciliation.importing import is_our_account
from reconciliation.models import ReportRow


class Record(NamedTuple):
    """One of our captures, refunds or disputes."""

    id: str
    kind: RowKind
    money: Money
    reference: str
    status: str
    # The earliest that the provider can have booked it, and when we did, if we have it as done.
    began_at: datetime
    booked_at: datetime | None
    # The provider's time of the latest news.
    as_of: datetime | None


@dataclass(eq=False)
class Dossier:
    """One attempt. The first fields are read in this order from `_ATTEMPT`."""

    attempt_id: str
    payment_id: str
    payment_reference: str
    charge_reference: str
    status: str
    order: str
    amount: int
    currency: str
    records: list[Record] = field(default_factory=list)
    # Oldest first.
    rows: list[ReportRow] = field(default_factory=list)

    @property
    def money(self) -> Money:
        return Money(self.amount, self.currency)

    def is_own(self, row: ReportRow) -> bool:
        """False for a row about a second payment that the provider made under this attempt's id."""
        if row.linked_record:
            return True
        if row.payment_reference and self.payment_reference:
            ours = self.payment_reference
            # A spreadsheet keeps 15 digits of a number, and writes zeros for the rest.
            clipped = ours[:15].ljust(len(ours), "0") if ours.isdecimal() else ours
            return row.payment_reference in (ours, clipped)
        return not self.charge_reference or row.charge_reference in ("", self.charge_reference)


_ATTEMPT = (
    *("pk", "payment", "provider_reference", "charge_reference", "status"),
    *("payment__reference", "payment__amount", "payment__currency"),
)


def gather(
    reports: Reports, row_ids: Collection[int], attempt_ids: Collection[str]
) -> tuple[list[Dossier], list[ReportRow]]:
    """The dossiers that these lead to, and the rows that lead to none."""
    relevant = ReportRow.objects.filter(
        provider=reports.name, repeat_of=None, kind__in=MOVEMENTS | OUTCOMES
    )
    rows = list(relevant.filter(pk__in=row_ids))
    owners = _owners(reports, rows)
    strays = [row for row in rows if row.pk not in owners]
    attempts = Attempt.objects.filter(
        provider=reports.name, pk__in={*attempt_ids, *owners.values()}
    )
    dossiers = {values[0]: Dossier(*values) for values in attempts.values_list(*_ATTEMPT)}
    _add_records(dossiers)

    seen = {row.pk for row in rows}
    naming = _naming(
        dossiers,
        [dossier.payment_reference for dossier in dossiers.values()],
        [dossier.charge_reference for dossier in dossiers.values()],
    )
    more = [row for row in relevant.filter(naming) if row.pk not in seen]
    owners |= _owners(reports, more)
    for row in sorted(rows + more, key=lambda row: (row.occurred_at, row.pk)):
        if dossier := dossiers.get(owners.get(row.pk, "")):
            dossier.rows.append(row)
    return list(dossiers.values()), strays


def rows_about(attempts: Iterable[Attempt]) -> QuerySet[ReportRow]:
    """Every report row about these attempts, for a payment's timeline."""
    attempts = list(attempts)
    naming = _naming(
        [attempt.pk for attempt in attempts],
        [attempt.provider_reference for attempt in attempts],
        [attempt.charge_reference for attempt in attempts],
    )
    providers = {attempt.provider for attempt in attempts}
    return ReportRow.objects.filter(naming, provider__in=providers).order_by("occurred_at", "pk")


def _naming(attempt_ids: Iterable[str], payments: Iterable[str], charges: Iterable[str]) -> Q:
    return (
        Q(linked_attempt__in=list(attempt_ids))
        | _among("payment_reference", payments)
        | _among("charge_reference", charges) & Q(payment_reference="")
    )


def _among(column: str, values: Iterable[str]) -> Q:
    """Worded so that the partial index on the column applies."""
    return Q(**{f"{column}__in": set(values) - {""}}) & ~Q(**{column: ""})


def _owners(reports: Reports, rows: Iterable[ReportRow]) -> dict[int, str]:
    """Each row's attempt, by the provider's ids first and ours second. Never by amount or order."""
    owners = {
        row.pk: row.linked_attempt_id for row in rows if row.linked_attempt_id and row.linked_record
    }
    rest = [row for row in rows if row.pk not in owners and is_our_account(reports, row.account)]
    attempts = Attempt.objects.filter(provider=reports.name)
    operations = Operation.objects.filter(attempt__provider=reports.name)
    disputes = Dispute.objects.filter(attempt__provider=reports.name)
    for theirs, records, ours, attempt in (
        ("payment_reference", attempts, "provider_reference", "id"),
        ("charge_reference", attempts, "charge_reference", "id"),
        ("reference", operations, "provider_reference", "attempt"),
        ("reference", disputes, "provider_reference", "attempt"),
        ("attempt_id", attempts, "id", "id"),
        ("operation_id", operations, "id", "attempt"),
    ):
        named = records.filter(_among(ours, (getattr(row, theirs) for row in rest)))
        found: dict[str, str] = dict(named.values_list(ours, attempt))
        owners |= {r.pk: found[getattr(r, theirs)] for r in rest if getattr(r, theirs) in found}
        rest = [row for row in rest if row.pk not in owners]
    return owners


def _add_records(dossiers: dict[str, Dossier]) -> None:
    operations = Operation.objects.filter(attempt__in=dossiers, kind__in=("capture", "refund"))
    for op in operations.order_by("pk").values_list(
        *("id", "attempt_id", "kind", "amount", "provider_reference", "status"),
        *("created_at", "succeeded_at", "as_of"),
        named=True,
    ):
        dossier = dossiers[op.attempt_id]
        dossier.records.append(
            Record(
                id=op.id,
                kind=RowKind(op.kind),
                money=Money(op.amount, dossier.currency),
                reference=op.provider_reference,
                status=op.status,
                began_at=min(op.created_at, op.as_of or op.created_at),
                booked_at=op.succeeded_at if op.status == Operation.Status.SUCCEEDED else None,
                as_of=op.as_of,
            )
        )
    for dispute in Dispute.objects.filter(attempt__in=dossiers).order_by("pk"):
        dossiers[dispute.attempt_id].records.append(
            Record(
                id=dispute.id,
                kind=RowKind.CHARGEBACK,
                money=Money(dispute.amount, dispute.currency),
                reference=dispute.provider_reference,
                status=dispute.status,
                began_at=min(dispute.created_at, dispute.as_of),
                booked_at=dispute.withdrawn_at,
                as_of=dispute.as_of,
            )
        )
