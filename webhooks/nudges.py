"""Tells the workers that the inbox has something, without making a request wait for Redis."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from config.celery import app

log = logging.getLogger(__name__)

# Under load this is what gathers webhooks into batches.
INTERVAL_SECONDS = 0.1
# By then a sweep has done the same.
EXPIRES_SECONDS = 5


class Nudge:
    """Runs `send` in the background after each call, but at most once in an interval."""

    def __init__(self, send: Callable[[], object]) -> None:
        self._send = send
        self._wanted = threading.Event()
        self._started = threading.Lock()

    def __call__(self) -> None:
        self._wanted.set()
        # Not at import: the web server forks after that, and threads do not survive a fork.
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="nudge", daemon=True).start()

    def _run(self) -> None:
        failing = False
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._send()
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("Redis is away, so webhooks wait in the database: %s", error)
                failing = True
            time.sleep(INTERVAL_SECONDS)


inbox = Nudge(
    partial(app.send_task, "webhooks.tasks.process_inbox", expires=EXPIRES_SECONDS, retry=False)
)
