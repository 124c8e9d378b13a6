"""Settles, judges and records one batch of rows and attempts."""

import logging
from collections import defaultdict
from collections.abc import Collection

from django.db import transaction
from django.db.models import Q

from payments.providers.reports.protocol import RowKind
from reconciliation import mismatches, sql
from reconciliation.matching import settling
from reconciliation.matching.dossiers import Dossier, gather
from reconciliation.matching.judging import Horizon, Judgement, absence_identity
from reconciliation.models import Day, Mismatch, ReportRow

logger = logging.getLogger(__name__)

# Telling the door of a second payment gives it an attempt, whose rows may have more to tell.
SETTLING_ROUNDS = 3

_LINK = """
UPDATE reconciliation_reportrow SET linked_attempt_id = attempt
FROM unnest(%(rows)s::int8[], %(attempts)s::text[]) AS link (row_id, attempt) WHERE id = row_id
"""
_RECOUNT = """
UPDATE reconciliation_day SET counted = false WHERE provider = %(provider)s AND date = ANY(%(days)s)
"""


def review(
    horizon: Horizon, row_ids: Collection[int] = (), attempt_ids: Collection[str] = ()
) -> Judgement:
    """Raises every mismatch but those about absence, which only a whole day can justify."""
    reports = horizon.reports
    for rounds_left in range(SETTLING_ROUNDS, -1, -1):
        with transaction.atomic():
            sql.take_turn(reports.name)
            dossiers, strays = gather(reports, row_ids, attempt_ids)
            news = settling.find(reports, dossiers) if rounds_left else {}
            if not news:
                judgement = Judgement(horizon, dossiers, strays)
                _record(judgement, dossiers)
                _await_returns(judgement)
                break
        # Outside the transaction, so that each payment is locked only for its own change.
        for dossier, items in news.items():
            try:
                settling.tell(dossier, items)
            except Exception:  # Its rows will be judged as they are, and so reach staff.
                logger.exception("A report could not be applied to %s.", dossier.payment_id)
    return judgement


def _record(judgement: Judgement, dossiers: list[Dossier]) -> None:
    changed: dict[str, list[int]] = defaultdict(list)
    days = set()
    for row, finding in judgement.findings.items():
        if row.finding != finding:
            changed[finding].append(row.pk)
            days.add(judgement.horizon.day_of(row.occurred_at))
    for finding, pks in changed.items():
        ReportRow.objects.filter(pk__in=pks).update(finding=finding)
    sql.run(_RECOUNT, {"provider": judgement.horizon.reports.name, "days": list(days)})

    links = {
        row.pk: dossier.attempt_id
        for dossier in dossiers
        for row in dossier.rows
        if row.linked_attempt_id != dossier.attempt_id
        and (row.linked_attempt_id or not "" != row.payment_reference == dossier.payment_reference)
    }
    sql.run(_LINK, {"rows": list(links), "attempts": list(links.values())})

    Mismatch.objects.bulk_create(judgement.mismatches, ignore_conflicts=True)
    still_true = {mismatch.identity for mismatch in judgement.mismatches}
    still_true |= {absence_identity(record) for _, record, _, _ in judgement.absent}
    judged = Q(identity__startswith="row:", row__in=[row.pk for row in judgement.findings]) | Q(
        identity__startswith="record:", attempt__in=[dossier.attempt_id for dossier in dossiers]
    )
    standing = mismatches.open_mismatches().filter(judged).values_list("pk", "identity")
    if over := [pk for pk, identity in standing if identity not in still_true]:
        reason = "A later report or webhook has changed the picture."
        mismatches.clear(Mismatch.objects.filter(pk__in=over), reason)


def _await_returns(judgement: Judgement) -> None:
    """A won dispute's return is owed once its chargeback has shown. That can be after the day of
    the win was reconciled, which then has to be looked at again."""
    days = Day.objects.filter(provider=judgement.horizon.reports.name, waiting=0)
    raised = Mismatch.objects.exclude(status=Mismatch.Status.CLEARED)
    for _, record, won_on, _ in judgement.absent:
        is_return = record.kind is RowKind.CHARGEBACK_REVERSAL
        if is_return and not raised.filter(identity=absence_identity(record)).exists():
            days.filter(date=won_on).update(waiting=1)
