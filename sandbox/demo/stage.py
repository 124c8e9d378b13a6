"""What a scene plays with: one order, a storefront on real HTTP, and the simulators."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import itemgetter
from typing import NamedTuple

from payments.money import Money
from sandbox.demo import PROVIDER_TIMEOUT_SECONDS, RETURN_URL
from sandbox.shop import answers
from sandbox.shop.client import ChargeOnce, Json
from sandbox.simulators.books import Entry
from sandbox.stack import Stack, processes

PRICE = Money(4999, "EUR")
# What one fault leaves open settles within about ten provider timeouts.
PATIENCE_SECONDS = 10 * PROVIDER_TIMEOUT_SECONDS
# Each glance is a request, which competes with the work that is being waited for.
GLANCE_SECONDS = 0.05


class WentWrong(Exception):
    """A scene did not go as it must."""


class Sums(NamedTuple):
    """The money of one order at one provider."""

    charges: int = 0
    captured: int = 0
    refunded: int = 0
    held: int = 0


class Stage:
    def __init__(self, stack: Stack, api_key: str, order: str) -> None:
        self.order = order
        self.stripe, self.adyen = stack.simulators["stripe"], stack.simulators["adyen"]
        self.shop = ChargeOnce(stack.url, api_key, patience_seconds=PATIENCE_SECONDS)
        self.notes: list[str] = []
        self._stack = stack
        self._answers = answers.record(self.shop)

    def pay(self, *cards: Json, key: str = "checkout") -> Json:
        return self.shop.pay(
            f"{self.order}:{key}",
            reference=self.order,
            amount=PRICE.amount,
            currency=PRICE.currency,
            payment_methods=cards,
            return_url=RETURN_URL,
        )

    def together(self, *jobs: Callable[[], object]) -> None:
        with ThreadPoolExecutor(len(jobs)) as threads:
            for running in [threads.submit(job) for job in jobs]:
                running.result()

    def wait_for(self, what: str, happened: Callable[[], object]) -> None:
        if not processes.wait_for(happened, PATIENCE_SECONDS, every=GLANCE_SECONDS):
            raise WentWrong(f"Waited in vain for {what}.")

    @contextmanager
    def down(self, provider: str) -> Iterator[None]:
        """Its process ends, so connections are refused."""
        process = self._stack.simulator_processes[provider]
        process.stop()
        try:
            yield
        finally:
            process.start()

    def answers(self) -> list[answers.Answer]:
        return sorted(self._answers, key=itemgetter("at"))

    def books(self) -> dict[str, list[Entry]]:
        return {name: each.books(self.order) for name, each in self._stack.simulators.items()}

    def storefronts_sums(self) -> dict[str, Sums]:
        return {
            payment["provider"]: Sums(
                charges=int(payment["amount_captured"] > 0),
                captured=payment["amount_captured"],
                refunded=payment["amount_refunded"],
                held=payment["amount"] if payment["status"] == "authorized" else 0,
            )
            for payment in self.shop.payments(self.order)
            if payment["status"] not in ("failed", "canceled")
        }

    def providers_sums(self) -> dict[str, Sums]:
        sums = {
            name: Sums(
                charges=sum(entry["captured"] > 0 for entry in entries),
                captured=sum(entry["captured"] for entry in entries),
                refunded=sum(entry["refunded"] for entry in entries),
                held=sum(entry["held"] for entry in entries),
            )
            for name, entries in self.books().items()
        }
        return {name: each for name, each in sums.items() if any(each)}
