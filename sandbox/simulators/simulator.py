"""A simulated provider in memory: `handle` is its API, and the other methods control it.

Where a method takes a `payment`, that is the provider's id, our reference or the order reference.
"""

import math
import time
from decimal import Decimal
from typing import Any, Literal, TypedDict

from sandbox.simulators import faults
from sandbox.simulators.adyen.api import AdyenApi
from sandbox.simulators.books import Entry, PartEntry, Payment, Status
from sandbox.simulators.challenge import challenge
from sandbox.simulators.gateway import Gateway, LoggedRequest
from sandbox.simulators.ledger import Row
from sandbox.simulators.outbox import Mode
from sandbox.simulators.provider import Account, Api
from sandbox.simulators.stripe.api import StripeApi
from sandbox.simulators.wire import Delivery, Request, Response, SimulatorError, Webhook

PROVIDERS: dict[str, type[Api[Any]]] = {"stripe": StripeApi, "adyen": AdyenApi}
CHALLENGE_PATH = "/_sim/challenge/"


class Stats(TypedDict):
    calls: int
    faults: int
    webhook_faults: int
    calls_by_kind: dict[str, int]
    faults_by_kind: dict[str, int]
    webhooks: dict[str, int]
    delayed: int


class PayoutEntry(TypedDict):
    id: str
    batch: int
    amount: int
    currency: str


class Simulator:
    def __init__(self, provider: str, *, seed: int | None = None) -> None:
        """With no seed, ids never repeat, so a restart cannot collide with stored payments."""
        self.provider = provider
        self.releases = 0
        self._open(seed)

    def _open(self, seed: int | None) -> None:
        self.gateway = Gateway(PROVIDERS[self.provider](seed))
        self.account: Account[Payment] = self.gateway.account
        self.latency = 0.0

    def handle(self, request: Request) -> Response:
        self.tick()
        if request.path.startswith(CHALLENGE_PATH):
            return challenge(self.account, request, request.path.removeprefix(CHALLENGE_PATH))
        return self.gateway.handle(request)

    def tick(self) -> None:
        """Do whatever has fallen due."""
        self.account.delayed.run(time.time())
        self.account.deadlines.run(self.account.now())
        self.account.outbox.queue_early()

    def reset(self) -> None:
        """Start again with empty books and no faults. Only the addresses are kept."""
        old = self.account
        self._open(old.random.getrandbits(128))
        self.account.origin, self.account.outbox.url = old.origin, old.outbox.url
        self.releases += 1

    # The provider's truth

    def books(self, order: str | None = None) -> list[Entry]:
        self.tick()
        return [payment.entry() for payment in self.account.books.of_order(order)]

    def charges(self, order: str | None = None) -> list[Entry]:
        return [entry for entry in self.books(order) if entry["captured"]]

    def holds(self, order: str | None = None) -> list[Entry]:
        return [entry for entry in self.books(order) if entry["held"]]

    def requests(self, kind: str | None = None, order: str | None = None) -> list[LoggedRequest]:
        """The latest calls received, oldest first."""
        of_kind = (request for request in self.gateway.log if kind in (None, request["kind"]))
        return [request for request in of_kind if order in (None, request["order"])]

    def stats(self) -> Stats:
        struck, outbox = self.account.faults.struck, self.account.outbox
        on_webhooks = sum(count for fault, count in struck.items() if fault.on_webhooks)
        outcomes = ("delivered", "retried", "forged_accepted", "forged_rejected")
        return Stats(
            calls=self.gateway.calls.total(),
            faults=struck.total() - on_webhooks,
            webhook_faults=on_webhooks,
            calls_by_kind=dict(self.gateway.calls),
            faults_by_kind={fault.value: count for fault, count in struck.items()},
            webhooks={"pending": outbox.pending} | {name: outbox.counts[name] for name in outcomes},
            delayed=len(self.account.delayed),
        )

    # Faults

    def script(
        self,
        call: str,
        fault: str,
        times: int | None = 1,
        *,
        seconds: float | None = None,
        order: str | None = None,
        hang: bool = False,
    ) -> None:
        """Strike the next `times` calls of a kind (None: all of them, until healed).

        What the fault delays waits for `seconds`, or else for `release`. With `hang`, the caller
        hears nothing, in place of the reset or the error that the fault would give.
        """
        if times is not None and times < 1:
            raise SimulatorError("times must be at least 1, or null for every call.")
        mishap = faults.Mishap(*faults.parse(call, fault), times, seconds, order, hang)
        self.account.faults.scripted.append(mishap)

    def set_chaos(self, seed: int, rates: dict[str, float], max_delay: float = 2.0) -> None:
        """Strike at random. `rates` maps `fault` or `call:fault` to its share of the traffic."""
        self.account.faults.set_chaos(seed, rates, max_delay)

    def release(self) -> None:
        """Let all that is delayed happen now, and end the calls that hang."""
        self.releases += 1
        self.account.delayed.run(math.inf)
        self.tick()

    def heal(self) -> None:
        """End scripted and random faults, latency and report delays, and release."""
        self.account.faults.scripted.clear()
        self.set_chaos(0, {})
        self.latency = self.account.report_delay = 0.0
        self.release()

    def set_latency(self, seconds: float) -> None:
        self.latency = float(seconds)

    def set_clock_offset(self, seconds: float) -> None:
        self.account.clock_offset = float(seconds)
        self.tick()

    def prune_keys(self, call: str = "any") -> None:
        """Forget idempotency keys: all of them, or those of one kind of call."""
        self.account.keys.prune(faults.known(call))

    # Webhooks

    def set_webhook_url(self, url: str | None) -> None:
        self.account.outbox.point_at(url)

    def set_webhook_mode(self, mode: Mode) -> None:
        if mode not in ("deliver", "hold", "discard"):
            raise SimulatorError(f"Unknown mode {mode!r}. Choose from deliver, hold, discard.")
        self.account.outbox.mode = mode

    def subscribe(self, events: list[str] | None) -> None:
        """Send only these event types, as an endpoint's settings would. None is all."""
        self.account.outbox.events = None if events is None else frozenset(events)

    def take_webhooks(self) -> list[Delivery]:
        """Empty the queue into freshly signed (body, headers) pairs."""
        self.tick()
        account = self.account
        return [(hook.body, account.webhook_headers(hook)) for hook in account.outbox.take()]

    def forge_webhook(self, payment: str) -> None:
        """Queue a claim that the payment went through, signed with the wrong secret."""
        self.account.outbox.add(Webhook(self.account.forgery(self._find(payment)), forged=True))

    # What starts at the provider

    def plant_charge(
        self,
        amount: int,
        currency: str = "EUR",
        *,
        reference: str | None = None,
        order: str | None = None,
        capture: bool = True,
    ) -> Entry:
        """A charge made by another system on the account, or one that carries our references."""
        payment = self.account.plant(_within(amount, math.inf), currency.upper(), reference, order)
        if capture:
            self.account.capture(payment, amount)
        return payment.entry()

    def dashboard_capture(self, payment: str, amount: int | None = None) -> None:
        found = self._find(payment, "authorized")
        self.account.capture(found, _within(found.held if amount is None else amount, found.held))

    def dashboard_cancel(self, payment: str) -> None:
        self.account.cancel(self._find(payment, "authorized"))

    def dashboard_refund(self, payment: str, amount: int | None = None) -> PartEntry:
        found = self._find(payment, "captured")
        rest = found.refundable
        return self.account.refund(found, _within(rest if amount is None else amount, rest)).entry()

    def approve_late(self, payment: str) -> None:
        """Authorize a payment that was declined, or whose shopper never came back."""
        self.account.approve_late(self._find(payment, "declined", "requires_action", "pending"))

    def authenticate(self, payment: str, passed: bool = True) -> dict[str, str]:
        """Pass or fail 3-D Secure. Returns the details that the browser would bring back."""
        return self.account.authenticate(self._find(payment, "requires_action"), passed)

    def expire_hold(self, payment: str) -> None:
        self.account.expire(self._find(payment, "authorized"))

    def fail_capture(self, payment: str) -> None:
        self.account.fail_capture(self._find(payment, "captured"))

    def retry_capture(self, payment: str) -> None:
        self.account.retry_capture(self._find(payment, "authorized"))

    def fail_refund(self, refund: str) -> None:
        """Fail the refund with this id, or the named payment's latest."""
        books = self.account.books
        self.account.fail_refund(books.find_part(refund, "refunds", "succeeded", "pending"))

    def retry_refund(self, refund: str) -> None:
        self.account.retry_refund(self.account.books.find_part(refund, "refunds", "failed"))

    def open_dispute(self, payment: str, amount: int | None = None) -> PartEntry:
        found = self._find(payment, "captured")
        disputed = _within(found.captured if amount is None else amount, math.inf)
        return self.account.open_dispute(found, disputed).entry()

    def close_dispute(self, dispute: str, won: bool) -> None:
        """Close the dispute with this id, or the named payment's. A lost one can still be won."""
        statuses = ("open", "lost") if won else ("open",)
        found = self.account.books.find_part(dispute, "disputes", *statuses)
        self.account.close_dispute(found, won)

    # Reports

    def settle_in(self, currency: str, rates: dict[str, str]) -> None:
        """Convert later rows. A rate is the price of one major unit, such as {"USD": "0.92"}."""
        exact = {charged.upper(): Decimal(str(rate)) for charged, rate in rates.items()}
        self.account.ledger.settle_in(currency.upper(), exact)

    def delay_report_rows(self, seconds: float | None) -> None:
        """Keep each later row out of reports for `seconds` (None: until released; 0: no more)."""
        self.account.report_delay = seconds

    def tamper(
        self, payment: str, *, drop: bool = False, amount: int | None = None, kind: str = "capture"
    ) -> None:
        """Make the reports lie about the payment's latest capture, refund or chargeback."""
        self.account.ledger.tamper(self._find(payment), kind, drop=drop, amount=amount)

    def adjust_balance(
        self, kind: Literal["fee", "reserve", "adjustment"], amount: int, currency: str = "EUR"
    ) -> None:
        """Take a fee or a reserve, or credit an adjustment. A negative amount undoes one."""
        if kind not in ("fee", "reserve", "adjustment"):
            raise SimulatorError(f"Unknown kind {kind!r}. Choose from fee, reserve, adjustment.")
        row_id, now = self.account.new_id("txn"), self.account.now()
        row = Row(id=row_id, created=now, kind=kind, amount=amount, currency=currency.upper())
        self.account.ledger.add(row)

    def pay_out(self) -> list[PayoutEntry]:
        """Pay out the balance: one payout, or settlement batch, per currency in credit."""
        self.tick()
        account, entries = self.account, []
        for currency in sorted(account.ledger.unpaid):
            if paid := account.ledger.pay_out(currency, account.now(), account.new_id):
                account.announce_payout(paid)
                entries.append(
                    PayoutEntry(
                        id=paid.id, batch=paid.number, amount=paid.amount, currency=currency
                    )
                )
        return entries

    def publish_today(self) -> str | None:
        """Serve today's report file before the day is over, and name it. Stripe has none."""
        return self.account.publish_today()

    def _find(self, payment: str, *statuses: Status) -> Payment:
        self.tick()
        found = self.account.books.find(payment)
        if statuses:
            found.require(*statuses)
        return found


def _within(amount: int, limit: float) -> int:
    if type(amount) is not int or not 0 < amount <= limit:
        raise SimulatorError(f"The amount must be a whole number from 1 to {limit}, not {amount}.")
    return amount
