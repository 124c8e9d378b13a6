"""What Stripe's answer to one POST proves."""

from dataclasses import replace

from payments.providers.attribution import from_reply, other_operation
from payments.providers.facts import (
    Declined,
    Fact,
    Failure,
    FailureCode,
    OperationFailed,
    OperationKind,
    Refused,
    Released,
    Unknown,
)
from payments.providers.fields import Fields, Unreadable
from payments.providers.protocol import Subject
from payments.providers.stripe.declines import declined, describe
from payments.providers.stripe.objects import (
    about_intent,
    intent_facts,
    mode_objection,
    refund_fact,
)
from payments.providers.transport import RawExchange

_HOLD_EXPIRED = {"capture_charge_authorization_expired", "charge_expired_for_capture"}
# These point at an earlier request, which may have been ours and may have worked.
_DONE_BEFORE = {
    "charge_already_captured",
    "idempotency_key_in_use",
    "payment_intent_unexpected_state",
}


def read_reply(exchange: RawExchange, subject: Subject, livemode: bool) -> list[Fact]:
    if no_answer := exchange.no_answer():
        return [no_answer]
    error = exchange.json.child("error")
    try:
        if exchange.status == 200:
            about, facts = exchange.json, _success(exchange.json, subject)
        else:
            about, facts = error.child("payment_intent"), _error(exchange, error, subject)
    except Unreadable as unreadable:
        return [Unknown(reason=f"HTTP {exchange.status}, but {unreadable}")]
    return from_reply(facts, subject, mode_objection(about, livemode))


def _success(body: Fields, subject: Subject) -> list[Fact]:
    if subject.kind is OperationKind.REFUND:
        fact = refund_fact(body)
        objection = other_operation(fact.operation_id, subject) or fact.objection
        return [replace(fact, operation_id=subject.operation_id, objection=objection)]
    facts = intent_facts(body)
    outcome = {OperationKind.CAPTURE: "succeeded", OperationKind.CANCEL: "canceled"}
    if subject.kind and body.text("status") == outcome.get(subject.kind):
        facts[-1] = replace(facts[-1], operation_id=subject.operation_id)
    return facts


def _error(exchange: RawExchange, error: Fields, subject: Subject) -> list[Fact]:
    if not (error.text("type") or error.text("code") or error.text("message")):
        raise Unreadable("the body is not one of Stripe's errors")
    status, code, intent = exchange.status, error.text("code"), error.child("payment_intent")
    replayed = exchange.says("Idempotent-Replayed")
    reason = f"HTTP {status} {describe(error)}"

    if status in (401, 403, 429):
        return [Refused.for_now(reason)]
    if status not in (400, 402, 404):
        stored = replayed or (status == 500 and exchange.says("Stripe-Should-Retry", "false"))
        return [Unknown(reason=reason, stored=stored)]
    if code == "payment_intent_unexpected_state" and intent:
        return intent_facts(intent)
    if code in _DONE_BEFORE or error.text("type") == "idempotency_error":
        return [Unknown(reason=reason)]

    # A 402 and anything replayed is the stored result of the key, whichever send earned it.
    final = replayed or status == 402
    if subject.kind is None:
        return _authorization_error(error, reason, final=final, by_card=status == 402)
    if status == 404 or code == "resource_missing":
        return [Unknown(reason=reason)]  # Our id is real, so the key is another account's.
    expired = code in _HOLD_EXPIRED
    failure = Failure(
        FailureCode.HOLD_EXPIRED if expired else FailureCode.PROVIDER_REFUSED, detail=reason
    )
    if not (final or expired):
        return [Refused(failure=failure)]
    failed = OperationFailed(operation_id=subject.operation_id, kind=subject.kind, failure=failure)
    return [failed, Released(expired=True)] if expired else [failed]


def _authorization_error(error: Fields, reason: str, *, final: bool, by_card: bool) -> list[Fact]:
    intent, code, parameter = error.child("payment_intent"), error.text("code"), error.text("param")
    if intent.text("status") in ("processing", "requires_action", "requires_capture", "succeeded"):
        return intent_facts(intent)

    not_offered = parameter == "currency" or code == "payment_method_unactivated"
    if not_offered or code in ("amount_too_large", "amount_too_small"):
        failure = Failure(FailureCode.NOT_SUPPORTED, detail=reason)
    elif parameter in ("confirmation_token", "customer", "payment_method"):
        failure = Failure(FailureCode.INVALID_PAYMENT_METHOD, detail=reason)
    else:
        failure = Failure(FailureCode.PROVIDER_REFUSED, detail=reason)

    fact: Fact
    if by_card:
        fact = declined(error, intent)
    elif final or intent:
        fact = Declined(failure=failure, may_fail_over=not_offered, may_revive=bool(intent))
    else:
        fact = Refused(failure=failure, may_fail_over=not_offered)
    return about_intent(intent, [fact]) if intent else [fact]
