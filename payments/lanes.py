"""How a worker shares out its threads. A lane gives one slow party, such as a provider, threads of
its own. When that party hangs, only its own lane fills up."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import partial, wraps
from typing import Generic, TypeVar

from django.db import connection

log = logging.getLogger(__name__)
Job = TypeVar("Job")
Result = TypeVar("Result")


def one_at_a_time(sweep: Callable[[], Result]) -> Callable[[], Result | None]:
    """While one thread runs it, a call from another does nothing. Otherwise a slow sweep would
    gather threads, and with them the connections that all other work needs."""
    running = threading.Lock()

    @wraps(sweep)
    def unless_running() -> Result | None:
        if not running.acquire(blocking=False):
            return None
        try:
            return sweep()
        finally:
            running.release()

    return unless_running


class Lane(Generic[Job]):
    def __init__(
        self,
        name: str,
        *,
        width: int,
        claim: Callable[[int], Sequence[Job]],
        work: Callable[[Job], object],
    ) -> None:
        """`claim(n)` takes up to n due jobs from the database, for long enough to do them."""
        self._name, self._width, self._claim, self._work = name, width, claim, work
        self._threads = ThreadPoolExecutor(width + 1, thread_name_prefix=name)
        self._free = threading.Semaphore(width)
        self._feeding = threading.Lock()

    def wake(self) -> None:
        """Start on whatever is due, and return at once."""
        if self._feeding.acquire(blocking=False):
            self._start(self._feed, self._feeding.release)

    def _feed(self) -> None:
        # Claiming only what can start now keeps due work available to other workers.
        while True:
            self._free.acquire()
            room = 1
            while room < self._width and self._free.acquire(blocking=False):
                room += 1
            jobs: Sequence[Job] = ()
            try:
                jobs = self._claim(room)
            finally:
                connection.close()
                for _ in range(room - len(jobs)):
                    self._free.release()
            for job in jobs:
                self._start(partial(self._work, job), self._free.release)
            if len(jobs) < room:
                return

    def _start(self, step: Callable[[], object], done: Callable[[], None]) -> None:
        # A fresh context, or its log lines would name the payment that the thread had before.
        self._threads.submit(Context().run, self._run, step, done)

    def _run(self, step: Callable[[], object], done: Callable[[], None]) -> None:
        try:
            step()
        except Exception:
            log.exception("A step failed in the lane %s.", self._name)
        finally:
            done()
            connection.close()
