"""What every simulated provider has, and what each must supply."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random
from typing import ClassVar, Generic, Literal

from sandbox.simulators import silences
from sandbox.simulators.books import Books, P, Part
from sandbox.simulators.faults import Fault, FaultPlan
from sandbox.simulators.idempotency import Answer, Call, Keys
from sandbox.simulators.ledger import Ledger, Payout, Pricing, Row
from sandbox.simulators.outbox import Outbox
from sandbox.simulators.timeline import Action, Agenda
from sandbox.simulators.wire import Request, Response, SimulatorError, Webhook

HOUR = 3600
DAY = 24 * HOUR
Trouble = Literal["internal", "in_flight", "rate_limited", "transient_error", "unauthorized"]


class Account(ABC, Generic[P]):
    """One merchant's account: its state, and the things that can happen to a payment in it."""

    pricing: ClassVar[Pricing]
    key_retention: ClassVar[float]

    def __init__(self, seed: int | None) -> None:
        self.random = Random(seed)
        self.origin = "http://127.0.0.1"
        self.clock_offset = 0.0
        self.report_delay: float | None = 0.0
        self.books: Books[P] = Books()
        self.ledger = Ledger(self.pricing)
        self.keys = Keys(self.key_retention)
        self.faults = FaultPlan()
        self.outbox = Outbox(self.later)
        self.delayed = Agenda()
        self.deadlines = Agenda()
        self.call: Call | None = None
        """The call now taking effect; None for whatever starts at the provider."""

    @property
    def refusing(self) -> bool:
        return self.call is not None and self.call.refused

    def now(self) -> float:
        return time.time() + self.clock_offset

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.random.getrandbits(96):024x}"

    def later(self, seconds: float | None, action: Action) -> None:
        """Put off an action. A release brings it forward; with no `seconds`, only that does."""
        self.delayed.add(math.inf if seconds is None else time.time() + seconds, action)

    def book(self, kind: str, payment: P, amount: int, part: Part | None = None) -> None:
        row = Row(
            id=self.new_id("txn"),
            created=self.now(),
            kind=kind,
            amount=amount,
            currency=payment.currency,
            payment=payment,
            part=part,
            visible=self.report_delay == 0,
        )
        self.ledger.add(row)
        if not row.visible:
            self.later(self.report_delay, row.reveal)

    def notify(self, event: str, payment: P | None, render: Callable[[], bytes]) -> None:
        if not self.outbox.wants(event):
            return
        call = self.call
        order, token = (payment.order, payment.token) if payment else (None, "")
        mishap = (call and call.webhook_mishap) or self.faults.for_webhook(
            call.kind if call else None, order, token
        )
        if mishap:
            self.faults.struck[mishap.fault] += 1
            if payment and mishap.fault is Fault.WEBHOOK_FORGED:
                self.outbox.add(Webhook(self.forgery(payment), forged=True))
            elif payment and mishap.fault is Fault.WEBHOOK_DROPPED:
                silences.note_dropped_webhook(payment, event, render)
        self.outbox.send(payment.id if payment else event, render, mishap)

    def challenge_url(self, payment: P) -> str:
        return f"{self.origin}/_sim/challenge/{payment.id}"

    @abstractmethod
    def forgery(self, payment: P) -> bytes:
        """A webhook body that claims that the payment went through."""

    @abstractmethod
    def webhook_headers(self, webhook: Webhook) -> dict[str, str]: ...

    @abstractmethod
    def plant(self, amount: int, currency: str, reference: str | None, order: str | None) -> P:
        """Authorize a payment that no call asked for."""

    @abstractmethod
    def capture(self, payment: P, amount: int) -> None: ...

    @abstractmethod
    def cancel(self, payment: P) -> None: ...

    @abstractmethod
    def expire(self, payment: P) -> None:
        """Let the hold lapse, if there still is one."""

    @abstractmethod
    def approve_late(self, payment: P) -> None: ...

    @abstractmethod
    def authenticate(self, payment: P, passed: bool) -> dict[str, str]:
        """End the 3-D Secure challenge, and give what the browser brings back."""

    @abstractmethod
    def refund(self, payment: P, amount: int) -> Part: ...

    @abstractmethod
    def fail_refund(self, refund: Part) -> None: ...

    @abstractmethod
    def open_dispute(self, payment: P, amount: int) -> Part: ...

    @abstractmethod
    def close_dispute(self, dispute: Part, won: bool) -> None: ...

    @abstractmethod
    def announce_payout(self, payout: Payout) -> None: ...

    def fail_capture(self, payment: P) -> None:
        raise SimulatorError("At this provider a capture cannot fail once it has succeeded.")

    def retry_capture(self, payment: P) -> None:
        raise SimulatorError("This provider does not retry captures by itself.")

    def retry_refund(self, refund: Part) -> None:
        raise SimulatorError("This provider does not retry refunds by itself.")

    def publish_today(self) -> str | None:
        """Name today's report and make it available, where reports are daily files."""
        return None


class Api(ABC, Generic[P]):
    """The provider's HTTP contract."""

    account: Account[P]

    @abstractmethod
    def __init__(self, seed: int | None) -> None: ...

    @abstractmethod
    def accept(self, request: Request) -> Call:
        """Authenticate and validate, changing nothing. A Refusal from here is never stored."""

    @abstractmethod
    def trouble(self, trouble: Trouble) -> Response: ...

    @abstractmethod
    def replay(self, call: Call, earlier: Answer, stored: Response) -> Response:
        """The answer to a key that has been answered before."""

    @abstractmethod
    def headers(self, call: Call, response: Response) -> dict[str, str]:
        """The headers that go on each of the provider's own answers."""
