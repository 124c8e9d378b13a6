"""What can go wrong, and the choice of when: by script, by token or by seeded chance."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from random import Random

from sandbox.simulators.wire import SimulatorError

CALLS = ("authorize", "continue", "capture", "cancel", "refund", "lookup", "report", "other")
TOKEN_SEPARATOR = "__"
# Long enough for a person to see a payment stay open, short enough to wait for.
TOKEN_DELAY_SECONDS = 3.0


class Fault(StrEnum):
    REQUEST_DROPPED = auto()
    REQUEST_HANGS = auto()
    REQUEST_DELAYED = auto()
    REPLY_LOST = auto()
    REPLY_HANGS = auto()
    REPLY_SLOW = auto()
    REPLY_CUT_OFF = auto()
    REPLY_GARBLED = auto()
    BAD_GATEWAY_BEFORE = auto()
    BAD_GATEWAY_AFTER = auto()
    ERROR_BEFORE = auto()
    ERROR_AFTER = auto()
    ERROR_COMPLETED_LATER = auto()
    IN_FLIGHT = auto()
    RATE_LIMITED = auto()
    TRANSIENT_ERROR = auto()
    UNAUTHORIZED = auto()
    REFUSED = auto()
    WEBHOOK_EARLY = auto()
    WEBHOOK_REPEATED = auto()
    WEBHOOK_REPEATED_NEW_ID = auto()
    WEBHOOK_REORDERED = auto()
    WEBHOOK_DELAYED = auto()
    WEBHOOK_DROPPED = auto()
    WEBHOOK_FORGED = auto()
    WEBHOOK_ROLLED_SECRET = auto()

    @property
    def on_webhooks(self) -> bool:
        return self.startswith("webhook_")


@dataclass(slots=True)
class Mishap:
    """A fault, and the occasions on which it strikes."""

    call: str
    fault: Fault
    times: int | None = 1
    seconds: float | None = None
    order: str | None = None
    hang: bool = False


def known(call: str) -> str:
    if call not in (*CALLS, "any"):
        raise SimulatorError(f"Unknown call {call!r}. Choose from {', '.join(CALLS)}, any.")
    return call


def parse(call: str, fault: str) -> tuple[str, Fault]:
    try:
        return known(call), Fault(fault)
    except ValueError:
        raise SimulatorError(f"Unknown fault {fault!r}. Choose from {', '.join(Fault)}.") from None


def card_of(token: str) -> str:
    return token.partition(TOKEN_SEPARATOR)[0]


@lru_cache(maxsize=1024)
def spelled_in(token: str) -> tuple[tuple[str, Fault], ...]:
    """The faults in a token such as `pm_card_visa__reply_lost__capture_error_after`."""
    faults = []
    for word in token.split(TOKEN_SEPARATOR)[1:]:
        call, _, fault = word.partition("_")
        if call not in CALLS:
            call, fault = "any" if call == "webhook" else "authorize", word
        faults.append(parse(call, fault))
    return tuple(faults)


class FaultPlan:
    def __init__(self) -> None:
        self.scripted: list[Mishap] = []
        self.struck: Counter[Fault] = Counter()
        self._spent: set[tuple[str | None, int]] = set()
        self.set_chaos(0, {}, 0)

    def set_chaos(self, seed: int, rates: Mapping[str, float], max_delay: float) -> None:
        odds: dict[str, list[tuple[Fault, float]]] = {call: [] for call in (*CALLS, "webhook")}
        for name, rate in sorted(rates.items()):
            prefix, _, suffix = name.rpartition(":")
            call, fault = parse(prefix or "any", suffix)
            if fault.on_webhooks and call != "any":
                raise SimulatorError(f"{name!r}: a webhook fault's rate cannot name a call.")
            for kind in ["webhook"] if fault.on_webhooks else CALLS if call == "any" else [call]:
                odds[kind].append((fault, rate))
        for kind, table in odds.items():
            if any(rate < 0 for _, rate in table) or round(sum(r for _, r in table), 9) > 1:
                raise SimulatorError(f"The rates for {kind} must be shares that total 1 at most.")
        self._odds, self._chance, self._max_delay = odds, Random(seed), max_delay

    def for_call(
        self, call: str, order: str | None, token: str, subject: str | None
    ) -> Mishap | None:
        return self._count(
            self._by_script((call, "any"), order, on_webhooks=False)
            or self._by_token(call, token, subject)
            or self._by_chance(call)
        )

    def for_webhooks_of(self, call: str, order: str | None) -> Mishap | None:
        """A scripted fault for all the webhooks that one call causes."""
        return self._by_script((call,), order, on_webhooks=True)

    def for_webhook(self, call: str | None, order: str | None, token: str) -> Mishap | None:
        for target, fault in spelled_in(token):
            if fault.on_webhooks and target in (call, "any"):
                return Mishap(target, fault, seconds=TOKEN_DELAY_SECONDS)
        return self._by_script(("any",), order, on_webhooks=True) or self._by_chance("webhook")

    def _count(self, mishap: Mishap | None) -> Mishap | None:
        if mishap:
            self.struck[mishap.fault] += 1
        return mishap

    def _by_script(
        self, calls: tuple[str, ...], order: str | None, *, on_webhooks: bool
    ) -> Mishap | None:
        for mishap in self.scripted:
            if (
                mishap.call in calls
                and mishap.order in (None, order)
                and mishap.fault.on_webhooks == on_webhooks
            ):
                if mishap.times is not None:
                    mishap.times -= 1
                    if not mishap.times:
                        self.scripted.remove(mishap)
                return mishap
        return None

    def _by_token(self, call: str, token: str, subject: str | None) -> Mishap | None:
        """Each fault in a token strikes once per payment, so that a resend can get through."""
        for place, (target, fault) in enumerate(spelled_in(token)):
            if target == call and not fault.on_webhooks and (subject, place) not in self._spent:
                self._spent.add((subject, place))
                hangs = fault in (Fault.REQUEST_HANGS, Fault.REPLY_HANGS)
                return Mishap(call, fault, seconds=None if hangs else TOKEN_DELAY_SECONDS)
        return None

    def _by_chance(self, kind: str) -> Mishap | None:
        draw = self._chance.random()
        for fault, rate in self._odds[kind]:
            draw -= rate
            if draw < 0:
                return Mishap(kind, fault, seconds=self._chance.uniform(0, self._max_delay))
        return None
