"""Facts about whether an attempt holds the shopper's money."""

from dataclasses import asdict

from django.utils import timezone

from payments import agenda, timing
from payments.case import Case
from payments.documents import to_json
from payments.door import operations
from payments.door.verdict import Verdict, applied, early, stale
from payments.models import Attempt, Concern, Operation, Payment, Source
from payments.providers import facts
from payments.providers.facts import CANCEL, CAPTURE, CONTINUE, Failure, FailureCode

_NO_ANSWER = Failure(
    FailureCode.PROVIDER_UNAVAILABLE, retryable=True, detail="The provider never gave an answer."
)


def authorized(case: Case, attempt: Attempt, fact: facts.Authorized) -> Verdict:
    # Webhooks and replies each know different details, and either may come first.
    if fact.card:
        known = {name: value for name, value in (attempt.card or {}).items() if value}
        attempt.card = asdict(fact.card) | known
    attempt.charge_reference = attempt.charge_reference or fact.charge_reference
    attempt.hold_expires_at = fact.expires_at or attempt.hold_expires_at
    if attempt.amount_authorized:
        return stale("Authorized, as we knew.")

    provider, now = case.provider_of(attempt), timezone.now()
    attempt.amount_authorized, attempt.authorized_at = fact.money.amount, now
    attempt.hold_expires_at = attempt.hold_expires_at or attempt.created_at + provider.usual_hold
    if attempt.is_open and not case.operations_on(attempt, CANCEL):
        attempt.win()
        _decided(case, attempt)
        return applied(f"Authorized {fact.money}.")

    if attempt.is_open:  # Our cancel may yet reach it, so it cannot be relied on.
        close(case, attempt, _NO_ANSWER, watch=True)
    if attempt.released_at:
        return applied("It had been authorized, and is already released.")
    attempt.watch_until = now + provider.longest_hold
    _void_now(case, attempt)
    if attempt.closed_by_staff:
        summary = "Staff closed this attempt as not charged, but it was authorized. It is voided."
        case.tell_staff(Concern.Kind.CONTRADICTION, attempt, summary)
    return applied("Authorized after the attempt was closed: a hold to void, not a charge.")


def _void_now(case: Case, attempt: Attempt) -> None:
    if blind := case.open_on(attempt, CANCEL):
        blind.fail(Failure(FailureCode.CANCELED, detail="Replaced now that the hold is known."))
    if case.operations_on(attempt, CANCEL):
        case.open_operation(attempt, CANCEL, case.payment.amount, Operation.Origin.SYSTEM)


def action_required(case: Case, attempt: Attempt, fact: facts.ActionRequired) -> Verdict:
    # Only the answer to a `continue` can bring a second action. Anything else is a replay.
    fresh = not attempt.next_action or case.open_on(attempt, CONTINUE)
    if not attempt.is_open or not fresh or case.operations_on(attempt, CANCEL):
        return stale("The shopper was asked to authenticate, as we knew.")
    attempt.acknowledge()
    expires_at = attempt.action_expires_at or timezone.now() + timing.SHOPPER_WAIT
    attempt.action_expires_at = expires_at
    action = asdict(fact.action) | {"expires_at": to_json(expires_at).strip('"')}
    end_continue(case, attempt)
    if action != attempt.next_action:
        case.news.append(("payment.action_required", None))
    attempt.next_action = action
    case.payment.failover_until = None
    return applied("The shopper must authenticate.")


def acknowledged(attempt: Attempt) -> Verdict:
    if not attempt.is_open:
        return stale()
    attempt.acknowledge()
    attempt.next_action = None
    return applied("The provider is still working on it.")


def declined(case: Case, attempt: Attempt, fact: facts.Declined, source: Source) -> Verdict:
    if not attempt.is_open:
        return stale("Declined, but the attempt was already decided.")
    # Only the provider's own answer is sure to carry the reason and the card network's advice.
    hearsay = source not in (Source.REPLY, Source.LOOKUP)
    failover_until = case.payment.failover_until
    if hearsay and attempt.in_flight and failover_until and timezone.now() < failover_until:
        return early("Declined. The reply will say whether another provider may be tried.")
    attempt.card = attempt.card or (fact.card and asdict(fact.card))
    close(case, attempt, fact.failure, watch=fact.may_revive)
    attempt.may_fail_over = fact.may_fail_over and not hearsay
    return applied(f"Declined ({fact.failure.detail or fact.failure.code}).")


def never_started(case: Case, attempt: Attempt, fact: facts.Untouched) -> Verdict:
    """The provider made the payment, and broke down before it asked the bank."""
    if attempt.acknowledged or fact.at is None or fact.at < agenda.landed_by(attempt):
        return stale()
    close(case, attempt, _NO_ANSWER, watch=True)
    return applied("The provider never asked the bank. The payment will be cancelled.")


def not_found(case: Case, attempt: Attempt, fact: facts.NoSuchPayment) -> Verdict:
    if not attempt.is_open or attempt.provider_reference or attempt.acknowledged:
        return stale("The provider found no such payment.")
    if (fact.at or timezone.now()) < agenda.landed_by(attempt):
        return stale("No such payment so far, but our request could still be on its way.")
    close(case, attempt, _NO_ANSWER, watch=True)
    return applied("The provider has no such payment. It will be voided if it turns up.")


def released(case: Case, attempt: Attempt, fact: facts.Released) -> Verdict:
    if attempt.amount_captured == case.payment.amount and not attempt.released_at:
        return early("Released, which can only be so if the capture has failed.")
    if attempt.released_at or attempt.amount_captured:
        return stale("Nothing more is held, as we knew.")
    capture = case.open_on(attempt, CAPTURE)
    partial = capture and not capture.provider_may_retry and capture.amount < case.payment.amount
    if capture and partial and (capture.acknowledged or fact.remainder_only):
        return early("Released, but perhaps only what our open capture leaves over.")
    doubtful = case.in_doubt(attempt)
    if doubtful and doubtful.amount < case.payment.amount and fact.remainder_only:
        return early("Released, but perhaps only what the capture in doubt leaves over.")
    failure = _why_released(case, attempt, fact)
    if doubtful:
        operations.announce_failure(case, doubtful)
    attempt.released_at = timezone.now()
    if capture:
        operations.fail(case, capture, failure)
    if cancel := case.open_on(attempt, CANCEL):
        cancel.succeed()
    if not attempt.is_closed:
        close(case, attempt, failure, watch=False)
    return applied("The hold has lapsed." if fact.expired else "Cancelled; nothing is held.")


def _why_released(case: Case, attempt: Attempt, fact: facts.Released) -> Failure:
    cancels, doubtful = case.operations_on(attempt, CANCEL), case.in_doubt(attempt)
    is_ours = cancels and cancels[-1].origin == Operation.Origin.SYSTEM
    if not is_ours or (doubtful and doubtful.kind == CANCEL):
        return Failure(FailureCode.HOLD_EXPIRED if fact.expired else FailureCode.CANCELED, True)
    if attempt.is_open:
        return _NO_ANSWER
    manual = case.payment.capture_mode == Payment.CaptureMode.MANUAL
    lapsed = manual and not doubtful
    return Failure(FailureCode.HOLD_EXPIRED if lapsed else FailureCode.CAPTURE_FAILED, True)


def ask_for_lookup(case: Case, attempt: Attempt) -> Verdict:
    if case.provider_of(attempt).can_look_up:
        attempt.stale_since = timezone.now()
    return applied("Something changed; the provider will be asked what.")


def close(case: Case, attempt: Attempt, failure: Failure, *, watch: bool) -> None:
    """End an attempt for good. With `watch`, whatever it later turns out to hold is voided."""
    called_off = (FailureCode.CANCELED, FailureCode.ABANDONED, FailureCode.HOLD_EXPIRED)
    if attempt.won_at or failure.code in called_off:
        attempt.cancel(failure)
    else:
        attempt.fail(failure)
    if watch and attempt.send_count:
        attempt.watch_until = timezone.now() + case.provider_of(attempt).longest_hold
    _decided(case, attempt)


def end_continue(case: Case, attempt: Attempt) -> None:
    """A `continue` has done its job once the provider has answered, whatever the answer."""
    if step := case.open_on(attempt, CONTINUE):
        step.succeed()


def _decided(case: Case, attempt: Attempt) -> None:
    attempt.lookup_count = 0
    attempt.escalated = False
    end_continue(case, attempt)
    if case.provider_of(attempt).can_look_up:
        twins = agenda.next_look_for_twins(attempt, after=attempt.created_at)
        attempt.stale_since = twins or attempt.stale_since
