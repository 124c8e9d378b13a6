"""The benchmarks' parts, and that each notices a side which did not do the work. None is timed."""

import sys
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks import backlog, hung_provider, load, paying, reconcile, stripe_report, webhooks
from benchmarks.arena import Arena, Service
from benchmarks.measuring import Result, WrongResult, expect_within, interleave, latency
from sandbox.stack import StackError, databases


@pytest.fixture(scope="module")
def arena():
    with Arena() as arena:
        yield arena


@pytest.fixture(scope="module")
def receiver(arena):
    return webhooks.chargeonce(arena)


@pytest.fixture
def service(receiver, monkeypatch):
    monkeypatch.setattr(paying, "WARM_UP_SECONDS", 0.01)
    return receiver.service


def test_rounds_alternate_and_the_median_counts():
    order, rates = [], {"ours": iter([10, 900, 30]), "peer": iter([5, 15, 10])}

    def side(name):
        return lambda: order.append(name) or {"rate": next(rates[name])}

    result = Result.of_sides("", interleave({name: side(name) for name in rates}, rounds=3))
    assert order == ["ours", "peer", "peer", "ours", "ours", "peer"]
    assert (result.ours, result.peer, result.ratio) == (30, 10, 3)


def test_p99_is_the_slowest_but_one_of_a_hundred():
    assert latency(range(100, 0, -1)) == {"median_ms": 50_500, "p99_ms": 99_000}


def test_a_round_of_checkouts_is_measured(arena, service):
    figures = paying.Checkouts(arena, service, paying.OUR_ROWS, seconds=0.1)()
    assert min(figures[name] for name in ("rate", "p99_ms", "app_cpu_ms", "database_cpu_ms")) > 0


def test_a_side_that_stores_too_few_rows_fails(arena, service):
    with pytest.raises(WrongResult, match="New rows in payments_exchange"):
        paying.Checkouts(arena, service, {"payments_exchange": 3}, seconds=0.1)


def test_a_side_that_refuses_its_requests_fails(arena, service):
    stranger = replace(service, api_key="wrong")
    with pytest.raises(StackError, match="Expected 201, not 401"):
        paying.Checkouts(arena, stranger, {}, seconds=0.1)


@pytest.mark.parametrize("captures", [[], [["order", 100]] * 2, [["order", 99]]])
def test_a_capture_that_is_missing_doubled_or_short_fails(captures):
    orders = paying.Orders(Service(0, "", "", [], None))
    orders.asked = [["order", 100]]
    answers = [b'{"reference": "order", "amount_captured": 100, "status": "captured"}']
    orders.check(answers, [["order", 100]])
    with pytest.raises(WrongResult, match="Captures at the provider"):
        orders.check(answers, captures)


def test_the_stub_tells_a_second_capture_from_a_resend(arena):
    def post(path, key, body=b""):
        message = load.request("POST", path, body, {"Idempotency-Key": key})
        return load.send_all(arena.stub_port, iter([message]), status=200, clients=1).bodies[0]

    orders = paying.Orders(None)
    form = f"amount=100&currency=eur&description={orders.prefix}".encode()
    intent = post("/v1/payment_intents", "authorize", form).split(b'"')[3].decode()
    for key in ("first", "first", "second"):
        post(f"/v1/payment_intents/{intent}/capture", key)
    assert paying.captures_at_stub(arena, orders) == [[orders.prefix, 100]] * 2


def test_webhooks_count_only_once_they_have_changed_their_payments(arena, receiver, monkeypatch):
    assert webhooks.play(arena, receiver, 3)["rate"] > 0
    events = webhooks.capture_in_dashboard
    monkeypatch.setattr(webhooks, "capture_in_dashboard", lambda *args: events(*args)[:-1])
    with pytest.raises(WrongResult, match="Payments captured: found 2, expected 3"):
        webhooks.play(arena, receiver, 3)


def test_webhooks_that_change_nothing_must_be_stored_too(arena, receiver, monkeypatch):
    events = webhooks.capture_in_dashboard
    monkeypatch.setattr(webhooks, "capture_in_dashboard", lambda *args: events(*args)[1:])
    with pytest.raises(WrongResult, match=r"New events by status: found .*'stale': 2"):
        webhooks.play(arena, receiver, 3)


@pytest.mark.parametrize("name", backlog.LIMITS)
def test_a_backlog_that_starves_other_work_or_floods_the_provider_fails(name):
    expect_within(backlog.LIMITS, backlog.LIMITS)
    with pytest.raises(WrongResult, match=name):
        expect_within(backlog.LIMITS, backlog.LIMITS | {name: backlog.LIMITS[name] + 1})


def test_a_provider_that_did_not_hang_fails():
    hung, well = Counter(unknown=9), Counter(authorized=9)
    hung_provider.check(hung, well)
    with pytest.raises(WrongResult, match="should have hung"):
        hung_provider.check(well, well)
    with pytest.raises(WrongResult, match="should have answered"):
        hung_provider.check(hung, hung)


def test_a_reconciliation_that_misses_the_planted_faults_fails(arena, monkeypatch):
    monkeypatch.setattr(stripe_report, "FAULT_EVERY", 10)
    stack, today = arena.stack(), datetime.now(UTC).date()
    stack.manage("shell", "--no-imports", "--command", reconcile._SEED.format(200, 10))
    with databases.connect(stack.env["DATABASE_URL"]) as database:
        contents = stripe_report.write(
            database, arena.folder / "r.csv", today - timedelta(10), today, faults_before=today
        )
    assert len({kind for kind, _ in contents.faults}) == 4
    idle = reconcile.Side(
        [[sys.executable, "-c", ""]],
        stack.env,
        "reconciliation_reportrow",
        "SELECT kind, identity FROM reconciliation_mismatch",
        "",
    )
    with pytest.raises(WrongResult, match="Mismatches beside"):
        reconcile.play(arena, idle, contents)
