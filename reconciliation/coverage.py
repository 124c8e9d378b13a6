"""Which days are accounted for, and what should worry someone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone

from payments.providers.reports import all_reports
from payments.providers.reports.protocol import Reports
from reconciliation import calendar
from reconciliation.models import Day, Mismatch, Schedule
from reconciliation.nightly import last_ready_day

# A report, or a run, is overdue this long after it was expected.
OVERDUE_AFTER = timedelta(hours=6)
# More mismatches than both of these in a week mean that something before reconciliation is broken.
RATE_WINDOW = timedelta(days=7)
ALARMING_COUNT = 5
ALARMING_RATE = 0.01


class State(StrEnum):
    RECONCILED = "reconciled"
    WAITING = "waiting"
    REPORT_MISSING = "report_missing"


@dataclass(frozen=True)
class Coverage:
    provider: str
    date: date
    state: State
    # Reports hold all of the day.
    covered: bool
    # Rows by finding, with "matched" and "unknown_type".
    counts: dict[str, int]


@dataclass(frozen=True)
class Alert:
    provider: str
    # report_overdue, run_failed, run_overdue or mismatch_rate.
    kind: str
    text: str


def of_days(reports: Reports, first: date | None, last: date) -> list[Coverage]:
    """The days on which we used the provider or have its rows. No `first` means from the start."""
    first = first or date.min
    known = Day.objects.filter(provider=reports.name, date__range=(first, last))
    days = {day.date: day for day in known}
    reported = _fully_reported(known)
    live = set(calendar.live_days(reports, min(last, calendar.today(reports)), since=first))
    overdue_through = _overdue_through(reports)
    result = []
    for when in sorted(live | days.keys()):
        day = days.get(when) or Day(date=when)
        # Before go-live there is nothing of ours for a report to leave out.
        needs_report = when in live or when > overdue_through
        covered = not needs_report or when in reported
        if not covered and when <= overdue_through:
            state = State.REPORT_MISSING
        elif covered and day.is_checked and not day.waiting:
            state = State.RECONCILED
        else:
            state = State.WAITING
        result.append(Coverage(reports.name, when, state, covered, day.counts))
    return result


def _overdue_through(reports: Reports) -> date:
    return last_ready_day(reports, timezone.now() - OVERDUE_AFTER)


def _fully_reported(days: QuerySet[Day]) -> set[date]:
    return set(
        days.filter(covered_by__isnull=False, incomplete=False).values_list("date", flat=True)
    )


def _overdue_days(reports: Reports) -> list[date]:
    """Since go-live, and so it reads only their dates."""
    due = calendar.live_days(reports, _overdue_through(reports))
    return sorted(set(due) - _fully_reported(Day.objects.filter(provider=reports.name)))


def alerts() -> list[Alert]:
    return [alert for reports in all_reports() for alert in _alerts(reports)]


def _alerts(reports: Reports) -> Iterator[Alert]:
    name, label, today = reports.name, reports.label, calendar.today(reports)
    since = today - RATE_WINDOW
    days = of_days(reports, since, today)
    if missing := _overdue_days(reports):
        which = f"{len(missing)} days, the first {missing[0]}" if missing[1:] else missing[0]
        advice = "" if reports.can_fetch else " There is no key to fetch reports with."
        yield Alert(name, "report_overdue", f"{label} has no full report for {which}.{advice}")

    if days and (schedule := Schedule.objects.filter(pk=name).first()):
        if schedule.error:
            yield Alert(name, "run_failed", f"Reconciling {label} failed: {schedule.error}")
        if schedule.due_at < timezone.now() - OVERDUE_AFTER:
            text = f"Reconciling {label} is overdue. Check that beat and a worker are running."
            yield Alert(name, "run_overdue", text)

    rows = sum((Counter(day.counts) for day in days), Counter[str]())
    recent = Mismatch.objects.filter(
        provider=name, day__gte=since, created_at__gte=calendar.bounds(reports, since)[0]
    )
    found = recent.exclude(status=Mismatch.Status.CLEARED).count()
    if found > max(ALARMING_COUNT, (found + rows["matched"]) * ALARMING_RATE):
        text = (
            f"{found:,} mismatches against {rows['matched']:,} matches at {label} in a week. "
            "That many point to a fault: check its webhooks and who else uses the account."
        )
        yield Alert(name, "mismatch_rate", text)
