"""Is the money right? The answers that the home page shows and the daily digest sends."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Count, Sum
from django.db.models.functions import Abs
from django.utils import timezone

from backoffice import cells, unknowns
from backoffice.cells import Tone
from backoffice.models import Decision, Heartbeat
from backoffice.paging import COUNT_LIMIT, capped_count, capped_text
from payments.models import Dispute, Pause, Payment, ProviderState
from payments.money import Money
from reconciliation import coverage
from reconciliation.mismatches import open_mismatches
from reconciliation.models import Mismatch, Report
from webhooks.models import Delivery, WebhookEvent

# Polling settles an ordinary unknown within a couple of minutes, and workers a webhook in seconds.
WORRYING_AGE = timedelta(minutes=5)


class Reading(NamedTuple):
    title: str
    figure: str
    detail: str
    url: str
    # "bad" means that it needs a person.
    tone: Tone = "plain"


def tiles() -> list[Reading]:
    return [_mismatches(), _unknown(), _webhooks(), _disputes(), _approvals()]


def alerts() -> list[Reading]:
    """What is worth a line only when it is wrong."""
    found = [
        Reading("Paused", pause.scope.title(), pause.reason, cells.list_url(ProviderState), "bad")
        for pause in Pause.objects.order_by("scope")
    ]
    for alert in coverage.alerts():
        url = cells.list_url(Mismatch if alert.kind == "mismatch_rate" else Report)
        found.append(
            Reading(cells.words(alert.kind), alert.provider.title(), alert.text, url, "bad")
        )
    if given_up := capped_count(Delivery.objects.filter(status=Delivery.Status.GIVEN_UP)):
        url = cells.list_url(Delivery, status=Delivery.Status.GIVEN_UP)
        detail = "Send them again once the storefront's endpoint works."
        found.append(Reading("Deliveries given up", capped_text(given_up), detail, url, "bad"))
    return found


def processes() -> list[Reading]:
    beats = Heartbeat.objects.in_bulk()
    url = cells.list_url(WebhookEvent, queue="waiting")

    def reading(title: str, process: str) -> Reading:
        beat = beats.get(process)
        figure = f"last ran {cells.age(beat.seen_at)} ago" if beat else "never ran"
        if beat and beat.is_fresh:
            return Reading(title, figure, "", url, "good")
        return Reading(
            title, figure, f"Nothing is followed up. Start the {process} process.", url, "bad"
        )

    return [reading("Workers", Heartbeat.Process.WORKER), reading("Beat", Heartbeat.Process.BEAT)]


def _mismatches() -> Reading:
    title, url = "Open mismatches", cells.list_url(Mismatch)
    number = capped_count(open_mismatches())
    if not number:
        return Reading(title, "0", "Nothing at stake", url)
    counted = Mismatch.objects.filter(pk__in=open_mismatches()[:COUNT_LIMIT]).exclude(amount=0)
    sums = counted.values_list("currency").annotate(total=Sum(Abs("amount")), rows=Count("pk"))
    stakes = [str(Money(int(total), code)) for code, total, _ in sums.order_by("-rows", "currency")]
    at_least = "At least " * (number >= COUNT_LIMIT)
    detail = f"{at_least}{' + '.join(stakes) or 'No money'} at stake"
    return Reading(title, capped_text(number), detail, url, "bad")


def _unknown() -> Reading:
    title, url = "Oldest unknown", cells.list_url(Payment, status="in_doubt")
    if not (oldest := unknowns.oldest()):
        return Reading(title, "None", "Every outcome is known", url)
    number = capped_count(unknowns.attempts()) + capped_count(unknowns.operations())
    tone: Tone = "bad" if timezone.now() - oldest.created_at > WORRYING_AGE else "plain"
    return Reading(title, cells.age(oldest.created_at), f"{capped_text(number)} in all", url, tone)


def _webhooks() -> Reading:
    title, events = "Webhook backlog", WebhookEvent.objects
    due = events.filter(due_at__lte=timezone.now())
    backlog = capped_text(capped_count(due))
    url = cells.list_url(WebhookEvent, queue="waiting")
    if parked := capped_count(events.filter(status=WebhookEvent.Status.PARKED)):
        url = cells.list_url(WebhookEvent, queue="parked")
        return Reading(title, f"{capped_text(parked)} parked", f"{backlog} waiting", url, "bad")
    since = due.order_by("due_at").values_list("due_at", flat=True).first()
    if not since:
        return Reading(title, "0", "All processed", url)
    tone: Tone = "bad" if timezone.now() - since > WORRYING_AGE else "plain"
    return Reading(title, backlog, f"Oldest: {cells.age(since)}", url, tone)


def _disputes() -> Reading:
    title, url = "Disputes to answer", cells.list_url(Dispute, status=Dispute.Status.NEEDS_RESPONSE)
    unanswered = Dispute.objects.filter(status=Dispute.Status.NEEDS_RESPONSE)
    if not (first := unanswered.order_by("respond_by").first()):
        return Reading(title, "0", "None is waiting", url)
    due = first.respond_by
    detail = f"The first by {due.day} {due:%b}" if due else "No deadline was given"
    return Reading(title, capped_text(capped_count(unanswered)), detail, url, "bad")


def _approvals() -> Reading:
    title, url = "Awaiting approval", cells.list_url(Decision)
    waiting = Decision.objects.filter(status=Decision.Status.WAITING)
    if not (first := waiting.order_by("pk").first()):
        return Reading(title, "0", "Nobody is waiting", url)
    detail = f"Oldest: {cells.age(first.created_at)}"
    return Reading(title, capped_text(capped_count(waiting)), detail, url, "bad")
