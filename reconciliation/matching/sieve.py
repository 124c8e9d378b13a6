"""Finds what does not plainly agree on one day. The work grows with the day, not the tables."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import islice
from pathlib import Path

from django.db import connection, transaction

from payments.providers.reports.protocol import MOVEMENTS, OUTCOMES, Reports
from reconciliation import calendar, sql

BATCH = 2_000
# PostgreSQL gives each day one core. More would take too much from the payments of the night.
DAYS_AT_ONCE = 2

_THE_DAYS_ROWS = """
reconciliation_reportrow r WHERE r.provider = %(provider)s AND r.repeat_of_id IS NULL
    AND r.occurred_at >= %(start)s AND r.occurred_at < %(end)s"""

# Each movement weighs +1 on their side and -1 on ours, so a payment in order weighs nothing.
# LIMIT keeps the planner from reading every payment to look up one day's.
_UNBALANCED = f"""
WITH sides AS (
    SELECT r.id::text AS subject, 1 AS weight, r.kind::text, r.amount, r.currency,
        CASE WHEN r.payment_reference <> '' THEN r.payment_reference ELSE coalesce((
            SELECT provider_reference FROM payments_attempt WHERE charge_reference <> ''
                AND charge_reference = r.charge_reference COLLATE "default" LIMIT 1), '')
        END AS payment,
        CASE r.kind WHEN 'refund' THEN r.reference ELSE '' END AS reference,
        r.finding <> '' OR r.linked_attempt_id IS NOT NULL
            OR (%(account)s <> '' AND r.account NOT IN ('', %(account)s)) AS doubtful,
        CASE r.payment_reference WHEN '' THEN r.order_reference END AS order_reference
    FROM {_THE_DAYS_ROWS} AND r.kind = ANY(%(movements)s)
  UNION ALL
    SELECT o.attempt_id, -1, o.kind, CASE o.kind WHEN 'refund' THEN -o.amount ELSE o.amount END,
        p.currency, p.provider_reference,
        CASE o.kind WHEN 'refund' THEN o.provider_reference ELSE '' END,
        p.provider <> %(provider)s, NULL
    FROM payments_operation o, LATERAL (
        SELECT provider, provider_reference, currency FROM payments_payment
        WHERE id = o.payment_id LIMIT 1) p
    WHERE o.status = 'succeeded' AND o.succeeded_at >= %(start)s AND o.succeeded_at < %(end)s
        AND o.kind IN ('capture', 'refund') AND (p.provider = %(provider)s
            OR %(provider)s = (SELECT provider FROM payments_attempt WHERE id = o.attempt_id))
  UNION ALL
    SELECT attempt_id, -1, 'chargeback', 0, currency, '', '', true, NULL FROM payments_dispute d
    WHERE (withdrawn_at >= %(start)s AND withdrawn_at < %(end)s
            OR status = 'won' AND as_of >= %(start)s AND as_of < %(end)s)
        AND %(provider)s = (SELECT provider FROM payments_attempt WHERE id = d.attempt_id)
)
(SELECT CASE weight WHEN 1 THEN 'row' ELSE 'attempt' END, subject FROM sides
WHERE payment IN (
    SELECT payment FROM sides GROUP BY payment, kind, amount, currency, reference
    HAVING sum(weight) <> 0 OR bool_or(doubtful) OR payment = '')
ORDER BY payment, order_reference)
UNION ALL SELECT 'ours', count(*)::text FROM sides WHERE weight = -1
"""

# Authorizations, refusals and releases that tell us something we did not know.
_NEWS = f"""
SELECT 'row', r.id FROM {_THE_DAYS_ROWS} AND r.kind = ANY(%(outcomes)s)
    AND r.attempt_id <> '' AND NOT r.applied AND NOT coalesce((
        SELECT CASE r.kind
            WHEN 'authorized' THEN a.amount_authorized > 0
            WHEN 'refused' THEN a.status NOT IN ('pending', 'unknown')
            ELSE a.released_at IS NOT NULL OR a.amount_captured > 0 END
        FROM payments_attempt a WHERE a.provider = %(provider)s AND a.provider_reference <> ''
            AND a.provider_reference = r.payment_reference COLLATE "default"), false)
"""


class Residue:
    """What one day's sieve left. On a bad day that is everything, so it waits on disk."""

    def __init__(self, reports: Reports, day: date, folder: Path) -> None:
        self._path = folder / day.isoformat()
        start, end = calendar.bounds(reports, day)
        params = {
            "provider": reports.name,
            "account": reports.account,
            "start": start,
            "end": end,
            "movements": list(MOVEMENTS),
            "outcomes": list(OUTCOMES),
        }
        with transaction.atomic(), connection.cursor() as cursor, self._path.open("wb") as file:
            sql.prepare_for_bulk()
            for query in (_NEWS, _UNBALANCED):
                with cursor.copy(f"COPY ({query}) TO STDOUT", params) as copy:
                    file.writelines(copy)

    def rows(self) -> Iterator[list[int]]:
        return (list(map(int, batch)) for batch in batches(self._listed("row")))

    def attempts(self) -> Iterator[list[str]]:
        return batches(self._listed("attempt"))

    def our_movements(self) -> int:
        return sum(map(int, self._listed("ours")))

    def _listed(self, tag: str) -> Iterator[str]:
        with self._path.open() as file:
            yield from (value for found, value in map(str.split, file) if found == tag)


def sift(reports: Reports, days: Iterable[date], folder: Path) -> Iterator[Residue]:
    """In the order of the days. Take them all before using the database again."""

    def sift_one(day: date) -> Residue:
        try:
            return Residue(reports, day, folder)
        finally:
            connection.close()

    # A small pool must keep a connection for other work, or else lend us the one that we hold.
    spare = connection.settings_dict["OPTIONS"]["pool"]["max_size"] - 1
    connection.close()
    with ThreadPoolExecutor(max(1, min(DAYS_AT_ONCE, spare))) as threads:
        yield from threads.map(sift_one, days)


def batches(items: Iterator[str]) -> Iterator[list[str]]:
    return iter(lambda: list(islice(items, BATCH)), [])
