"""The storefront's side of the wire. It writes down all that it sends and is told."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from random import Random
from typing import Any

import aiohttp
import orjson
from aiohttp import web

from sandbox.chaos import odds
from sandbox.chaos.record import Document, Exchange
from sandbox.stack import StackError
from sandbox.stack.ports import LOOPBACK

# Enough to keep every core busy. More would only queue, and time calls out that met no fault.
REQUESTS_AT_ONCE = 24
# A request starts calls for two timeouts. Past this, its web server is taken to be frozen.
ANSWER_SECONDS = 4 * odds.TIMEOUT_SECONDS
# Reads happen after healing, so only a service that stays down uses this up.
READ_SECONDS = 60
PAGE = "100"
FEED_PAUSE_SECONDS = 0.5
NO_ANSWER = (aiohttp.ClientError, TimeoutError)


class Storefront:
    def __init__(self, session: aiohttp.ClientSession, urls: list[str], api_key: str, seed: int):
        self.session, self.urls = session, urls
        self.is_flaky = True
        self.exchanges: list[Exchange] = []
        self.events: list[Document] = []
        self.delivered: list[Document] = []
        self.last_news_at = time.monotonic()
        self._login = {"Authorization": f"Bearer {api_key}"}
        self._chance = Random(seed)
        self._room = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._reading_feed = asyncio.Lock()
        self._waiting: dict[str, asyncio.Event] = {}

    async def post(self, order: str, path: str, key: str, request: Document) -> Exchange:
        headers = self._login | {"Idempotency-Key": key, "Content-Type": "application/json"}
        status, body = 0, b""
        async with self._room:
            url, sent_at = self._chance.choice(self.urls) + path, time.time()
            with suppress(*NO_ANSWER):
                async with (
                    asyncio.timeout(ANSWER_SECONDS),
                    self.session.post(url, data=orjson.dumps(request), headers=headers) as response,
                ):
                    body, status = await response.read(), response.status
        if self._strikes(odds.ANSWERS_LOST):
            status, body = 0, b""
        exchange = Exchange(
            order=order,
            action="pay" if path == "/v1/payments" else path.rpartition("/")[2],
            key=key,
            request=request,
            sent_at=sent_at,
            ended_at=time.time(),
            status=status,
            body=body,
        )
        self.exchanges.append(exchange)
        return exchange

    async def wait_for_news(self, order: str, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._waiting.setdefault(order, asyncio.Event()).wait()

    def wake_all(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].set()

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[None]:
        """Take deliveries, and follow the feed meanwhile, when it could skip an event."""
        runner = web.ServerRunner(web.Server(self._receive, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        follower = asyncio.create_task(self._follow_feed())
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
            yield
        finally:
            follower.cancel()
            await runner.cleanup()

    async def _receive(self, request: web.BaseRequest) -> web.Response:
        try:
            event = orjson.loads(await request.read())
        except ConnectionResetError:  # The worker was killed in the middle of a delivery.
            return web.Response(status=400)
        if self._strikes(odds.DELIVERIES_REFUSED):
            return web.Response(status=503)
        self.delivered.append(event)
        self.last_news_at = time.monotonic()
        if waiting := self._waiting.pop(event["payment"]["reference"], None):
            waiting.set()
        return web.Response(status=204)

    async def _follow_feed(self) -> None:
        while True:
            await asyncio.sleep(FEED_PAUSE_SECONDS)
            with suppress(StackError):
                await self.read_feed()

    async def read_feed(self) -> None:
        async with self._reading_feed:
            while True:
                cursor = {"after": self.events[-1]["id"]} if self.events else {}
                page = await self._get("/v1/events", cursor)
                self.events += page["results"]
                if not page["has_more"]:
                    return

    async def read_list(self, path: str) -> list[Document]:
        found: list[Document] = []
        while True:
            page = await self._get(path, {"before": found[-1]["id"]} if found else {})
            found += page["results"]
            if not page["next"]:
                return found

    async def _get(self, path: str, query: dict[str, str]) -> Any:
        deadline, query = time.monotonic() + READ_SECONDS, query | {"limit": PAGE}
        while time.monotonic() < deadline:
            url = self._chance.choice(self.urls) + path
            with suppress(*NO_ANSWER):
                async with (
                    self._room,
                    asyncio.timeout(ANSWER_SECONDS),
                    self.session.get(url, params=query, headers=self._login) as response,
                ):
                    if response.status == 200:
                        return orjson.loads(await response.read())
            await asyncio.sleep(FEED_PAUSE_SECONDS)
        raise StackError(f"GET {path} was not answered within {READ_SECONDS} s.")

    def _strikes(self, share: float) -> bool:
        return self.is_flaky and self._chance.random() < share
