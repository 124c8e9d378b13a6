"""The function in PostgreSQL that writes a commit's rows. It takes each table's as JSON.

Parsing and planning these wide statements cost PostgreSQL a third of its work on a payment. It
keeps a function's plans, and unlike prepared statements, a function works through any pooler. This
one decides nothing, and every `migrate` makes it afresh from the models.
"""

from collections.abc import Iterable
from typing import Any

from django.db import connections, models, transaction

from payments.models import (
    Attempt,
    Concern,
    Dispute,
    Event,
    Exchange,
    IdempotencyKey,
    Note,
    Operation,
    Payment,
)

# In the order of writing. The payment comes first: its update takes the lock.
CHANGING: tuple[type[models.Model], ...] = (Payment, Attempt, Operation, Dispute)
ONLY_ADDED: tuple[type[models.Model], ...] = (IdempotencyKey, Exchange, Note, Event, Concern)

_FUNCTION = """
    CREATE OR REPLACE FUNCTION payments_write({parameters}) RETURNS void LANGUAGE plpgsql
    AS $$ BEGIN {steps} END $$
"""
# With other parameters, the new function would stand beside the old and make calls ambiguous. With
# the same, it is replaced in place, which disturbs no call under way.
_OUTDATED = """
    SELECT oid::regprocedure::text FROM pg_proc
    WHERE proname = 'payments_write' AND pg_function_is_visible(oid) AND proargnames <> %s::text[]
"""
_STEP = """
    IF {rows} IS NOT NULL THEN
        INSERT INTO {table} ({columns})
        SELECT {columns} FROM json_populate_recordset(NULL::{table}, {rows}) {on_conflict};
    END IF;
"""


def statement(written: Iterable[type[models.Model]]) -> str:
    """It has a placeholder for the rows of each model."""
    arguments = ", ".join(f"{_parameter(model)} => %s" for model in written)
    return f"SELECT payments_write({arguments})"


def install(using: str, **kwargs: Any) -> None:
    written = (*CHANGING, *ONLY_ADDED)
    names = [_parameter(model) for model in written]
    parameters = ", ".join(f"{name} json = NULL" for name in names)
    with transaction.atomic(using), connections[using].cursor() as cursor:
        cursor.execute(_OUTDATED, [names])
        for (signature,) in cursor.fetchall():
            cursor.execute(f"DROP FUNCTION {signature}")
        cursor.execute(_FUNCTION.format(parameters=parameters, steps="".join(map(_step, written))))


def _parameter(model: type[models.Model]) -> str:
    return f"{model._meta.model_name}_rows"


def _step(model: type[models.Model]) -> str:
    names = [f'"{f.column}"' for f in model._meta.concrete_fields if not f.db_returning]
    on_conflict = "ON CONFLICT (identity) DO NOTHING" if model is Concern else ""
    if model in CHANGING:
        updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in names if name != '"id"')
        on_conflict = f"ON CONFLICT (id) DO UPDATE SET {updates}"
    table, columns = model._meta.db_table, ", ".join(names)
    return _STEP.format(
        rows=_parameter(model), table=table, columns=columns, on_conflict=on_conflict
    )
