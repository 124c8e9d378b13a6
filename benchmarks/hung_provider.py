"""Checkouts at Stripe while Adyen never answers, against the same load with both answering."""

import asyncio
from collections import Counter
from contextlib import closing

from benchmarks import load, paying
from benchmarks.arena import Arena, Service
from benchmarks.measuring import Result, WrongResult, interleave

ADYEN_CARD = {"provider": "adyen", "token": "8415000000000001", "customer": "shopper-7"}
# Over one default timeout, more than the web processes let wait for one provider.
ADYEN_ORDERS_PER_SECOND = 30
# Long enough for calls to time out, and for the workers to start sending them again.
TIMEOUTS_PER_ROUND = 2

_AT_ADYEN = "SELECT count(*) FROM payments_attempt WHERE provider = 'adyen' AND status = %s"


class CheckoutsBesideAdyen(paying.Checkouts):
    """Orders go to Adyen all the while, but only those at Stripe count."""

    async def _send(self, orders: paying.Orders, seconds: float, clients: int) -> load.Load:
        at_adyen = asyncio.create_task(_keep_ordering_at_adyen(self.service))
        done = await super()._send(orders, seconds, clients)
        if not at_adyen.cancel():
            raise WrongResult(f"The orders at Adyen broke off: {at_adyen.exception()!r}")
        return done

    def _counting(self, table: str) -> str:
        column = "id" if table == "payments_payment" else "payment_id"
        at_stripe = "SELECT id FROM payments_payment WHERE provider = 'stripe'"
        return f"{super()._counting(table)} WHERE {column} IN ({at_stripe})"


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, timeout = (2, 2) if quick else (4, 10)
    env = {"PROVIDER_TIMEOUT_SECONDS": str(timeout)}
    # Apart, so that what the outage leaves to do cannot slow the rounds that it is compared with.
    hung = arena.chargeonce(arena.stack(env, adyen="/never"))
    well = arena.chargeonce(arena.stack(env))
    sides = {
        name: CheckoutsBesideAdyen(arena, service, paying.OUR_ROWS, TIMEOUTS_PER_ROUND * timeout)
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
