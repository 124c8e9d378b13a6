"""Delivers a simulator's webhooks over HTTP."""

import asyncio

import aiohttp

from sandbox.simulators.simulator import Simulator
from sandbox.simulators.wire import Webhook

# Adyen's limit for an acknowledgement.
ACKNOWLEDGE_SECONDS = 10
# Keeps a long queue for a dead endpoint from taking the processor from the stack under test.
PAUSE_AFTER_FAILURE_SECONDS = 0.05


class Courier:
    def __init__(self, simulator: Simulator, session: aiohttp.ClientSession) -> None:
        self._simulator = simulator
        self._session = session
        self._work = asyncio.Event()

    def _has_work(self) -> bool:
        outbox = self._simulator.account.outbox
        return outbox.delivering and bool(outbox.ready)

    def wake(self) -> None:
        if self._has_work():
            self._work.set()

    async def run(self) -> None:
        while True:
            await self._work.wait()
            if not self._has_work():
                self._work.clear()
            elif not await self.deliver(self._simulator.account.outbox.ready.popleft()):
                await asyncio.sleep(PAUSE_AFTER_FAILURE_SECONDS)

    async def deliver(self, webhook: Webhook) -> bool:
        account = self._simulator.account
        accepted = False
        try:
            async with self._session.post(
                account.outbox.url or "",
                data=webhook.body,
                headers=account.webhook_headers(webhook),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=ACKNOWLEDGE_SECONDS),
            ) as response:
                await response.read()
                accepted = 200 <= response.status < 300
        except (aiohttp.ClientError, TimeoutError):
            return False
        finally:
            # Also on shutdown, so that a webhook in mid-air is saved for a retry.
            account.outbox.record(webhook, accepted=accepted)
        return accepted
