"""What only staff can do. Like the actions, each decides on a case and leaves sending to the
driver. Their word enters by the same door as a provider's."""

from django.utils import timezone

from payments import door, providers, refusals, standing, timing
from payments.case import Case
from payments.door import authorization, matching, operations
from payments.ids import new_id
from payments.models import Attempt, Operation, Payment, Source
from payments.money import Money
from payments.providers import facts
from payments.providers.facts import Failure, FailureCode, OperationKind


def ask_again(case: Case) -> None:
    """Make everything that a provider could tell us about this payment due now."""
    for row in (*case.attempts, *case.operations):
        if row.is_open and not row.in_flight:
            row.called_at, row.stored_errors = None, 0
    for attempt in case.attempts:
        if attempt.send_count or attempt.provider_reference:
            authorization.ask_for_lookup(case, attempt)


def close_unknown(case: Case, call_id: str, *, happened: bool, reference: str = "") -> door.Verdict:
    """End an undecided attempt or operation on the provider's word, given to a person.

    `reference` is the provider's id for it. Evidence to the contrary still applies later.
    """
    row = case.call(call_id)
    if row is None or not case.is_undecided(row):
        raise refusals.InvalidState("Its outcome is already known.")
    if row.in_flight and row.called_at and timezone.now() < row.called_at + timing.lease():
        raise refusals.InvalidState("The provider is being asked right now. Try again shortly.")
    if isinstance(row, Attempt):
        fact = _word_on_attempt(case, row, happened=happened, reference=reference)
    else:
        fact = _word_on_operation(case, row, happened=happened, reference=reference)
    as_of = row.as_of if isinstance(row, Operation) else None
    verdict = door.apply(case, case.attempt_of(row).provider, [fact], Source.STAFF)
    in_doubt = row is case.in_doubt(case.attempt_of(row))
    if row.is_open or (in_doubt and happened):
        raise refusals.InvalidState(verdict.text)
    row.closed_by_staff = True
    if isinstance(row, Operation):
        row.as_of = as_of  # Our clock must not make the provider's own news look stale.
        if in_doubt:
            operations.announce_failure(case, row)
            standing.update(case)
    return verdict


def _word_on_attempt(case: Case, attempt: Attempt, *, happened: bool, reference: str) -> facts.Fact:
    if not happened:
        failure = Failure(FailureCode.PROVIDER_UNAVAILABLE, True, "Closed by staff.")
        return facts.Declined(attempt_id=attempt.id, failure=failure, may_revive=True)
    reference = attempt.provider_reference or reference
    if not reference:
        raise refusals.InvalidRequest("Give the provider's id for the payment.")
    fact = facts.Authorized(
        attempt_id=attempt.id, payment_reference=reference, money=case.payment.money
    )
    if matching.locate(attempt.provider, [fact]) != [case.payment.id]:
        raise refusals.InvalidRequest("That id belongs to another payment.")
    return fact


def _word_on_operation(
    case: Case, operation: Operation, *, happened: bool, reference: str
) -> facts.Fact:
    kind, money, now = OperationKind(operation.kind), case.money(operation.amount), timezone.now()
    if happened and not operation.is_open:
        operation.provider_reference = ""  # That was the id of the repeat which was refused.
    reference = operation.provider_reference or reference
    if not happened:
        failure = Failure(FailureCode.PROVIDER_REFUSED, True, "Closed by staff.")
        return facts.OperationFailed(operation_id=operation.id, kind=kind, failure=failure)
    if kind is OperationKind.CANCEL:
        return facts.Released(operation_id=operation.id)
    if kind is OperationKind.CONTINUE:
        raise refusals.InvalidState("Close the authorization instead.")
    success = facts.Captured if kind is OperationKind.CAPTURE else facts.Refunded
    return success(operation_id=operation.id, money=money, reference=reference, at=now)


def adopt_charge(
    *,
    storefront_id: int,
    reference: str,
    provider: str,
    payment_reference: str,
    money: Money,
    fulfil: bool,
    charge_reference: str = "",
    capture_reference: str = "",
) -> Case:
    """A payment, not yet stored, for a charge that only the provider knows of.

    With `fulfil` it pays for the order and the storefront is told. Without, its attempt is closed,
    so the driver refunds it. Committing it breaks a constraint if the order is already paid or the
    charge already ours.
    """
    payment = Payment(
        id=new_id("pay"),
        storefront_id=storefront_id,
        reference=reference,
        amount=money.amount,
        currency=money.currency,
        capture_mode=Payment.CaptureMode.AUTOMATIC,
        livemode=providers.named(provider).livemode,
    )
    attempt = Attempt(id=new_id("att"), payment_id=payment.id, provider=provider, position=0)
    case = Case(payment, attempts=[attempt])
    standing.update(case)
    if not fulfil:
        authorization.close(case, attempt, Failure(FailureCode.CANCELED), watch=False)
        standing.update(case)
    found = [
        facts.Authorized(
            attempt_id=attempt.id,
            payment_reference=payment_reference,
            charge_reference=charge_reference,
            money=money,
        ),
        facts.Captured(attempt_id=attempt.id, money=money, reference=capture_reference),
    ]
    door.apply(case, provider, found, Source.STAFF)
    if not fulfil:
        # Staff know already, and "canceled" would mislead a storefront whose order is paid.
        case.additions.clear()
    return case
