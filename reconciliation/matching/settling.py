"""Takes to the door what the reports know and we do not. A wrong amount is never taken there."""

from collections.abc import Iterator
from typing import Any

from payments import door, providers, store
from payments.case import Case
from payments.models import Attempt, Source
from payments.models.calls import OPEN
from payments.providers import facts
from payments.providers.facts import DisputeStatus, Failure, FailureCode, OperationKind
from payments.providers.reports.protocol import OUTCOMES, Reports, RowKind
from reconciliation.matching.dossiers import Dossier
from reconciliation.matching.pairing import Movement, pair
from reconciliation.models import ReportRow

News = tuple[ReportRow, list[facts.Fact]]


def find(reports: Reports, dossiers: list[Dossier]) -> dict[Dossier, list[News]]:
    """What has not been through the door yet, in the order in which it happened."""
    found: dict[Dossier, list[News]] = {}
    for dossier in dossiers if reports.name in providers.configured() else ():
        if news := [(row, told) for row, told in _news(reports, dossier) if not row.applied]:
            news.sort(key=lambda item: (item[0].occurred_at, item[0].kind != RowKind.AUTHORIZED))
            found[dossier] = news
    return found


def tell(
    dossier: Dossier, news: list[News], source: Source = Source.REPORT, actor: str = ""
) -> door.Verdict:
    def decide(case: Case) -> door.Verdict:
        # Under the payment's lock, so that two runs at once tell each row once.
        untold = ReportRow.objects.filter(pk__in=[row.pk for row, _ in news], applied=False)
        due = set(untold.values_list("pk", flat=True))
        verdicts = {}
        for row, told in news:
            if row.pk in due:
                verdicts[row.pk] = verdict = door.apply(case, row.provider, told, source)
                if verdict.result in (door.Result.APPLIED, door.Result.DOUBTED):
                    case.note(source, f"The report shows {row}. {verdict.text}", actor)
        early = [pk for pk, verdict in verdicts.items() if verdict.result is door.Result.EARLY]
        untold.exclude(pk__in=early).update(applied=True)
        return door.Verdict.of(list(verdicts.values()))

    return store.change(dossier.payment_id, decide)[1]


def facts_of(dossier: Dossier, movement: Movement) -> list[facts.Fact]:
    row, money = movement.row, movement.money
    about = _about(dossier, row)
    about["operation_id"] = movement.record.id if movement.record else ""
    reference = (movement.record and movement.record.reference) or row.reference
    if movement.kind is RowKind.REFUND:
        return [facts.Refunded(**about, money=money, reference=reference)]
    if movement.kind is RowKind.CHARGEBACK:
        status = DisputeStatus.NEEDS_RESPONSE if movement.stands else DisputeStatus.WON
        reference = reference or row.key
        return [
            facts.Disputed(
                **about, money=money, reference=reference, status=status, funds_withdrawn=True
            )
        ]
    authorized = facts.Authorized(
        **_about(dossier, row), money=dossier.money, charge_reference=row.charge_reference
    )
    return [authorized, facts.Captured(**about, money=money, reference=reference)]


def _about(dossier: Dossier, row: ReportRow) -> dict[str, Any]:
    known = dossier.payment_reference if dossier.is_own(row) and not row.linked_record else ""
    return {
        "attempt_id": dossier.attempt_id,
        "payment_reference": known or row.payment_reference,
        "at": row.occurred_at,
    }


def _news(reports: Reports, dossier: Dossier) -> Iterator[News]:
    movements = pair(dossier)
    captured = {m.row.payment_reference for m in movements if m.kind is RowKind.CAPTURE}
    for row in dossier.rows:
        if row.kind in OUTCOMES and (fact := _outcome(dossier, row, captured)):
            yield row, [fact]
    standing = {movement.record for movement in movements if movement.stands}
    for movement in movements:
        record = movement.record
        if movement.kind is RowKind.CHARGEBACK or movement.row.linked_record:
            continue
        if movement.stands and _is_news(dossier, movement):
            yield movement.row, facts_of(dossier, movement)
        elif movement.reversal and record and record not in standing and movement.is_exact:
            failed = facts.OperationFailed(
                **_about(dossier, movement.reversal),
                operation_id=record.id,
                kind=OperationKind(movement.kind),
                failure=Failure(FailureCode.PROVIDER_REFUSED, detail=movement.reversal.type[:60]),
                reverses=True,
                provider_may_retry=reports.retries_failures,
            )
            yield movement.reversal, [failed]


def _is_news(dossier: Dossier, movement: Movement) -> bool:
    if movement.record:
        return movement.is_exact and not movement.record.booked_at
    if movement.kind is not RowKind.CAPTURE or movement.money != dossier.money:
        return False
    if movement.may_be_partial:
        return False
    if not dossier.is_own(movement.row):  # A second payment under our id, to be given back.
        return bool(movement.row.payment_reference)
    addressable = movement.row.payment_reference or dossier.payment_reference
    captures = (r for r in dossier.records if r.kind is RowKind.CAPTURE and r.status != "failed")
    return bool(addressable) and not any(captures)


def _outcome(dossier: Dossier, row: ReportRow, captured: set[str]) -> facts.Fact | None:
    about = _about(dossier, row)
    if not row.payment_reference:
        return None
    if row.kind == RowKind.AUTHORIZED:
        known = dossier.status == Attempt.Status.AUTHORIZED and dossier.is_own(row)
        # Captured for a wrong amount, it is for staff: we must neither void it nor capture again.
        if known or row.payment_reference in captured:
            return None
        return facts.Authorized(**about, money=row.money)
    if row.kind == RowKind.REFUSED:
        if dossier.status not in OPEN or not dossier.is_own(row):
            return None
        failure = Failure(FailureCode.CARD_DECLINED, detail=row.type[:60])
        return facts.Declined(**about, failure=failure, may_revive=True)
    if row.payment_reference in captured:  # Only what was left over has been released.
        return None
    expired = row.kind == RowKind.EXPIRED
    return facts.Released(**about, expired=expired, remainder_only=expired)
