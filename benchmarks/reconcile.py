"""Import a report, match it against the books, and store its rows and the mismatches."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks import stripe_report
from benchmarks.arena import PEERS, Arena, peers_python
from benchmarks.measuring import CpuMeter, Figures, Result, expect, expect_within, interleave
from sandbox.stack import StackError, databases
from sandbox.stack.messages import say
from sandbox.stack.stack import PYTHON

DAYS = 30
# Some payments are declined and some are refunded, so this many give a million rows.
PAYMENTS = 1_076_000
# Anything more recent might only be late.
DAYS_WITHOUT_FAULTS = 3
MOST_MB = 150
RSS_UNIT = 1 if sys.platform == "darwin" else 1024

_SEED = "from benchmarks.seed import seed_stripe_books; seed_stripe_books({}, days={})"


@dataclass
class Side:
    commands: Sequence[Sequence[str | Path]]
    env: Mapping[str, str]
    rows: str
    # A query for each mismatch's kind and payment intent.
    mismatches: str
    # Statements that take back what a round stored.
    undo: str
    limits: Figures = field(default_factory=dict)


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, payments = (1, PAYMENTS // 10) if quick else (3, PAYMENTS)
    stack, path = arena.stack(), arena.folder / "report.csv"
    url, today = stack.env["DATABASE_URL"], datetime.now(UTC).date()
    first = today - timedelta(days=DAYS)
    say(f"Seeding {payments:,} payments")
    # In a process of its own, because a child's peak memory starts from its parent's.
    stack.manage("shell", "--no-imports", "--command", _SEED.format(payments, DAYS))
    with databases.connect(url) as database:
        settled = today - timedelta(days=DAYS_WITHOUT_FAULTS)
        contents = stripe_report.write(database, path, first, today, faults_before=settled)

    period = ["--from", str(first), "--to", str(today), "--json"]
    ours = Side(
        [
            [*PYTHON, "config.cli", "import_report", "stripe", path, *period],
            [*PYTHON, "config.cli", "reconcile", "--provider", "stripe", *period],
        ],
        stack.env,
        "reconciliation_reportrow",
        "SELECT kind, (theirs || ours) ->> 'payment_reference' FROM reconciliation_mismatch",
        undo="TRUNCATE reconciliation_report, reconciliation_reportrow, reconciliation_payout, "
        "reconciliation_day, reconciliation_mismatch CASCADE",
        limits={"peak_mb": MOST_MB},
    )
    peer = Side(
        [[peers_python(), "-P", "-m", "match_report", path]],
        {"PYTHONPATH": str(PEERS), "DATABASE_URL": url},
        "peer_row",
        "SELECT kind, handle FROM peer_mismatch",
        undo="TRUNCATE peer_row, peer_mismatch",
    )
    sides = {"ours": ours, "peer": peer}
    plays = {name: partial(play, arena, side, contents) for name, side in sides.items()}
    return Result.of_sides("report rows a second", interleave(plays, rounds))


def play(arena: Arena, side: Side, contents: stripe_report.Contents) -> Figures:
    rows = contents.rows
    with databases.connect(side.env["DATABASE_URL"]) as database:
        database.execute("CHECKPOINT")  # So that no side pays for what another wrote.
        meter, started = CpuMeter([], arena.postgres), time.monotonic()
        cpu_seconds, peaks = zip(*(_run(each, side.env) for each in side.commands), strict=True)
        seconds = time.monotonic() - started
        figures = {
            "rate": rows / seconds,
            "rows": rows,
            "seconds": seconds,
            "peak_mb": max(peaks) / 10**6,
            "app_cpu_us": 10**6 * sum(cpu_seconds) / rows,
            "database_cpu_us": 1000 * meter.per(rows)["database_cpu_ms"],
        }
        found = sorted(database.execute(side.mismatches))
        expect(f"Mismatches beside {side.rows}", found, sorted(contents.faults))
        totals = f"SELECT upper(currency), count(*), sum(amount) FROM {side.rows} GROUP BY 1"
        expect(f"Totals of {side.rows}", set(database.execute(totals)), contents.totals)
        expect_within(side.limits, figures)
        database.execute(side.undo)
    return figures


def _run(command: Sequence[str | Path], env: Mapping[str, str]) -> tuple[float, int]:
    """Its CPU seconds, and its peak memory in bytes."""
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, env=env, stdout=output, stderr=output) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            output.seek(0)
            raise StackError(f"{' '.join(map(str, command))} failed:\n{output.read().strip()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT
