"""Reads and writes cases.

A change touches up to eight tables, and the ORM would spend a round trip and a compiled query on
each. So both ways are hand-written SQL, in one round trip: four SELECTs, or one call of the
function in `writers`. The models still define every column, constraint and trigger.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, TypeVar

import orjson
from django.db import OperationalError, connection, models, transaction
from psycopg.errors import SerializationFailure

from payments import agenda, writers
from payments.case import Case
from payments.models import Attempt, Dispute, Operation, Payment
from payments.models.calls import OPEN

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)
Row = dict[str, Any]

# One commit can take a payment through several states, and the database checks each step.
_PASS_THROUGH = "UPDATE payments_payment SET status = %s, revision = %s WHERE id = %s"


class Outdated(Exception):
    """Someone else changed the payment after this copy was read. Nothing was written."""


def load(payment_id: str, *, lock: bool = False) -> Case:
    return load_many([payment_id], lock=lock)[payment_id]


def load_many(payment_ids: Collection[str], *, lock: bool = False) -> dict[str, Case]:
    """Without the lock a copy may be outdated, even torn. `commit` refuses such a copy."""
    if not payment_ids:
        return {}
    with connection.cursor() as cursor:
        cursor.execute(_reading(lock=lock), {"ids": list(payment_ids)})
        cases = {payment.id: Case(payment) for payment in _next_rows(cursor, Payment)}
        for attempt in _next_rows(cursor, Attempt):
            cases[attempt.payment_id].attempts.append(attempt)
        for operation in _next_rows(cursor, Operation):
            cases[operation.payment_id].operations.append(operation)
        for dispute in _next_rows(cursor, Dispute):
            cases[dispute.payment_id].disputes.append(dispute)
    for case in cases.values():
        case.stored = _snapshot(case)
    return cases


def change(target: Case | str, decide: Callable[[Case], T]) -> tuple[Case, T]:
    """Let `decide` change a payment, and commit that.

    Given a case, it tries the copy in hand, which costs no read. If that copy turns out to be
    outdated, or only an id was given, it locks the payment and decides on the present state.
    """
    if isinstance(target, Case):
        try:
            result = decide(target)
            commit([target])
        except Outdated:
            target = target.payment.id
        else:
            return target, result
    with transaction.atomic():
        case = load(target, lock=True)
        result = decide(case)
        commit([case])
    return case, result


def commit(cases: Iterable[Case]) -> None:
    """Write all that changed, with its evidence, its events and its next due time, or nothing."""
    statements: list[str] = []
    params: list[Any] = []
    rows: dict[type[models.Model], list[Row]] = defaultdict(list)
    written: dict[Case, dict[str, Row]] = {}
    for case in cases:
        _schedule(case)
        payment, present = case.payment, _snapshot(case)
        if present == case.stored and not case.additions:
            continue
        for status in case.states[:-1] if payment.id in case.stored else []:
            payment.revision += 1
            statements.append(_PASS_THROUGH)
            params += [status, payment.revision, payment.id]
        payment.revision = present[payment.id]["revision"] = payment.revision + 1
        for row in case.rows():
            if present[row.id] != case.stored.get(row.id):
                rows[type(row)].append(present[row.id])
        for addition in case.additions:
            rows[type(addition)].append(_values(addition))
        written[case] = present
    # Unique indexes are checked row by row: what closes must make room before the next opens.
    rows[Operation].sort(key=lambda row: row["status"] in OPEN)
    if batches := {model: batch for model, batch in rows.items() if batch}:
        params += [orjson.dumps(batch).decode() for batch in batches.values()]
        _execute([*statements, writers.statement(batches)], params)
    for case, present in written.items():
        case.stored = present
        case.additions.clear()
        case.states.clear()


@cache
def _reading(*, lock: bool) -> str:
    """Each statement sees what was committed when it begins: all but the first, under the lock."""

    def select(model: type[models.Model], rest: str) -> str:
        columns = ", ".join(f'"{field.column}"' for field in model._meta.concrete_fields)
        return f"SELECT {columns} FROM {model._meta.db_table} WHERE {rest}"

    # Locking in the order of ids keeps two batches from deadlocking.
    locking = "FOR NO KEY UPDATE" if lock else ""
    payments = select(Payment, f"id = ANY(%(ids)s) ORDER BY id {locking}")
    belonging = "payment_id = ANY(%(ids)s) ORDER BY created_at, id"
    return ";".join([payments, *(select(m, belonging) for m in (Attempt, Operation, Dispute))])


def _next_rows(cursor: Any, model: type[M]) -> list[M]:
    # Django has the driver leave JSON as text.
    is_json = [isinstance(field, models.JSONField) for field in model._meta.concrete_fields]
    rows = [
        model(*(orjson.loads(v) if j and v else v for v, j in zip(row, is_json, strict=True)))
        for row in cursor.fetchall()
    ]
    cursor.nextset()
    return rows


def _schedule(case: Case) -> None:
    payment = case.payment
    step = min(agenda.steps(case), key=lambda step: step.at, default=None)
    payment.due_at = step and step.at
    payment.due_provider = case.attempt_of(step.row).provider if step else ""
    if not any(row.in_flight for row in (*case.attempts, *case.operations)):
        payment.crashes = 0


def _execute(statements: list[str], params: list[Any]) -> None:
    # PostgreSQL runs the statements of one message as one transaction.
    try:
        with connection.cursor() as cursor:
            cursor.execute(";".join(statements), params)
    except OperationalError as error:
        if isinstance(error.__cause__, SerializationFailure):
            raise Outdated from error
        raise


def _snapshot(case: Case) -> dict[str, Row]:
    return {row.id: _values(row) for row in case.rows()}


def _values(row: models.Model) -> Row:
    values = vars(row).copy()
    del values["_state"]
    return values
