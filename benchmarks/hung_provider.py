"""Checkouts at Stripe while Adyen never answers, against the same load with both answering."""

import asyncio
from collections import Counter
from contextlib import closing
from functools import partial

from benchmarks import load, paying
from benchmarks.arena import Arena, Service
from benchmarks.measuring import Figures, Result, WrongResult, interleave

ADYEN_CARD = {"provider": "adyen", "token": "8415000000000001", "customer": "shopper-7"}
# Over one default timeout, more than the web processes let wait for one provider.
ADYEN_ORDERS_PER_SECOND = 30
# Long enough for calls to time out, and for the workers to start sending them again.
TIMEOUTS_PER_ROUND = 2

_AT_ADYEN = "SELECT count(*) FROM payments_attempt WHERE provider = 'adyen' AND status = %s"


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, timeout = (2, 2) if quick else (4, 10)
    env = {"PROVIDER_TIMEOUT_SECONDS": str(timeout)}
    # Apart, so that what the outage leaves to do cannot slow the rounds that it is compared with.
    hung = arena.chargeonce(arena.stack(env, adyen="/never"))
    well = arena.chargeonce(arena.stack(env))
    for service in (hung, well):
        _play(arena, service, paying.WARM_UP_SECONDS)
    sides = {
        name: partial(_play, arena, service, TIMEOUTS_PER_ROUND * timeout)
        for name, service in {"ours": hung, "peer": well}.items()
    }
    figures = interleave(sides, rounds)
    check(_outcomes(hung), _outcomes(well))
    return Result.of_sides("payments a second at Stripe", figures)


def check(hung: Counter[str], well: Counter[str]) -> None:
    if hung["authorized"] or not hung["unknown"]:
        raise WrongResult(f"Adyen should have hung, but its attempts are {dict(hung)}.")
    if well["unknown"] or not well["authorized"]:
        raise WrongResult(f"Adyen should have answered, but its attempts are {dict(well)}.")


def _outcomes(service: Service) -> Counter[str]:
    return Counter({name: service.value(_AT_ADYEN, name) for name in ("authorized", "unknown")})


def _play(arena: Arena, service: Service, seconds: float) -> Figures:
    orders = paying.Orders(service)

    async def both() -> load.Load:
        at_adyen = asyncio.create_task(_keep_ordering_at_adyen(service))
        done = await load.keep_busy(
            service.port, iter(orders), status=201, clients=paying.CLIENTS, seconds=seconds
        )
        if not at_adyen.cancel():
            raise WrongResult(f"The orders at Adyen broke off: {at_adyen.exception()!r}")
        return done

    with service.turn() as cpu:
        done = asyncio.run(both())
        figures = done.figures() | cpu.per(len(done.bodies))
    orders.check(done.bodies, paying.captures_at_stub(arena, orders))
    return figures


async def _keep_ordering_at_adyen(service: Service) -> None:
    """At a steady pace, because shoppers arrive whether or not earlier ones were served."""

    async def order(message: bytes) -> None:
        with closing(load.Client(service.port)) as client:
            await client.send(message)

    loop = asyncio.get_running_loop()
    started = loop.time()
    async with asyncio.TaskGroup() as shoppers:
        for number, message in enumerate(paying.Orders(service, payment_methods=[ADYEN_CARD])):
            await asyncio.sleep(started + number / ADYEN_ORDERS_PER_SECOND - loop.time())
            shoppers.create_task(order(message))
