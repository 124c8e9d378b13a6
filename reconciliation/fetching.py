"""Downloads and imports the reports that we do not have yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from payments.providers.reports.protocol import BadReport, Download, FetchFailed, NotReady, Reports
from reconciliation import calendar, files, importing, mismatches, sql
from reconciliation.models import Day, Mismatch, Payout, Report

# Rows can appear late under an earlier date, so the latest days are always fetched again...
ALWAYS_AGAIN = timedelta(days=2)
# ...and for this long, so is a day on which something of ours is still absent.
AGAIN_WHILE_ABSENT = timedelta(days=14)
RECENT_PAYOUTS = 200


@dataclass
class Haul:
    imported: list[Report] = field(default_factory=list)
    not_ready: list[date] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def days_due(reports: Reports, last: date) -> list[date]:
    """Every day since go-live that was missed, however long ago, and those worth asking again."""
    today = calendar.today(reports)
    missing = mismatches.open_mismatches().filter(
        provider=reports.name, kind=Mismatch.Kind.MISSING_AT_PROVIDER
    )
    absences = Q(waiting__gt=0) | Q(incomplete=True) | Q(date__in=missing.values("day"))
    again = Q(date__gte=today - ALWAYS_AGAIN) | absences & Q(date__gte=today - AGAIN_WHILE_ABSENT)
    done = Day.objects.filter(provider=reports.name, fetched=True).exclude(again)
    return sorted(set(calendar.live_days(reports, last)) - set(done.values_list("date", flat=True)))


def fetch(
    reports: Reports, days: list[date], track: Callable[[list[date]], Iterable[date]] = iter
) -> Haul:
    """A file that is not ready or cannot be read holds up no other."""
    haul = Haul()
    try:
        for day in track(days):
            try:
                _fetch_day(reports, day, haul)
            except NotReady:
                haul.not_ready.append(day)
        for download in reports.fetch_payouts(_recent_payouts(reports)):
            _import(reports, download, haul)
    except FetchFailed as error:
        haul.errors.append(str(error))
    return haul


def _fetch_day(reports: Reports, day: date, haul: Haul) -> None:
    is_over = calendar.bounds(reports, day)[1] <= timezone.now()
    report = _import(reports, reports.fetch_day(day), haul)
    if report and is_over and not report.can_cover and report.lines:
        haul.errors.append(f"{report.name} cannot stand for its day. {' '.join(report.notes)}")
    elif report and is_over:
        with transaction.atomic():
            sql.take_turn(reports.name)
            importing.cover(reports, report, [day])
            Day.objects.filter(provider=reports.name, date=day).update(fetched=True)


def _import(reports: Reports, download: Download, haul: Haul) -> Report | None:
    try:
        with files.on_disk(download.content) as path:
            draft = Report(provider=reports.name, name=download.name)
            haul.imported.append(importing.import_file(reports, path, draft))
    except BadReport as error:
        haul.errors.append(f"{download.name}: {error}")
        return None
    return haul.imported[-1]


def _recent_payouts(reports: Reports) -> dict[str, bool]:
    ours = Payout.objects.filter(provider=reports.name, account__in=("", reports.account))
    recent = ours.order_by("-paid_at")[:RECENT_PAYOUTS]
    return {payout.reference: not payout.difference for payout in recent}
