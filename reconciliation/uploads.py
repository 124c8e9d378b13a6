"""Files that staff upload: looked at in the request, imported by a worker."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import islice

from django.db import transaction
from django.db.models import F

from payments.providers.reports import reports_of
from payments.providers.reports.protocol import BadReport, Entry, RowKind
from reconciliation import files, importing, sql
from reconciliation.models import Report, ReportRow

# As many as can be read while someone waits.
PREVIEW_ROWS = 20_000
SAMPLE_ROWS = 10
# A file that has killed this many workers is not tried again.
MAX_TRIES = 3


@dataclass(frozen=True, kw_only=True)
class Preview:
    layout: str
    # Whether the figures are of the whole file, or only of its first PREVIEW_ROWS rows.
    whole: bool
    lines: int
    new: int
    gross: dict[str, int]
    kinds: dict[str, int]
    sample: list[Entry]
    assumed_zone: str
    columns_to_add: tuple[str, ...]


def preview(provider: str, content: Iterable[bytes], *, time_zone: str = "") -> Preview:
    """Stores nothing. Raises BadReport."""
    with files.on_disk(content) as path:
        reading = importing.read(reports_of(provider), path, time_zone)
        entries = list(islice(reading.entries, PREVIEW_ROWS))
        whole = next(reading.entries, None) is None
    distinct = {entry.key: entry for entry in entries}
    gross: Counter[str] = Counter()
    for entry in distinct.values():
        if entry.kind in (RowKind.CAPTURE, RowKind.UNCAPTURED):
            gross[entry.currency] += entry.amount
    return Preview(
        layout=reading.layout,
        whole=whole,
        lines=len(entries),
        new=len(distinct) - ReportRow.objects.filter(provider=provider, key__in=distinct).count(),
        gross=dict(gross),
        kinds=dict(Counter(entry.kind.value for entry in distinct.values())),
        sample=entries[:SAMPLE_ROWS],
        assumed_zone=reading.assumed_zone,
        columns_to_add=reading.columns_to_add,
    )


def enqueue(
    provider: str,
    name: str,
    content: Iterable[bytes],
    *,
    by: str,
    time_zone: str = "",
    first_day: date | None = None,
    last_day: date | None = None,
) -> Report:
    """Keep a file for a worker to import. The days are those that it holds in full, if known.

    Raises BadReport for what shows at a glance. A file that we have already comes back as it is.
    """
    reports = reports_of(provider)
    draft = Report(
        provider=provider,
        name=name,
        uploaded_by=by,
        time_zone=time_zone,
        first_day=first_day,
        last_day=last_day,
    )
    with files.on_disk(content) as path, transaction.atomic():
        importing.read(reports, path, time_zone)
        report = importing.store(draft, path)
        importing.cover_stated_days(reports, report)
        refused = Report.objects.filter(pk=report.pk, status=Report.Status.REFUSED)
        refused.update(status=Report.Status.QUEUED, tries=0, refusal="")
    report.refresh_from_db()
    return report


def import_next() -> Report | None:
    """Import or refuse the oldest queued file that no other worker has."""
    queued = Report.objects.filter(status=Report.Status.QUEUED)
    free = queued.order_by("pk").select_for_update(skip_locked=True, no_key=True)
    with transaction.atomic():
        if (report := free.first()) is None:
            return None
        # Counted in a commit of its own, which a crash cannot take back.
        queued.filter(pk=report.pk).update(tries=F("tries") + 1)
    try:
        with transaction.atomic():
            if free.filter(pk=report.pk).first():
                if report.tries >= MAX_TRIES:
                    raise BadReport(
                        f"The import broke off {MAX_TRIES} times. See the worker's log."
                    )
                _import(report)
    except BadReport as error:
        queued.filter(pk=report.pk).update(status=Report.Status.REFUSED, refusal=str(error))
    return report


def _import(report: Report) -> None:
    reports = reports_of(report.provider)
    with files.on_disk(files.original(report)) as path:
        sql.take_turn(report.provider)
        importing.load(reports, report, importing.read(reports, path, report.time_zone))
