"""Real payments at the simulators, and the reports that these make from their own books."""

from datetime import timedelta

import pytest
from django.utils import timezone

from payments.models import Note, Operation, Payment
from reconciliation import coverage, payouts, tasks, totals
from reconciliation.models import Day, Mismatch, Payout, Report, Schedule
from tests.harness import card
from tests.reconciliation.books import command, queue

adyen_only = pytest.mark.parametrize("provider", ["adyen"])


@pytest.fixture(autouse=True)
def at_noon(clock):
    clock.move_to(timezone.now().replace(month=6, day=10, hour=12) + timedelta(days=365))


@pytest.fixture
def nights(clock):
    """Let days pass with beat down, then run the nightly task, twice for good measure."""

    def after(days):
        clock.shift(timedelta(days=days))
        tasks.run_nightly()
        tasks.run_nightly()
        assert not Schedule.objects.exclude(error="").values_list("error").first()
        return command("reconcile")

    return after


def test_a_busy_week_reconciles_and_its_payout_is_explained(
    shop, workers, simulator, provider, nights, monkeypatch
):
    monkeypatch.setattr("payments.providers.stripe.reports.PAGE_SIZE", 2)
    simulator.settle_in("EUR", {"JPY": "0.006", "KWD": "3", "ISK": "0.007"})
    paid = [
        shop.pay(card(provider), reference=currency, currency=currency).json()
        for currency in ("EUR", "JPY", "KWD", "ISK")
    ]
    shop.pay(card(provider, "hard_decline"), reference="declined")
    workers.run(0)
    for payment in (paid[0], paid[0], paid[1]):
        shop.do("refunds", payment, amount=1_000)
    simulator.open_dispute(shop.read(paid[2])["provider_reference"])
    simulator.plant_charge(700)
    simulator.adjust_balance("reserve", 250)
    workers.run(0)
    [transfer] = simulator.pay_out()

    result = nights(5)
    assert (result["matched"], result["other_system"]) == (8, 1)
    assert (result["open"], result["uncovered_days"], coverage.alerts()) == ({}, 0, [])
    payout = Payout.objects.get()
    parts = payouts.breakdown(payout).parts
    assert payout.amount == transfer["amount"] == sum(parts.values())
    assert (parts["refunds"], parts["disputes"], parts["reserves"]) == (-2_600, -3_000, -250)
    month = {t.currency: t for t in totals.month(timezone.now().year, 6)}
    assert [month[code].charges for code in ("EUR", "JPY", "ISK")] == [10_700, 10_000, 10_000]
    assert (month["EUR"].payouts, month["EUR"].in_transit) == (-transfer["amount"], 0)


def test_today_can_be_matched_but_is_not_covered(simulator, paid):
    simulator.publish_today()
    assert command("fetch_reports", "--to", "today")["errors"] == []
    result = command("reconcile", "--to", "today")
    assert (result["matched"], result["uncovered_days"]) == (1, 1)
    assert not Day.objects.filter(covered_by__isnull=False).exists()


def test_a_row_that_comes_days_late_closes_its_mismatch(shop, workers, simulator, provider, nights):
    simulator.delay_report_rows(None)
    shop.pay(card(provider))
    workers.run(0)
    assert nights(4)["open"] == {"missing_at_provider": 1}
    simulator.heal()
    assert (nights(1)["matched"], Mismatch.objects.get().status) == (1, "cleared")


def test_a_report_settles_a_refund_whose_answers_were_lost(shop, workers, simulator, paid, nights):
    simulator.script("refund", "reply_lost")
    simulator.script("any", "request_dropped", None)
    shop.do("refunds", paid, amount=3_000)
    workers.run(hours=2, webhooks=False)
    tasks.queue_concerns()
    assert queue() == ["unknown_outcome"]

    simulator.heal()
    assert nights(3)["open"] == {}
    assert shop.read(paid)["amount_refunded"] == 3_000
    assert Note.objects.filter(source="report").count() == 1


@pytest.mark.parametrize(("amount", "found"), [(10_000, {}), (9_000, {"amount_differs": 1})])
def test_an_open_capture_is_booked_only_for_the_right_amount(
    shop, simulator, provider, nights, amount, found
):
    simulator.script("capture", "reply_lost")
    payment = shop.pay(card(provider)).json()
    simulator.tamper(payment["provider_reference"], amount=amount)
    assert nights(3)["open"] == found
    assert shop.read(payment)["amount_captured"] == (0 if found else 10_000)


def test_a_refund_that_failed_unannounced_goes_to_staff(shop, workers, simulator, paid, nights):
    shop.do("refunds", paid, amount=3_000)
    workers.run(1)
    simulator.fail_refund(paid["provider_reference"])
    assert nights(3)["open"] == {"refund_failed": 1}
    assert Operation.objects.get(kind="refund").status != "succeeded"


@pytest.mark.parametrize("capture", [False, True])
@adyen_only
def test_a_second_payment_under_our_id_is_undone(workers, simulator, paid, nights, capture):
    attempt = Payment.objects.get().attempts.get()
    simulator.plant_charge(10_000, reference=attempt.id, capture=capture)
    simulator.take_webhooks()
    assert nights(2)["open"] == ({"duplicate_charge": 1} if capture else {})
    workers.run()
    first, second = simulator.books()
    assert (simulator.holds(), first["refunds"]) == ([], [])
    assert [refund["amount"] for refund in second["refunds"]] == [10_000] * capture
    assert nights(4)["open"] == ({"duplicate_charge": 1} if capture else {})


@adyen_only
@pytest.mark.parametrize(("behaviour", "status"), [("good", "authorized"), ("no_funds", "failed")])
def test_a_report_ends_an_unknown_authorization(shop, simulator, nights, behaviour, status):
    simulator.script("authorize", "reply_lost")
    payment = shop.pay(card("adyen", behaviour), capture="manual").json()
    assert payment["status"] == "unknown"
    assert (nights(2)["open"], shop.read(payment)["status"]) == ({}, status)


def test_a_failed_fetch_is_an_alert_and_is_tried_again(simulator, paid, clock, nights):
    simulator.script("any", "bad_gateway_before", None)
    clock.shift(timedelta(days=3))
    tasks.run_nightly()
    assert [alert.kind for alert in coverage.alerts()] == ["report_overdue", "run_failed"]
    assert (Report.objects.count(), queue()) == (0, [])
    simulator.heal()
    assert (nights(1 / 24)["matched"], coverage.alerts()) == (1, [])


@pytest.mark.parametrize("returned", [True, False])
def test_the_money_of_a_won_dispute_must_come_back(workers, simulator, paid, nights, returned):
    simulator.open_dispute("order-1")
    workers.run(1)
    assert nights(5)["open"] == {}

    simulator.close_dispute("order-1", won=True)
    workers.run(1)
    if not returned:
        simulator.tamper("order-1", kind="chargeback_reversed", drop=True)
    assert nights(5)["open"] == ({} if returned else {"missing_at_provider": 1})
