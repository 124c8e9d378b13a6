"""The one door for state. Replies, webhooks, lookups, reports and staff all bring facts to `apply`.

It changes the case in memory only. The caller commits the change together with its evidence.
"""

from collections.abc import Iterable

from payments import standing
from payments.case import Case
from payments.door import authorization, disputes, matching, operations, sends
from payments.door.verdict import Objection, Result, Verdict, early, stale
from payments.models import Attempt, Concern, Source
from payments.providers import facts

__all__ = ["Result", "Verdict", "apply"]


def apply(case: Case, provider: str, news: Iterable[facts.Fact], source: Source) -> Verdict:
    """Apply facts that arrived together, in order. After one that is doubtful, none is believed."""
    verdicts = []
    for fact in news:
        verdicts.append(_apply_one(case, provider, fact, source))
        standing.update(case)
        if verdicts[-1].result is Result.DOUBTED:
            break
    return Verdict.of(verdicts)


def _apply_one(case: Case, provider: str, fact: facts.Fact, source: Source) -> Verdict:
    named = matching.named_attempt(case, provider, fact)
    if named is None:
        return stale("Not about any attempt at this provider.")
    try:
        matching.check(case, fact)
        attempt = matching.attempt_for(case, named, fact)
        if attempt is None:
            return early("About a provider payment that we have not heard of yet.")
        verdict = _dispatch(case, attempt, fact, source)
    except Objection as objection:
        return objection.report(case, named, fact)
    if verdict.result is Result.EARLY and source is Source.WEBHOOK and not attempt.in_flight:
        authorization.ask_for_lookup(case, attempt)
    return verdict


def _dispatch(case: Case, attempt: Attempt, fact: facts.Fact, source: Source) -> Verdict:
    match fact:
        case facts.Unknown() | facts.NeverLeft() | facts.Refused():
            return sends.unanswered(case, attempt, fact, source)
        case facts.Authorized():
            return authorization.authorized(case, attempt, fact)
        case facts.ActionRequired():
            return authorization.action_required(case, attempt, fact)
        case facts.Acknowledged(kind=None | facts.OperationKind.CONTINUE):
            return authorization.acknowledged(attempt)
        case facts.Declined():
            return authorization.declined(case, attempt, fact, source)
        case facts.Released():
            return authorization.released(case, attempt, fact)
        case facts.NoSuchPayment():
            return authorization.not_found(case, attempt, fact)
        case facts.Untouched() if attempt.is_open:
            return authorization.never_started(case, attempt, fact)
        case facts.Changed():
            return authorization.ask_for_lookup(case, attempt)
        case facts.Acknowledged():
            return operations.acknowledged(case, attempt, fact)
        case facts.Captured():
            return operations.captured(case, attempt, fact)
        case facts.Refunded():
            return operations.refunded(case, attempt, fact)
        case facts.OperationFailed():
            return operations.failed(case, attempt, fact, source)
        case facts.Untouched():
            return operations.untouched(case, attempt, fact)
        case facts.Disputed():
            return disputes.disputed(case, attempt, fact)
    raise Objection(Concern.Kind.UNTRUSTED_NEWS, f"No rule reads a {type(fact).__name__}.")
