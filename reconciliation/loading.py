"""Puts a file's entries into the table of rows, so that nothing counts twice.

Entries are copied straight in while the file is still being parsed. Only if the unique key then
objects, which it seldom does for a large file, are the repeats looked for and folded away.
"""

from collections.abc import Iterable
from datetime import date
from itertools import product

from django.db import IntegrityError, connection, transaction

from payments.money import Money
from payments.providers.reports.protocol import MOVEMENTS, BadReport, Entry, Reports
from reconciliation import sql
from reconciliation.models import Mismatch, Report, ReportRow

# After this many rows at once, the planner's figures for the table are too far off to be left.
ANALYZE_FROM_ROWS = 20_000

_TYPES = {"line": "int4", "occurred_at": "timestamptz", "converted": "bool"} | dict.fromkeys(
    ("amount", "fee", "net"), "int8"
)
_IDS = (
    *("payment_reference", "charge_reference", "reference"),
    *("attempt_id", "operation_id", "order_reference"),
)

_DROP_REPEATS_WITHIN = """
DELETE FROM reconciliation_reportrow later USING reconciliation_reportrow first
WHERE later.report_id = %(report)s AND first.report_id = %(report)s
  AND later.key = first.key AND later.id > first.id
  AND (later.amount, later.currency) = (first.amount, first.currency)
"""
_CONFLICT_WITHIN = """
SELECT min(line), max(line) FROM reconciliation_reportrow WHERE report_id = %(report)s
GROUP BY key HAVING count(*) > 1 LIMIT 1
"""
_TWINS_BY_KEY = """
INSERT INTO twins SELECT new.id, old.id, true
FROM reconciliation_reportrow new JOIN reconciliation_reportrow old USING (key, provider)
WHERE new.report_id = %(report)s AND old.report_id <> %(report)s
"""
# Across ledgers there is no shared key. Equal movements on one payment pair off in order.
_TWINS_BY_PAYMENT = """
INSERT INTO twins SELECT DISTINCT ON (new_id) new_id, old_id, false FROM (
    SELECT new.id AS new_id, old.id AS old_id,
        row_number() OVER (PARTITION BY old.id ORDER BY new.occurred_at, new.id) AS nth_new,
        row_number() OVER (PARTITION BY new.id ORDER BY old.occurred_at, old.id) AS nth_old
    FROM reconciliation_reportrow new JOIN reconciliation_reportrow old
        ON {new} = {old} AND {old} <> ''
        AND new.kind = old.kind AND {amounts}
    WHERE new.report_id = %(report)s AND new.kind = ANY(%(movements)s)
        AND old.report_id = ANY(%(other_ledgers)s) AND old.repeat_of_id IS NULL
        AND (new.kind = 'capture' OR '' IN (new.reference, old.reference)
            OR new.reference = old.reference)
        AND NOT EXISTS (SELECT FROM twins WHERE new_id = new.id)
        AND NOT EXISTS (SELECT FROM twins WHERE old_id = old.id)
        AND NOT EXISTS (SELECT FROM reconciliation_reportrow paired
            JOIN reconciliation_report ON reconciliation_report.id = paired.report_id
            WHERE paired.repeat_of_id = old.id AND ledger = %(ledger)s)
) pairs WHERE nth_new = nth_old
"""
_EQUAL = "(new.amount, new.currency) = (old.amount, old.currency)"
# One row has the amount only as converted, or as authorized, and the other has what was charged.
_KNOWS_LESS = """CASE WHEN {0}.currency <> {1}.currency THEN {0}.converted AND NOT {1}.converted
    ELSE {0}.key = {0}.charge_reference AND {0}.net_currency = '' AND {1}.net_currency <> ''
        AND {0}.amount > {1}.amount END"""
_OLD_KNOWS_LESS = _KNOWS_LESS.format("old", "new")
_ONE_KNOWS_LESS = f"({_OLD_KNOWS_LESS} OR {_KNOWS_LESS.format('new', 'old')})"
_BY_PAYMENT = "{0}.payment_reference"
_BY_CHARGE = "{0}.charge_reference"
_BY_OUR_BOOKS = """coalesce(nullif({0}.payment_reference, ''), (
    SELECT min(provider_reference) FROM payments_attempt
    WHERE charge_reference = {0}.charge_reference COLLATE "default" AND charge_reference <> ''))"""

# Layouts differ in what they tell, so the row that counts learns whatever its twin adds.
_LEARNED = {
    **{field: f"coalesce(nullif(old.{field}, ''), new.{field})" for field in (*_IDS, "payout")},
    **{
        field: f"CASE WHEN {_OLD_KNOWS_LESS} THEN new.{field} ELSE old.{field} END"
        for field in ("amount", "currency")
    },
    "converted": "old.converted AND new.converted",
    **{
        field: f"CASE WHEN old.net_currency = '' OR (old.payout = '' AND new.payout <> '') "
        f"THEN new.{field} ELSE old.{field} END"
        for field in ("fee", "net", "net_currency")
    },
}
_LEARN = f"""
WITH learned AS (
    UPDATE reconciliation_reportrow old
    SET ({", ".join(_LEARNED)}) = ({", ".join(_LEARNED.values())})
    FROM twins JOIN reconciliation_reportrow new ON new.id = new_id
    WHERE old.id = old_id
        AND (old.{", old.".join(_LEARNED)}) <> ({", ".join(_LEARNED.values())})
    RETURNING old.occurred_at)
SELECT DISTINCT (occurred_at AT TIME ZONE %(zone)s)::date FROM learned
"""
_CONTRADICTIONS = f"""
SELECT old.id, new.line, new.amount, new.currency
FROM twins JOIN reconciliation_reportrow new ON new.id = new_id
    JOIN reconciliation_reportrow old ON old.id = old_id
WHERE NOT {_EQUAL} AND NOT {_ONE_KNOWS_LESS}
    AND (new.currency = old.currency OR NOT (new.converted OR old.converted))
ORDER BY new.line LIMIT %(limit)s
"""
_FOLD = """
UPDATE reconciliation_reportrow SET repeat_of_id = old_id FROM twins
WHERE id = new_id AND NOT same_key;
DELETE FROM reconciliation_reportrow USING twins WHERE id = new_id AND same_key;
DROP TABLE twins
"""
# A file that contradicts earlier ones more often than this is at fault itself.
MAX_CONTRADICTIONS = 100


def copy_in(report: Report, entries: Iterable[Entry]) -> int:
    """The number of entries. Until `fold` has run, the table may hold some of them twice."""
    columns = ", ".join(("report_id", "provider", *Entry._fields))
    statement = f"COPY reconciliation_reportrow ({columns}) FROM STDIN (FORMAT BINARY)"
    origin, count = (report.pk, report.provider), 0
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement) as copy,
    ):
        copy.set_types(["int8", "text", *(_TYPES.get(field, "text") for field in Entry._fields)])
        for entry in entries:
            copy.write_row(origin + entry)
            count += 1
    if count >= ANALYZE_FROM_ROWS:
        sql.run("ANALYZE (SKIP_LOCKED) reconciliation_reportrow")
    return count


def keys_are_unique() -> bool:
    try:
        with transaction.atomic():
            sql.run("SET CONSTRAINTS one_row_per_report_entry IMMEDIATE")
    except IntegrityError:
        return False
    sql.run("SET CONSTRAINTS one_row_per_report_entry DEFERRED")
    return True


def drop_repeats_within(report: Report) -> None:
    sql.run(_DROP_REPEATS_WITHIN, {"report": report.pk})
    for first, second in sql.run(_CONFLICT_WITHIN, {"report": report.pk}):
        raise BadReport(f"Lines {first} and {second} give two amounts for the same transaction.")


def fold(reports: Reports, report: Report, *, keys_repeat: bool) -> tuple[int, set[date]]:
    """Merge rows into earlier sightings. Returns how many we had, and the days that changed."""
    earlier = Report.objects.filter(provider=report.provider, new__gt=0)
    others = list(earlier.exclude(ledger=report.ledger).values_list("pk", flat=True))
    if not keys_repeat and not others:
        return 0, set()
    params = {
        "report": report.pk,
        "ledger": report.ledger,
        "other_ledgers": others,
        "movements": list(MOVEMENTS),
        "zone": reports.zone.key,
    }
    sql.run("CREATE TEMPORARY TABLE twins (new_id int8, old_id int8, same_key bool)")
    sql.run("CREATE INDEX ON twins (new_id); CREATE INDEX ON twins (old_id)")
    if keys_repeat:
        sql.run(_TWINS_BY_KEY, params)
    [(known,)] = sql.run("SELECT count(*) FROM twins")
    handles = _handles(report.provider) if others else ()
    for amounts, handle in product((_EQUAL, _ONE_KNOWS_LESS), handles):
        sql.run("ANALYZE twins")
        new, old = handle.format("new"), handle.format("old")
        sql.run(_TWINS_BY_PAYMENT.format(new=new, old=old, amounts=amounts), params)
    sql.run("ANALYZE twins")
    _queue_contradictions(report)
    changed = {day for (day,) in sql.run(_LEARN, params)}
    sql.run(_FOLD)
    return known, changed


def _handles(provider: str) -> tuple[str, ...]:
    by_charge_alone = ReportRow.objects.filter(provider=provider, payment_reference="")
    if by_charge_alone.exclude(charge_reference="").exists():
        return _BY_PAYMENT, _BY_CHARGE, _BY_OUR_BOOKS
    return (_BY_PAYMENT,)


def _queue_contradictions(report: Report) -> None:
    found = sql.run(_CONTRADICTIONS, {"limit": MAX_CONTRADICTIONS + 1})
    if len(found) > MAX_CONTRADICTIONS:
        raise BadReport(
            f"Over {MAX_CONTRADICTIONS} rows, the first on line {found[0][1]}, have other amounts "
            "than in the files imported before."
        )
    for row_id, line, amount, currency in found:
        row = ReportRow.objects.select_related("report").get(pk=row_id)
        Mismatch.objects.get_or_create(
            identity=f"reports:{row_id}:{amount}:{currency}",
            defaults={
                "kind": Mismatch.Kind.AMOUNT_DIFFERS,
                "provider": report.provider,
                "row": row,
                "amount": abs(amount - row.amount if currency == row.currency else amount),
                "currency": currency,
                "summary": f"Two reports give {row.money} and {Money(amount, currency)} "
                "for one transaction. The first stands.",
                "cause": "One of the files was edited, or the provider corrected a report.",
                "ours": {"amount": str(row.money), "file": row.report.name, "line": row.line},
                "theirs": {
                    "amount": str(Money(amount, currency)),
                    "file": report.name,
                    "line": line,
                },
            },
        )
