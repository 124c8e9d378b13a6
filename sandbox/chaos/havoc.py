"""What happens to our own processes and servers while the orders run."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random

import psutil

from sandbox.chaos import odds
from sandbox.stack import Process, Stack

ORDERS_PER_BLOW = 200
# From beyond a lease, which is two timeouts, to beyond the time for which a request may land.
PAUSE_SECONDS = (2.5 * odds.TIMEOUT_SECONDS, 6 * odds.TIMEOUT_SECONDS)
DOWN_SECONDS = (0.1, 1.5)

Blow = tuple[str, Process, Callable[[], bool]]


class Havoc:
    """Deals blows from a shuffled deck, so that even a short run gets one of each."""

    def __init__(
        self,
        stack: Stack,
        *,
        webs: Sequence[Process],
        workers: Sequence[Process],
        beat: Process,
        seed: int,
    ) -> None:
        self.dealt: Counter[str] = Counter()
        self._stack, self._webs, self._workers, self._beat = stack, webs, workers, beat
        self._chance = Random(seed)
        self._under_way: list[asyncio.Task[None]] = []
        self._turns: dict[Process, asyncio.Lock] = defaultdict(asyncio.Lock)

    def schedule(self, orders: int) -> dict[int, list[Blow]]:
        """The blows to deal as each order begins."""
        count = max(orders // ORDERS_PER_BLOW, len(self._deck()))
        decks = itertools.chain.from_iterable(iter(self._deck, None))
        blows = defaultdict(list)
        for number, blow in enumerate(itertools.islice(decks, count), start=1):
            blows[orders * number // (count + 1)].append(blow)
        return blows

    def deal(self, blow: Blow) -> None:
        self._under_way.append(asyncio.create_task(self._deal(*blow)))

    async def heal(self) -> None:
        await asyncio.gather(*self._under_way)

    async def _deal(self, name: str, victim: Process, strike: Callable[[], bool]) -> None:
        async with self._turns[victim]:
            if await asyncio.to_thread(strike):
                self.dealt[name] += 1

    def _deck(self) -> list[Blow]:
        deck = list(self._blows())
        self._chance.shuffle(deck)
        return deck

    def _blows(self) -> Iterator[Blow]:
        chance, redis, postgres = self._chance, self._stack.redis, self._stack.postgres
        for role, processes in (
            ("web", self._webs),
            ("worker", self._workers),
            ("beat", [self._beat]),
        ):
            killed, paused = chance.choice(processes), chance.choice(processes)
            yield f"kill_{role}", killed, partial(_kill, killed, chance.uniform(*DOWN_SECONDS))
            yield f"pause_{role}", paused, partial(_pause, paused, chance.uniform(*PAUSE_SECONDS))
        for web in self._webs:
            yield "kill_web_child", web, partial(_kill_children, web)
        yield "flush_redis", redis, self._flush_redis
        yield "crash_redis", redis, partial(_kill, redis, chance.uniform(*DOWN_SECONDS))
        yield "crash_postgres", postgres, partial(_kill, postgres, chance.uniform(*DOWN_SECONDS))

    def _flush_redis(self) -> bool:
        self._stack.redis.flush()
        return True


def _kill(victim: Process, down_seconds: float) -> bool:
    if not victim.running:
        raise victim.failure("ended by itself")
    victim.kill()
    time.sleep(down_seconds)
    victim.start()
    return True


def _kill_children(web: Process) -> bool:
    """Gunicorn replaces them. Says whether there was one to kill."""
    killed = False
    for child in psutil.Process(pid).children() if (pid := web.pid) else ():
        with suppress(psutil.NoSuchProcess):
            child.kill()
            killed = True
    return killed


def _pause(victim: Process, seconds: float) -> bool:
    victim.pause()
    time.sleep(seconds)
    victim.resume()
    return True
