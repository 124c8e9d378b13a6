"""The same work on a database with ten times the history. The worst ratio is the result.

Both take the same number of payments a day, so that a day's or a month's work is the same job.
It all runs in this process, where no web server's fixed cost can dilute a slower query.
"""

import time
from collections import defaultdict
from statistics import median

import django
from django.db import connection

from benchmarks.arena import Arena
from benchmarks.measuring import Figures, Result, latency
from sandbox.stack import databases, environment
from sandbox.stack.messages import say

GROWTH = 10
SMALL_DAYS = 90
# Out of reach, so that the sweep always gets its batch.
POLLS_PER_SECOND = 10**6


def run(arena: Arena, *, quick: bool) -> Result:
    small, rounds, repeats = (7_000, 2, 1) if quick else (100_000, 5, 3)
    env = {"POLLS_PER_SECOND": str(POLLS_PER_SECOND), "LOG_LEVEL": "WARNING"}
    stacks = {"peer": arena.stack(env), "ours": arena.stack(env)}
    urls = {side: stack.env["DATABASE_URL"] for side, stack in stacks.items()}
    environment.adopt(stacks["ours"].env)
    django.setup()
    from benchmarks.workload import Workload  # It needs the models.

    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    cpu: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    try:
        workloads = {}
        for side, times in {"peer": 1, "ours": GROWTH}.items():
            say(f"Seeding {small * times:,} payments")
            _use(urls[side])
            workloads[side] = Workload(small * times, SMALL_DAYS * times, arena.folder)
        with databases.connect(arena.postgres.url) as server:
            server.execute("CHECKPOINT")
        for number in range(rounds):
            say(f"Round {number + 1} of {rounds}")
            for side in sorted(urls, reverse=bool(number % 2)):
                _use(urls[side])
                for name, prepare in workloads[side].jobs().items():
                    prepare()()  # A new connection has yet to learn the tables.
                    for _ in range(repeats):
                        job = prepare()
                        started, cpu_started = time.perf_counter(), time.process_time()
                        job()
                        seconds[name][side].append(time.perf_counter() - started)
                        cpu[name][side] += (time.process_time() - cpu_started) / rounds / repeats
    finally:
        _disconnect()
    details = {name: _figures(seconds[name], cpu[name]["ours"]) for name in seconds}
    worst = min(details, key=lambda name: details[name]["ratio"])
    ours, peer = (round(1 / median(seconds[worst][side]), 2) for side in ("ours", "peer"))
    unit = f"a second of '{worst}', at {small * GROWTH:,} payments against {small:,}"
    return Result(unit, ours, peer, details)


def _figures(seconds: dict[str, list[float]], cpu_seconds: float) -> Figures:
    large, small_ms = latency(seconds["ours"]), 1000 * median(seconds["peer"])
    figures = large | {"app_cpu_ms": 1000 * cpu_seconds, "small_median_ms": small_ms}
    figures["ratio"] = small_ms / large["median_ms"]
    return {name: round(value, 2) for name, value in figures.items()}


def _use(url: str) -> None:
    _disconnect()
    connection.settings_dict["NAME"] = url.rpartition("/")[2]


def _disconnect() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
