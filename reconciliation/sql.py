"""Runs the hand-written statements that work on report rows by the million."""

from collections.abc import Mapping
from typing import Any

from django.db import connection


def run(statement: str, params: Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description else []


def prepare_for_bulk() -> None:
    """Until the transaction ends: room for a day's hash table, and no time spent compiling."""
    run("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")


def take_turn(provider: str) -> None:
    """One transaction at a time may change a provider's rows or judge them."""
    run("SELECT pg_advisory_xact_lock(hashtext(%(name)s))", {"name": f"reports of {provider}"})
