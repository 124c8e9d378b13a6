"""Finds the payment, attempt and operation that a fact is about. Only ids count, never amounts
or order references, which two different payments can share."""

from collections.abc import Sequence

from django.db.models import Q
from django.utils import timezone

from payments.case import Case
from payments.door.verdict import Objection
from payments.ids import new_id
from payments.models import Attempt, Concern, Dispute, Operation
from payments.providers import facts
from payments.providers.facts import Fact, Failure, FailureCode, OperationKind

# Facts whose `payment_reference` is beyond doubt the id of a payment at the provider.
_NAMING = (
    facts.Authorized,
    facts.ActionRequired,
    facts.Declined,
    facts.Released,
    facts.Captured,
    facts.Changed,
    facts.Untouched,
    facts.Acknowledged,
)


def locate(provider: str, news: Sequence[Fact]) -> list[str | None]:
    """The id of each fact's payment, or None if it is not ours. At most three queries."""
    found: dict[str, str] = {}

    def payment_of(fact: Fact) -> str | None:
        dispute = fact.reference if isinstance(fact, facts.Disputed) else ""
        names = (dispute, fact.payment_reference, fact.attempt_id, fact.operation_id)
        return next((found[name] for name in names if name and name in found), None)

    references = {fact.payment_reference for fact in news} - {""}
    attempts = Attempt.objects.filter(
        Q(pk__in={fact.attempt_id for fact in news} - {""})
        | Q(provider_reference__in=references) & ~Q(provider_reference=""),
        provider=provider,
    )
    for pk, reference, payment_id in attempts.values_list("pk", "provider_reference", "payment"):
        found[pk] = found[reference] = payment_id
    if missing := [fact for fact in news if not payment_of(fact)]:
        operations = Operation.objects.filter(pk__in={f.operation_id for f in missing} - {""})
        disputes = Dispute.objects.filter(
            provider_reference__in={f.reference for f in missing if isinstance(f, facts.Disputed)}
        )
        found.update(operations.filter(attempt__provider=provider).values_list("pk", "payment"))
        found.update(
            disputes.filter(attempt__provider=provider).values_list("provider_reference", "payment")
        )
    return [payment_of(fact) for fact in news]


def named_attempt(case: Case, provider: str, fact: Fact) -> Attempt | None:
    attempts = {attempt.id: attempt for attempt in case.attempts if attempt.provider == provider}
    ids = [
        *(d.attempt_id for d in case.disputes if _is_about(d, fact)),
        *(a.id for a in attempts.values() if "" != a.provider_reference == fact.payment_reference),
        fact.attempt_id,
        *(op.attempt_id for op in case.operations if op.id == fact.operation_id),
    ]
    return next((attempts[pk] for pk in ids if pk in attempts), None)


def _is_about(dispute: Dispute, fact: Fact) -> bool:
    return isinstance(fact, facts.Disputed) and dispute.provider_reference == fact.reference


def check(case: Case, fact: Fact) -> None:
    """Object to what cannot be true of this payment, before any of it is believed."""
    if fact.objection:
        raise Objection(Concern.Kind.UNTRUSTED_NEWS, fact.objection)
    money, ours = getattr(fact, "money", None), case.payment.money
    # A dispute can be for any amount, and a cancel's amount means nothing.
    if money is None or isinstance(fact, facts.Disputed) or _kind(fact) is OperationKind.CANCEL:
        return
    least = ours.amount if isinstance(fact, facts.Authorized) else 1
    if money.currency != ours.currency or not least <= money.amount <= ours.amount:
        raise Objection(
            Concern.Kind.AMOUNT_DIFFERS, f"The provider reports {money} on a payment of {ours}."
        )


def _kind(fact: Fact) -> OperationKind | None:
    return getattr(fact, "kind", None)


def attempt_for(case: Case, named: Attempt, fact: Fact) -> Attempt | None:
    """An attempt stands for exactly one payment at the provider: the first that we hear of."""
    reference = fact.payment_reference
    if reference in ("", named.provider_reference) or isinstance(fact, facts.Disputed):
        return named
    if not isinstance(fact, _NAMING) or _kind(fact):
        return named if fact.operation_id or not named.provider_reference else None
    if named.provider_reference:
        return _add_twin(case, named, reference)
    named.provider_reference = reference
    # A cancel that had no reference to go by may have missed it.
    named.released_at = None
    # Its watch ends with this reference, but a resend may have made another.
    if named.is_closed and named.send_count > 1 and case.provider_of(named).can_look_up:
        named.stale_since = named.stale_since or timezone.now()
    return named


def _add_twin(case: Case, original: Attempt, reference: str) -> Attempt:
    """The provider ran one request twice. The second is born closed, so that it gets voided."""
    twin = Attempt(
        id=new_id("att"),
        payment_id=case.payment.id,
        provider=original.provider,
        provider_reference=reference,
        watch_until=timezone.now() + case.provider_of(original).longest_hold,
    )
    twin.cancel(Failure(FailureCode.CANCELED, detail=f"A second payment under {original.id}."))
    case.attempts.append(twin)
    return twin


def operation_for(
    case: Case, attempt: Attempt, kind: OperationKind, *, operation_id: str, reference: str
) -> Operation | None:
    """Likewise an operation stands for one object at the provider."""
    candidates = case.operations_on(attempt, kind)
    for operation in candidates:
        if reference and operation.provider_reference == reference:
            return operation
    for operation in candidates:
        if operation.id == operation_id and not (reference and operation.provider_reference):
            return operation
    return None
