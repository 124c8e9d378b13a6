"""A storefront's POST from key to answer: begin it once, drive it, and say where it stands."""

from collections.abc import Callable

from django.db import IntegrityError

from payments import idempotency, orchestrator, refusals, room, routing, store
from payments.case import Case
from payments.documents import payment_document, refund_document, to_json
from payments.idempotency import Answer
from payments.models import Attempt, IdempotencyKey, Operation, Payment
from payments.models.payment import NOT_CHARGED, Status
from payments.providers.facts import OperationKind

Describe = Callable[[Case, IdempotencyKey], Answer]

# The payment that holds a reference can fail between our clash with it and our look at it.
TRIES_FOR_REFERENCE = 3


@room.giving_back()
def pay(key: IdempotencyKey, checkout: routing.Checkout) -> Answer:
    def begin() -> Answer:
        for _ in range(TRIES_FOR_REFERENCE):
            case = routing.open_payment(key.storefront_id, checkout)
            _bind(key, case, None)
            try:
                case = orchestrator.drive(case, calling=_is_live, checkout=checkout)
            except IntegrityError as error:
                if "one_live_payment_per_order" not in str(error):
                    raise
                _refuse_for_holder(case.payment)
            else:
                return payment_answer(case, key)
        raise refusals.RequestInProgress("Other requests are paying for this order right now.")

    return idempotency.answer_once(
        key, begin=begin, resume=lambda earlier: _resume(earlier, payment_answer, checkout)
    )


def operate(
    key: IdempotencyKey,
    payment: Payment,
    action: Callable[[Case], Operation | None],
    describe: Describe,
) -> Answer:
    def begin() -> Answer:
        case = orchestrator.drive(
            payment.id, lambda case: _bind(key, case, action(case)), calling=_is_live
        )
        return describe(case, key)

    return idempotency.answer_once(
        key, begin=begin, resume=lambda earlier: _resume(earlier, describe)
    )


def payment_answer(case: Case, key: IdempotencyKey) -> Answer:
    payment = case.payment
    held = payment.status == Status.AUTHORIZED and payment.capture_mode == "manual"
    paid = held or payment.status in (Status.CAPTURED, Status.REFUNDED)
    status = 201 if paid else 402 if payment.status in NOT_CHARGED else 202
    return Answer(status, to_json(payment_document(payment)))


def operation_answer(case: Case, key: IdempotencyKey) -> Answer:
    operation = case.call(key.operation_id)
    document = payment_document(case.payment)
    if not isinstance(operation, Operation):  # A cancel that had nothing to send.
        return Answer(201, to_json(document))
    operation = case.in_place_of(operation)
    if operation.kind == OperationKind.REFUND:
        document = refund_document(operation, case.payment.currency)
    done = operation.status == Operation.Status.SUCCEEDED or (
        operation.kind == OperationKind.CANCEL and case.payment.status == Status.CANCELED
    )
    return Answer(201 if done else 202 if case.is_undecided(operation) else 402, to_json(document))


def _resume(
    key: IdempotencyKey, describe: Describe, checkout: routing.Checkout | None = None
) -> Answer:
    assert key.payment_id
    busy = idempotency.is_busy(key)
    # Under the lock, because an answer that becomes final must not come from a torn copy.
    case, answer = store.change(key.payment_id, lambda case: describe(case, key))
    if answer.is_final:
        return answer
    if busy:
        raise refusals.RequestInProgress("The first request under this key is still running.")
    return describe(orchestrator.drive(case, calling=_is_live, checkout=checkout), key)


def _bind(key: IdempotencyKey, case: Case, operation: Operation | None) -> None:
    key.payment_id = case.payment.id
    key.operation_id = operation.id if operation else ""
    case.additions.append(key)


def _is_live(attempt: Attempt) -> bool:
    # Tidying up after closed attempts is for the workers. No shopper should wait for it.
    return not attempt.is_closed


def _refuse_for_holder(rejected: Payment) -> None:
    live = Payment.objects.exclude(status__in=NOT_CHARGED)
    holder = live.filter(storefront_id=rejected.storefront_id, reference=rejected.reference).first()
    if holder and holder.money == rejected.money:
        raise refusals.ReferenceInUse("This order already has a payment.", payment=holder.id)
    if holder:
        detail = f"This order already has a payment of {holder.money}, not {rejected.money}."
        raise refusals.ReferenceConflict(detail, payment=holder.id)
