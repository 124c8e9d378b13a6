"""One run over a provider's days. It can be killed at any point, or run twice at once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from payments.money import Money
from payments.providers.reports.protocol import Reports
from reconciliation import mismatches, sql, totals
from reconciliation.matching import causes
from reconciliation.matching.dossiers import gather
from reconciliation.matching.judging import Horizon, Judgement, missing_at_provider
from reconciliation.matching.review import review
from reconciliation.matching.sieve import BATCH, Residue, batches, sift
from reconciliation.models import Day, Mismatch

# A row can be dated this far from our record of it, so days that near a period are read with it.
MARGIN = timedelta(days=3)
# With more of a day's movements absent than both of these, the report is doubted instead.
FLOOD_COUNT = 20
FLOOD_SHARE = 0.2
# So is an uploaded file that has none of a day's movements, if we have more than this.
BLANK_DAY_COUNT = 3

Track = Callable[[list[Day], str], Iterable[Day]]


@dataclass
class _Work:
    day: Day
    residue: Residue
    waiting: int = 0


def reconcile(
    reports: Reports,
    period: tuple[date, date] | None = None,
    track: Track = lambda days, step: days,
) -> None:
    """Every day of the period, or without one every day that has news or is waiting for some."""
    horizon = Horizon(reports)
    with TemporaryDirectory() as folder:
        work: dict[Day, _Work] = {}
        # All rows are placed before anything is called absent: its row may be on the next day.
        # Placing one can make another day due.
        while days := [day for day in _days_to_do(reports, period) if day not in work]:
            residues = sift(reports, [day.date for day in days], Path(folder))
            for day, residue in zip(track(days, "Comparing"), residues, strict=True):
                work[day] = _Work(day, residue)
            for day in track(days, "Matching rows"):
                for row_ids in work[day].residue.rows():
                    work[day].waiting += review(horizon, row_ids).waiting[day.date]
        _review_open_mismatches(horizon, {day.date for day in work})
        for day in track(list(work), "Looking for gaps"):
            _finish(horizon, work[day])
    for pk in _days_of(reports).filter(counted=False).values_list("pk", flat=True):
        _count(reports, pk)
    mismatches.take_in_concerns()


def _days_of(reports: Reports) -> QuerySet[Day]:
    return Day.objects.filter(provider=reports.name).order_by("date")


def _days_to_do(reports: Reports, period: tuple[date, date] | None) -> list[Day]:
    due = Q(checked__lt=F("version")) | Q(waiting__gt=0)
    if period:
        first, last = period
        due = Q(date__range=period) | due & Q(date__range=(first - MARGIN, last + MARGIN))
    return list(_days_of(reports).filter(due))


def _review_open_mismatches(horizon: Horizon, days_in_hand: set[date]) -> None:
    """A late webhook or row may have settled them, however old they are."""
    elsewhere = (
        mismatches.open_mismatches()
        .filter(provider=horizon.reports.name, day__isnull=False)
        .exclude(day__in=days_in_hand, row__isnull=False)
        .order_by("pk")
    )
    last = 0
    while batch := list(elsewhere.filter(pk__gt=last).values_list("pk", "row", "attempt")[:BATCH]):
        last = batch[-1][0]
        row_ids = [row for _, row, _ in batch if row]
        review(horizon, row_ids, [attempt for _, _, attempt in batch if attempt])


def _finish(horizon: Horizon, work: _Work) -> None:
    day = work.day
    incomplete = day.date in horizon.covered and _look_for_gaps(horizon, work)
    # If an import has touched the day since it was read, it stays due.
    Day.objects.filter(pk=day.pk, checked__lte=day.version).update(
        checked=day.version,
        waiting=work.waiting,
        incomplete=incomplete,
        counted=False,
        reconciled_at=timezone.now(),
    )


def _look_for_gaps(horizon: Horizon, work: _Work) -> bool:
    """Raise what is missing at the provider. True if so much is that the report is doubted."""
    reports, day = horizon.reports, work.day
    ours = work.residue.our_movements()
    flood = max(FLOOD_COUNT, ours * FLOOD_SHARE)
    absent, overdue_attempts = 0, []
    at_stake: Counter[str] = Counter()
    for attempt_ids in work.residue.attempts():
        judgement = Judgement(horizon, *gather(reports, (), attempt_ids))
        for dossier, record, booked_on, overdue in judgement.absent:
            if booked_on == day.date:
                absent += 1
                at_stake[record.money.currency] += record.money.amount
                work.waiting += not overdue
                if overdue and absent <= flood:
                    overdue_attempts.append(dossier.attempt_id)

    identity = f"day:{reports.name}:{day.date}"
    is_blank = absent == ours > BLANK_DAY_COUNT and day.covered_by and day.covered_by.uploaded_by
    if absent > flood or is_blank:
        if overdue_attempts:
            [(currency, amount)] = at_stake.most_common(1)
            worth = " + ".join(str(Money(at_stake[code], code)) for code in sorted(at_stake))
            doubt = Mismatch(
                identity=identity,
                kind=Mismatch.Kind.INCOMPLETE_REPORT,
                provider=reports.name,
                day=day.date,
                amount=amount,
                currency=currency,
                summary=f"{reports.label}'s reports lack {absent:,} of our {ours:,} captures, "
                f"refunds and chargebacks of {day.date}, worth {worth}.",
                cause=causes.INCOMPLETE,
                ours={"movements": ours},
                theirs={"movements": ours - absent},
            )
            Mismatch.objects.bulk_create([doubt], ignore_conflicts=True)
        return bool(overdue_attempts)
    mismatches.clear(Mismatch.objects.filter(identity=identity), "The rest has been reported.")
    for attempt_ids in batches(iter(overdue_attempts)):
        _raise_absent(horizon, day, attempt_ids)
    return False


@transaction.atomic
def _raise_absent(horizon: Horizon, day: Day, attempt_ids: list[str]) -> None:
    reports = horizon.reports
    sql.take_turn(reports.name)
    found = [
        missing_at_provider(reports.name, dossier, record, booked_on)
        for dossier, record, booked_on, overdue in Judgement(
            horizon, *gather(reports, (), attempt_ids)
        ).absent
        if overdue and booked_on == day.date
    ]
    Mismatch.objects.bulk_create(found, ignore_conflicts=True)


@transaction.atomic
def _count(reports: Reports, day_id: int) -> None:
    sql.take_turn(reports.name)
    day = Day.objects.get(pk=day_id)
    # Rows that have not been looked at yet would count as matched.
    if day.is_checked and not day.counted:
        sql.prepare_for_bulk()
        totals.add_up(reports, day)
        day.counted = True
        day.save(update_fields=["counts", "counted"])
