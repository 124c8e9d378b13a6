"""The mismatch queue."""

from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from backoffice import audit, cells, filters, roles
from backoffice.listing import Column, Facts, Listing, extra, moment
from backoffice.models import Role
from backoffice.site import site
from payments.card_numbers import mask_card_numbers
from payments.money import Money
from reconciliation import mismatches
from reconciliation.models import Mismatch

KINDS = list(Mismatch._meta.get_field("kind").flatchoices)
# Each side has its own clock and its own names for states, so these always differ.
_OWN_WORDS = ("status", "time")


class WorkForm(forms.Form):
    owner = forms.ModelChoiceField(User.objects.none(), required=False, empty_label="Nobody")
    note = forms.CharField(required=False, max_length=2000, widget=forms.Textarea({"rows": 2}))

    def __init__(self, mismatch: Mismatch, data: Any) -> None:
        super().__init__(data, initial={"owner": mismatch.owner})
        owner: Any = self.fields["owner"]
        owner.queryset = User.objects.filter(pk__in=[u.pk for u in roles.holders(Role.FINANCE)])
        # So that a note saved on an old page does not undo someone's taking it since.
        owner.show_hidden_initial = True


def _state(row: Mismatch) -> cells.Badge:
    return cells.Badge(row.get_status_display(), "bad" if row.is_open else "good")


def _at_stake(row: Mismatch) -> object:
    return row.money if row.currency else None


def _order(row: Mismatch) -> object:
    return cells.order_link(row.payment) if row.payment else row.theirs.get("order")


def _sides(row: Mismatch) -> list[tuple[str, object, object, bool]]:
    """Each fact with our value, the provider's, and whether both have it and disagree."""
    lines, reported = [], dict(row.theirs)
    reported.pop("line", None)  # The link to the report gives it.
    if money := reported.pop("money", None):  # As a doubtful fact carries it.
        reported["amount"] = str(Money(**money))
    for key in sorted({*row.ours, *reported}, key=lambda key: (key != "amount", key)):
        ours, theirs = row.ours.get(key), reported.get(key)
        if ours or theirs:
            differs = bool(ours and theirs and ours != theirs) and key not in _OWN_WORDS
            name, shown = ("Time (UTC)", _time) if key == "time" else (cells.words(key), _plain)
            lines.append((name, shown(ours), shown(theirs), differs))
    return lines


def _time(value: Any) -> object:
    return value and datetime.fromisoformat(value).astimezone(UTC)


def _plain(value: object) -> object:
    return cells.pretty(value) if isinstance(value, dict | list) else value


@admin.register(Mismatch, site=site)
class Mismatches(Listing[Mismatch]):
    title = "Mismatches"
    empty = "Nothing needs a person. The home page shows which days have been reconciled."
    descending, row_template = False, "mismatch"
    columns = [
        Column("Kind", lambda row: cells.link(row, row.get_kind_display())),
        Column("At stake", _at_stake, numeric=True),
        extra("Currency", lambda row: row.currency),
        Column("What is wrong", lambda row: row.summary),
        Column("Order", _order),
        extra("Provider", lambda row: row.provider.title()),
        Column("Age", lambda row: cells.age(row.created_at), in_csv=False),
        Column("Owner", lambda row: row.owner),
        Column("Status", _state),
        moment("Found", "created_at", on_page=False),
        moment("Closed", "resolved_at", on_page=False),
        extra("Closed by", lambda row: row.resolved_by),
        extra("Resolution", lambda row: row.resolution),
        extra("Reason", lambda row: row.reason),
        extra("Payment", lambda row: row.payment_id),
        extra("Mismatch", lambda row: row.pk),
    ]

    def rows(self) -> QuerySet[Mismatch]:
        return Mismatch.objects.prefetch_related("owner", "payment")

    def filters(self) -> list[filters.Filter]:
        owners = [("nobody", "Nobody"), *((u.pk, u.username) for u in roles.holders(Role.FINANCE))]
        return [
            filters.choice("status", Mismatch.Status.choices, indexed=True, default="open"),
            filters.choice("kind", KINDS),
            filters.provider(),
            filters.choice("owner", owners, special={"nobody": Q(owner=None)}),
            *filters.period("created_at"),
        ]

    def row_page(self, request: HttpRequest, pk: str) -> HttpResponse:
        if request.method == "POST":
            user, row = roles.require(request, Role.FINANCE), self.find(pk)
            if (form := WorkForm(row, request.POST)).is_valid():
                _save_work(row, user, form)
                messages.success(request, "Saved.")
                return redirect(request.path)
        return super().row_page(request, pk)

    def describe(self, request: HttpRequest, row: Mismatch) -> dict[str, Any]:
        may_work = roles.holds(request.user, Role.FINANCE)
        return {
            "title": row.get_kind_display(),
            "state": _state(row),
            "at_stake": _at_stake(row),
            "sides": _sides(row),
            "facts": _facts(row),
            "history": audit.history(row),
            "form": WorkForm(row, request.POST or None) if may_work else None,
        }


@transaction.atomic
def _save_work(row: Mismatch, user: User, form: WorkForm) -> None:
    if "owner" in form.changed_data:
        mismatches.assign(row.pk, owner := form.cleaned_data["owner"])
        audit.record(user, "Assign", row, detail=f"To {owner or 'nobody'}.")
    if note := form.cleaned_data["note"]:
        audit.record(user, "Note", row, detail=mask_card_numbers(note))


def _facts(row: Mismatch) -> Facts:
    evidence = row.concern.evidence if row.concern else {}
    related = {"webhook_event": "webhooks.webhookevent", "storefront": "payments.storefront"}
    facts: Facts = [
        ("Payment", row.payment and cells.order_link(row.payment)),
        (
            "Report",
            row.row and cells.link(row.row.report, f"{row.row.report}, line {row.row.line}"),
        ),
        *(
            (cells.words(key), cells.Link("Open it", cells.page_of(label, evidence[key])))
            for key, label in related.items()
            if key in evidence
        ),
        ("Provider", row.provider.title()),
        ("Provider's day", row.day),
        ("Found (UTC)", row.created_at),
        ("Age", row.is_open and cells.age(row.created_at)),
        ("Owner", row.owner),
        ("Closed (UTC)", row.resolved_at),
        ("Closed by", row.resolved_by),
        ("Resolution", row.resolution),
        ("Reason", row.reason),
    ]
    return [(name, value) for name, value in facts if value]
