"""Imports a report file, all or nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from django.db import OperationalError, transaction
from django.db.models import F
from django.utils import timezone
from psycopg.errors import ProgramLimitExceeded

from payments.providers.fields import storable
from payments.providers.reports import all_reports
from payments.providers.reports.cells import keyword
from payments.providers.reports.protocol import (
    MOVEMENTS,
    BadReport,
    Entry,
    Reading,
    Reports,
    RowKind,
    UnknownLayout,
    zone_named,
)
from reconciliation import calendar, files, loading, payouts, sql
from reconciliation.models import Day, Report

# The longest period that one file may be said to cover.
MAX_DAYS = 400
PROGRESS_EVERY = 10_000
# Notes name this many row types or accounts.
MAX_NAMED = 10

_TALLY = """
SELECT (occurred_at AT TIME ZONE %(zone)s)::date, kind, CASE kind WHEN 'unknown' THEN type END,
    account, payout, currency,
    (payment_reference, charge_reference, reference, attempt_id, operation_id) = ('','','','',''),
    count(*), sum(amount)
FROM reconciliation_reportrow WHERE report_id = %(report)s GROUP BY 1, 2, 3, 4, 5, 6, 7
"""


@dataclass
class Tally:
    """What a file holds, with each of its rows counted once."""

    gross: Counter[str] = field(default_factory=Counter)
    days: set[date] = field(default_factory=set)
    payouts: set[str] = field(default_factory=set)
    unknown_types: Counter[str] = field(default_factory=Counter)
    other_accounts: Counter[str] = field(default_factory=Counter)
    own_rows: int = 0
    anonymous: int = 0


def is_our_account(reports: Reports, account: str) -> bool:
    return not account or not reports.account or keyword(account) == keyword(reports.account)


def read(reports: Reports, path: Path, time_zone: str) -> Reading:
    zone = zone_named(time_zone) if time_zone else None
    files.check_size(path.stat().st_size)
    try:
        return reports.read(path, zone)
    except UnknownLayout as error:
        for other in all_reports():
            try:
                layout = other.read(path, None).layout
            except BadReport:
                continue
            raise BadReport(
                f"The file is from {other.label} ({layout}), not from {reports.label}."
            ) from error
        raise


def store(draft: Report, path: Path) -> Report:
    """Keep the file, or find the copy that we have. Call it inside a transaction."""
    if draft.first_day or draft.last_day:
        first, last = draft.first_day, draft.last_day
        if not first or not last or not 0 <= (last - first).days < MAX_DAYS:
            raise BadReport(f"Give both the first and the last day, at most {MAX_DAYS} days apart.")
    said = {
        name: getattr(draft, name) for name in ("uploaded_by", "time_zone", "first_day", "last_day")
    }
    report, is_new = Report.objects.get_or_create(
        provider=draft.provider,
        checksum=files.checksum(path),
        defaults={"name": storable(draft.name)[:255], "size": path.stat().st_size, **said},
    )
    if is_new:
        files.keep(report, path)
        return report
    imported = report.status == Report.Status.IMPORTED
    if imported and said.pop("time_zone") not in ("", report.time_zone):
        zone = report.time_zone or "the default time zone"
        raise BadReport(f"This file was imported before, in {zone}. Its rows keep those times.")
    if not imported or draft.first_day:
        vars(report).update(said)
        report.save(update_fields=said)
    return report


def import_file(
    reports: Reports, path: Path, draft: Report, progress: Callable[[int], None] | None = None
) -> Report:
    """`draft` says what the file is called and who brought it. Raises BadReport.

    For a file that we had already, the report comes back with `new` at 0.
    """
    reading = read(reports, path, draft.time_zone)
    with transaction.atomic():
        sql.take_turn(reports.name)
        report = store(draft, path)
        if report.status == Report.Status.IMPORTED:
            report.new = 0
            cover_stated_days(reports, report)
        else:
            load(reports, report, reading, progress)
    return report


def load(
    reports: Reports,
    report: Report,
    reading: Reading,
    progress: Callable[[int], None] | None = None,
) -> None:
    """Call it inside a transaction that has the provider's turn."""
    sql.prepare_for_bulk()
    report.layout, report.ledger = reading.layout, reading.ledger
    entries = _announced(reading.entries, progress) if progress else reading.entries
    try:
        report.lines = loading.copy_in(report, entries)
    except OperationalError as error:
        if isinstance(error.__cause__, ProgramLimitExceeded):
            raise BadReport("A row has an id that is thousands of characters long.") from error
        raise
    if keys_repeat := not loading.keys_are_unique():
        loading.drop_repeats_within(report)
    tally = _tally(reports, report)
    known, changed_days = loading.fold(reports, report, keys_repeat=keys_repeat)

    report.new = tally.own_rows + tally.other_accounts.total() - known
    report.gross = dict(sorted(tally.gross.items()))
    # An upload without a row of ours is likelier a failed export than a day without business.
    has_substance = tally.own_rows > 0 or not (report.uploaded_by or report.lines)
    report.can_cover = reading.exhaustive and has_substance and not tally.anonymous
    if report.uploaded_by and not report.first_day and len(tally.days) == 1:
        [day] = tally.days
        if report.name == reports.fetch_day(day).name:  # The provider's own report of that day.
            report.first_day = report.last_day = day
    report.notes = list(_notes(report, reading, tally))
    report.status, report.refusal, report.imported_at = Report.Status.IMPORTED, "", timezone.now()
    report.save()
    _touch(reports, changed_days | (tally.days if report.new else set()))
    cover_stated_days(reports, report)
    payouts.add_up(reports.name, tally.payouts)


def cover_stated_days(reports: Reports, report: Report) -> None:
    if report.can_cover and report.first_day and report.last_day:
        # A file made during a day cannot hold all of it.
        last = min(report.last_day, calendar.day_of(reports, report.created_at) - calendar.DAY)
        cover(reports, report, calendar.span(report.first_day, last))


def cover(reports: Reports, report: Report, days: list[date]) -> None:
    covered = Day.objects.filter(provider=reports.name, date__in=days, covered_by__isnull=False)
    uncovered = set(days) - set(covered.values_list("date", flat=True))
    _touch(reports, uncovered)
    Day.objects.filter(provider=reports.name, date__in=uncovered).update(covered_by=report)


def _touch(reports: Reports, days: set[date]) -> None:
    Day.objects.bulk_create(
        [Day(provider=reports.name, date=day) for day in days], ignore_conflicts=True
    )
    Day.objects.filter(provider=reports.name, date__in=days).update(version=F("version") + 1)


def _announced(entries: Iterable[Entry], progress: Callable[[int], None]) -> Iterator[Entry]:
    for entry in entries:
        if not entry.line % PROGRESS_EVERY:
            progress(entry.line)
        yield entry


def _tally(reports: Reports, report: Report) -> Tally:
    tally = Tally()
    groups = sql.run(_TALLY, {"report": report.pk, "zone": reports.zone.key})
    for day, kind, unknown_type, account, payout, currency, anonymous, rows, amount in groups:
        tally.days.add(day)
        if payout:
            tally.payouts.add(payout)
        if kind in (RowKind.CAPTURE, RowKind.UNCAPTURED):
            tally.gross[currency] += int(amount)
        if unknown_type:
            tally.unknown_types[unknown_type] += rows
        if anonymous and kind in MOVEMENTS:
            tally.anonymous += rows
        if is_our_account(reports, account):
            tally.own_rows += rows
        else:
            tally.other_accounts[account] += rows
    return tally


def _notes(report: Report, reading: Reading, tally: Tally) -> Iterator[str]:
    if not report.lines:
        yield "The report is empty: it has a header and no rows."
        return
    if tally.unknown_types:
        yield f"Rows of types that we do not know are not matched: {_named(tally.unknown_types)}."
    if tally.other_accounts:
        yield f"Rows of other merchant accounts are not matched: {_named(tally.other_accounts)}."
    columns = ", ".join(reading.columns_to_add)
    if tally.anonymous:
        advice = f" Export it again with the columns {columns}." if columns else ""
        yield f"Rows that name no payment stay unverified: {tally.anonymous:,}.{advice}"
    elif columns:
        yield f"More can be verified in a file that also has the columns {columns}."
    if reading.assumed_zone:
        yield f"The file names no time zone, so its times were read as {reading.assumed_zone}."
    if report.first_day and not report.can_cover:
        yield "This file cannot show that a payment is absent, so it does not cover its days."


def _named(counts: Counter[str]) -> str:
    return ", ".join(f"{name[:60]} ({rows:,})" for name, rows in counts.most_common(MAX_NAMED))
