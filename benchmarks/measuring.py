"""Rounds, and what is reported about them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Any

import psutil

from sandbox.stack import Process
from sandbox.stack.messages import say

Figures = dict[str, float]


class WrongResult(Exception):
    """A side did not do the work, so its speed means nothing."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongResult(f"{what}: found {found!r:.300}, expected {wanted!r:.300}.")


def expect_within(limits: Figures, figures: Figures) -> None:
    for name, limit in limits.items():
        if figures[name] > limit:
            raise WrongResult(f"{name}: found {figures[name]:g}, allowed {limit:g}.")


@dataclass
class Result:
    unit: str
    ours: float
    peer: float
    details: dict[str, Figures]
    ratio: float = field(init=False)

    def __post_init__(self) -> None:
        self.ratio = round(self.ours / self.peer, 2)

    @classmethod
    def of_sides(cls, unit: str, sides: dict[str, Figures]) -> "Result":
        return cls(unit, sides["ours"]["rate"], sides["peer"]["rate"], sides)

    def document(self) -> dict[str, Any]:
        return asdict(self)


def interleave(
    sides: Mapping[str, Callable[[], Figures]], rounds: int, *, quiet: bool = False
) -> dict[str, Figures]:
    """The median of each side's figures. The order flips each round, so that drift hits all."""
    seen: dict[str, list[Figures]] = defaultdict(list)
    for number in range(rounds):
        for name in reversed(list(sides)) if number % 2 else sides:
            seen[name].append(figures := sides[name]())
            if not quiet:
                say(f"Round {number + 1} of {rounds}, {name}: {figures['rate']:,.0f} a second")
    return {name: _medians(seen[name]) for name in sides}


def _medians(rounds: list[Figures]) -> Figures:
    figures = {name: median(each[name] for each in rounds) for name in rounds[0]}
    rates = [each["rate"] for each in rounds]
    figures |= {"lowest_rate": min(rates), "highest_rate": max(rates)}
    return {name: round(value, 2) for name, value in figures.items()}


def latency(seconds: Sequence[float]) -> Figures:
    ranked = sorted(seconds)
    p99 = ranked[math.ceil(0.99 * len(ranked)) - 1]
    return {"median_ms": 1000 * median(ranked), "p99_ms": 1000 * p99}


class CpuMeter:
    """Counts the CPU time of an application's processes and of PostgreSQL, from now on."""

    def __init__(self, application: Iterable[Process], database: Process) -> None:
        self._groups = {"app_cpu_ms": list(application), "database_cpu_ms": [database]}
        self._start = self._read()

    def per(self, operations: int) -> Figures:
        spent = {name: now - self._start[name] for name, now in self._read().items()}
        return {name: 1000 * seconds / operations for name, seconds in spent.items()}

    def _read(self) -> Figures:
        return {name: sum(map(_cpu_seconds, group)) for name, group in self._groups.items()}


def _cpu_seconds(server: Process) -> float:
    if (pid := server.pid) is None:
        raise server.failure("has ended")
    parent, total = psutil.Process(pid), 0.0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
