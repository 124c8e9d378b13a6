"""Processor time by kind of process, counting those that are killed along the way."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import psutil

from sandbox.stack import Process

# What a process used between its last reading and its death is missed.
READING_SECONDS = 1


class Meter:
    def __init__(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        self._latest: dict[psutil.Process, tuple[str, float]] = {}
        self._own_at_start = _seconds(psutil.Process())

    async def run(self) -> None:
        while True:
            self._read()
            await asyncio.sleep(READING_SECONDS)

    def seconds(self) -> dict[str, float]:
        self._read()
        totals = {"storefront": _seconds(psutil.Process()) - self._own_at_start}
        for role, seconds in self._latest.values():
            totals[role] = totals.get(role, 0) + seconds
        return totals

    def _read(self) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                if pid := process.pid:
                    parent, role = psutil.Process(pid), process.name.partition("-")[0]
                    for member in (parent, *parent.children()):
                        self._latest[member] = role, _seconds(member)


def _seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
