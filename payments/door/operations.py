"""Facts about captures, cancels and refunds, whether we asked for them or not."""

from datetime import datetime

from payments import agenda
from payments.case import Case
from payments.door.matching import operation_for
from payments.door.verdict import Objection, Verdict, applied, early, stale
from payments.models import Attempt, Concern, Operation, Payment, Source
from payments.money import Money
from payments.providers import facts
from payments.providers.facts import CANCEL, CAPTURE, REFUND, Failure, FailureCode, OperationKind

SUCCEEDED, FAILED = Operation.Status.SUCCEEDED, Operation.Status.FAILED
_CAPTURED_FIRST = Failure(FailureCode.PROVIDER_REFUSED, detail="It was captured first.")


def acknowledged(case: Case, attempt: Attempt, fact: facts.Acknowledged) -> Verdict:
    assert fact.kind
    operation = _identify(case, attempt, fact.kind, fact.operation_id, fact.reference, fact.money)
    if operation is None and fact.kind is REFUND and fact.money:
        if fact.money.amount > attempt.amount_unrefunded:
            return early("A refund is queued for more than we know to be left.")
        operation = _add(case, attempt, REFUND, fact.money, fact.reference)
    if operation is None or not operation.is_open or operation.acknowledged:
        return stale()
    operation.acknowledge()
    return applied(f"The provider has queued the {fact.kind}.")


def captured(case: Case, attempt: Attempt, fact: facts.Captured) -> Verdict:
    money = fact.money
    if not fact.reference and money.amount == attempt.amount_captured:
        return stale("Captured, as we knew.")
    if attempt.is_open:
        return early("Captured, but we have not heard of the authorization yet.")
    capture = _capture_for(case, attempt, fact)
    if capture and (old_news := _known_success(capture, fact.at)):
        return old_news
    total = attempt.amount_captured + money.amount
    if total > case.payment.amount or (attempt.amount_captured and not fact.reference):
        known = case.money(attempt.amount_captured)
        reason = f"The provider reports a capture of {money}, with {known} captured before."
        raise Objection(Concern.Kind.AMOUNT_DIFFERS, reason)

    attempt.amount_authorized = case.payment.amount  # A closed attempt may not have heard.
    doubtful = case.in_doubt(attempt)
    capture = capture or _add_capture(case, attempt, fact)
    if doubtful and (doubtful.kind, doubtful.amount) == (CAPTURE, money.amount):
        doubtful.replaced_by = capture.id  # An earlier send of it, so no revival to tell of.
    _succeed(case, capture, fact.at)
    # A capture that has a reference of its own at the provider will get its own answer.
    overtaken = case.open_on(attempt, CAPTURE, CANCEL)
    if overtaken and not (overtaken.kind == CAPTURE and fact.reference):
        overtaken.fail(_CAPTURED_FIRST)
    if attempt.is_closed:
        summary = f"{money} was captured on an attempt that we had closed. It is being refunded."
        case.tell_staff(Concern.Kind.LATE_CAPTURE, attempt, summary, at_stake=money)
        return applied(summary)
    if case.payment.capture_mode == Payment.CaptureMode.AUTOMATIC and total < case.payment.amount:
        summary = f"Only {money} of {case.payment.money} was captured, at the provider."
        shortfall = case.money(case.payment.amount - total)
        case.tell_staff(Concern.Kind.AMOUNT_DIFFERS, attempt, summary, at_stake=shortfall)
    return applied(f"Captured {money}.")


def _capture_for(case: Case, attempt: Attempt, fact: facts.Captured) -> Operation | None:
    named = _identify(case, attempt, CAPTURE, fact.operation_id, fact.reference, fact.money)
    if named and not named.replaced_by:
        return named
    # Whoever asked for it, a capture of the very amount that we expect is the one we expect.
    for capture in case.operations_on(attempt, CAPTURE):
        expected = capture.status != FAILED and not capture.provider_reference
        if expected and capture.amount == fact.money.amount:
            capture.provider_reference = fact.reference
            return capture
    return named


def _add_capture(case: Case, attempt: Attempt, fact: facts.Captured) -> Operation:
    capture = _add(case, attempt, CAPTURE, fact.money, fact.reference)
    for ours in case.operations_on(attempt, CAPTURE):
        if ours.closed_by_staff and ours.amount == capture.amount:
            _tell_of_revival(case, ours)
        # The provider forgot the key and ran ours twice, and the run that we knew of came second.
        if ours.id == fact.operation_id and ours.status != SUCCEEDED:
            if ours.is_open:
                ours.fail(_CAPTURED_FIRST)
            ours.replaced_by = capture.id
    return capture


def refunded(case: Case, attempt: Attempt, fact: facts.Refunded) -> Verdict:
    money = fact.money
    refund = _identify(case, attempt, REFUND, fact.operation_id, fact.reference, money)
    if refund and (old_news := _known_success(refund, fact.at)):
        return old_news
    if refund is None and not fact.operation_id and _may_be_ours(case, attempt, money):
        return early("A refund that may be the one whose reply we are still waiting for.")
    if not (refund and refund.is_open) and money.amount > attempt.amount_unrefunded:
        # News of the capture, or of another refund's failure, may still make room.
        summary = f"The provider refunded {money}, which is more than we know to be left."
        if attempt.amount_captured and not attempt.amount_reserved:
            kind = Concern.Kind.AMOUNT_DIFFERS
            case.tell_staff(kind, attempt, summary, about=fact.reference, at_stake=money)
        return early(summary)
    if refund is None:
        refund = _add(case, attempt, REFUND, money, fact.reference)
        ours = case.call(fact.operation_id)
        if isinstance(ours, Operation) and ours.status == FAILED:
            _tell_of_revival(case, ours)
        elif ours:
            summary = f"The provider paid the refund {fact.operation_id} a second time."
            case.tell_staff(Concern.Kind.DUPLICATE_REFUND, refund, summary)
    _succeed(case, refund, fact.at)
    if not attempt.is_closed:
        case.news.append(("refund.succeeded", refund))
    flag_double_repayment(case, attempt)
    return applied(f"Refunded {money}.")


def _may_be_ours(case: Case, attempt: Attempt, money: Money) -> bool:
    return any(
        op.is_open and op.send_count and op.amount == money.amount and agenda.may_send(case, op)
        for op in case.operations_on(attempt, REFUND)
    )


def failed(case: Case, attempt: Attempt, fact: facts.OperationFailed, source: Source) -> Verdict:
    kind, failure = fact.kind, fact.failure
    operation = _identify(case, attempt, kind, fact.operation_id, fact.reference, fact.money)
    if operation is None and kind is CANCEL and not fact.operation_id:
        # A cancel that went by the attempt's id is answered under that id.
        waiting = case.open_on(attempt, CANCEL)
        operation = waiting if waiting and not waiting.provider_reference else None
    if operation is None and fact.reverses and fact.money and fact.reference:
        if (wait := _no_place_for(case, attempt, fact)) is not None:
            return wait
        # It needs a row, or news of its success that is still on the way would be booked.
        operation = _add(case, attempt, kind, fact.money, fact.reference)
    if operation is None or not _is_fresh_failure(operation, fact):
        return stale(f"The {kind} failed, which changes nothing now.")
    if fact.hold_was_spent and _may_have_spent_hold(case, operation):
        return early(f"The {kind} found the hold used up, perhaps by an earlier send of its own.")

    undone = operation.status == SUCCEEDED
    if undone and kind is CAPTURE and operation.amount > attempt.amount_unrefunded:
        if operation.amount <= attempt.amount_unrefunded + attempt.amount_reserved:
            return early("The capture failed, but a refund of it is still open.")
        reason = "The capture failed at the provider after part of it had been refunded."
        raise Objection(Concern.Kind.CAPTURE_FAILED, reason)
    if fact.reverses:
        operation.as_of = fact.at
    if operation.status == FAILED:
        return stale(f"The {kind} failed, as we knew.")

    text = f"The {kind} failed ({failure.detail or failure.code})."
    rival = kind is CAPTURE and case.open_on(attempt, CAPTURE, CANCEL) not in (None, operation)
    if fact.provider_may_retry and not rival:
        text += " The provider may retry it by itself, so it is not sent again."
        operation.await_providers_retry(failure)
        operation.escalated = True
        announce_failure(case, operation)
    else:
        fail(case, operation, failure)
    if undone or (fact.reverses and source is not Source.REPLY):
        concern = Concern.Kind.CAPTURE_FAILED if kind is CAPTURE else Concern.Kind.REFUND_FAILED
        case.tell_staff(concern, operation, text, about=str(fact.at))
    return applied(text)


def _may_have_spent_hold(case: Case, operation: Operation) -> bool:
    """Under a new or forgotten key, a repeat runs anew and is refused. Our own steps can be put
    right afterwards, but an answer that someone is waiting for is final."""
    is_awaited = operation.is_open and operation.is_awaited
    is_captured = case.attempt_of(operation).amount_captured
    return is_awaited and case.is_repeat(operation) and not is_captured


def _no_place_for(case: Case, attempt: Attempt, fact: facts.OperationFailed) -> Verdict | None:
    assert fact.money
    if attempt.is_open:
        return early(f"A {fact.kind} failed, but we have not heard of the authorization yet.")
    reserves = fact.kind is REFUND and fact.provider_may_retry
    if reserves and fact.money.amount > attempt.amount_unrefunded:
        return early("A refund may be retried for more than we know to be left.")
    return None


def untouched(case: Case, attempt: Attempt, fact: facts.Untouched) -> Verdict:
    """A payment can be captured or cancelled only once, so unlike a refund, one that cannot be
    resent and has visibly not happened is safe to try under a new key."""
    stuck = case.open_on(attempt, CAPTURE, CANCEL)
    if not stuck or stuck.acknowledged or agenda.may_send(case, stuck):
        return stale()
    if fact.at is None or fact.at < agenda.landed_by(stuck):
        return stale()
    try_again(case, stuck, "The provider never carried it out.")
    sequel = ", and will be sent under a new key" if stuck.replaced_by else ""
    return applied(f"The {stuck.kind} never happened{sequel}.")


def try_again(case: Case, stuck: Operation, why: str) -> None:
    attempt, kind = case.attempt_of(stuck), OperationKind(stuck.kind)
    failure = Failure(FailureCode.PROVIDER_UNAVAILABLE, True, why)
    # The agenda repeats our own cancels by itself, for as long as they can be sent.
    is_void = kind is CANCEL and stuck.origin == Operation.Origin.SYSTEM
    if is_void or len(case.operations_on(attempt, kind)) >= agenda.TRIES:
        fail(case, stuck, failure)
    else:
        stuck.fail(failure)
        stuck.replaced_by = case.open_operation(attempt, kind, stuck.amount, stuck.origin).id


def fail(case: Case, operation: Operation, failure: Failure) -> None:
    operation.fail(failure)
    attempt = case.attempt_of(operation)
    if operation is case.in_doubt(attempt):
        attempt.escalated = False  # Staff may have ended an earlier doubt about this hold.
        return
    announce_failure(case, operation)
    if operation.kind == REFUND and operation.origin == Operation.Origin.SYSTEM:
        summary = "Money captured on a closed attempt could not be given back."
        case.tell_staff(Concern.Kind.REFUND_FAILED, operation, summary)


def flag_double_repayment(case: Case, attempt: Attempt) -> None:
    repaid = sum(op.amount for op in case.operations_on(attempt, REFUND) if op.status != FAILED)
    for dispute in case.disputes_on(attempt):
        if repaid and dispute.status != dispute.Status.WON:
            case.tell_staff(
                Concern.Kind.REFUND_AND_DISPUTE,
                attempt,
                f"{case.money(repaid)} was refunded and the payment is also disputed, "
                "so the shopper may be repaid twice.",
                about=dispute.id,
                at_stake=case.money(min(repaid, dispute.amount)),
            )


def announce_failure(case: Case, operation: Operation) -> None:
    if case.attempt_of(operation).is_closed:
        return
    # When our own capture is refused, the storefront hears how the payment ends instead.
    if operation.kind == CAPTURE and (operation.as_of or not operation.is_automatic_capture):
        case.news.append(("payment.capture_failed", None))
    elif operation.kind == REFUND:
        # Told "failed", a shop would refund again while the provider is retrying the first.
        case.news.append((f"refund.{operation.status}", operation))


def _identify(
    case: Case,
    attempt: Attempt,
    kind: OperationKind,
    operation_id: str,
    reference: str,
    money: Money | None,
) -> Operation | None:
    operation = operation_for(case, attempt, kind, operation_id=operation_id, reference=reference)
    if operation and money and kind is not CANCEL and money.amount != operation.amount:
        reason = f"The provider reports {money} for our {kind} of {case.money(operation.amount)}."
        raise Objection(Concern.Kind.AMOUNT_DIFFERS, reason)
    if operation and reference:
        operation.provider_reference = reference
    return operation


def _add(
    case: Case, attempt: Attempt, kind: OperationKind, money: Money, reference: str
) -> Operation:
    operation = case.draft_operation(attempt, kind, money.amount, Operation.Origin.PROVIDER)
    operation.provider_reference = reference
    case.operations.append(operation)
    return operation


def _known_success(operation: Operation, at: datetime | None) -> Verdict | None:
    if operation.as_of and (at is None or at <= operation.as_of):
        return stale(f"Older news of the {operation.kind}.")
    if operation.status != SUCCEEDED:
        return None
    operation.as_of = at  # So that a reversal from before this success is known to be stale.
    return stale(f"The {operation.kind} succeeded, as we knew.")


def _is_fresh_failure(operation: Operation, fact: facts.OperationFailed) -> bool:
    if operation.status == SUCCEEDED and not (fact.reverses or operation.closed_by_staff):
        return False
    if operation.as_of is None or fact.at is None:
        return True
    return fact.at > operation.as_of or (fact.at == operation.as_of and not operation.failure)


def _tell_of_revival(case: Case, operation: Operation) -> None:
    # Nobody was told that our own capture had failed, so nobody can have acted on it.
    unseen = operation.is_automatic_capture and not operation.closed_by_staff
    if operation.status == FAILED and not operation.replaced_by and not unseen:
        summary = f"A {operation.kind} that we had as failed went through after all."
        case.tell_staff(Concern.Kind.CONTRADICTION, operation, summary)


def _succeed(case: Case, operation: Operation, at: datetime | None) -> None:
    _tell_of_revival(case, operation)
    operation.succeed()
    operation.as_of = at
    operation.replaced_by = ""
