"""What remains to be done for a payment, and when. A pure reading of its rows.

Nothing here is stored but the earliest time, so a process that dies forgets nothing.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from django.utils import timezone

from payments import timing
from payments.case import Case
from payments.models import Attempt, Operation, Payment
from payments.providers.facts import CANCEL, CAPTURE, REFUND, OperationKind

# One or two may be an outage that merely looks like a stored error.
STORED_ERRORS_BELIEVED = 3
# A payment can be captured or cancelled only once, so either may go under this many keys in all.
TRIES = 3


class Do(Enum):
    SEND = auto()
    LOOK_UP = auto()
    CAPTURE = auto()
    VOID = auto()
    TRY_AGAIN = auto()
    GIVE_BACK = auto()
    ABANDON = auto()
    STOP_FAILOVER = auto()
    WARN_OF_EXPIRY = auto()
    ESCALATE = auto()


class Step(NamedTuple):
    at: datetime
    do: Do
    row: Attempt | Operation


def steps(case: Case) -> Iterator[Step]:
    for attempt in case.attempts:
        if attempt.is_open:
            yield from _for_open_attempt(case, attempt)
        elif attempt.is_closed:
            yield from _for_closed_attempt(case, attempt)
        elif not attempt.amount_captured:
            yield from _for_hold(case, attempt)
        if attempt.stale_since and timezone.now() < attempt.stale_since + _patience(case, attempt):
            asked = attempt.called_at and attempt.called_at >= attempt.stale_since
            wait = _next_poll(attempt) if asked or attempt.in_flight else attempt.stale_since
            yield Step(max(wait, attempt.stale_since), Do.LOOK_UP, attempt)
    for operation in case.operations:
        if operation.is_open:
            yield from _for_open_operation(case, operation)
    if case.payment.failover_until and case.awaits_failover:
        yield Step(case.payment.failover_until, Do.STOP_FAILOVER, case.lead)


def may_send(case: Case, row: Attempt | Operation) -> bool:
    """A resend can execute, so it goes only while the provider surely remembers the key."""
    if not row.request or row.acknowledged:
        return False
    if row.stored_errors >= STORED_ERRORS_BELIEVED and _has_another_way(case, row):
        return False
    window = case.provider_of(row).resend_window
    if isinstance(row, Attempt):
        if case.operations_on(row, CANCEL):
            return False
        window = min(window, timing.AUTHORIZATION_RESEND_WINDOW)
        return timezone.now() < row.created_at + window
    return row.first_sent_at is None or timezone.now() < row.first_sent_at + window


def _has_another_way(case: Case, row: Attempt | Operation) -> bool:
    """If not, resending is all that we have, and the error may be an outage after all."""
    return (
        isinstance(row, Attempt) or case.provider_of(row).can_look_up or _repeats_safely(case, row)
    )


def _repeats_safely(case: Case, operation: Operation) -> bool:
    """Under a new key, with the first unheard of. Our own capture is for the whole hold, so the
    provider would refuse a second, and no storefront is waiting to be told of that refusal."""
    if operation.is_automatic_capture:
        return len(case.operations_on(case.attempt_of(operation), CAPTURE)) < TRIES
    return operation.kind == CANCEL


def landed_by(row: Attempt | Operation) -> datetime:
    """When the last send will have reached the provider, if it ever does."""
    return (row.last_sent_at or row.created_at) + timing.in_flight_bound()


def next_look_for_twins(attempt: Attempt, *, after: datetime) -> datetime | None:
    """Had the provider forgotten the key, each send would have made a payment of its own."""
    if attempt.send_count < 2 or attempt.is_open:
        return None
    landed = landed_by(attempt)
    return next((at for at in (landed, landed + timing.STRAGGLER_WAIT) if at > after), None)


def _patience(case: Case, attempt: Attempt) -> timedelta:
    """For a lookup that is owed. No report would show a second hold, which a resend can make."""
    is_resent = attempt.send_count > 1
    return case.provider_of(attempt).longest_hold if is_resent else timing.REFRESH_WINDOW


def _for_open_attempt(case: Case, attempt: Attempt) -> Iterator[Step]:
    can_look_up = case.provider_of(attempt).can_look_up
    if attempt.action_expires_at:
        yield Step(attempt.action_expires_at, Do.ABANDON, attempt)
        if can_look_up:
            yield Step(_next_poll(attempt), Do.LOOK_UP, attempt)
        return
    # Resending is the cheaper way to learn the answer, so it goes first; then they take turns.
    lookups_turn = attempt.provider_reference or attempt.send_count > attempt.lookup_count + 1
    if may_send(case, attempt) and not (can_look_up and lookups_turn):
        yield Step(_next_poll(attempt), Do.SEND, attempt)
    elif can_look_up:
        yield Step(_next_lookup(attempt), Do.LOOK_UP, attempt)
    elif not attempt.acknowledged:
        # With no way to ask, a confirmed cancel is the only evidence that we can go and get.
        yield from _void(case, attempt, not_before=landed_by(attempt))
    yield from _escalate(attempt, since=attempt.created_at, acknowledged=attempt.acknowledged)


def _for_hold(case: Case, winner: Attempt) -> Iterator[Step]:
    if case.open_on(winner, CAPTURE, CANCEL):
        return
    assert winner.won_at
    assert winner.hold_expires_at
    if case.payment.capture_mode == Payment.CaptureMode.MANUAL:
        if not winner.warned_of_expiry:
            yield Step(winner.hold_expires_at - timing.HOLD_WARNING, Do.WARN_OF_EXPIRY, winner)
        not_before = winner.won_at if case.in_doubt(winner) else winner.hold_expires_at
        yield from _void(case, winner, not_before=not_before)
    elif case.operations_on(winner, CAPTURE):
        yield from _void(case, winner, not_before=winner.won_at)
    else:
        yield Step(winner.won_at, Do.CAPTURE, winner)


def _for_closed_attempt(case: Case, attempt: Attempt) -> Iterator[Step]:
    if attempt.amount_captured:
        # If giving it back fails, staff decide: we never repeat a refund on our own.
        refunds = case.operations_on(attempt, REFUND)
        tried = any(op.origin == Operation.Origin.SYSTEM and op.failure for op in refunds)
        disputed = any(d.status != d.Status.WON for d in case.disputes_on(attempt))
        if attempt.amount_unrefunded and not tried and not disputed:
            yield Step(attempt.created_at, Do.GIVE_BACK, attempt)
    elif attempt.watch_until and timezone.now() < attempt.watch_until and not attempt.released_at:
        yield from _void(case, attempt, not_before=attempt.created_at)
        if case.provider_of(attempt).can_look_up and not attempt.provider_reference:
            yield Step(_next_watch(attempt), Do.LOOK_UP, attempt)


def _void(case: Case, attempt: Attempt, *, not_before: datetime) -> Iterator[Step]:
    """A cancel is harmless to repeat, so one that fails is tried again, ever more slowly."""
    voids = [op for op in case.operations_on(attempt, CANCEL) if op.origin == op.Origin.SYSTEM]
    if voids and attempt.authorized_at:
        yield from _escalate(attempt, since=max(voids[0].created_at, attempt.authorized_at))
    if case.open_on(attempt, CAPTURE, CANCEL) or not _can_cancel(case, attempt):
        return
    if voids:
        not_before = max(not_before, voids[-1].created_at + timing.watch_delay(len(voids) - 1))
    yield Step(not_before, Do.VOID, attempt)


def _can_cancel(case: Case, attempt: Attempt) -> bool:
    if attempt.provider_reference:
        return True
    draft = case.draft_operation(attempt, CANCEL, case.payment.amount, Operation.Origin.SYSTEM)
    return case.provider_of(attempt).prepare_operation(case.subject(draft)) is not None


def _for_open_operation(case: Case, operation: Operation) -> Iterator[Step]:
    attempt, can_look_up = case.attempt_of(operation), case.provider_of(operation).can_look_up
    # Here the lookup goes first: unlike a resend, it cannot move money.
    lookups_turn = operation.send_count > operation.lookup_count
    if may_send(case, operation) and not (can_look_up and lookups_turn):
        yield Step(_next_poll(operation), Do.SEND, operation)
    elif can_look_up:
        at = _next_watch(operation) if operation.acknowledged else _next_lookup(operation)
        yield Step(at, Do.LOOK_UP, operation)
    elif _repeats_safely(case, operation) and (attempt.is_open or not operation.acknowledged):
        # Its answer may never come, and with no way to ask, a new one is the way to get one.
        tries = case.operations_on(attempt, OperationKind(operation.kind))
        yield Step(
            landed_by(operation) + timing.watch_delay(len(tries) - 1), Do.TRY_AGAIN, operation
        )
    # 3-D Secure has its own deadline, and a cancel with no known hold has no money at stake.
    if attempt.amount_authorized:
        yield from _escalate(
            operation, since=operation.created_at, acknowledged=operation.acknowledged
        )


def _escalate(
    row: Attempt | Operation, *, since: datetime, acknowledged: bool = False
) -> Iterator[Step]:
    if not row.escalated:
        yield Step(since + timing.escalation(acknowledged=acknowledged), Do.ESCALATE, row)


def _next_poll(row: Attempt | Operation) -> datetime:
    if row.called_at is None:
        return row.created_at
    if row.in_flight:
        return row.called_at + timing.lease()
    calls = row.send_count + row.lookup_count
    return row.called_at + timing.poll_delay(calls, age=row.called_at - row.created_at)


def _next_lookup(row: Attempt | Operation) -> datetime:
    # The first lookup after the request must have landed can be conclusive: do not put it off.
    if row.called_at and not row.in_flight and row.called_at < landed_by(row):
        return min(_next_poll(row), landed_by(row))
    return _next_poll(row)


def _next_watch(row: Attempt | Operation) -> datetime:
    return (row.called_at or row.created_at) + timing.watch_delay(row.lookup_count)
