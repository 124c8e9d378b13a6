"""Brings stored webhooks to the door, and decides which must come back. Calls no provider."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from payments import door, providers, store
from payments.case import Case
from payments.door import Result, matching
from payments.models import Attempt, Concern, Source
from payments.models.calls import OPEN
from payments.providers.facts import Fact
from webhooks.models import WebhookEvent, WebhookStatus

# What an event waits for is usually a reply that is already on its way.
FIRST_WAIT = timedelta(seconds=0.5)
# It may also come with a report, days later, so the tries never stop.
LONGEST_WAIT = timedelta(hours=1)

_STATUS = {
    Result.STALE: WebhookStatus.STALE,
    Result.APPLIED: WebhookStatus.APPLIED,
    Result.EARLY: WebhookStatus.EARLY,
    Result.DOUBTED: WebhookStatus.DOUBTED,
}


@dataclass
class Effects:
    # Our ids and the providers' of the payments that had news. Other events may be awaiting it.
    heard_of: set[str] = field(default_factory=set)
    due_providers: set[str] = field(default_factory=set)


def apply(events: Sequence[WebhookEvent]) -> Effects:
    """Commit what the events say, within the caller's transaction. Marks the events in memory."""
    by_provider = defaultdict(list)
    for event in events:
        by_provider[event.provider].append(event)
    news: dict[int, Sequence[Fact]] = {}
    for provider, its_events in by_provider.items():
        read = providers.named(provider).read_webhook
        news |= {event.pk: read(event.body) for event in its_events}
        _match(provider, its_events, news)

    effects = Effects()
    cases = store.load_many({event.payment_id for event in events if event.payment_id}, lock=True)
    for event in events:
        if event.payment_id:
            case = cases[event.payment_id]
            _bring(case, event, news[event.pk])
            if event.status != WebhookStatus.EARLY:
                effects.heard_of |= {
                    case.payment.id,
                    *(a.provider_reference for a in case.attempts),
                }
    store.commit(cases.values())
    now = timezone.now()
    for case in cases.values():
        if case.payment.due_at and case.payment.due_at <= now:
            effects.due_providers.add(case.payment.due_provider)
    return effects


def _match(provider: str, events: list[WebhookEvent], news: dict[int, Sequence[Fact]]) -> None:
    """Give each event its payment, or else mark it."""
    facts = [fact for event in events for fact in news[event.pk]]
    # Asked first: an attempt that learnt its reference between the two would escape both.
    blind_since = _oldest_unreferenced(provider) if any(map(_only_reference, facts)) else None
    located = iter(matching.locate(provider, facts))
    for event in events:
        payment_ids = [next(located) for _ in news[event.pk]]
        if payment_id := next(filter(None, payment_ids), None):
            event.payment_id = payment_id
            continue
        reference = next(filter(None, map(_only_reference, news[event.pk])), "")
        if not payment_ids:
            _mark(event, WebhookStatus.IGNORED, "Nothing in it that we act on.", awaits="")
        elif reference and blind_since and blind_since <= event.received_at:
            outcome = "It may be about a payment whose provider has not answered us yet."
            _mark(event, WebhookStatus.UNMATCHED, outcome, awaits=reference)
        else:
            # An attempt that we have closed can still turn up under this reference.
            _mark(event, WebhookStatus.FOREIGN, "Not about any of our payments.", awaits=reference)


def _only_reference(fact: Fact) -> str:
    """Our ids are committed before they are sent, so one that we do not know is someone else's."""
    return "" if fact.attempt_id or fact.operation_id else fact.payment_reference


def _oldest_unreferenced(provider: str) -> datetime | None:
    attempts = Attempt.objects.filter(status__in=OPEN, provider=provider, provider_reference="")
    oldest: datetime | None = attempts.aggregate(oldest=Min("created_at"))["oldest"]
    return oldest


def _bring(case: Case, event: WebhookEvent, facts: Sequence[Fact]) -> None:
    verdict = door.apply(case, event.provider, facts, Source.WEBHOOK)
    is_early = verdict.result is Result.EARLY
    _mark(event, _STATUS[verdict.result], verdict.text, awaits=case.payment.id if is_early else "")
    if is_early and _waited(event) > settings.ESCALATE_AFTER:
        case.tell_staff(
            Concern.Kind.PROCESSING_FAILED,
            matching.named_attempt(case, event.provider, facts[0]) or case.lead,
            f"The webhook {event} ({event.type}) still does not fit. {verdict.text} "
            "We keep trying.",
            about=f"webhook:{event.pk}",
            at_stake=getattr(facts[-1], "money", None),
            evidence={"webhook_event": event.pk},
        )


def _mark(event: WebhookEvent, status: WebhookStatus, outcome: str, *, awaits: str) -> None:
    if status != event.status:
        event.status, event.processed_at = status, timezone.now()
    event.outcome, event.awaits, event.due_at = outcome, awaits, None
    if status in (WebhookStatus.EARLY, WebhookStatus.UNMATCHED):
        # Waiting as long again as it has so far doubles the wait, however often it is woken.
        event.due_at = timezone.now() + min(max(_waited(event), FIRST_WAIT), LONGEST_WAIT)
    event.tries += 1
    event.crashes = 0


def _waited(event: WebhookEvent) -> timedelta:
    """Time spent in a backlog does not count: what it waits for may be next in line."""
    assert event.processed_at
    return timezone.now() - event.processed_at
