"""Webhooks on their way out, and what can happen to them before they leave."""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from sandbox.simulators.faults import Fault, Mishap
from sandbox.simulators.timeline import Action
from sandbox.simulators.wire import SimulatorError, Webhook

Mode = Literal["deliver", "hold", "discard"]
LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Providers retry for days. These steps are short, so that a test can outwait an outage.
RETRY_SECONDS = (0.1, 0.25, 0.5, 1.0, 2.0)


class Outbox:
    def __init__(self, later: Callable[[float | None, Action], None]) -> None:
        self.url: str | None = None
        self.mode: Mode = "deliver"
        self.events: frozenset[str] | None = None
        self.ready: deque[Webhook] = deque()
        self.early: list[Webhook] = []
        self.counts: Counter[str] = Counter()
        self.pending = 0
        self._later = later
        self._overtaken: dict[str, list[Webhook]] = {}

    @property
    def delivering(self) -> bool:
        return self.url is not None and self.mode == "deliver"

    def point_at(self, url: str | None) -> None:
        if url is not None and urlsplit(url).hostname not in LOOPBACK:
            raise SimulatorError(f"Simulators send webhooks to this machine only, not to {url}.")
        self.url = url

    def wants(self, event: str) -> bool:
        return self.mode != "discard" and (self.events is None or event in self.events)

    def send(self, subject: str, render: Callable[[], bytes], mishap: Mishap | None) -> None:
        """Queue one event. Each call of `render` gives it a new identity."""
        fault, seconds = (mishap.fault, mishap.seconds) if mishap else (None, None)
        if fault is Fault.WEBHOOK_DROPPED:
            return
        webhook = Webhook(render(), rolled_secret=fault is Fault.WEBHOOK_ROLLED_SECRET)
        self.pending += 1
        if fault is Fault.WEBHOOK_DELAYED:
            self._later(seconds, partial(self.put_back, webhook))
        elif fault is Fault.WEBHOOK_REORDERED:
            self._overtaken.setdefault(subject, []).append(webhook)
            self._later(seconds, partial(self._send_overtaken, subject))
        elif fault is Fault.WEBHOOK_EARLY:
            self.early.append(webhook)
        else:
            self.ready.append(webhook)
            self._send_overtaken(subject)
        if fault is Fault.WEBHOOK_REPEATED:
            self.add(Webhook(webhook.body))
            self.add(Webhook(webhook.body))
        elif fault is Fault.WEBHOOK_REPEATED_NEW_ID:
            self.add(Webhook(render()))

    def add(self, webhook: Webhook) -> None:
        self.pending += 1
        self.ready.append(webhook)

    def put_back(self, webhook: Webhook) -> None:
        self.ready.append(webhook)

    def _send_overtaken(self, subject: str) -> None:
        self.ready.extend(reversed(self._overtaken.pop(subject, [])))

    def take_early(self) -> list[Webhook]:
        """The webhooks to deliver ahead of the present reply. While on hold, they just queue."""
        if not self.delivering:
            self.queue_early()
        early, self.early = self.early, []
        return early

    def queue_early(self) -> None:
        self.ready.extend(self.early)
        self.early.clear()

    def take(self) -> list[Webhook]:
        webhooks = list(self.ready)
        self.ready.clear()
        self.pending -= len(webhooks)
        return webhooks

    def record(self, webhook: Webhook, *, accepted: bool) -> None:
        """Note how a delivery went. A genuine webhook is retried until it is accepted."""
        if webhook.forged:
            self.counts["forged_accepted" if accepted else "forged_rejected"] += 1
        else:
            self.counts["delivered" if accepted else "retried"] += 1
        if accepted or webhook.forged:
            self.pending -= 1
            return
        pause = RETRY_SECONDS[min(webhook.failures, len(RETRY_SECONDS) - 1)]
        webhook.failures += 1
        self._later(pause, partial(self.put_back, webhook))
