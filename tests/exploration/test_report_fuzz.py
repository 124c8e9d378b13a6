"""A damaged report is read or refused by name. It never crashes its reader, or yields a row that
the database could not take."""

import csv
import io
from datetime import datetime

import openpyxl
import orjson
import pytest
from django.conf import settings as django_settings
from django.utils.module_loading import import_string
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from payments.money import EXPONENTS
from payments.providers.reports.protocol import BadReport

fuzz = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
AWKWARD_TEXT = [
    *["", " ", "-", "NaN", "Infinity", "1e999999", "9" * 5000, "9" * 19, "-0", "1,2.3", "(1)", "٣"],
    *["²", "0001-01-01 00:00:00", "9999-12-31 23:59:59", "2026-02-30 25:00:00", "../UTC", "XXX"],
    *["\0", '"', "\n", "=1+1", "é" * 300],
]
texts = st.sampled_from(AWKWARD_TEXT) | st.text(max_size=8)
values = texts | st.sampled_from([None, True, [], [1], {}, {"id": 1}, 1.5, -1, 2**63, 10**15])
places = st.integers(0, 10**6)


def stripe_export():
    return (
        b"balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id\n"
        b"txn_1,2026-03-01 10:00:00,eur,100.00,1.75,98.25,charge,ch_1\n"
        b"txn_2,2026-03-01 11:00:00,eur,-30.00,0.00,-30.00,refund,re_1\n"
    )


@pytest.fixture(params=["stripe list", "stripe export", "adyen day", "adyen payout"])
def sample(request, simulators, tmp_path):
    """A sound file, and a function that reads any file as that provider's."""
    provider = request.param.split()[0]
    options = django_settings.PROVIDERS[provider]["OPTIONS"]
    reports = import_string(django_settings.PROVIDER_REPORTS[provider])(options)
    simulator = simulators[provider]
    simulator.dashboard_refund(simulator.plant_charge(10_000)["id"], 3_000)
    simulator.open_dispute(simulator.plant_charge(2_000, reference="att_1")["id"])
    simulator.pay_out()
    simulator.publish_today()
    if request.param == "stripe export":
        content = stripe_export()
    elif request.param == "adyen payout":
        content = b"".join(next(reports.fetch_payouts({})).content)
    else:
        content = b"".join(reports.fetch_day(datetime.now(reports.zone).date()).content)

    def read(damaged):
        (path := tmp_path / "report").write_bytes(damaged)
        try:
            entries = list(reports.read(path, None).entries)
        except BadReport as refusal:
            return str(refusal)
        for entry in entries:
            assert_storable(entry)
        return entries

    assert isinstance(entries := read(content), list), entries
    assert len(entries) >= 2
    return content, read


def assert_storable(entry):
    assert entry.key
    assert entry.currency in EXPONENTS or not entry.amount
    assert entry.occurred_at.tzinfo
    assert all(type(n) is int and abs(n) < 2**63 for n in (entry.amount, entry.fee, entry.net))
    assert not any("\0" in field for field in entry if isinstance(field, str))


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode())))


def spliced(content, cuts):
    for place, length, insert in cuts:
        start = place % (len(content) + 1)
        content = content[:start] + insert + content[start + length :]
    return content


def with_cells(content, changes):
    rows = rows_of(content)
    for place, value in changes:
        row = rows[1 + place % (len(rows) - 1)]
        row[place // len(rows) % len(row)] = str(value)
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def with_members(content, changes):
    def members(node):
        for name, value in node.items():
            yield node, name
            yield from members(value) if isinstance(value, dict) else ()

    lines = [orjson.loads(line) for line in content.splitlines()]
    for place, value in changes:
        every = [member for line in lines for member in members(line)]
        node, name = every[place % len(every)]
        node[name] = value
    return b"".join(orjson.dumps(line) + b"\n" for line in lines)


cuts = st.lists(
    st.tuples(places, st.sampled_from([0, 1, 9, 10**6]), st.binary(max_size=4)),
    min_size=1,
    max_size=4,
)


@fuzz
@given(cuts=cuts)
def test_damaged_bytes_are_read_or_refused(sample, cuts):
    content, read = sample
    assert read(spliced(content, cuts)) is not None


@fuzz
@given(changes=st.lists(st.tuples(places, values), min_size=1, max_size=6))
def test_awkward_values_are_read_or_refused(sample, changes):
    content, read = sample
    damage = with_members if content.startswith(b"{") else with_cells
    assert read(damage(content, changes)) is not None


@pytest.mark.parametrize("sample", ["adyen day"], indirect=True)
def test_a_damaged_workbook_is_read_or_refused(sample):
    content, read = sample
    workbook = openpyxl.Workbook()
    for row in rows_of(content):
        workbook.active.append(row)
    workbook.save(file := io.BytesIO())
    assert read(file.getvalue()) == read(content)

    @settings(fuzz, max_examples=30)  # A workbook is slow to open.
    @given(cuts)
    def check(cuts):
        assert read(spliced(file.getvalue(), cuts)) is not None

    check()
