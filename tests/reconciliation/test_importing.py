import hashlib

import pytest
from django.core.management import CommandError

from payments.providers.reports.protocol import BadReport
from reconciliation import files, payouts, tasks, totals, uploads
from reconciliation.models import Payout, Report, ReportRow
from tests.reconciliation.books import (
    FULL_LAYOUT,
    Line,
    accounting,
    as_csv,
    command,
    default_columns,
    history,
    itemized,
    payments_list,
    queue,
    settlement,
    stranger,
)

pytestmark = pytest.mark.django_db(transaction=True)
adyen_only = pytest.mark.parametrize("provider", ["adyen"])


def test_each_row_counts_once_and_equal_charges_stay_two(report):
    first, second, third = stranger(), stranger(), stranger(amount=7, currency="JPY")
    assert report([first, second, first]) == {"lines": 3, "new": 2, "gross": {"EUR": 10_000}}
    assert report([first, second, first]) == {"lines": 3, "new": 0, "gross": {"EUR": 10_000}}
    assert report([second, third]) == {"lines": 2, "new": 1, "gross": {"EUR": 5_000, "JPY": 7}}
    assert ReportRow.objects.count() == 3


def test_a_file_cannot_be_given_another_time_zone_afterwards(provider, saved):
    path = saved(as_csv(FULL_LAYOUT[provider], [stranger()]))
    command("import_report", provider, path, "--time-zone", "Asia/Tokyo")
    assert command("import_report", provider, path)["new"] == 0
    with pytest.raises(CommandError, match="imported before, in Asia/Tokyo"):
        command("import_report", provider, path, "--time-zone", "UTC")


@adyen_only
def test_equal_refunds_without_references_stay_two(report):
    refund = stranger(kind="refund").but(reference="")
    assert report([refund, refund])["new"] == 2
    assert report([refund, refund, stranger()])["new"] == 1


def without(layout, *columns):
    return lambda line: {k: v for k, v in layout(line).items() if k not in columns}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("provider", "layouts"),
    [
        ("stripe", [default_columns, history, payments_list, itemized]),
        ("stripe", [payments_list, without(itemized, "source_id")]),
        ("adyen", [accounting, settlement, without(accounting, "Modification Psp Reference")]),
    ],
)
def test_one_capture_in_several_layouts_counts_once(books, report, layouts, step):
    charges = [books.charge(), books.charge()]
    for layout in layouts[::step]:
        assert report(charges, layout)["gross"] == {"EUR": 10_000}
        result = command("reconcile")
        assert [month.charges for month in totals.month(2026, 3)] == [10_000]
    assert (result["matched"], result["unverified"], result["open"]) == (2, 0, {})
    assert totals.month(2026, 3)[0].fees == -60


def test_two_files_that_disagree_go_to_staff(report):
    charge = stranger()
    report([charge])
    assert report([charge.but(amount=4_000)]) == {"lines": 1, "new": 0, "gross": {"EUR": 4_000}}
    assert command("reconcile")["open"] == {"amount_differs": 1}
    with pytest.raises(CommandError, match="Lines 2 and 3 give two amounts"):
        report([charge, charge.but(amount=1)])


def test_the_original_is_kept_with_its_checksum(saved, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 100)
    content = as_csv(itemized, [stranger()]).encode("utf-16")
    command("import_report", "stripe", saved(content))
    kept = Report.objects.get()
    assert b"".join(files.original(kept)) == content
    assert kept.checksum == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "", "The file is empty"),
        (lambda: as_csv(accounting, [stranger()]), "from Adyen .* not from Stripe"),
        (lambda: "<html>Please sign in</html>", "no header of a report that we know"),
        (lambda: "x" * (2**20 + 1), "over the limit of 1 MB"),
        (lambda: as_csv(itemized, [stranger(), stranger()])[:-20], "Line 3: .* cut off"),
    ],
)
def test_a_refused_file_leaves_nothing(saved, monkeypatch, content, message):
    monkeypatch.setattr(files, "MAX_FILE_MB", 1)
    with pytest.raises(CommandError, match=message):
        command("import_report", "stripe", saved(content()))
    assert (Report.objects.count(), ReportRow.objects.count()) == (0, 0)


def test_unknown_row_types_are_counted_and_named(report):
    report([stranger(kind="Novelty")])
    assert "Novelty (1)" in Report.objects.get().notes[0]
    assert command("reconcile")["unknown_type"] == 1


@adyen_only
def test_a_payout_is_explained_and_a_difference_shown(report):
    rows = [stranger(), stranger(kind="refund", amount=1_000), Line("Fee", 200)]
    rows += [Line("ReserveAdjustment", 500), Line("payout", 3_240)]
    report(rows[1:], settlement)
    assert Payout.objects.get().difference == 4_970

    report(rows, settlement)
    payout = Payout.objects.get()
    assert (payout.amount, payout.difference) == (3_240, 0)
    assert payouts.breakdown(payout).parts == {
        "charges": 5_000,
        "refunds": -1_000,
        "disputes": 0,
        "fees": -260,
        "reserves": -500,
        "adjustments": 0,
    }


def test_an_upload_is_previewed_queued_and_imported_by_a_worker(books, provider):
    content = [as_csv(FULL_LAYOUT[provider], [books.charge().but(amount=1)]).encode()]
    preview = uploads.preview(provider, content)
    assert (preview.new, preview.gross, preview.whole) == (1, {"EUR": 1}, True)
    assert uploads.enqueue(provider, "march.csv", content, by="finance").status == "queued"
    assert not ReportRow.objects.exists()

    tasks.import_upload()
    tasks.import_upload()
    assert uploads.enqueue(provider, "march.csv", content, by="finance").status == "imported"
    assert (queue(), uploads.preview(provider, content).new) == (["amount_differs"], 0)


def test_a_bad_upload_is_refused_with_its_cause():
    with pytest.raises(BadReport, match="empty"):
        uploads.enqueue("stripe", "none.csv", [], by="finance")
    content = as_csv(itemized, [stranger(), stranger()])[:-20].encode()
    uploads.enqueue("stripe", "cut.csv", [content], by="finance")
    tasks.import_upload()
    refused = Report.objects.get()
    assert (refused.status, refused.refusal[:6]) == ("refused", "Line 3")
    assert not ReportRow.objects.exists()
