"""Requests that wait for a second person, and the audit log."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import BadRequest
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from backoffice import actions, cells, decisions, filters, roles
from backoffice.listing import Column, Listing, extra, moment
from backoffice.models import AuditEntry, Decision, Role
from backoffice.pages.acting import ReasonForm, report
from backoffice.site import site
from payments.providers import NotConfigured
from payments.refusals import Refusal


def subject_link(row: Decision | AuditEntry) -> cells.Link:
    return cells.Link(row.subject_name, cells.page_of(row.subject_type, row.subject_id))


@admin.register(Decision, site=site)
class Approvals(Listing[Decision]):
    title = "Approvals"
    empty = "Nothing awaits approval. Large refunds and forced outcomes come here."
    row_template = "approval"
    columns = [
        Column("Request", lambda row: cells.link(row, actions.BY_NAME[row.action].label)),
        Column("About", subject_link),
        Column("What happens", lambda row: row.effects[0]),
        Column("Asked by", lambda row: row.requested_by),
        moment("Asked", "created_at"),
        Column("Status", lambda row: cells.status(row.status)),
        Column("Reviewed by", lambda row: row.reviewed_by),
        extra("Reason", lambda row: row.reason),
    ]

    def rows(self) -> QuerySet[Decision]:
        return Decision.objects.exclude(caution="").select_related("requested_by", "reviewed_by")

    def filters(self) -> list[filters.Filter]:
        status = filters.choice("status", Decision.Status.choices, indexed=True, default="waiting")
        return [status, *filters.period("created_at")]

    def row_page(self, request: HttpRequest, pk: str) -> HttpResponse:
        if request.method == "POST":
            roles.require(request, Role.FINANCE)
            if (form := ReasonForm(request.POST)).is_valid():
                return self._review(request, self.find(pk), form.cleaned_data["reason"])
        return super().row_page(request, pk)

    def describe(self, request: HttpRequest, row: Decision) -> dict[str, Any]:
        batch = list(self._batch(row))
        is_open = any(each.status == Decision.Status.WAITING for each in batch)
        return {
            "title": f"Request: {actions.BY_NAME[row.action].label}",
            "batch": [(each, subject_link(each)) for each in batch],
            "form": ReasonForm(request.POST or None),
            "may_review": is_open and roles.holds(request.user, Role.FINANCE),
            "own": row.requested_by == request.user,
        }

    def _batch(self, row: Decision) -> QuerySet[Decision]:
        same = self.rows().filter(batch=row.batch, action=row.action, requested_by=row.requested_by)
        return same.order_by("pk")

    def _review(self, request: HttpRequest, row: Decision, reason: str) -> HttpResponse:
        user = roles.require(request, actions.BY_NAME[row.action].role)
        approving = "approve" in request.POST
        if not approving and "reject" not in request.POST:
            raise BadRequest("Choose whether to approve or reject.")
        # Only those that were on the page.
        shown = [d for d in self._batch(row) if str(d.pk) in request.POST.getlist("decision")]
        outcomes = []
        for decision in shown:
            try:
                review = decisions.approve if approving else decisions.reject
                outcomes.append(review(decision.pk, user, reason))
            except (Refusal, NotConfigured) as refusal:
                messages.error(request, f"{decision.subject_name}: {refusal}")
        if approving:
            return report(request, outcomes, cells.link(row))
        if outcomes:
            messages.success(request, "Rejected. Nothing was done.")
        return redirect(cells.link(row).url)


@admin.register(AuditEntry, site=site)
class AuditLog(Listing[AuditEntry]):
    title = "Audit log"
    empty = "Every sign-in, action and download by staff is listed here."
    columns = [
        moment("When", "created_at"),
        Column("Who", lambda row: row.actor),
        Column("Action", lambda row: row.action),
        Column("About", subject_link),
        Column("What happened", lambda row: row.detail),
        Column("Reason", lambda row: row.reason),
        extra("Payment", lambda row: row.payment_id),
    ]

    def filters(self) -> list[filters.Filter]:
        field = forms.CharField(required=False, widget=forms.TextInput(attrs={"size": 12}))
        who = filters.Filter("who", field, lambda name: Q(actor__iexact=name))
        return [who, *filters.period("created_at")]
