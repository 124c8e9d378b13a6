import csv
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from payments.providers.reports import reports_of
from payments.providers.reports.cells import BadCell, read_amount
from payments.providers.reports.grid import grids
from payments.providers.reports.protocol import BadReport
from tests.reconciliation.books import FULL_LAYOUT, NOON, accounting, as_csv, itemized, stranger

LINES = [
    stranger(amount=123_450, order="Café 7"),
    stranger(kind="refund", amount=75, at=NOON.replace(day=4)),
    stranger(amount=1_200, currency="JPY"),
    stranger(amount=1_250, currency="KWD"),
]


@pytest.fixture
def read(saved):
    def entries(provider, content, zone=None):
        reading = reports_of(provider).read(saved(content), zone)
        return [entry._replace(line=0) for entry in reading.entries]

    return entries


def rewritten(change, **dialect):
    def rewrite(text):
        output = io.StringIO()
        csv.writer(output, **dialect).writerows(map(change, csv.reader(io.StringIO(text))))
        return output.getvalue()

    return rewrite


def workbook(text):
    book, output = Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Monthly report"])
    for row in csv.reader(io.StringIO(text)):
        sheet.append([None, *map(typed, row)])
    sheet.cell(sheet.max_row, 40).number_format = "0.00"  # Empty, but saved all the same.
    book.save(output)
    return output.getvalue()


def typed(cell):
    if cell.startswith("2026-"):
        return datetime.fromisoformat(cell)
    return float(cell) if cell.lstrip("-").replace(".", "").isdigit() else cell or None


WAYS_OF_SAVING = {
    "byte order mark": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "semicolons": rewritten(list, delimiter=";"),
    "tabs and quotes": rewritten(list, delimiter="\t", quoting=csv.QUOTE_ALL),
    "reordered columns": rewritten(lambda row: row[::-1]),
    "repeated columns": rewritten(lambda row: row + row),
    "padded cells": rewritten(lambda row: [f" {cell} " for cell in row]),
    "title and totals": lambda text: f"March\n\n{text},,,\nTotal,,,12.00\n",
    "decimal commas": lambda text: text.replace("1234.50", '"1.234,50"').replace(
        "-0.75", '"-0,75"'
    ),
    "grouped digits": lambda text: text.replace("1234.50", '"1,234.50"').replace("1200", '"1,200"'),
    "day first": lambda t: t.replace("2026-03-27", "27/03/2026").replace("2026-03-04", "4/3/2026"),
    "month first": lambda t: t.replace("2026-03-27", "3/27/26").replace("2026-03-04", "3/4/26"),
    "workbook": workbook,
}


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
def test_a_file_reads_the_same_however_it_was_saved(read, provider, way):
    clean = as_csv(FULL_LAYOUT[provider], LINES)
    entries = read(provider, WAYS_OF_SAVING[way](clean))
    assert entries == read(provider, clean)
    assert [(entry.amount, entry.currency, entry.occurred_at) for entry in entries] == [
        (line.gross, line.currency, line.at) for line in LINES
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("word", ["café-1", "crème", "pedido-año", "€5 blå", "Müller"])
@pytest.mark.parametrize("lines", [3, 20_000])
def test_a_lone_accent_is_read_wherever_it_is(tmp_path, encoding, word, lines):
    path = tmp_path / "report.csv"
    path.write_bytes(("order-1,10.00\n" * lines + f"{word},10.00\n").encode(encoding))
    assert list(grids(path)[0]())[-1] == (lines + 1, [word, "10.00"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_no_character_is_cut_in_half_to_tell_the_encoding(tmp_path, encoding, shift):
    path = tmp_path / "report.csv"
    path.write_bytes(("x" * shift + "\n" + "order été,10.00\n" * 20_000).encode(encoding))
    assert list(grids(path)[0]())[-1] == (20_001, ["order été", "10.00"])


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [(".11", "EUR", 11), ("26.2", "EUR", 2620), ("(1 234,50)", "EUR", -123450), ("5.00", "ISK", 5)],
)
def test_amounts_become_iso_minor_units(text, currency, minor):
    assert read_amount(text, currency, "gross") == minor


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("$12.00", "USD", 1200),
        ("-$1,234.50", "USD", -123450),
        ("$(12.00)", "CAD", -1200),
        ("US$ 12.00", "USD", 1200),
        ("-12,00\xa0€", "EUR", -1200),
        ("12,00- EUR", "EUR", -1200),
        ("12.00-", "GBP", -1200),
        ("¥1,200", "JPY", 1200),
        ("12,50 zł", "PLN", 1250),
        ("XOF 500", "XOF", 500),
    ],
)
def test_an_amount_may_carry_its_own_symbol_and_a_trailing_minus(text, currency, minor):
    assert read_amount(text, currency, "gross") == minor


@pytest.mark.parametrize(
    "text",
    [
        *("", "n/a", "NaN", "1.234", "1,234", "0.005", "1,2,3", "1e40"),
        *("$12.00", "12.00 USD", "€", "12€50", "EUR.50", "€1.234", "-12.00-", "(12.00-)", "-"),
    ],
)
def test_a_doubtful_amount_is_never_guessed(text):
    with pytest.raises(BadCell):
        read_amount(text, "EUR", "gross")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.replace("-0.75", "oops"), "Line 3, column 'gross': 'oops' is not an amount"),
        (lambda t: t.replace("-0.75", "-0,75"), "Line 3"),
        (lambda t: t.replace("jpy", "yen"), "Line 4, column 'currency'"),
        (lambda t: t[:-30], "Line 5: .* cut off"),
        (lambda t: t + '"txn_1', "cut off inside a quoted cell"),
        (lambda t: t.replace("gross", "x"), "lacks the column 'gross'"),
        (lambda t: t.replace(",net,", ",gross,"), "Line 2, column 'gross': .* repeated"),
        (lambda t: t.replace("2026-03-27", "05/03/2026"), "the day or the month could come first"),
        (lambda t: workbook(t)[:-200], "not an XLSX workbook, or is cut off"),
    ],
)
def test_damage_is_named(read, damage, message):
    with pytest.raises(BadReport, match=message):
        read("stripe", damage(as_csv(itemized, LINES)))


def test_a_reference_that_a_spreadsheet_rounded_is_refused(read):
    text = as_csv(accounting, [stranger().but(payment="8815329842815460")])
    for spelling in ("8815329842815460.0", '"8,815,329,842,815,460"', "8.815329842815460E+15"):
        [entry] = read("adyen", text.replace("8815329842815460", spelling))
        assert entry.payment_reference == "8815329842815460"
    for rounded in (workbook(text), text.replace("8815329842815460", "8.81533E+15")):
        with pytest.raises(BadReport, match="Psp Reference': a spreadsheet has rounded"):
            read("adyen", rounded)


def test_unlabelled_times_are_in_the_zone_given_and_labelled_ones_in_their_own(read):
    tokyo, text = ZoneInfo("Asia/Tokyo"), as_csv(itemized, LINES[:1])
    assert read("stripe", text, tokyo)[0].occurred_at == NOON
    unlabelled = text.replace("created_utc", "created")
    assert read("stripe", unlabelled, tokyo)[0].occurred_at == NOON.replace(hour=3)

    indian = as_csv(accounting, LINES[:1]).replace("CET", "IST")
    with pytest.raises(BadReport, match="'IST' does not name one time zone"):
        read("adyen", indian)
    [entry] = read("adyen", indian, ZoneInfo("Asia/Kolkata"))
    assert entry.occurred_at == datetime(2026, 3, 27, 7, 30, tzinfo=UTC)


def test_a_charge_in_units_that_we_cannot_read_does_not_hold_up_its_day(read):
    charge = {"id": "ch_1", "currency": "ugx", "amount_captured": 500_000}
    transaction = {"id": "txn_1", "created": 1_774_612_800, "type": "charge", "source": charge}
    transaction |= {"currency": "usd", "amount": 135, "fee": 35, "net": 100}
    [entry] = read("stripe", f'{{"balance_transactions":{{}}}}\n{json.dumps(transaction)}\n')
    assert (entry.amount, entry.currency, entry.converted) == (135, "USD", True)
