"""One function in PostgreSQL for each table that a commit writes. It takes the rows as JSON.

Parsing and planning these wide statements cost PostgreSQL a third of its work on a payment. It
keeps a function's plans, and unlike prepared statements, functions work through any pooler. They
hold no logic, and every `migrate` makes them afresh from the models.
"""

from typing import Any

from django.db import connections, models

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
    CREATE OR REPLACE FUNCTION write_{table}(batch json) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO {table} ({columns})
        SELECT {columns} FROM json_populate_recordset(NULL::{table}, batch) {on_conflict};
    END $$
"""


def statement(model: type[models.Model]) -> str:
    return f"SELECT write_{model._meta.db_table}(%s)"


def install(using: str, **kwargs: Any) -> None:
    connection = connections[using]
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for model in (*CHANGING, *ONLY_ADDED):
            if model._meta.db_table in tables:
                cursor.execute(_definition(model))


def _definition(model: type[models.Model]) -> str:
    names = [f'"{f.column}"' for f in model._meta.concrete_fields if not f.db_returning]
    on_conflict = "ON CONFLICT (identity) DO NOTHING" if model is Concern else ""
    if model in CHANGING:
        updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in names if name != '"id"')
        on_conflict = f"ON CONFLICT (id) DO UPDATE SET {updates}"
    table, columns = model._meta.db_table, ", ".join(names)
    return _FUNCTION.format(table=table, columns=columns, on_conflict=on_conflict)
