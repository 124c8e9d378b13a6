"""Calls to a provider, and its memory of the answer that each idempotency key was given."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from sandbox.simulators.books import Payment
from sandbox.simulators.faults import Mishap
from sandbox.simulators.wire import Json, Response


@dataclass(slots=True, kw_only=True)
class Call:
    """A request that passed authentication and validation, and has yet to take effect."""

    kind: str
    run: Callable[[], Response]
    parameters: Json = field(default_factory=dict)
    key: str | None = None
    fingerprint: int = 0
    request_id: str = ""
    token: str = ""
    subject: str | None = None
    """Names the payment across resends, even before it exists."""
    order: str | None = None
    refused: bool = False
    webhook_mishap: Mishap | None = None

    def about(self, payment: Payment) -> Self:
        self.token, self.subject, self.order = payment.token, payment.id, payment.order
        return self


@dataclass(slots=True)
class Answer:
    created: float
    kind: str
    fingerprint: int
    request_id: str
    status: int | None = None
    """None while the first request is still running."""
    packed: bytes = b""

    def keep(self, response: Response) -> None:
        # These bodies are most of what a long run holds in memory.
        self.status, self.packed = response.status, zlib.compress(response.body, level=1)

    def replay(self) -> Response | None:
        if self.status is None:
            return None
        headers = {"Content-Type": "application/json"}
        return Response(self.status, zlib.decompress(self.packed), headers)


class Keys:
    """One namespace for the whole account, whatever the endpoint, as at both providers."""

    def __init__(self, retention: float) -> None:
        self._retention = retention
        self._answers: dict[str, Answer] = {}

    def earlier(self, call: Call, now: float) -> Answer | None:
        answer = self._answers.get(call.key) if call.key else None
        return answer if answer and now - answer.created < self._retention else None

    def start(self, call: Call, now: float) -> Answer:
        answer = Answer(now, call.kind, call.fingerprint, call.request_id)
        if call.key:
            self._answers[call.key] = answer
        return answer

    def prune(self, kind: str) -> None:
        """Forget finished calls of one kind, or of `any`."""
        self._answers = {
            key: answer
            for key, answer in self._answers.items()
            if answer.status is None or kind not in (answer.kind, "any")
        }
