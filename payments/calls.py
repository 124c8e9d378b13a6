"""One call to a provider, in three parts: claim it, make it, record what came back."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from django.db import DatabaseError, connection
from django.utils import timezone

from payments import agenda, allowance, door, health, room, standing, timing
from payments.case import Case
from payments.door import authorization
from payments.models import Attempt, Exchange, Operation, Source
from payments.providers.facts import Fact, NeverLeft, OperationKind, Refused, Unknown
from payments.providers.protocol import Provider, Reply, Request, Subject

log = logging.getLogger(__name__)

_NO_ANSWER = (Unknown, NeverLeft, Refused)


@dataclass(frozen=True)
class Call:
    provider: Provider
    subject: Subject
    claimed_at: datetime
    key: str
    # None for a lookup.
    request: Request | None

    @property
    def row_id(self) -> str:
        return self.subject.operation_id or self.subject.attempt_id

    @property
    def purpose(self) -> str:
        return (self.subject.kind or "authorize") if self.request else "lookup"


def claim(case: Case, row: Attempt | Operation, *, send: bool) -> Call:
    """Count the call and take a lease on it. This must be committed before the call is made."""
    provider, now = case.provider_of(row), timezone.now()
    if row.in_flight and row.status == "pending" and not row.acknowledged:
        lost = Unknown(reason="the process that sent it never reported back", **_ids(case, row))
        case.note(Source.SYSTEM, door.apply(case, provider.name, [lost], Source.REPLY).text)
    if send:
        row.send_count += 1
        row.first_sent_at = row.first_sent_at or now
        row.last_sent_at = now
    else:
        row.lookup_count += 1
    row.called_at, row.in_flight = now, True
    request = row.fixed_request() if send else None
    return Call(provider, case.subject(row), now, str(row.provider_key), request)


def make(call: Call) -> Reply:
    if connection.in_atomic_block:
        raise RuntimeError("A provider must not be called before the intent is committed.")
    connection.close()  # Back to the pool: a slow provider must not starve it.
    provider = call.provider
    if not room.take(provider.name):
        return Reply([NeverLeft(reason="too many calls were already waiting for the provider")])
    if timezone.now() > call.claimed_at + timing.lease():
        # This process was frozen, and another has taken over by now.
        return Reply([NeverLeft(reason="the process was paused before it could send")])
    if call.request:
        reply = provider.send(call.request, key=call.key, subject=call.subject)
    else:
        reply = provider.look_up(call.subject, partial(allowance.wait_to_read, provider.name))
    if silence := next((fact for fact in reply.facts if isinstance(fact, _NO_ANSWER)), None):
        fields = {"provider": provider.name, "purpose": call.purpose, "call": call.row_id}
        log.warning("The call brought no answer: %s", type(silence).__name__, extra=fields)
    try:
        health.observe(provider.name, reply)
    except DatabaseError:
        log.warning("Could not record the health of %s.", provider.name, exc_info=True)
        connection.close()
    return reply


def record(call: Call, reply: Reply, case: Case) -> None:
    row = case.call(call.row_id)
    assert row
    name, source = call.provider.name, Source.REPLY if call.request else Source.LOOKUP
    answered = not any(isinstance(fact, _NO_ANSWER) for fact in reply.facts)
    verdict = door.apply(case, name, [_addressed(case, row, f) for f in reply.facts], source)
    if row.called_at == call.claimed_at:  # Else our lease ran out, and the row is another's.
        row.called_at, row.in_flight = timezone.now(), False
    if answered:
        _note_answer(case, call, row)

    for transcript in reply.transcripts:
        exchange = Exchange(
            payment_id=case.payment.id,
            provider=name,
            call_id=row.id,
            purpose=call.purpose,
            method=transcript.method,
            url=transcript.url,
            request_body=transcript.request_body,
            status=transcript.status,
            response_headers=transcript.response_headers,
            response_body=transcript.response_body,
            error=transcript.error,
            started_at=transcript.started_at,
            duration_ms=max(round(transcript.duration.total_seconds() * 1000), 0),
            outcome=verdict.text if transcript is reply.transcripts[-1] else "",
        )
        case.additions.append(exchange)
    if not reply.transcripts:
        case.note(Source.SYSTEM, verdict.text)


def _note_answer(case: Case, call: Call, row: Attempt | Operation) -> None:
    if isinstance(row, Attempt) and not call.request:
        if row.stale_since and row.stale_since <= call.claimed_at:
            row.stale_since = agenda.next_look_for_twins(row, after=call.claimed_at)
    elif isinstance(row, Operation) and row.kind == OperationKind.CONTINUE:
        if row.is_open:
            authorization.end_continue(case, case.attempt_of(row))
            standing.update(case)
    elif call.request and row.is_open and not row.acknowledged:
        unsettled = Unknown(reason="the reply did not settle it", stored=True, **_ids(case, row))
        door.apply(case, call.provider.name, [unsettled], Source.REPLY)


def _addressed(case: Case, row: Attempt | Operation, fact: Fact) -> Fact:
    return replace(fact, **_ids(case, row)) if isinstance(fact, _NO_ANSWER) else fact


def _ids(case: Case, row: Attempt | Operation) -> dict[str, Any]:
    attempt = case.attempt_of(row)
    return {"attempt_id": attempt.id, "operation_id": "" if row is attempt else row.id}
