"""The same work on a database with ten times the history. The worst ratio is the result.

Both take the same number of payments a day, so that a day's or a month's work is the same job.
It all runs in this process, where no web server's fixed cost can dilute a slower query.
"""

import gc
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import django
from django.db import connections

from benchmarks.arena import Arena
from benchmarks.measuring import Figures, Result, interleave
from sandbox.stack import databases, environment
from sandbox.stack.messages import say

GROWTH = 10
SMALL_DAYS = 90
# Out of reach, so that the sweep always gets its batch.
POLLS_PER_SECOND = 10**6
# A quick run's small database has too few rows to fill these, which would make them another job.
UNFILLED_WHEN_QUICK = {
    "admin payments: rare currency",
    "admin disputes: all",
    "admin mismatches: all",
    # These read a fixed number of rows, which is more than it has.
    "admin payments: absent currency",
    "admin webhooks: absent status",
    "admin rows: unverified",
}


def run(arena: Arena, *, quick: bool) -> Result:
    small, rounds = (6_500, 3) if quick else (100_000, 11)
    env = {"POLLS_PER_SECOND": str(POLLS_PER_SECOND), "LOG_LEVEL": "WARNING"}
    stacks = {"peer": arena.stack(env), "ours": arena.stack(env)}
    environment.adopt(stacks["ours"].env)
    django.setup()
    from benchmarks.workload import Workload  # It needs the models.

    with ExitStack() as on_exit:
        jobs: dict[str, dict[str, Callable[[], Figures]]] = defaultdict(dict)
        for side, times in {"peer": 1, "ours": GROWTH}.items():
            say(f"Seeding {small * times:,} payments")
            database = connections["default"] = _connect(stacks[side].env["DATABASE_URL"], on_exit)
            workload = Workload(small * times, SMALL_DAYS * times, arena)
            for name, prepare in workload.jobs().items():
                if not (quick and name in UNFILLED_WHEN_QUICK):
                    jobs[name][side] = partial(_time, database, prepare)
        with databases.connect(arena.postgres.url) as server:
            server.execute("CHECKPOINT")
        gc.freeze()  # As the web server does.
        details = {name: _compare(sides, rounds) for name, sides in jobs.items()}
    worst = min(details, key=lambda name: details[name]["ratio"])
    ours, peer = (round(1000 / details[worst][ms], 2) for ms in ("median_ms", "small_median_ms"))
    unit = f"a second of '{worst}', at {small * GROWTH:,} payments against {small:,}"
    return Result(unit, ours, peer, details)


def _compare(sides: dict[str, Callable[[], Figures]], rounds: int) -> Figures:
    for warm_up in sides.values():  # It compiles templates and fills caches.
        warm_up()
    figures = interleave(sides, rounds, quiet=True)
    large, small = figures["ours"], figures["peer"]
    return {
        "median_ms": large["ms"],
        "slowest_ms": round(1000 / large["lowest_rate"], 2),
        "app_cpu_ms": large["app_cpu_ms"],
        "small_median_ms": small["ms"],
        "ratio": round(small["ms"] / large["ms"], 2),
    }


def _time(database: Any, prepare: Callable[[], Callable[[], object]]) -> Figures:
    connections["default"] = database
    job = prepare()
    started, cpu_started = time.perf_counter(), time.process_time()
    job()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return {"rate": 1 / seconds, "ms": 1000 * seconds, "app_cpu_ms": 1000 * cpu_seconds}


def _connect(url: str, on_exit: ExitStack) -> Any:
    """A stand-in for Django's default connection, with a pool of its own."""
    database: Any = connections["default"].copy()
    database.settings_dict["NAME"] = url.rpartition("/")[2]
    database._connection_pools = {}
    on_exit.callback(database.close_pool)
    on_exit.callback(database.close)
    return database
