"""The one driver. Requests, workers and the admin all move a payment on by calling `drive`.

Commit the intent, call, commit the answer. The answer to one call and the intent of the next share
a commit, and no transaction, lock or database connection is held in between.
"""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from django.utils import timezone

from payments import agenda, calls, room, routing, standing, store, timing, tracing
from payments.agenda import Do, Step
from payments.case import Case
from payments.door import authorization, operations
from payments.models import Attempt, Concern, Operation, Source
from payments.providers.facts import Failure, FailureCode, OperationKind

Decision = Callable[[Case], object]


@room.giving_back()
def drive(
    payment: Case | str,
    first: Decision | None = None,
    *,
    calling: Callable[[Attempt], bool] = lambda attempt: True,
    checkout: routing.Checkout | None = None,
) -> Case:
    """Take every step that is due, until the payment has to wait or the deadline passes.

    `first` is committed before anything is sent. Calls are made only for the attempts that
    `calling` picks; the rest fall to the workers. With `checkout`, a payment may fail over.
    """
    tracing.payment_id.set(payment if isinstance(payment, str) else payment.payment.id)
    deadline = timezone.now() + timing.request_deadline()

    def turn(decide: Decision | None, case: Case) -> calls.Call | None:
        if decide:
            decide(case)
        in_time = timezone.now() < deadline
        if checkout and in_time:
            routing.fail_over(case, checkout)
        return _next_call(case, lambda attempt: in_time and calling(attempt))

    case, call = store.change(payment, partial(turn, first))
    while call:
        reply = calls.make(call)
        case, call = store.change(case, partial(turn, partial(calls.record, call, reply)))
    return case


def _next_call(case: Case, calling: Callable[[Attempt], bool]) -> calls.Call | None:
    """Take the due steps that need no provider, then claim the first that does."""
    while True:
        steps = sorted(agenda.steps(case), key=lambda step: step.at)
        now = timezone.now()
        due = [step for step in steps if step.at <= now]
        local = next((step for step in due if step.do not in (Do.SEND, Do.LOOK_UP)), None)
        if local is None:
            break
        _take(case, local)
        standing.update(case)
    for step in due:
        if calling(case.attempt_of(step.row)):
            return calls.claim(case, step.row, send=step.do is Do.SEND)
    return None


def _take(case: Case, step: Step) -> None:
    attempt, amount = case.attempt_of(step.row), case.payment.amount
    ours = Operation.Origin.SYSTEM
    match step.do:
        case Do.CAPTURE:
            case.open_operation(attempt, OperationKind.CAPTURE, amount, ours)
        case Do.VOID:
            if doubtful := case.in_doubt(attempt):
                why = f"Voiding the hold: an earlier send of the {doubtful.kind} could still land."
                case.note(Source.SYSTEM, why)
            case.open_operation(attempt, OperationKind.CANCEL, amount, ours)
        case Do.TRY_AGAIN:
            assert isinstance(step.row, Operation)
            operations.try_again(case, step.row, "The provider never said how it ended.")
        case Do.GIVE_BACK:
            case.open_operation(attempt, OperationKind.REFUND, attempt.amount_unrefunded, ours)
        case Do.ABANDON:
            authorization.close(case, attempt, Failure(FailureCode.ABANDONED, True), watch=True)
            case.note(Source.SYSTEM, "Cancelled: the shopper did not finish authenticating.")
        case Do.STOP_FAILOVER:
            case.payment.failover_until = None
        case Do.WARN_OF_EXPIRY:
            attempt.warned_of_expiry = True
            case.news.append(("payment.hold_expiring", None))
        case Do.ESCALATE:
            _escalate(case, step.row)
        case Do.SEND | Do.LOOK_UP:
            raise ValueError("A call is claimed, not taken.")
        case _:
            assert_never(step.do)


def _escalate(case: Case, row: Attempt | Operation) -> None:
    row.escalated = True
    provider = case.attempt_of(row).provider
    if row.is_open:
        what = row.kind if isinstance(row, Operation) else "authorization"
        kind, summary = Concern.Kind.UNKNOWN_OUTCOME, f"{provider} has not told us how this {what}"
        case.tell_staff(kind, row, f"{summary} ended. We keep trying to find out.")
    else:
        summary = f"{provider} has not confirmed the release of this hold. We keep trying."
        doubtful = case.in_doubt(case.attempt_of(row))
        about = doubtful.id if doubtful else ""
        case.tell_staff(Concern.Kind.HOLD_NOT_RELEASED, row, summary, about=about)
