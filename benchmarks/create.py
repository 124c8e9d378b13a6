"""Authorize and capture over HTTP, at a provider that answers at once."""

import itertools
from collections.abc import Callable
from functools import partial

from benchmarks import load, paying
from benchmarks.arena import Arena, Service
from benchmarks.measuring import Figures, Result, interleave
from benchmarks.paying import Checkouts

_BYTES = "SELECT sum(pg_total_relation_size(name))::bigint FROM unnest(%s::regclass[]) AS name"


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, seconds = (2, 2) if quick else (7, 6)
    ours = arena.chargeonce(arena.stack())
    peer = arena.peer("checkout", paying.PEER_SETTINGS)
    sides: dict[str, Callable[[], Figures]] = {
        "ours": Checkouts(arena, ours, paying.OUR_ROWS, seconds),
        "peer": Checkouts(arena, peer, paying.PEER_ROWS, seconds),
        "lean_peer": Checkouts(arena, peer, paying.LEAN_ROWS, seconds, path="/lean/payments"),
        "floor_commits": partial(_floor, peer, "/floor/commits", seconds / 4),
        "floor_view": partial(_floor, peer, "/floor/view", seconds / 4),
    }
    figures = interleave(sides, rounds)
    payments = ours.value("SELECT count(*) FROM payments_payment")
    figures["ours"]["bytes_stored"] = ours.value(_BYTES, list(paying.OUR_ROWS)) // payments
    return Result.of_sides("payments a second", figures)


def _floor(service: Service, path: str, seconds: float) -> Figures:
    messages = itertools.repeat(load.request("POST", path, b"{}"))
    with service.turn() as cpu:
        done = load.send_all(
            service.port, messages, status=201, clients=paying.CLIENTS, seconds=seconds
        )
        return done.figures() | cpu.per(len(done.bodies))
