"""One run on a stack of its own: the storm, the healing, and the gathering of the record."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp

from payments.providers.stripe import Stripe
from sandbox.chaos import odds, orders, pgbouncer
from sandbox.chaos.havoc import Havoc
from sandbox.chaos.judge import Offence, Verdict, judge
from sandbox.chaos.meter import Meter
from sandbox.chaos.record import Record
from sandbox.chaos.shopper import Shopper
from sandbox.chaos.storefront import Storefront
from sandbox.simulators.simulator import Stats
from sandbox.stack import Process, Stack, databases
from sandbox.stack.messages import say
from sandbox.stack.ports import free_port, http_url

SETTINGS = {
    "PROVIDER_TIMEOUT_SECONDS": str(odds.TIMEOUT_SECONDS),
    "DELIVERY_TIMEOUT_SECONDS": str(2 * odds.TIMEOUT_SECONDS),
    "DATABASE_WAIT_SECONDS": str(2 * odds.TIMEOUT_SECONDS),
    "POLLS_PER_SECOND": "10000",
    "REQUESTS_PER_MINUTE": "1000000",
    "WEB_CONCURRENCY": "1",
    "LOG_LEVEL": "ERROR",
    "PYTHONDONTWRITEBYTECODE": "",  # Or every restart would compile Django again.
}
WEBS = WORKERS = 2
SHOPPERS_AT_ONCE = 120
# An order that waits longer, as for a dropped webhook, makes room for the next.
SHOPPER_SECONDS = 10
# Time for every kind of blow to land among the orders of a short run.
SHORTEST_STORM_SECONDS = 8
# The last orders to begin meet faults too.
LAST_ORDERS_SECONDS = 3
PROGRESS_EVERY = 1000
# No event for this long means that what is left waits for a report or for a slow poll.
CALM_SECONDS = 1.5 * odds.TIMEOUT_SECONDS
# Checks on a closed attempt slow down as it ages, and a refused delivery waits up to 45 s.
DRAIN_SECONDS = 180
# Those checks cause webhooks for days, so the backlog is empty only now and then. Once healed,
# nothing is delayed for more than a few seconds.
BACKLOG_SECONDS = 30
BACKLOG_PAUSE_SECONDS = 0.1
_STAFF_QUEUE = "SELECT payment_id, kind FROM reconciliation_mismatch WHERE status = 'open'"
# An event that came early has been processed, though it will be tried again.
_UNPROCESSED = """
    SELECT count(*) FROM webhooks_webhookevent WHERE status IN ('received', 'failing', 'parked')
"""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    seed: int
    orders: int
    verdict: Verdict
    requests: int
    providers: list[Stats]
    blows: Counter[str]
    storm_seconds: float
    cpu_seconds: dict[str, float]


def run(*, orders: int, seed: int, pooled: bool = False, keep: Path | None = None) -> Outcome:
    if pooled:
        pgbouncer.program()  # If it is missing, say so before anything is started.
    with Stack(keep, env=SETTINGS, seed=seed) as stack:
        servers = [pgbouncer.put_in_front(stack)] if pooled else []
        return asyncio.run(Run(stack, servers, seed).play(orders))


class Run:
    def __init__(self, stack: Stack, servers: list[Process], seed: int) -> None:
        self._stack, self._seed = stack, seed
        self._shoppers: set[asyncio.Task[None]] = set()
        self._crashed: list[asyncio.Task[None]] = []
        self._keys_forgotten = 0
        self._webs = [stack.start_web(wait=False) for _ in range(WEBS)]
        workers, beat = [stack.start_worker() for _ in range(WORKERS)], stack.start_beat()
        self._havoc = Havoc(stack, webs=self._webs, workers=workers, beat=beat, seed=seed)
        servers = [*servers, stack.postgres, stack.redis, *stack.simulator_processes.values()]
        self._processes = [*stack.processes, *servers]
        self._port = free_port()
        created = stack.manage("create_storefront", "Chaos", "--webhook-url", http_url(self._port))
        self._api_key = created.stdout.splitlines()[-1]
        # As an endpoint is that was set up by the manual.
        stack.simulators["stripe"].subscribe(list(Stripe.webhook_events))
        for web in self._webs:
            web.wait_until_ready()

    async def play(self, count: int) -> Outcome:
        meter = Meter(self._processes)
        metering = asyncio.create_task(meter.run())
        async with aiohttp.ClientSession() as session:
            urls = [web.url for web in self._webs]
            self._storefront = Storefront(session, urls, self._api_key, self._seed)
            try:
                async with self._storefront.listening(self._port):
                    began = time.monotonic()
                    await self._storm(count)
                    storm_seconds = time.monotonic() - began
                    await self._heal()
                    verdict = await self._drain()
            finally:
                for task in (metering, *self._shoppers):
                    task.cancel()
        return Outcome(
            seed=self._seed,
            orders=count,
            verdict=verdict,
            requests=len(self._storefront.exchanges),
            providers=self._provider_stats(),
            blows=self._havoc.dealt + Counter(forget_keys=self._keys_forgotten),
            storm_seconds=storm_seconds,
            cpu_seconds=meter.seconds(),
        )

    async def _storm(self, count: int) -> None:
        for name, simulator in self._stack.simulators.items():
            simulator.set_chaos(self._seed, odds.RATES[name], odds.LONGEST_DELAY_SECONDS)
        blows, room = self._havoc.schedule(count), asyncio.Semaphore(SHOPPERS_AT_ONCE)
        forgetting = asyncio.create_task(self._forget_keys())

        async def serve(number: int) -> None:
            shopper = Shopper(self._storefront, orders.order(self._seed, number))
            task = asyncio.create_task(shopper.shop())
            self._shoppers.add(task)
            task.add_done_callback(self._leave)
            await asyncio.wait([task], timeout=SHOPPER_SECONDS)
            room.release()

        serving = []
        for number in range(count):
            await room.acquire()
            serving.append(asyncio.create_task(serve(number)))
            for blow in blows.get(number, ()):
                self._havoc.deal(blow)
            if number and not number % PROGRESS_EVERY:
                say(f"Seed {self._seed}: {number} of {count} orders begun")
            await asyncio.sleep(SHORTEST_STORM_SECONDS / count)
        await asyncio.gather(self._havoc.heal(), asyncio.wait(serving, timeout=LAST_ORDERS_SECONDS))
        forgetting.cancel()

    def _leave(self, shopper: asyncio.Task[None]) -> None:
        self._shoppers.remove(shopper)
        if not shopper.cancelled() and shopper.exception():
            self._crashed.append(shopper)

    async def _forget_keys(self) -> None:
        while True:
            await asyncio.sleep(odds.FORGET_KEYS_EVERY_SECONDS)
            for simulator in self._stack.simulators.values():
                for call in odds.KEYS_FORGOTTEN:
                    await asyncio.to_thread(simulator.prune_keys, call)
            self._keys_forgotten += 1

    async def _heal(self) -> None:
        say(f"Seed {self._seed}: healing")
        self._storefront.is_flaky = False
        for simulator in self._stack.simulators.values():
            await asyncio.to_thread(simulator.heal)

    async def _drain(self) -> Verdict:
        """Waiting can end what is open. It cannot undo a charge or take back an answer."""
        deadline = time.monotonic() + DRAIN_SECONDS
        await self._calm()
        while True:
            await asyncio.to_thread(self._reconcile)
            await self._calm()
            verdict = judge(await self._record())
            if not verdict.violations or time.monotonic() > deadline:
                return verdict
            offences = Counter(violation.offence for violation in verdict.violations)
            left = ", ".join(f"{count} {offence}" for offence, count in offences.items())
            say(f"Seed {self._seed}: not at rest yet ({left})")
            if offences[Offence.STAFF_NOT_TOLD]:
                await self._run_out_of_patience()

    async def _calm(self) -> None:
        storefront = self._storefront
        storefront.wake_all()
        storefront.last_news_at = time.monotonic()
        while (left := storefront.last_news_at + CALM_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        for shopper in self._crashed:
            shopper.result()
        for process in self._processes:
            if not process.running:
                raise process.failure("ended by itself")

    def _reconcile(self) -> None:
        for simulator in self._stack.simulators.values():
            simulator.publish_today()
        # A day to either side takes in every provider's today, and a run that passes midnight.
        today, day = datetime.now(UTC).date(), timedelta(days=1)
        for command in ("fetch_reports", "reconcile"):
            self._stack.manage(command, f"--from={today - day}", f"--to={today + day}", "--json")

    async def _run_out_of_patience(self) -> None:
        """In place of waiting an hour for staff to be told: the shoppers who are left repeat their
        requests to a web server that waits for nothing."""
        if len(self._webs) == WEBS:
            hasty = {"ESCALATE_AFTER_SECONDS": "0"}
            self._webs.append(await asyncio.to_thread(self._stack.start_web, env=hasty))
            self._storefront.urls = [self._webs[-1].url]
        await self._calm()

    def _wait_out_backlog(self) -> dict[str, int]:
        """A request or webhook that is still on its way could be the one that pays twice."""
        deadline = time.monotonic() + BACKLOG_SECONDS
        with databases.connect(self._stack.env["DATABASE_URL"]) as database:
            while True:
                # In the order in which they travel, so that none slips between two counts.
                providers = self._provider_stats()
                [(unprocessed,)] = database.execute(_UNPROCESSED).fetchall()
                backlog = {
                    "delayed actions": sum(stats["delayed"] for stats in providers),
                    "undelivered webhooks": sum(s["webhooks"]["pending"] for s in providers),
                    "unprocessed webhooks": unprocessed,
                }
                if not any(backlog.values()) or time.monotonic() > deadline:
                    return backlog
                time.sleep(BACKLOG_PAUSE_SECONDS)

    def _provider_stats(self) -> list[Stats]:
        return [simulator.stats() for simulator in self._stack.simulators.values()]

    async def _record(self) -> Record:
        backlog = await asyncio.to_thread(self._wait_out_backlog)
        storefront, simulators = self._storefront, self._stack.simulators.values()
        payments = await storefront.read_list("/v1/payments")
        # The books show a refund on any other order, and the payment's total shows it too.
        asked = {each.order for each in storefront.exchanges if each.action == "refunds"}
        paths = [f"/v1/payments/{p['id']}/refunds" for p in payments if p["reference"] in asked]
        refunds = await asyncio.gather(*map(storefront.read_list, paths))
        await storefront.read_feed()
        with databases.connect(self._stack.env["DATABASE_URL"]) as database:
            staff_queue = database.execute(_STAFF_QUEUE).fetchall()
        return Record(
            exchanges=list(storefront.exchanges),
            books=[entry for simulator in simulators for entry in simulator.books()],
            payments=payments,
            refunds=[refund for page in refunds for refund in page],
            events=list(storefront.events),
            delivered=list(storefront.delivered),
            staff_queue=[(payment_id, kind) for payment_id, kind in staff_queue],
            forgeries_accepted=sum(
                s["webhooks"]["forged_accepted"] for s in self._provider_stats()
            ),
            backlog=backlog,
        )
