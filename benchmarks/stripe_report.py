"""Stripe's itemized balance report for seeded books, as a CSV file."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from psycopg import Connection

from benchmarks.measuring import expect

# One capture in this many gets each fault.
FAULT_EVERY = 2000

_MOVEMENTS = """
    CREATE TEMPORARY TABLE movements AS
    SELECT operation.id, kind, succeeded_at AS at, operation.amount, lower(currency) AS currency,
        CASE kind WHEN 'refund' THEN operation.provider_reference ELSE charge_reference END
            AS source,
        charge_reference AS charge, attempt.provider_reference AS intent, attempt.id AS attempt,
        payment.reference,
        CASE WHEN kind = 'capture' AND payment.status = 'captured'
            AND succeeded_at::date < %(faults_before)s
            THEN abs(hashtext(payment.reference) %% %(every)s) END AS fault
    FROM payments_operation operation
        JOIN payments_attempt attempt ON attempt.id = attempt_id
        JOIN payments_payment payment ON payment.id = operation.payment_id
    WHERE attempt.provider = 'stripe' AND operation.status = 'succeeded'
        AND succeeded_at >= %(first)s::date AND succeeded_at < %(last)s::date + 1
"""
_PLANT = {
    "missing_at_provider": "DELETE FROM movements WHERE fault = 0",
    "amount_differs": "UPDATE movements SET amount = amount + 100 WHERE fault = 1",
    "missing_locally": """
        INSERT INTO movements SELECT id || 'x', kind, at, amount, currency, source || 'x',
            charge || 'x', intent || 'x', overlay(attempt PLACING 'f' FROM 17), reference || 'x'
        FROM movements WHERE fault = 2
    """,
    "duplicate_charge": """
        INSERT INTO movements SELECT id || 'y', kind, at + '1 s', amount, currency, source || 'y',
            charge || 'y', intent, attempt, reference
        FROM movements WHERE fault = 3
    """,
}
_TOTALS = """
    SELECT upper(currency), count(*), sum(CASE kind WHEN 'capture' THEN amount ELSE -amount END)
    FROM movements GROUP BY 1
"""
_EXPORT = """
    COPY (
        SELECT 'txn_' || left(md5(id), 24) AS balance_transaction_id,
            to_char(at, 'YYYY-MM-DD HH24:MI:SS') AS created_utc,
            to_char(at + '2 days', 'YYYY-MM-DD 00:00:00') AS available_on_utc,
            currency, gross, fee, gross - fee AS net,
            CASE kind WHEN 'capture' THEN 'charge' ELSE kind END AS reporting_category,
            source AS source_id, reference AS description,
            gross AS customer_facing_amount, currency AS customer_facing_currency,
            charge AS charge_id, intent AS payment_intent_id,
            attempt AS "payment_metadata[chargeonce_attempt]"
        FROM movements,
            LATERAL (SELECT CASE currency WHEN 'jpy' THEN 1 ELSE 0.01 END AS unit) AS minor,
            LATERAL (SELECT
                CASE kind WHEN 'capture' THEN amount ELSE -amount END * unit AS gross,
                CASE kind WHEN 'capture' THEN 25 + amount * 15 / 1000 ELSE 0 END * unit AS fee
            ) AS major
        ORDER BY at
    ) TO STDOUT (FORMAT CSV, HEADER)
"""


class Contents(NamedTuple):
    rows: int
    # Each currency with its number of rows and their sum.
    totals: set[tuple[str, int, int]]
    # Each planted fault's kind and payment intent.
    faults: set[tuple[str, str]]


def write(
    database: Connection[Any], path: Path, first: date, last: date, *, faults_before: date
) -> Contents:
    days = {"first": first, "last": last, "faults_before": faults_before}
    database.execute(_MOVEMENTS, days | {"every": FAULT_EVERY})
    faults = {
        (kind, intent)
        for kind, change in _PLANT.items()
        for (intent,) in database.execute(f"{change} RETURNING intent")
    }
    with database.cursor() as cursor, path.open("wb") as file:
        with cursor.copy(_EXPORT) as lines:
            file.writelines(lines)
        rows = cursor.rowcount
    totals = set(database.execute(_TOTALS))
    database.execute("DROP TABLE movements")
    expect("The report has rows", rows > 0, True)
    return Contents(rows, totals, faults)
