"""The page on which any action is previewed and confirmed, for one subject or for many."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, ObjectDoesNotExist
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from backoffice import actions, cells, decisions, limits, roles
from backoffice.actions.base import Action, Plan
from backoffice.decisions import Outcome, Seen
from backoffice.listing import ROW
from backoffice.paging import PAGE_ROWS
from backoffice.site import render, site
from payments.card_numbers import mask_card_numbers
from payments.providers import NotConfigured
from payments.refusals import Refusal

BULK_CAUTION = "Together, these come to more than the limit for one person."


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=1000,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="It is kept for good in the audit log.",
    )

    def clean_reason(self) -> str:
        return mask_card_numbers(self.cleaned_data["reason"])


class ConfirmationForm(ReasonForm):
    batch = forms.UUIDField(widget=forms.HiddenInput)


@dataclass
class Item:
    """One subject, and what the action would do to it now."""

    action: Action[Any]
    sequence: int
    plan: Plan | None = None
    refusal: str = ""

    @property
    def answers(self) -> dict[str, str]:
        return {name: self.action.form.data.get(name, "") for name in self.action.form.fields}

    @property
    def ticket(self) -> str:
        assert self.plan
        digest = decisions.digest(self.plan, self.answers)
        return f"{self.action.subject.pk} {self.sequence} {digest}"


@site.page("act/<slug:name>/", "act")
def act(request: HttpRequest, name: str) -> HttpResponse:
    if not (kind := actions.BY_NAME.get(name)):
        raise Http404
    user = roles.require(request, kind.role)
    ids = list(dict.fromkeys(request.GET.getlist("id")))
    if not 0 < len(ids) <= PAGE_ROWS:
        raise BadRequest(f"Go back and tick from 1 to {PAGE_ROWS} rows first.")
    if len(ids) > 1 and not kind.in_bulk:
        raise BadRequest(f"“{kind.label}” is done one at a time.")
    items = [_item(kind, pk, request) for pk in ids]
    ready = [item for item in items if item.plan]
    spent = [item.plan.spends for item in ready if item.plan and item.plan.spends]
    caution = BULK_CAUTION if len(spent) > 1 and limits.exceeded_together(spent) else ""

    confirmation = ConfirmationForm(initial={"batch": uuid.uuid4(), **request.POST.dict()})
    if "confirm" in request.POST:
        confirmation = ConfirmationForm(request.POST)
        if confirmation.is_valid() and (
            answer := _confirm(request, user, items, confirmation, caution)
        ):
            return answer
    first = items[0]
    context = {
        "items": items,
        "item": first if len(items) == 1 else None,
        "ready": ready,
        "caution": caution or any(item.plan and item.plan.caution for item in ready),
        "bulk_caution": caution,
        "confirmation": confirmation,
        "back": _origin(items),
    }
    return render(request, "act", kind.label, context)


def _item(kind: type[Action[Any]], pk: str, request: HttpRequest) -> Item:
    if not re.fullmatch(ROW, pk):
        raise Http404
    try:
        subject = kind.find(pk)
    except ObjectDoesNotExist:
        raise Http404 from None
    item = Item(kind(subject), decisions.on(subject).count())
    try:
        item.action = decisions.prepare(kind, subject, request.POST or None)
        if not item.action.form.fields or item.action.form.is_valid():
            item.plan = item.action.plan()
    except (Refusal, NotConfigured) as refusal:
        item.refusal = str(refusal)
    return item


def _confirm(
    request: HttpRequest, user: User, items: list[Item], form: ConfirmationForm, caution: str
) -> HttpResponse | None:
    """None sends the person back to a fresh preview."""
    tickets = _tickets(request)
    outcomes, refused = [], []
    for item in items:
        pk = str(item.action.subject.pk)
        if pk not in tickets:
            continue
        try:
            outcome = decisions.submit(
                type(item.action),
                pk,
                item.answers,
                seen=tickets[pk],
                user=user,
                reason=form.cleaned_data["reason"],
                batch=form.cleaned_data["batch"],
                caution=caution,
            )
            outcomes.append(outcome)
        except (Refusal, NotConfigured) as refusal:
            refused.append(f"{item.action.about}: {refusal}" if len(items) > 1 else str(refusal))
    for text in refused:
        messages.error(request, text)
    return report(request, outcomes, _origin(items)) if outcomes else None


def _tickets(request: HttpRequest) -> dict[str, Seen]:
    try:
        parts = [ticket.split(" ") for ticket in request.POST.getlist("ticket")]
        return {pk: Seen(int(sequence), digest) for pk, sequence, digest in parts}
    except ValueError:
        raise BadRequest("The form is damaged. Open the page again.") from None


def _origin(items: Sequence[Item]) -> cells.Link:
    action = items[0].action
    return action.about if len(items) == 1 else cells.Link("The list", cells.list_url(action.model))


def report(request: HttpRequest, outcomes: Sequence[Outcome], back: cells.Link) -> HttpResponse:
    """Say what was done. For one action, wait for the provider; many are left to the workers."""
    waiting = [each for each in outcomes if each.decision.status == decisions.WAITING]
    done = [each for each in outcomes if each not in waiting]
    if waiting:
        asked = cells.count(len(waiting), "request awaits", "requests await")
        messages.warning(request, f"{asked} approval by a second person, and will run only then.")
    if len(done) > 1:
        messages.success(request, f"Done for all {len(done)}. Workers follow up with the provider.")
    elif done:
        decision, action = done[0]
        if action and action.reveals:
            context = {"secrets": action.reveals, "back": back}
            return render(request, "secrets", decision.result, context)
        messages.success(request, f"Done: {decision.result} {action.follow_up() if action else ''}")
    return redirect(back.url)
