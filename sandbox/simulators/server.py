"""Puts a simulator on a loopback port, and acts out the faults that need a real connection."""

import asyncio
import socket
import struct
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import orjson
from aiohttp import web

from sandbox.simulators.courier import Courier
from sandbox.simulators.remote import COMMANDS, Remote
from sandbox.simulators.simulator import CHALLENGE_PATH, Simulator
from sandbox.simulators.wire import Request, Response, SimulatorError

HOST = "127.0.0.1"
CONTROL_PATH = "/_sim/"
PARALLEL_DELIVERIES = 8
# How often delayed work and hanging calls are looked at.
TICK_SECONDS = 0.02
# Longer than any client's timeout: Stripe's own library waits for 80 seconds.
LONGEST_HANG_SECONDS = 120
# A call that still hangs at shutdown is cut, as it would be by a provider going down.
SHUTDOWN_SECONDS = 0.05
# Starting and stopping take milliseconds; this only keeps a broken test from waiting for ever.
THREAD_SECONDS = 30
BACKLOG = 1024


class Shell:
    def __init__(self, simulator: Simulator, courier: Courier) -> None:
        self._simulator = simulator
        self._courier = courier

    async def __call__(self, incoming: web.BaseRequest) -> web.StreamResponse:
        simulator, path = self._simulator, incoming.path
        request = Request(
            incoming.method, incoming.raw_path, incoming.headers, await incoming.read()
        )
        if path.startswith(CONTROL_PATH) and not path.startswith(CHALLENGE_PATH):
            response = self._control(path.removeprefix(CONTROL_PATH), request)
        else:
            if simulator.latency:
                await asyncio.sleep(simulator.latency)
            response = simulator.handle(request)
        for webhook in response.early_webhooks:
            await self._courier.deliver(webhook)
        self._courier.wake()
        if response.network in ("slow", "hang"):
            await self._stall(incoming, response.seconds)
        if response.network not in ("ok", "slow") and incoming.transport:
            _break_off(incoming.transport, response)
        return web.Response(
            status=response.status or 500, body=response.body, headers=response.headers
        )

    def _control(self, command: str, request: Request) -> Response:
        if command not in COMMANDS:
            return Response.json({"error": f"Choose from {', '.join(sorted(COMMANDS))}."}, 404)
        # A web page cannot send this type to another origin unasked.
        if not request.headers.get("content-type", "").startswith("application/json"):
            return Response.json({"error": "POST the arguments as application/json."}, 415)
        try:
            result = getattr(self._simulator, command)(**orjson.loads(request.body or b"{}"))
        except (SimulatorError, TypeError, ValueError, ArithmeticError) as error:
            return Response.json({"error": str(error)}, 400)
        if command == "take_webhooks":
            result = [(body.decode(), headers) for body, headers in result]
        return Response.json(result)

    async def _stall(self, incoming: web.BaseRequest, seconds: float | None) -> None:
        """Wait until the time is up, the caller has given up, or the simulator is released."""
        clock, releases = asyncio.get_running_loop().time, self._simulator.releases
        end = clock() + (LONGEST_HANG_SECONDS if seconds is None else seconds)
        while clock() < end and incoming.transport and self._simulator.releases == releases:
            await asyncio.sleep(TICK_SECONDS)

    async def keep_time(self) -> None:
        while True:
            self._simulator.tick()
            self._courier.wake()
            await asyncio.sleep(TICK_SECONDS)


def _break_off(transport: asyncio.Transport, response: Response) -> None:
    if response.network == "cut_off":
        head = f"HTTP/1.1 {response.status} \r\nContent-Length: {len(response.body)}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
        transport.write(f"{head}\r\n".encode() + response.body[: len(response.body) // 2])
        transport.close()
    elif not transport.is_closing():
        # Closing with no time to linger sends a reset in place of an orderly goodbye.
        no_linger = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, no_linger
        )
        transport.abort()


@asynccontextmanager
async def serving(simulator: Simulator, port: int) -> AsyncIterator[str]:
    """Serve the simulator and deliver its webhooks. Yields its base URL."""
    async with aiohttp.ClientSession() as session:
        courier = Courier(simulator, session)
        shell = Shell(simulator, courier)
        runner = web.ServerRunner(
            web.Server(shell, access_log=None), shutdown_timeout=SHUTDOWN_SECONDS
        )
        await runner.setup()
        tasks = [asyncio.create_task(courier.run()) for _ in range(PARALLEL_DELIVERIES)]
        tasks.append(asyncio.create_task(shell.keep_time()))
        try:
            await web.TCPSite(runner, HOST, port, backlog=BACKLOG).start()
            simulator.account.origin = f"http://{HOST}:{runner.addresses[0][1]}"
            yield simulator.account.origin
        finally:
            await runner.cleanup()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class ThreadRemote(Remote):
    """A Remote whose simulator runs in this process, and so can be taken down and brought back."""

    def __init__(self, simulator: Simulator, port: int, loop: asyncio.AbstractEventLoop) -> None:
        self._simulator, self._port, self._loop = simulator, port, loop
        self._running: AsyncExitStack | None = None

    def start(self) -> None:
        """Listen, on the same port and with the same books as before."""
        if self._running is None:
            stack = AsyncExitStack()
            self.url = self._wait(stack.enter_async_context(serving(self._simulator, self._port)))
            self._running, self._port = stack, int(self.url.rpartition(":")[2])

    def stop(self) -> None:
        """Refuse connections, the control API's included."""
        if self._running is not None:
            self._wait(self._running.aclose())
            self._running = None

    @contextmanager
    def down(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _wait(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(THREAD_SECONDS)


@contextmanager
def serve_in_thread(
    provider: str, *, port: int = 0, webhook_url: str | None = None, seed: int | None = None
) -> Iterator[ThreadRemote]:
    simulator = Simulator(provider, seed=seed)
    simulator.set_webhook_url(webhook_url)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name=f"{provider}-simulator", daemon=True)
    thread.start()
    remote = ThreadRemote(simulator, port, loop)
    try:
        remote.start()
        yield remote
    finally:
        remote.stop()
        loop.call_soon_threadsafe(loop.stop)
        thread.join(THREAD_SECONDS)
        loop.close()
