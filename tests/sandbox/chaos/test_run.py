"""The command, as a sceptic would run it."""

import json
import os
import subprocess
from collections import Counter

import pytest
from django.core.management import CommandError, call_command

from sandbox.chaos import odds, orders, pgbouncer
from sandbox.chaos.judge import judge
from sandbox.chaos.run import Outcome
from sandbox.stack import StackError
from sandbox.stack.stack import PYTHON


@pytest.mark.timeout(300)  # A run that does not come to rest waits three minutes, then says why.
def test_two_hundred_orders_survive_faults_and_kills():
    run = subprocess.run(
        [*PYTHON, "config.cli", "chaos", "--orders", "200", "--seed", "7", "--json"],
        env=os.environ | {"STRIPE_SECRET_KEY": "sk_live_to_be_ignored"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    figures = json.loads(run.stdout.splitlines()[-1])

    assert [figures[name] for name in ("double_charges", "double_refunds", "lost")] == [0, 0, 0]
    assert (figures["orders"], figures["violations"]) == (200, {})
    assert figures["unresolved"] <= 1
    # Declines and cancels leave about 180 orders paid, with about 40 refunds.
    assert figures["paid"] >= 140
    assert figures["refunds_paid"] >= 25
    # Not `fault_share`: a run this short makes too many of its calls after the healing.
    assert figures["faults"] > 50
    assert figures["kills"] >= 3
    assert {"pause_worker", "crash_redis", "crash_postgres"} <= figures["blows"].keys()


def test_a_broken_promise_fails_the_command_with_its_seed_and_history(witness, monkeypatch, capsys):
    witness.pay()
    record = witness.record()
    record.books.append(record.books[0] | {"id": "pi_second"})

    def run(*, orders, seed, **options):
        nothing = {"requests": 0, "providers": [], "blows": Counter(), "cpu_seconds": {}}
        return Outcome(seed=seed, orders=orders, verdict=judge(record), storm_seconds=1, **nothing)

    monkeypatch.setattr("sandbox.management.commands.chaos.run", run)
    with pytest.raises(CommandError, match="Seeds: 4, 5"):
        call_command("chaos", "--orders=5", "--seed=4", "--runs=2", "--json")

    *histories, last = capsys.readouterr().out.splitlines()
    assert histories[0].startswith("Seed 4, 3 orders: double_charge in order-1")
    assert any("pi_second" in line for line in histories)
    assert (json.loads(last)["orders"], json.loads(last)["double_charges"]) == (5, 2)


@pytest.mark.parametrize("options", [["--orders=0"], ["--runs=0"], ["--orders=2", "--runs=3"]])
def test_a_run_with_no_orders_is_refused(options):
    with pytest.raises(CommandError, match="at least"):
        call_command("chaos", *options)


def test_a_run_never_starts_on_old_books(tmp_path):
    (tmp_path / "seed-1").mkdir()
    with pytest.raises(CommandError, match="not empty"):
        call_command("chaos", "--keep", tmp_path)


def test_a_missing_pgbouncer_is_named(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *args, **kwargs: None)
    with pytest.raises(StackError, match="Install the package pgbouncer"):
        pgbouncer.program()


def test_the_seed_alone_decides_what_shoppers_do():
    assert orders.order(1, 5) == orders.order(1, 5)
    assert orders.order(1, 5).request["amount"] != orders.order(2, 5).request["amount"]


def test_more_than_a_fifth_of_every_kind_of_call_meets_a_fault(provider):
    rates = odds.RATES[provider].items()
    assert sum(rate for name, rate in rates if ":" not in name and "webhook" not in name) > 0.2
