"""Providers' reports: the files, their rows, and uploading another."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, reverse
from django.utils.http import content_disposition_header

from backoffice import audit, cells, filters, roles
from backoffice.cells import Badge, Code
from backoffice.listing import ROW, Column, Facts, Listing, extra, facts_of, moment, table
from backoffice.models import Role
from backoffice.site import render, site
from payments.money import Money
from payments.providers.reports import all_reports
from payments.providers.reports.protocol import BadReport, RowKind
from reconciliation import files, uploads
from reconciliation.models import Report, ReportRow
from reconciliation.totals import MONEYLESS


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"})

    def validate(self, value: date | None) -> None:
        super().validate(value)
        if value and value.year not in filters.YEARS:
            raise forms.ValidationError(f"The year {value.year} cannot be right.")


class UploadForm(forms.Form):
    provider = forms.ChoiceField(choices=lambda: [(r.name, r.label) for r in all_reports()])
    file = forms.FileField(help_text=f"CSV or XLSX as downloaded, up to {files.MAX_FILE_MB} MB.")
    time_zone = forms.CharField(
        required=False,
        max_length=64,
        help_text="For times that the file does not label, such as Europe/Berlin.",
    )
    first_day = DayField(required=False)
    last_day = DayField(
        required=False,
        help_text="Give the days only if the file holds all of them: "
        "payments of ours that it lacks are then reported as missing.",
    )


def _gross(gross: dict[str, int]) -> str:
    return ", ".join(str(Money(amount, currency)) for currency, amount in sorted(gross.items()))


def _finding(row: ReportRow) -> Badge | None:
    if row.repeat_of_id:
        return Badge("Also in another file")
    text = str(row.get_finding_display()).partition(":")[0]
    return Badge(text, cells.status(row.finding).tone) if row.finding else None


# Both a stored row and one in a preview have these.
ENTRY_COLUMNS = [
    moment("When", "occurred_at"),
    Column("Kind", lambda row: cells.words(row.kind)),
    Column("Amount", lambda row: Money(row.amount, row.currency), numeric=True),
    extra("Currency", lambda row: row.currency),
    Column(
        "Provider's id",
        lambda row: Code(row.payment_reference or row.charge_reference or row.reference),
    ),
    Column("Order", lambda row: row.order_reference),
]


def _in_balance(row: ReportRow, amount: int) -> Money | None:
    return Money(amount, row.net_currency) if row.net_currency else None


@admin.register(ReportRow, site=site)
class ReportRows(Listing[ReportRow]):
    title = "Report rows"
    empty = "No report has been imported yet. They are fetched every night, or can be uploaded."
    key = "occurred_at"
    columns = [
        *ENTRY_COLUMNS,
        Column("Fee", lambda row: _in_balance(row, -row.fee), numeric=True),
        Column("Net", lambda row: _in_balance(row, row.net), numeric=True),
        extra("Balance currency", lambda row: row.net_currency),
        Column("Finding", _finding),
        extra("Provider", lambda row: row.provider),
        extra("Provider's type", lambda row: row.type),
        extra("Payout", lambda row: row.payout),
    ]

    def rows(self) -> QuerySet[ReportRow]:
        # Only money that moved, and each movement once, so that a spreadsheet can add them up.
        return ReportRow.objects.filter(repeat_of=None).exclude(kind__in=MONEYLESS)

    def filters(self) -> list[filters.Filter]:
        findings = [
            (name, label.partition(":")[0]) for name, label in ReportRow.Finding.choices[1:]
        ]
        payout = forms.CharField(required=False, widget=forms.TextInput({"size": 8}))
        return [
            filters.provider(),
            filters.choice(
                "kind", [(k.value, cells.words(k)) for k in RowKind if k not in MONEYLESS]
            ),
            filters.choice("finding", findings),
            filters.Filter("payout", payout, lambda name: Q(payout=name), indexed=True),
            *filters.period("occurred_at"),
        ]


@admin.register(Report, site=site)
class Reports(Listing[Report]):
    title = "Reports"
    empty = "None yet. Reports are fetched every night, and finance staff can upload one here."
    key, row_template = "id", "record"
    columns = [
        Column("File", cells.link),
        Column("Provider", lambda row: row.provider.title()),
        Column("Status", lambda row: cells.status(row.status)),
        Column("Rows", lambda row: row.lines, numeric=True),
        Column("New rows", lambda row: row.new, numeric=True),
        Column("From", lambda row: row.uploaded_by or "Fetched"),
        moment("Received", "created_at"),
    ]

    def filters(self) -> list[filters.Filter]:
        return [filters.provider(), filters.choice("status", Report.Status.choices)]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("upload/", self.upload, "upload"),
            self.route(f"{ROW}/original/", self.original, "original"),
            *super().get_urls(),
        ]

    def buttons(self, request: HttpRequest) -> list[cells.Link]:
        upload = cells.Link("Upload a report", reverse("admin:reconciliation_report_upload"))
        return [upload] * roles.holds(request.user, Role.FINANCE)

    def describe(self, request: HttpRequest, row: Report) -> dict[str, Any]:
        notices = [Badge(note, "warn") for note in row.notes]
        if row.status == Report.Status.QUEUED:
            notices = [Badge("A worker is importing it. Reload this page in a moment.", "warn")]
        elif row.refusal:
            notices = [Badge(f"Nothing was imported. {row.refusal}", "bad")]
        facts: Facts = [
            *facts_of(self.columns[1:], row),
            ("Layout", row.layout),
            ("Captures", _gross(row.gross)),
            ("Size", filesizeformat(row.size)),
            ("SHA-256", Code(row.checksum)),
        ]
        original = reverse("admin:reconciliation_report_original", args=[row.pk])
        buttons = [cells.Link("Download the original", original)]
        return {"title": f"Report: {row}", "facts": facts, "notices": notices, "buttons": buttons}

    def original(self, request: HttpRequest, pk: str) -> StreamingHttpResponse:
        report = self.find(pk)
        audit.record(request.user.get_username(), "Download report", report)
        name = "".join(filter(str.isprintable, report.name))
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return StreamingHttpResponse(
            files.original(report), content_type="application/octet-stream", headers=headers
        )

    def upload(self, request: HttpRequest) -> HttpResponse:
        user = roles.require(request, Role.FINANCE)
        form = UploadForm(request.POST or None, request.FILES or None)
        context: dict[str, Any] = {
            "form": form,
            "back": cells.Link(self.title, cells.list_url(Report)),
        }
        if form.is_valid():
            said = form.cleaned_data.copy()
            provider, file = said.pop("provider"), said.pop("file")
            try:
                if "import" not in request.POST:
                    context |= _preview(
                        uploads.preview(provider, file.chunks(), time_zone=said["time_zone"])
                    )
                else:
                    with transaction.atomic():
                        report = uploads.enqueue(
                            provider, file.name, file.chunks(), by=user.username, **said
                        )
                        audit.record(user, "Upload report", report)
                    if report.status == Report.Status.IMPORTED:
                        messages.info(request, "This file was imported before. It adds nothing.")
                    return redirect(cells.link(report).url)
            except BadReport as error:
                form.add_error(None, str(error))
        return render(request, "upload", "Upload a report", context)


def _preview(preview: uploads.Preview) -> dict[str, Any]:
    kinds = ", ".join(
        cells.count(count, f"{kind.replace('_', ' ')} row") for kind, count in preview.kinds.items()
    )
    facts: Facts = [
        ("Layout", preview.layout),
        ("Rows", preview.lines),
        ("Not seen before", preview.new),
        ("Captures", _gross(preview.gross)),
        ("Kinds", kinds),
    ]
    return {"preview": preview, "facts": facts, "table": table(ENTRY_COLUMNS, preview.sample)}
