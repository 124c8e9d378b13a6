"""Files that come again, overlap, gain a column or are refused, and what reconciling then says."""

from datetime import timedelta

import pytest
from django.core.management import CommandError

from payments.providers.reports import reports_of
from reconciliation import calendar, mismatches
from reconciliation.models import Mismatch, ReportRow
from tests.reconciliation.books import (
    DAY,
    FULL_LAYOUT,
    NOON,
    Line,
    as_csv,
    command,
    fresh,
    itemized,
    settlement,
)

pytestmark = pytest.mark.django_db(transaction=True)


def reconciled():
    return command("reconcile", "--from", NOON.date(), "--to", NOON.date())


def with_a_new_column(layout):
    return lambda line: {"Risk score": "1,234.5"} | layout(line)


def test_a_column_that_we_do_not_know_changes_nothing(books, report, provider):
    charge = books.charge()
    imported = report([charge], with_a_new_column(FULL_LAYOUT[provider]), days=2)
    assert imported == {"lines": 1, "new": 1, "gross": {"EUR": 5_000}}
    assert (reconciled()["matched"], reconciled()["open"]) == (1, {})
    assert report([charge])["new"] == 0


@pytest.mark.parametrize("kept", [0, -60], ids=["empty", "cut off"])
def test_a_refused_file_is_neither_all_matched_nor_all_missing(books, saved, provider, kept):
    path = saved(as_csv(FULL_LAYOUT[provider], [books.charge() for _ in range(3)])[:kept])
    with pytest.raises(CommandError, match="Line 4" if kept else "empty"):
        command("import_report", provider, path, "--from", NOON.date(), "--to", NOON.date() + DAY)

    result = reconciled()
    assert (result["matched"], result["open"], result["uncovered_days"]) == (0, {}, 1)


@pytest.mark.parametrize(
    ("provider", "layout", "fee_type"), [("stripe", itemized, "fee"), ("adyen", settlement, "Fee")]
)
def test_an_overlapping_export_adds_only_its_late_row_and_reopens_nothing(
    books, report, provider, layout, fee_type
):
    midnight = calendar.bounds(reports_of(provider), NOON.date())[1].astimezone(NOON.tzinfo)
    last = books.charge(at=midnight - timedelta(seconds=1))
    fee = Line(fee_type, 200, id=fresh("txn_"), reference=fresh("fee_"))
    lines = [books.charge(), books.charge(), books.charge().but(amount=4_000), fee]
    assert [report(lines, layout, days=1)["new"] for _ in range(2)] == [4, 0]
    assert reconciled()["open"] == {"amount_differs": 1}
    mismatches.write_off(Mismatch.objects.get().pk, by="finance", reason="Agreed by letter.")

    again = [last.but(at=midnight + timedelta(seconds=2)), *reversed(lines)]
    assert report(again, with_a_new_column(layout), days=3)["new"] == 1
    result = command("reconcile", "--from", NOON.date(), "--to", NOON.date() + DAY)
    assert (result["matched"], result["open"], ReportRow.objects.count()) == (3, {}, 5)
    assert Mismatch.objects.get().status == "written_off"
