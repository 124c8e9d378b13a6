"""Server processes, each noted in a file so that another process can find or end it."""

import json
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sandbox.stack.folders import write_private
from sandbox.stack.messages import StackError

# Long enough for PostgreSQL to replay its log after a crash on a busy machine.
START_SECONDS = 90
# Ample for an idle server. One that needs longer is killed, which all of them are built to survive.
STOP_SECONDS = 10
POLL_SECONDS = 0.01
# Start times are derived from the boot time, which moves when the clock is corrected.
START_TIME_DRIFT_SECONDS = 2
LOG_LINES_SHOWN = 20


class Record:
    """A file that names a process. Its start time tells it from a later one with the same id."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, pid: int, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        started = psutil.Process(pid).create_time()
        write_private(self.path, json.dumps([pid, started, stop_signal]))

    def find(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            pid, started, _ = json.loads(self.path.read_text())
            process = psutil.Process(pid)
            if abs(process.create_time() - started) < START_TIME_DRIFT_SECONDS and alive(process):
                return process
        return None

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            if process := self.find():
                return [process, *process.children(recursive=True)]
        return []

    def stop_signal(self) -> signal.Signals:
        return signal.Signals(json.loads(self.path.read_text())[2])


class Process:
    """A server that can be started, stopped, killed and paused, its children with it."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        record: Record,
        log: Path,
        is_ready: Callable[[], bool] = lambda: True,
        stop_signal: signal.Signals = signal.SIGTERM,
        **popen_options: Any,
    ) -> None:
        self.command = command
        self.log = log
        self.name = log.stem
        self._record = record
        self._is_ready = is_ready
        self._stop_signal = stop_signal
        self._popen_options: dict[str, Any] = {"cwd": log.parent} | popen_options
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        process = self._record.find()
        return process.pid if process else None

    @property
    def running(self) -> bool:
        return self.pid is not None

    def start(self, *, wait: bool = True) -> None:
        """Start it unless it is running."""
        if not self.running:
            self._launch()
        if wait:
            self.wait_until_ready()

    def _launch(self) -> None:
        self._collect()
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C does not reach it: we stop servers in order.
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._popen_options,
            )
        self._record.write(self._child.pid, self._stop_signal)

    def wait_until_ready(self) -> None:
        if not wait_for(lambda: not self.running or self._is_ready(), START_SECONDS):
            raise self.failure(f"was not ready after {START_SECONDS} s")
        if not self.running:
            raise self.failure("ended as it started")

    def failure(self, what: str) -> StackError:
        lines = self.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        return StackError("\n".join([f"{self.name} {what}. The end of {self.log}:", *lines]))

    def stop(self, timeout: float = STOP_SECONDS) -> None:
        """Ask it to end, and kill it if it has not after `timeout` seconds."""
        stop_all([self._record], timeout)
        self._collect()

    def kill(self) -> None:
        _kill(self._frozen_family())
        self._collect()

    def pause(self) -> None:
        self._frozen_family()

    def resume(self) -> None:
        _send(self._record.family(), signal.SIGCONT)

    def restart(self, *, wait: bool = True) -> None:
        self.stop()
        self.start(wait=wait)

    def _frozen_family(self) -> list[psutil.Process]:
        # The parent first, or it could start a child that we have not listed.
        _send(self._record.family()[:1], signal.SIGSTOP)
        family = self._record.family()
        _send(family, signal.SIGSTOP)
        return family

    def _collect(self) -> None:
        if self._child:
            self._child.poll()


def stop_all(records: Iterable[Record], timeout: float = STOP_SECONDS) -> None:
    """Stop several servers side by side, and return once none of their processes is left."""
    families = {record: family for record in records if (family := record.family())}
    for record, family in families.items():
        _send(family[:1], record.stop_signal())
        _send(family, signal.SIGCONT)
    parents = [family[0] for family in families.values()]
    wait_for(lambda: not any(map(alive, parents)), timeout)
    _kill([each for record, family in families.items() for each in record.family() + family])


def alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(
    condition: Callable[[], object], seconds: float, *, every: float = POLL_SECONDS
) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def _send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _kill(processes: list[psutil.Process]) -> None:
    _send(processes, signal.SIGKILL)
    wait_for(lambda: not any(map(alive, processes)), STOP_SECONDS)
    for process in processes:
        # Collects our own children: until then, PostgreSQL takes a dead server for a live one.
        with suppress(psutil.TimeoutExpired):
            process.wait(timeout=0)
