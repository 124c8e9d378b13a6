import random
from datetime import timedelta

import pytest

from payments.models import Dispute, Payment
from payments.providers.reports import reports_of
from reconciliation import calendar, coverage, decisions, mismatches
from reconciliation.models import Day, Mismatch, ReportRow
from tests.reconciliation.books import (
    DAY,
    NOON,
    accounting,
    command,
    default_columns,
    fresh,
    history,
    queue,
    stranger,
)

stripe_only = pytest.mark.parametrize("provider", ["stripe"])


def states(provider, days):
    found = coverage.of_days(reports_of(provider), NOON.date(), NOON.date() + DAY * (days - 1))
    return [day.state for day in found]


def traffic(chance, books, midnight):
    """One order's movements, often within a second of midnight and reported a little off."""
    second = chance.choice([0, 86_399, chance.randrange(86_400)])
    at = midnight + DAY * chance.randrange(3) + timedelta(seconds=second)
    charge = books.charge(chance.choice([5_000, 7_990]), chance.choice(["EUR", "JPY", "KWD"]), at)
    lines = [charge]
    for _ in range(chance.choice([0, 0, 1, 2])):
        lines.append(books.refund(charge, 1_000, at + timedelta(hours=chance.randrange(30))))
    if chance.random() < 0.15:
        lines.append(books.dispute(charge, at + DAY))
    lags = [timedelta(seconds=chance.choice([0, 0, 0, 2, 72_000])) for _ in lines]
    return [line.but(at=line.at + lag) for line, lag in zip(lines, lags, strict=True)]


def plant(chance, lines):
    """Spoil one order's lines. Returns the kind of mismatch that this should cause."""
    charge, victim = lines[0], chance.randrange(len(lines))
    match chance.randrange(7):
        case 0:
            del lines[victim]
            return "missing_at_provider"
        case 1:
            lines[victim] = lines[victim].but(amount=lines[victim].amount + chance.choice([-1, 90]))
            return "amount_differs"
        case 2:
            lines[victim] = lines[victim].but(currency="GBP")
            return "amount_differs"
        case 3:
            lines.append(charge.again(kind="refund", amount=1_000, operation=""))
            return "missing_locally"
        case 4:
            lines.append(charge.again(at=charge.at + DAY * chance.randrange(2)))
        case 5:
            lines.append(charge.again(payment=fresh("pi_")))
        case 6:
            lines.append(charge.again(payment=fresh("pi_"), attempt=""))
    return "duplicate_charge"


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_planted_discrepancies_are_found(books, report, provider, seed):
    chance, reports = random.Random(seed), reports_of(provider)
    midnight = calendar.bounds(reports, NOON.date())[0].astimezone(NOON.tzinfo)
    lines, planted = [], []
    for _ in range(40):
        order = traffic(chance, books, midnight)
        reference = order[0].order
        if chance.random() < 0.35:
            planted.append((reference, plant(chance, order)))
        lines += [*order, stranger(at=midnight + DAY * chance.randrange(-3, 5))]
    chance.shuffle(lines)
    late = chance.sample(lines, 8)

    for days in (1, 3, 8):  # Overlapping exports, the last of which covers everything.
        report([x for x in lines if x.at < midnight + DAY * days and x not in late], days=days)
        command("reconcile")
    report(late)
    for _ in range(2):
        result = command("reconcile", "--from", NOON.date(), "--to", NOON.date() + DAY * 7)
        found = mismatches.open_mismatches().values_list("payment__reference", "kind")
        assert sorted(found) == sorted(planted)
        assert result["uncovered_days"] == 0


def test_absence_is_an_error_only_once_covered_and_past_the_grace(books, report, provider):
    seen, late = books.charge(), books.charge()
    report([seen])
    assert (command("reconcile")["open"], states(provider, 1)) == ({}, ["report_missing"])
    report([seen], days=1)
    assert (command("reconcile")["open"], states(provider, 1)) == ({}, ["waiting"])
    report([seen], days=2)
    assert command("reconcile")["open"] == {"missing_at_provider": 1}
    assert states(provider, 3) == ["reconciled", "reconciled", "report_missing"]

    report([late.but(at=NOON + DAY * 9)])
    result = command("reconcile")
    assert (result["matched"], Mismatch.objects.get().status) == (2, "cleared")


def test_a_won_dispute_is_missed_even_if_its_chargeback_once_was(books, report):
    charge = books.charge()
    chargeback = books.dispute(charge)
    report([charge], days=2)
    assert command("reconcile")["open"] == {"missing_at_provider": 1}
    report([chargeback])
    assert command("reconcile")["open"] == {}
    Dispute.objects.update(status="won", as_of=NOON + DAY * 3)
    report([charge, chargeback], days=6)
    assert command("reconcile")["open"] == {"missing_at_provider": 1}
    assert "chargeback reversal" in mismatches.open_mismatches().get().summary


@pytest.mark.parametrize("win_reconciled_first", [False, True])
def test_a_late_chargeback_of_a_won_dispute_leaves_only_its_return_missing(
    books, report, win_reconciled_first
):
    charge = books.charge()
    chargeback = books.dispute(charge)
    Dispute.objects.update(status="won", as_of=NOON + DAY * 3)
    report([charge], days=6 if win_reconciled_first else 2)
    assert command("reconcile")["open"] == {"missing_at_provider": 1}
    report([charge, chargeback], days=6)
    for _ in range(2):
        assert command("reconcile")["open"] == {"missing_at_provider": 1}
        assert "chargeback reversal" in mismatches.open_mismatches().get().summary
    assert not Day.objects.filter(waiting__gt=0).exists()


def test_a_doubted_report_names_what_it_lacks_in_every_currency(books, report):
    for currency in ["EUR", "JPY"] * 2:
        books.charge(currency=currency)
    report([stranger()], days=2)
    command("reconcile")
    assert Mismatch.objects.get().summary.endswith("worth 100.00 EUR + 10,000 JPY.")


def test_a_file_cut_between_rows_is_one_mismatch_and_not_a_flood(books, report, provider):
    charges = [books.charge() for _ in range(30)]
    report([], days=2)
    assert (command("reconcile")["open"], states(provider, 1)) == ({}, ["report_missing"])
    report(charges[:5], days=2)
    assert command("reconcile")["open"] == {"incomplete_report": 1}
    assert states(provider, 1) == ["report_missing"]
    report(charges)
    assert (command("reconcile")["open"], states(provider, 1)) == ({}, ["reconciled"])


@stripe_only
def test_rows_without_ids_are_unverified_unless_an_order_is_charged_too_often(books, report):
    charge = books.charge()
    report([charge, stranger()], default_columns, days=2)
    result = command("reconcile")
    assert (result["matched"], result["unverified"], result["open"]) == (0, 2, {})
    report([charge.again()], default_columns)
    assert command("reconcile")["open"] == {"duplicate_charge": 1}


@stripe_only
def test_an_amount_given_only_after_conversion_is_unverified(books, report):
    report([books.charge(currency="USD").but(amount=4_600, currency="EUR")], history, days=2)
    result = command("reconcile")
    assert (result["matched"], result["unverified"], result["open"]) == (0, 1, {})


def test_strangers_are_counted_and_only_those_with_our_ids_are_queued(books, report):
    books.charge(at=NOON.replace(microsecond=500))
    restored = stranger(at=NOON - DAY, attempt="att_" + "0" * 28)
    report([stranger(at=NOON - DAY), stranger(at=NOON), restored])
    result = command("reconcile")
    assert (result["before_go_live"], result["other_system"]) == (1, 1)
    assert result["open"] == {"missing_locally": 1}


@pytest.mark.parametrize("provider", ["adyen"])
def test_another_account_is_never_matched(books, report):
    report([books.charge(), stranger()], lambda x: accounting(x) | {"Merchant Account": "Other"}, 2)
    result = command("reconcile")
    assert (result["matched"], result["other_account"], sum(result["open"].values())) == (0, 1, 1)


def test_a_mismatch_has_both_sides_and_stays_closed(books, report):
    report([books.charge().but(amount=500_000)], days=2)
    command("reconcile")
    found = Mismatch.objects.get()
    assert (found.ours["amount"], found.theirs["amount"]) == ("50.00 EUR", "5,000.00 EUR")
    assert (found.amount, "decimal point" in found.cause) == (495_000, True)

    mismatches.write_off(found.pk, by="finance", reason="Agreed with the provider.")
    assert command("reconcile", "--from", NOON.date())["open"] == {}
    assert Mismatch.objects.get().status == "written_off"


def test_linking_resolves_both_sides_for_good(books, report):
    charge, other = books.charge(), books.charge()
    report([stranger(order=charge.order), other], days=2)
    command("reconcile")
    row = ReportRow.objects.get(order_reference=charge.order)
    assert queue() == ["duplicate_charge", "missing_at_provider"]
    with pytest.raises(decisions.NotPossible, match="already stands for it"):
        decisions.link(row.pk, other.operation, by="finance", reason="A slip.")

    decisions.link(row.pk, charge.operation, by="finance", reason="Re-keyed by the provider.")
    result = command("reconcile", "--from", NOON.date())
    assert (result["matched"], result["open"]) == (2, {})
    assert set(Mismatch.objects.values_list("resolution", flat=True)) == {"Linked"}


def test_staff_can_book_what_only_the_report_knew(books, report):
    charge = books.charge()
    unknown = [charge.again(kind=kind, amount=900) for kind in ("refund", "chargeback")]
    report([charge, *unknown])
    assert command("reconcile")["open"] == {"missing_locally": 2}
    for row in ReportRow.objects.filter(amount=-900):
        decisions.book(row.pk, by="finance")
        with pytest.raises(decisions.NotPossible):
            decisions.book(row.pk, by="finance")
    assert (Payment.objects.get().amount_refunded, Dispute.objects.get().amount) == (900, 900)
    assert command("reconcile")["open"] == {"refund_and_dispute": 1}


def test_many_mismatches_and_a_missing_report_raise_alerts(books, report, clock):
    clock.move_to(NOON + DAY * 2)
    report([books.charge().but(amount=1) for _ in range(6)])
    command("reconcile")
    assert [alert.kind for alert in coverage.alerts()] == ["report_overdue", "mismatch_rate"]


def test_a_mismatch_that_cleared_by_itself_is_queued_again_while_it_is_true(books, report):
    report([books.charge(5_000, "EUR", NOON).but(amount=5_100)])
    command("reconcile")
    mismatches.clear(Mismatch.objects.all(), "It seemed settled.")
    command("reconcile", "--from", str(NOON.date()))
    assert list(Mismatch.objects.order_by("pk").values_list("kind", "status")) == [
        ("amount_differs", "cleared"),
        ("amount_differs", "open"),
    ]
