"""Calls that brought no answer about the payment itself."""

from payments.case import Case
from payments.door import operations
from payments.door.verdict import Verdict, applied, stale
from payments.models import Attempt, Source
from payments.providers.facts import Failure, FailureCode, NeverLeft, Refused, Unknown


def unanswered(
    case: Case, attempt: Attempt, fact: Unknown | NeverLeft | Refused, source: Source
) -> Verdict:
    row = case.call(fact.operation_id) or attempt
    reason = fact.failure.detail if isinstance(fact, Refused) else fact.reason
    if source is not Source.REPLY:
        return stale(f"No answer ({reason}).")
    if not row.is_open or row.acknowledged:
        return stale(f"No answer ({reason}), but we have heard from the provider since.")

    # Being turned away now says nothing about an earlier send, which may have gone through.
    if isinstance(fact, Unknown) or row.send_count > 1:
        stored = isinstance(fact, Unknown) and fact.stored
        row.stored_errors = row.stored_errors + 1 if stored else 0
        if row.status == "pending":
            row.mark_unknown()
        return applied(f"Outcome unknown ({reason}).")

    if isinstance(row, Attempt):
        if row.provider_reference:
            return stale(f"Turned away ({reason}), yet the provider has this payment.")
        unavailable = Failure(FailureCode.PROVIDER_UNAVAILABLE, retryable=True, detail=reason)
        row.fail(fact.failure if isinstance(fact, Refused) else unavailable)
        row.may_fail_over = isinstance(fact, NeverLeft) or fact.may_fail_over
        return applied(f"Certainly not charged ({reason}).")
    # A capture or refund is still wanted once the provider is back.
    if isinstance(fact, NeverLeft) or fact.temporary:
        return applied(f"Not carried out ({reason}); it will be sent again.")
    operations.fail(case, row, fact.failure)
    return applied(f"Refused ({reason}).")
