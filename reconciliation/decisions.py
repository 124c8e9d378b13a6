"""What a person can decide about a report row."""

from django.db import transaction

from payments import door
from payments.models import Dispute, Note, Operation, Source
from payments.providers.reports import reports_of
from payments.providers.reports.protocol import RowKind
from reconciliation import mismatches, sql
from reconciliation.matching import settling
from reconciliation.matching.dossiers import gather
from reconciliation.matching.judging import Horizon
from reconciliation.matching.pairing import pair
from reconciliation.matching.review import review
from reconciliation.models import ReportRow


class NotPossible(Exception):
    """Nothing was changed. The message says why."""


@transaction.atomic
def link(row_id: int, record_id: str, *, by: str, reason: str) -> None:
    """Say that a row is this capture, refund or dispute of ours, and resolve the mismatches of
    both. It books nothing: if the amounts differ, that becomes a mismatch of its own."""
    reports = reports_of(ReportRow.objects.get(pk=row_id).provider)
    sql.take_turn(reports.name)
    row = ReportRow.objects.get(pk=row_id)
    if row.linked_record or row.repeat_of_id:
        raise NotPossible("The row is already linked.")
    records = (
        Dispute.objects.all()
        if row.kind == RowKind.CHARGEBACK
        else Operation.objects.filter(kind=row.kind, status=Operation.Status.SUCCEEDED)
    )
    record = records.filter(pk=record_id, attempt__provider=row.provider).first()
    if record is None:
        raise NotPossible(f"We have no completed {row.kind} {record_id} at {reports.label}.")
    [dossier], _ = gather(reports, (), [record.attempt_id])
    for movement in pair(dossier):
        taken = movement.stands and movement.record and movement.record.id == record_id
        if taken and movement.row != row:
            raise NotPossible(f"Another row already stands for it: {movement.row}.")

    ReportRow.objects.filter(pk=row_id).update(
        linked_record=record_id, linked_attempt=record.attempt_id
    )
    text = f"Linked {record_id} to the report's {row}: {reason}"
    Note.objects.create(payment_id=record.payment_id, source=Source.STAFF, actor=by, text=text)
    both = mismatches.open_mismatches().filter(row=row) | mismatches.open_mismatches().filter(
        identity=f"record:{record_id}"
    )
    for pk in both.values_list("pk", flat=True):
        mismatches.resolve(pk, resolution="Linked", by=by, reason=reason)
    review(Horizon(reports), [row_id])


@transaction.atomic
def book(row_id: int, *, by: str) -> str:
    """Enter in our books a capture, refund or chargeback that the provider made on one of our
    payments without telling us. Returns what happened, in words."""
    reports = reports_of(ReportRow.objects.get(pk=row_id).provider)
    sql.take_turn(reports.name)
    dossiers, _ = gather(reports, [row_id], ())
    for dossier in dossiers:
        for movement in pair(dossier):
            if movement.row.pk == row_id and not movement.record:
                news = [(movement.row, settling.facts_of(dossier, movement))]
                verdict = settling.tell(dossier, news, Source.STAFF, by)
                if verdict.result is not door.Result.APPLIED:
                    raise NotPossible(verdict.text)
                review(Horizon(reports), [row_id])
                return verdict.text
    raise NotPossible("The row is not about a payment of ours, or is in our books already.")
