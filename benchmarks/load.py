"""HTTP clients on bare sockets. A library would take a good part of the cores being measured."""

import asyncio
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.measuring import Figures, WrongResult, latency
from sandbox.stack.ports import LOOPBACK

# A connection stays with the web process that accepted it. New ones even out the load.
REQUESTS_PER_CONNECTION = 50
# Far beyond the longest queue that any benchmark builds.
ANSWER_SECONDS = 60

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_RETRY_AFTER = re.compile(rb"\r\nretry-after: *(\d+)", re.IGNORECASE)


class Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: int | None


def request(
    method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None
) -> bytes:
    usual = {"Host": LOOPBACK, "Content-Type": "application/json", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in {**usual, **(headers or {})}.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


class Client:
    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._sent = 0

    async def send(self, message: bytes) -> Answer:
        self._sent += 1
        if self._sent % REQUESTS_PER_CONNECTION == 0:
            self.close()
        async with asyncio.timeout(ANSWER_SECONDS):
            self._streams = self._streams or await asyncio.open_connection(LOOPBACK, self._port)
            reader, writer = self._streams
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            if not (length := _LENGTH.search(head)):
                raise WrongResult(f"An answer has no Content-Length: {head!r}")
            body = await reader.readexactly(int(length[1]))
        wait = _RETRY_AFTER.search(head)
        return Answer(int(head[9:12]), body, int(wait[1]) if wait else None)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


@dataclass
class Load:
    bodies: list[bytes] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    repeats: int = 0
    rate: float = 0

    def figures(self) -> Figures:
        return {"rate": self.rate, **latency(self.seconds), "repeats": self.repeats}


async def keep_busy(
    port: int, messages: Iterator[bytes], *, status: int, clients: int, seconds: float | None = None
) -> Load:
    """Each client sends a message as soon as its last was answered, until time or messages run out.

    Like a storefront, it repeats a request whose answer has a Retry-After.
    """
    load, started, in_time = Load(), time.monotonic(), 0

    async def work() -> None:
        nonlocal in_time
        with closing(Client(port)) as client:
            for message in messages:
                sent = time.monotonic()
                answer = await client.send(message)
                while answer.retry_after and time.monotonic() < sent + ANSWER_SECONDS:
                    load.repeats += 1
                    await asyncio.sleep(answer.retry_after)
                    answer = await client.send(message)
                if answer.status != status:
                    raise WrongResult(
                        f"Expected {status}, not {answer.status}: {answer.body!r:.500}"
                    )
                load.bodies.append(answer.body)
                load.seconds.append(time.monotonic() - sent)
                if seconds and time.monotonic() > started + seconds:
                    return
                in_time += 1

    await asyncio.gather(*(work() for _ in range(clients)))
    # Both understate: one counts a tail with few clients left, the other drops unfinished work.
    load.rate = max(
        len(load.bodies) / (time.monotonic() - started), in_time / (seconds or math.inf)
    )
    return load


def send_all(
    port: int, messages: Iterator[bytes], *, status: int, clients: int, seconds: float | None = None
) -> Load:
    return asyncio.run(keep_busy(port, messages, status=status, clients=clients, seconds=seconds))
