"""All that happened to a payment, from every table that knows of it, as one story."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from backoffice import cells
from backoffice.cells import Code, Tone
from backoffice.listing import Column, table
from backoffice.models import AuditEntry
from payments.case import Case
from payments.models import Attempt, Exchange, Operation, Payment
from payments.money import Money
from reconciliation.matching.dossiers import rows_about
from reconciliation.models import Mismatch
from webhooks.models import DeliveryTry

# Of each sort, on the page. Polling can add up over weeks; the evidence file has them all.
LATEST = 200

_ASKED = {
    "authorize": "to authorize",
    "lookup": "what had happened",
    "continue": "to go on after authentication",
}


@dataclass
class Moment:
    at: datetime
    who: str
    what: str
    detail: str = ""
    tone: Tone = "plain"
    url: str = ""
    # Raw evidence, each piece with its title.
    raw: list[tuple[str, object]] = field(default_factory=list)


def of(case: Case, limit: int | None = LATEST) -> list[Moment]:
    tellers = (_requests, _exchanges, _webhooks, _notes, _events, _report_rows, _mismatches)
    moments = [moment for teller in tellers for moment in teller(case.payment, limit)]
    return sorted(moments, key=lambda moment: moment.at)


def _latest(rows: QuerySet[Any], limit: int | None) -> list[Any]:
    return list(rows.order_by("-pk")[:limit])[::-1]


def _requests(payment: Payment, limit: int | None) -> Iterator[Moment]:
    for key in _latest(payment.keys.all(), limit):
        answer = f" Final answer: HTTP {key.status_code}." if key.status_code else ""
        raw = [("Our answer", key.answer)] if key.answer else []
        detail = f"Idempotency key {key.key}.{answer}"
        yield Moment(
            key.created_at, "Storefront", f"{payment.storefront} sent a request", detail, raw=raw
        )


def _exchanges(payment: Payment, limit: int | None) -> Iterator[Moment]:
    exchange: Exchange
    for exchange in _latest(payment.exchanges.all(), limit):
        provider = exchange.provider.title()
        asked = _ASKED.get(exchange.purpose, f"to {exchange.purpose}")
        answer = f"HTTP {exchange.status}" if exchange.status else "No reply"
        raw: list[tuple[str, object]] = [
            (f"{exchange.method} {exchange.url}", exchange.request_body),
            (f"{answer} after {exchange.duration_ms:,} ms", exchange.response_body),
            ("Reply headers", exchange.response_headers),
            *[("Error", exchange.error)] * bool(exchange.error),
        ]
        tone: Tone = "warn" if exchange.error or (exchange.status or 500) >= 500 else "plain"
        what = f"We asked {provider} {asked}"
        yield Moment(exchange.started_at, provider, what, exchange.outcome, tone, raw=raw)


def _webhooks(payment: Payment, limit: int | None) -> Iterator[Moment]:
    for event in _latest(payment.webhook_events.all(), limit):
        what = f"{event.provider.title()} sent {event.type}"
        raw = [(event.event_id, event.body)]
        yield Moment(
            event.received_at, "Webhook", what, event.outcome, url=cells.link(event).url, raw=raw
        )


def _notes(payment: Payment, limit: int | None) -> Iterator[Moment]:
    entries = _latest(AuditEntry.objects.filter(payment=payment), limit)
    for entry in entries:
        reason = f" Reason: {entry.reason}" if entry.reason else ""
        yield Moment(
            entry.created_at, "Staff", f"{entry.actor}: {entry.action}", entry.detail + reason
        )
    audited = tuple(entry.detail for entry in entries if entry.detail)
    for note in _latest(payment.notes.all(), limit):
        if not (note.actor and note.text.startswith(audited)):
            yield Moment(note.created_at, note.get_source_display(), note.text, note.actor)


def _mismatches(payment: Payment, limit: int | None) -> Iterator[Moment]:
    for mismatch in _latest(payment.mismatches.all(), limit):
        kind, url = mismatch.get_kind_display().lower(), cells.link(mismatch).url
        yield Moment(
            mismatch.created_at, "Mismatch", f"Sent to staff: {kind}", mismatch.summary, "bad", url
        )
        if mismatch.status == Mismatch.Status.CLEARED:
            yield Moment(
                mismatch.resolved_at, "Mismatch", f"Cleared: {kind}", mismatch.reason, "good", url
            )


def _report_rows(payment: Payment, limit: int | None) -> Iterator[Moment]:
    for row in _latest(rows_about(payment.attempts.all()).prefetch_related("report"), limit):
        what = f"{row.provider.title()}'s report lists {row.type}: {row.money}"
        fee = f" Fee: {Money(row.fee, row.net_currency)}." if row.fee else ""
        detail = f"Line {row.line:,} of {row.report}, dated {row.occurred_at:%F %T}.{fee}"
        yield Moment(row.report.created_at, "Report", what, detail, url=cells.link(row.report).url)


def _events(payment: Payment, limit: int | None) -> Iterator[Moment]:
    events = {event.pk: event for event in _latest(payment.events.all(), limit)}
    for event in events.values():
        tone = cells.status(event.type.partition(".")[2]).tone
        what = cells.words(event.type.replace(".", " "))
        yield Moment(event.created_at, "Event", what, tone=tone, raw=[(event.id, event.body)])
    for made in _latest(DeliveryTry.objects.filter(delivery__in=events), limit):
        verb = "Delivered" if made.succeeded else "Could not deliver"
        yield Moment(
            made.started_at,
            "Delivery",
            f"{verb} {events[made.delivery_id].type} to {payment.storefront}",
            "" if made.succeeded else made.error or f"It answered HTTP {made.status}.",
            "plain" if made.succeeded else "warn",
            cells.page_of("webhooks.delivery", made.delivery_id),
        )


def calls(case: Case) -> dict[str, Any]:
    """Each attempt and operation as it stands now."""

    def step(call: Attempt | Operation) -> str:
        return call.kind.title() if isinstance(call, Operation) else "Authorization"

    columns = [
        Column("Step", step),
        Column("Provider", lambda call: case.attempt_of(call).provider.title()),
        Column("Amount", lambda call: case.subject(call).money, numeric=True),
        Column("Status", _standing),
        Column("Sends", lambda call: call.send_count, numeric=True),
        Column("Provider's id", lambda call: Code(call.provider_reference)),
    ]
    rows: list[Attempt | Operation] = [*case.attempts, *case.operations]
    return table(columns, sorted(rows, key=lambda call: call.created_at))


def _standing(call: Attempt | Operation) -> cells.Badge:
    won = call.status == Attempt.Status.AUTHORIZED
    return cells.Badge("Authorized", "good") if won else cells.status(call.status)
