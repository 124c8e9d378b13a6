"""Payments, refunds and disputes."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.http import content_disposition_header

from backoffice import audit, cells, filters, search, timeline, unknowns
from backoffice.cells import Code
from backoffice.listing import ROW, Column, Facts, Listing, extra, moment, table
from backoffice.pages.reports import ENTRY_COLUMNS
from backoffice.site import render, site
from payments import store
from payments.case import Case
from payments.models import Dispute, Operation, Payment, Storefront
from payments.money import Money
from reconciliation.models import ReportRow


def _card(payment: Payment) -> str:
    card = payment.card or {}
    return f"{card.get('brand', '').title()} {card.get('last4', '')}".strip()


def _state(payment: Payment) -> cells.Badge:
    if payment.status == Payment.Status.CAPTURED and payment.amount_disputed:
        return cells.Badge("Disputed", "bad")
    if payment.status == Payment.Status.CAPTURED and payment.amount_refunded:
        return cells.Badge("Partly refunded", "good")
    if payment.next_action:
        return cells.Badge("Waiting for the shopper", "warn")
    return cells.status(payment.status)


def _net(payment: Payment) -> Money:
    kept = payment.amount_captured - payment.amount_refunded - payment.amount_disputed
    return Money(kept, payment.currency)


@admin.register(Payment, site=site)
class Payments(Listing[Payment]):
    title = "Payments"
    empty = "No payments yet. Add a storefront, then send its first POST /v1/payments."
    row_template = "payment"
    columns = [
        Column("Order", cells.order_link),
        Column("Amount", lambda row: row.money, numeric=True),
        extra("Currency", lambda row: row.currency),
        Column("Status", _state),
        Column("Provider", lambda row: row.provider.title()),
        Column("Card", _card),
        Column("Storefront", lambda row: row.storefront),
        moment("Created", "created_at"),
        moment("Captured", "captured_at", on_page=False),
        extra("Captured", lambda row: Money(row.amount_captured, row.currency)),
        extra("Refunded", lambda row: Money(-row.amount_refunded, row.currency)),
        extra("Disputed", lambda row: Money(-row.amount_disputed, row.currency)),
        extra("Net", _net),
        extra("Payment", lambda row: row.id),
        extra("Provider's id", lambda row: row.provider_reference),
    ]

    def rows(self) -> QuerySet[Payment]:
        return Payment.objects.prefetch_related("storefront")

    def filters(self) -> list[filters.Filter]:
        states = [("in_doubt", "Any outcome unknown"), *Payment.Status.choices[1:]]
        special = {"in_doubt": unknowns.of_payments()}
        shops = Storefront.objects.order_by("name").values_list("pk", "name")
        return [
            filters.choice("status", states, special=special, indexed=True),
            filters.provider(),
            filters.choice("storefront", shops),
            filters.currency(),
            *filters.period("created_at"),
        ]

    def get_urls(self) -> list[URLPattern]:
        return [*super().get_urls(), self.route(f"{ROW}/evidence/", self.evidence, "evidence")]

    def describe(self, request: HttpRequest, row: Payment) -> dict[str, Any]:
        case = store.load(row.id)
        others = self.rows().filter(storefront=row.storefront, reference=row.reference)
        return {
            "title": f"Payment for {row.reference}",
            "state": _state(row),
            "mismatches": [cells.link(each) for each in row.mismatches.filter(status="open")],
            **self._particulars(case),
            "timeline": timeline.of(case),
            "others": table(self.columns[:5], list(others.exclude(pk=row.pk).order_by("-pk")[:10])),
            "download": reverse("admin:payments_payment_evidence", args=[row.pk]),
        }

    def evidence(self, request: HttpRequest, pk: str) -> HttpResponse:
        payment = self.find(pk)
        audit.record(request.user.get_username(), "Download evidence", payment)
        case = store.load(pk)
        context = {
            "payment": payment,
            **self._particulars(case),
            "timeline": timeline.of(case, limit=None),
            "now": timezone.now(),
        }
        response = HttpResponse(render_to_string("backoffice/evidence.html", context))
        response["Content-Disposition"] = (
            content_disposition_header(True, f"evidence-{pk}.html") or ""
        )
        return response

    def _particulars(self, case: Case) -> dict[str, Any]:
        payment = case.payment
        failure = payment.failure or {}
        amounts = ("captured", "refunded", "disputed")
        moved = [(name.title(), getattr(payment, f"amount_{name}")) for name in amounts]
        facts: Facts = [
            ("Amount", payment.money),
            *((name, Money(amount, payment.currency)) for name, amount in moved if amount),
            ("Why not paid", failure and f"{cells.words(failure['code'])}. {failure['detail']}"),
            ("Card", _card(payment)),
            ("Storefront", payment.storefront),
            ("Created (UTC)", payment.created_at),
            ("Capture", payment.get_capture_mode_display()),
            ("Mode", "Live" if payment.livemode else "Test"),
            ("Our id", Code(payment.id)),
            ("Provider", payment.provider.title()),
            ("Provider's id", payment.provider_reference and Code(payment.provider_reference)),
        ]
        return {
            "facts": [(name, value) for name, value in facts if value],
            "metadata": sorted(payment.metadata.items()),
            "calls": timeline.calls(case),
        }


@admin.register(Operation, site=site)
class Refunds(Listing[Operation]):
    title = "Refunds"
    empty = "No refunds yet. To make one, open a captured payment and choose Refund."
    columns = [
        Column("Order", lambda row: cells.order_link(row.payment)),
        Column("Amount", lambda row: Money(-row.amount, row.payment.currency), numeric=True),
        extra("Currency", lambda row: row.payment.currency),
        Column("Status", lambda row: cells.status(row.status)),
        Column("Provider", lambda row: row.attempt.provider.title()),
        Column("Started by", lambda row: row.get_origin_display()),
        moment("Created", "created_at"),
        moment("Succeeded", "succeeded_at", on_page=False),
        extra("Refund", lambda row: row.id),
        extra("Storefront's reference", lambda row: row.reference),
        extra("Provider's id", lambda row: row.provider_reference),
        extra("Payment", lambda row: row.payment_id),
    ]

    def rows(self) -> QuerySet[Operation]:
        refunds = Operation.objects.filter(kind=Operation.Kind.REFUND)
        return refunds.prefetch_related("payment", "attempt")

    def filters(self) -> list[filters.Filter]:
        return [
            filters.choice("status", Operation.Status.choices, indexed=True),
            filters.choice("origin", Operation.Origin.choices),
            *filters.period("created_at"),
        ]


OPEN_DISPUTES = Q(status__in=[Dispute.Status.NEEDS_RESPONSE, Dispute.Status.UNDER_REVIEW])


def _time_left(dispute: Dispute) -> cells.Badge | None:
    if dispute.status != Dispute.Status.NEEDS_RESPONSE or not dispute.respond_by:
        return None
    left = dispute.respond_by - timezone.now()
    if left.days < 0:
        return cells.Badge("Overdue", "bad")
    text = cells.count(left.days, "day") if left.days else "Under a day"
    return cells.Badge(text, "warn" if left.days < 4 else "plain")


@admin.register(Dispute, site=site)
class Disputes(Listing[Dispute]):
    title = "Disputes"
    empty = "No open disputes. When one comes, download the evidence from its payment's page."
    key, descending = "deadline", False
    columns = [
        Column("Order", lambda row: cells.order_link(row.payment)),
        Column("Amount", lambda row: Money(-row.amount, row.currency), numeric=True),
        extra("Currency", lambda row: row.currency),
        Column("Status", lambda row: cells.status(row.status)),
        moment("Respond by", "respond_by"),
        Column("Time left", _time_left, in_csv=False),
        Column("Reason", lambda row: cells.words(row.reason)),
        Column("Provider", lambda row: row.attempt.provider.title()),
        moment("Opened", "created_at"),
        extra("Provider's id", lambda row: row.provider_reference),
        extra("Payment", lambda row: row.payment_id),
    ]

    def rows(self) -> QuerySet[Dispute]:
        deadline = Coalesce("respond_by", "created_at")  # With none given, assume it is urgent.
        return Dispute.objects.annotate(deadline=deadline).prefetch_related("payment", "attempt")

    def filters(self) -> list[filters.Filter]:
        states = [("open", "Open"), *((s.value, cells.words(s)) for s in Dispute.Status)]
        special = {"open": OPEN_DISPUTES}
        status = filters.choice("status", states, special=special, indexed=True, default="open")
        return [status, *filters.period("created_at")]


def _where_to_look(row: ReportRow) -> cells.Link:
    mismatch = next(iter(row.mismatches.all()), None)
    return cells.link(mismatch, mismatch.get_kind_display()) if mismatch else cells.link(row.report)


@site.page("search/", "search")
def search_page(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    found = search.find(query)
    how = Column("Found by", lambda row: found.how[row.pk])
    context = {
        "query": query,
        "table": table([*Payments.columns, how], found.payments),
        "found": found,
        "tables": [
            ("Report rows", table([*ENTRY_COLUMNS, Column("See", _where_to_look)], found.rows))
        ],
    }
    return render(request, "search", "Search", context)
