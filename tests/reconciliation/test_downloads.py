"""Files that someone downloaded and imported as they came, against our books."""

import io

import pytest
from django.core.management import CommandError, call_command

from payments.models import Attempt, Dispute, Operation, Payment
from reconciliation import totals
from reconciliation.models import Report
from tests.harness import card
from tests.reconciliation.books import (
    DAY,
    FULL_LAYOUT,
    NOON,
    Line,
    accounting,
    as_csv,
    command,
    fresh,
    history,
    itemized,
    payments_list,
    stranger,
)

stripe_only = pytest.mark.parametrize("provider", ["stripe"])
adyen_only = pytest.mark.parametrize("provider", ["adyen"])


def reconciled():
    result = command("reconcile", "--from", NOON.date(), "--to", NOON.date())
    return result["matched"], result["unverified"], result["open"]


def test_currencies_with_odd_units_match_by_their_written_amounts(books, report, provider):
    minor = {"JPY": 1_200, "KWD": 12_340, "ISK": 500, "UGX": 37_000, "USD": 1_200}
    written = {"JPY": "1200", "KWD": "12.340", "ISK": "500.00", "UGX": "37000", "USD": "12.00"}

    def layout(line):
        row = FULL_LAYOUT[provider](line)
        columns = row.keys() & {"gross", "customer_facing_amount", "Captured (PC)"}
        return row | dict.fromkeys(columns, written.get(line.currency))

    charges = [books.charge(amount, currency) for currency, amount in minor.items()]
    assert report(charges, layout)["gross"] == minor
    assert reconciled() == (5, 0, {})


@pytest.fixture
def partly_captured(books):
    """30.00 of 50.00."""
    return books.charge(5_000, captured=3_000)


@stripe_only
def test_a_partial_capture_is_read_from_the_converted_amount(report, partly_captured):
    def layout(line):
        converted = {"Converted Amount": "30.00", "Converted Currency": "eur"}
        return payments_list(line.but(amount=5_000)) | converted

    assert report([partly_captured], layout)["gross"] == {"EUR": 3_000}
    assert reconciled() == (1, 0, {})


@stripe_only
@pytest.mark.parametrize(
    ("listed", "outcome"), [(5_000, (0, 1, {})), (4_000, (0, 0, {"amount_differs": 1}))]
)
def test_the_authorized_amount_says_nothing_of_a_partial_capture(
    report, partly_captured, listed, outcome
):
    report([partly_captured.but(amount=listed)], payments_list)
    assert reconciled() == outcome


@stripe_only
@pytest.mark.parametrize("step", [1, -1])
def test_a_partial_capture_in_two_layouts_counts_once(report, partly_captured, step):
    files = [(partly_captured.but(amount=5_000), payments_list), (partly_captured, itemized)]
    for line, layout in files[::step]:
        report([line], layout)
        outcome = reconciled()
    assert (outcome, totals.month(2026, 3)[0].charges) == ((1, 0, {}), 3_000)


@stripe_only
@pytest.mark.parametrize("step", [1, -1])
def test_a_charge_seen_before_and_after_conversion_counts_once(books, report, step):
    charge = books.charge(currency="USD")
    files = [(charge, payments_list), (charge.but(amount=4_600, currency="EUR"), history)]
    for line, layout in files[::step]:
        report([line], layout)
        outcome = reconciled()
    assert outcome == (1, 0, {})
    assert [(t.charges, t.fees) for t in totals.month(2026, 3)] == [(0, -30), (5_000, 0)]


@stripe_only
def test_the_authorized_amount_is_never_booked_as_captured(shop, simulator, report):
    payment = shop.pay(card("stripe"), capture="manual").json()
    attempt = Attempt.objects.get()
    line = Line(amount=payment["amount"], currency=payment["currency"], at=attempt.created_at)
    report([line], lambda x: payments_list(x) | {"id": attempt.charge_reference})
    assert command("reconcile")["open"] == {"missing_locally": 1}
    assert Payment.objects.get().amount_captured == 0


@adyen_only
def test_a_reference_that_lost_its_last_digit_is_no_second_payment(books, simulator, report):
    charge = books.charge(reference="8815329842815468")
    report([charge.but(payment="8815329842815460")])
    assert reconciled() == (1, 0, {})
    assert (Attempt.objects.count(), Operation.objects.count()) == (1, 1)


def test_a_returned_chargeback_is_a_mismatch_until_we_hear_of_it(books, report, provider):
    charge = books.charge()
    dispute = books.dispute(charge)
    kind = {"stripe": "dispute_reversal", "adyen": "ChargebackReversed"}[provider]
    returned = dispute.but(id=fresh("txn_"), kind=kind, amount=-5_000, at=NOON + DAY)
    report([charge, dispute, returned])
    assert command("reconcile")["open"] == {"missing_locally": 1}
    Dispute.objects.update(status="won")
    result = command("reconcile")
    assert (result["matched"], result["open"]) == (3, {})


def test_a_quiet_day_that_a_file_lacks_altogether_is_one_mismatch(books, report):
    for _ in range(6):
        books.charge()
    report([stranger()], days=2)
    assert reconciled() == (0, 0, {"incomplete_report": 1})


def test_a_file_that_names_no_days_says_how_to_name_them(books, saved, provider):
    path = saved(as_csv(FULL_LAYOUT[provider], [books.charge()]))
    for period, uncovered in (((), 1), (("--from", "2026-03-27", "--to", "2026-03-27"), 0)):
        output = io.StringIO()
        call_command("import_report", provider, path, *period, stdout=output)
        assert output.getvalue().count("--from and --to") == uncovered
        result = command("reconcile", "--from", NOON.date(), "--to", NOON.date())
        assert (result["matched"], result["uncovered_days"]) == (1, uncovered)


@adyen_only
@pytest.mark.parametrize(("day", "uncovered"), [("2026_03_27", 0), ("2026_03_28", 1)])
def test_a_daily_report_under_its_own_name_covers_its_day(books, tmp_path, day, uncovered):
    path = tmp_path / f"payments_accounting_report_{day}.csv"
    path.write_text(as_csv(accounting, [books.charge()]))
    command("import_report", "adyen", path)
    result = command("reconcile", "--from", NOON.date(), "--to", NOON.date())
    assert result["uncovered_days"] == uncovered


def test_nothing_is_fetched_with_keys_of_the_other_mode(books, simulator):
    Payment.objects.create(
        id=fresh("pay_z"),
        storefront=books.storefront,
        reference="live",
        amount=1,
        currency="EUR",
        capture_mode="automatic",
        livemode=True,
    )
    with pytest.raises(CommandError, match="This database holds live payments"):
        command("fetch_reports")
    assert not Report.objects.exists()
