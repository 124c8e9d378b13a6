"""A month's money by provider and currency, and the payouts."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone

from backoffice import audit, cells, filters, reconciled, spreadsheet
from backoffice.cells import Badge, Code
from backoffice.listing import Column, Facts, Listing, extra, facts_of, moment, table
from backoffice.pages.mismatches import Mismatches
from backoffice.paging import PAGE_ROWS
from backoffice.site import render, site
from payments.money import Money
from payments.providers.reports import reports_of
from reconciliation import coverage, payouts, totals
from reconciliation.models import Day, Mismatch, Payout, ReportRow, Schedule

_HEADINGS = [*dict.fromkeys(totals.HEADINGS.values()), "in_transit"]


def _figure(heading: str) -> Column:
    def value(row: totals.Totals) -> Money:
        return Money(int(getattr(row, heading)), row.currency)

    return Column(cells.words(heading), value, numeric=True)


_SUMMARY = [
    Column("Provider", lambda row: row.provider.title()),
    extra("Currency", lambda row: row.currency),
    *map(_figure, _HEADINGS),
    extra("Days in time zone", lambda row: reports_of(row.provider).zone.key),
]


def _month(request: HttpRequest) -> date:
    this_month = timezone.now().date().replace(day=1)
    field = forms.DateField(input_formats=["%Y-%m"], required=False)
    try:
        month: date = field.clean(request.GET.get("month")) or this_month
    except forms.ValidationError:
        month = date.min
    if month.year not in filters.YEARS:
        raise BadRequest(f"Write the month like this: {this_month:%Y-%m}")
    return month


@site.page("month/", "month")
def month_end(request: HttpRequest) -> HttpResponseBase:
    first = _month(request)
    following = (first + timedelta(days=31)).replace(day=1)
    last = following - timedelta(days=1)
    rows = totals.month(first.year, first.month)
    if "export" in request.GET:
        audit.record(request.user.get_username(), "Export month end", detail=f"{first:%Y-%m}")
        lines = ([column.value(row) for column in _SUMMARY] for row in rows)
        return spreadsheet.download(f"month-{first:%Y-%m}", [c.title for c in _SUMMARY], lines)
    period = {"from": first, "to": last}
    context = {
        "month": first,
        "previous": first - timedelta(days=1),
        "following": following if following <= timezone.now().date() else None,
        "table": table(_SUMMARY, rows),
        "calendar": reconciled.calendar(first, last),
        "buttons": [
            cells.Link("Report rows", cells.list_url(ReportRow, **period)),
            cells.Link("Payouts", cells.list_url(Payout, **period)),
        ],
    }
    return render(request, "month", f"Month end: {first:%B %Y}", context)


def _standing(payout: Payout) -> Badge:
    if payout.difference is None:
        return Badge("Transfer not reported yet", "warn")
    return Badge("Does not add up", "bad") if payout.difference else Badge("Adds up", "good")


def _money(payout: Payout, amount: int | None) -> Money | None:
    return None if amount is None else Money(int(amount), payout.currency)


@admin.register(Payout, site=site)
class Payouts(Listing[Payout]):
    title = "Payouts"
    empty = "None yet. A payout shows here once a payout or settlement report has been imported."
    key, row_template = "paid_at", "record"
    columns = [
        Column("Payout", lambda row: cells.link(row, Code(row.reference))),
        Column("Provider", lambda row: row.provider.title()),
        moment("Paid", "paid_at"),
        Column("Amount", lambda row: _money(row, row.amount), numeric=True),
        extra("Currency", lambda row: row.currency),
        Column("Unexplained", lambda row: _money(row, row.difference), numeric=True),
        Column("Status", _standing),
    ]

    def filters(self) -> list[filters.Filter]:
        return [filters.provider(), filters.currency(), *filters.period("paid_at")]

    def describe(self, request: HttpRequest, row: Payout) -> dict[str, Any]:
        breakdown = payouts.breakdown(row)
        lines = [
            *breakdown.parts.items(),
            ("explained by its rows", row.explained),
            ("paid out", row.amount),
            ("unexplained", row.difference),
        ]
        columns = [
            Column("Part", lambda line: cells.words(line[0])),
            Column("Amount", lambda line: _money(row, line[1]), numeric=True),
        ]
        rows = cells.list_url(ReportRow, payout=row.reference)
        return {
            "title": f"Payout {row.reference}",
            "facts": facts_of([self.columns[i] for i in (1, 2, 3, 6)], row),
            "tables": [("What it consists of", table(columns, lines))],
            "buttons": [cells.Link(f"See its {cells.count(breakdown.rows, 'row')}", rows)],
        }


@site.page("day/<slug:provider>/<slug:day>/", "day")
def day_page(request: HttpRequest, provider: str, day: str) -> HttpResponse:
    try:
        when = date.fromisoformat(day)
    except ValueError:
        raise Http404 from None
    if provider not in settings.PROVIDER_REPORTS or when.year not in filters.YEARS:
        raise Http404
    reports = reports_of(provider)
    if not (known := coverage.of_days(reports, when, when)):
        raise Http404
    state = known[0].state
    row = Day.objects.filter(provider=provider, date=when).first() or Day()
    facts: Facts = [
        ("Status", cells.status(state)),
        ("Time zone", reports.zone.key),
        ("Report", row.covered_by and cells.link(row.covered_by)),
        ("Reconciled (UTC)", row.reconciled_at),
        *((cells.words(finding), number) for finding, number in sorted(row.counts.items())),
        ("Ours that no report shows yet", row.waiting),
    ]
    error = Schedule.objects.filter(pk=provider).values_list("error", flat=True).first()
    advice = f"No full report of this day has come. {error or ''} You can upload it under Reports."
    found = Mismatch.objects.filter(provider=provider, day=when).order_by("pk")
    found = found.prefetch_related("owner", "payment")
    rows = cells.list_url(ReportRow, provider=provider, **{"from": when, "to": when})
    context = {
        "back": cells.Link("Month end", reverse("admin:month", query={"month": f"{when:%Y-%m}"})),
        "buttons": [cells.Link("Report rows of this UTC day", rows)],
        "notices": [Badge(advice, "bad")] * (state is coverage.State.REPORT_MISSING),
        "facts": facts,
        "tables": [("Mismatches", table(Mismatches.columns, list(found[:PAGE_ROWS])))],
    }
    return render(request, "record", f"{reports.label}, {when.day} {when:%B %Y}", context)
