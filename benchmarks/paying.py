"""A round of checkouts against one service, checked against the provider's books."""

import asyncio
import itertools
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from benchmarks import load
from benchmarks.arena import Arena, Service
from benchmarks.measuring import Figures, expect

# Enough to keep both cores busy while some wait for a commit.
CLIENTS = 16
WARM_UP_SECONDS = 0.5
STRIPE_CARD = {"provider": "stripe", "token": "pm_card_visa"}

# The rows that one payment must leave, by table.
OUR_ROWS = {
    "payments_payment": 1,
    "payments_attempt": 1,
    "payments_operation": 1,
    "payments_exchange": 2,
    "payments_event": 2,
    "payments_idempotencykey": 1,
}
LEAN_ROWS = {"checkout_payment": 1, "drf_idempotency_idempotencyrecord": 1}
PEER_ROWS = LEAN_ROWS | {
    "checkout_attempt": 1,
    "checkout_operation": 1,
    "checkout_exchange": 2,
    "checkout_event": 2,
}
PEER_SETTINGS = {"DJANGO_SETTINGS_MODULE": "checkout.settings"}


class Orders:
    """An endless run of requests to pay, which remembers what it asked for."""

    def __init__(self, service: Service, path: str = "/v1/payments", **fields: Any) -> None:
        self.prefix = secrets.token_hex(4)
        self.asked: list[list[Any]] = []
        self._service, self._path, self._fields = service, path, fields

    def __iter__(self) -> Iterator[bytes]:
        for number in itertools.count():
            reference, amount = f"{self.prefix}-order-{number}", 1000 + number % 9000
            self.asked.append([reference, amount])
            order = {"reference": reference, "amount": amount, "currency": "EUR"}
            body = order | {"payment_methods": [STRIPE_CARD]} | self._fields
            yield post(self._service, self._path, body)

    def check(self, answers: list[bytes], captures: list[list[Any]]) -> None:
        """Every order was answered as paid, and the provider took its amount exactly once."""
        payments = map(orjson.loads, answers)
        paid = [
            [p["reference"], p["amount_captured"]] for p in payments if p["status"] == "captured"
        ]
        expect("Orders answered as paid", sorted(paid), sorted(self.asked))
        expect("Captures at the provider", sorted(captures), sorted(self.asked))


def signed_in(service: Service) -> dict[str, str]:
    return {"Authorization": f"Bearer {service.api_key}"}


def post(service: Service, path: str, body: Mapping[str, Any]) -> bytes:
    headers = signed_in(service) | {"Idempotency-Key": secrets.token_hex(16)}
    return load.request("POST", path, orjson.dumps(body), headers)


def captures_at_stub(arena: Arena, orders: Orders) -> Any:
    asking = iter([load.request("GET", f"/captures/{orders.prefix}")])
    return orjson.loads(load.send_all(arena.stub_port, asking, status=200, clients=1).bodies[0])


@dataclass
class Checkouts:
    """Calling it plays one round."""

    arena: Arena
    service: Service
    rows: Mapping[str, int]
    seconds: float
    clients: int = CLIENTS
    path: str = "/v1/payments"

    def __post_init__(self) -> None:
        self._play(WARM_UP_SECONDS, CLIENTS)

    def __call__(self) -> Figures:
        return self._play(self.seconds, self.clients)

    def _play(self, seconds: float, clients: int) -> Figures:
        orders, before = Orders(self.service, self.path), self._count_rows()
        with self.service.turn() as cpu:
            done = asyncio.run(self._send(orders, seconds, clients))
            figures = done.figures() | cpu.per(len(done.bodies))
        orders.check(done.bodies, captures_at_stub(self.arena, orders))
        for table, count in self._count_rows().items():
            expect(
                f"New rows in {table}", count - before[table], self.rows[table] * len(done.bodies)
            )
        return figures

    async def _send(self, orders: Orders, seconds: float, clients: int) -> load.Load:
        return await load.keep_busy(
            self.service.port, iter(orders), status=201, clients=clients, seconds=seconds
        )

    def _count_rows(self) -> dict[str, int]:
        return {table: self.service.value(self._counting(table)) for table in self.rows}

    def _counting(self, table: str) -> str:
        return f"SELECT count(*) FROM {table}"
