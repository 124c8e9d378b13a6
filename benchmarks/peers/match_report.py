"""Reconciles Stripe's itemized report with pandas: `python -m match_report FILE`.

It stores the rows and the mismatches, in tables with far fewer columns and indexes than ours.
"""

import io
import os
import sys

import pandas as pd
import psycopg

COLUMNS = {
    "balance_transaction_id": "key",
    "created_utc": "occurred_at",
    "reporting_category": "kind",
    "currency": "currency",
    "gross": "amount",
    "fee": "fee",
    "net": "net",
    "source_id": "source",
    "payment_intent_id": "intent",
    "payment_metadata[chargeonce_attempt]": "attempt",
    "description": "description",
}
TABLES = """
    CREATE TABLE IF NOT EXISTS peer_row (
        key text COLLATE "C" PRIMARY KEY, occurred_at timestamptz, kind text, currency text,
        amount bigint, fee bigint, net bigint, source text, intent text COLLATE "C", attempt text,
        description text
    );
    CREATE INDEX IF NOT EXISTS peer_row_by_time ON peer_row (occurred_at);
    CREATE INDEX IF NOT EXISTS peer_row_by_intent ON peer_row (intent);
    CREATE TABLE IF NOT EXISTS peer_mismatch (
        kind text, handle text, key text, operation text, theirs bigint, ours bigint
    )
"""
BOOKS = """
    COPY (
        SELECT operation.id AS operation, attempt.provider_reference AS intent,
            operation.provider_reference AS refund, operation.amount AS booked,
            lower(currency) AS booked_currency
        FROM payments_operation operation
            JOIN payments_attempt attempt ON attempt.id = attempt_id
            JOIN payments_payment payment ON payment.id = operation.payment_id
        WHERE attempt.provider = 'stripe' AND operation.status = 'succeeded'
            AND kind IN ('capture', 'refund')
    ) TO STDOUT (FORMAT CSV, HEADER)
"""


def read_report(path):
    rows = pd.read_csv(path, usecols=list(COLUMNS), engine="pyarrow").rename(columns=COLUMNS)
    rows = rows[list(COLUMNS.values())].drop_duplicates("key")
    scale = (rows["currency"] == "jpy").map({True: 1, False: 100})
    for column in ("amount", "fee", "net"):
        rows[column] = (rows[column] * scale).round().astype("int64")
    return rows


def read_books(cursor):
    content = io.BytesIO()
    with cursor.copy(BOOKS) as lines:
        content.writelines(lines)
    content.seek(0)
    return pd.read_csv(content, keep_default_na=False, engine="pyarrow")


def mismatches(rows, books):
    rows = rows.assign(handle=rows["source"].where(rows["kind"] == "refund", rows["intent"]))
    books = books.assign(handle=books["refund"].where(books["refund"] != "", books["intent"]))
    rows = rows[["handle", "key", "amount", "currency"]]
    # An outer join would sort a million keys.
    both = rows.merge(books, on="handle", how="left")
    known = both["operation"].notna()
    differs = (both["amount"].abs() != both["booked"]) | (
        both["currency"] != both["booked_currency"]
    )
    found = pd.concat(
        [
            both[~known].assign(kind="missing_locally"),
            both[known & differs].assign(kind="amount_differs"),
            both[known & both["handle"].duplicated()].assign(kind="duplicate_charge"),
            books[~books["handle"].isin(rows["handle"])].assign(kind="missing_at_provider"),
        ]
    )
    wanted = found[["kind", "handle", "key", "operation", "amount", "booked"]]
    return wanted.astype({"amount": "Int64", "booked": "Int64"})


def store(cursor, table, frame):
    # In pieces, so that PostgreSQL loads one while the next is being written.
    with cursor.copy(f"COPY {table} FROM STDIN (FORMAT CSV)") as copy:
        for start in range(0, len(frame), 10_000):
            copy.write(frame[start : start + 10_000].to_csv(index=False, header=False))


if __name__ == "__main__":
    with psycopg.connect(os.environ["DATABASE_URL"]) as database, database.cursor() as cursor:
        cursor.execute(TABLES)
        report = read_report(sys.argv[1])
        store(cursor, "peer_mismatch", mismatches(report, read_books(cursor)))
        store(cursor, "peer_row", report)
