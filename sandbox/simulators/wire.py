"""Requests, responses and webhooks as plain values, so that a simulator needs no socket."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self
from urllib.parse import urlencode, urlsplit

import orjson

Json = dict[str, Any]
Delivery = tuple[bytes, dict[str, str]]


@dataclass(slots=True)
class Request:
    method: str
    url: str
    """Absolute, or just the path and query."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    path: str = field(init=False)
    query: str = field(init=False)

    def __post_init__(self) -> None:
        self.headers = {name.lower(): value for name, value in self.headers.items()}
        _, _, self.path, self.query, _ = urlsplit(self.url)


@dataclass(slots=True)
class Webhook:
    body: bytes
    forged: bool = False
    rolled_secret: bool = False
    failures: int = 0


@dataclass(slots=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    network: Literal["ok", "slow", "reset", "hang", "cut_off"] = "ok"
    """What becomes of the response on its way. Only after `ok` and `slow` does it arrive."""
    seconds: float | None = None
    """How long `slow` and `hang` last; None is until the simulator is told to release."""
    early_webhooks: list[Webhook] = field(default_factory=list)

    @classmethod
    def json(cls, content: object, status: int = 200, headers: Json | None = None) -> Self:
        return cls(
            status, orjson.dumps(content), {"Content-Type": "application/json", **(headers or {})}
        )

    @classmethod
    def html(cls, page: str, status: int = 200) -> Self:
        return cls(status, page.encode(), {"Content-Type": "text/html; charset=utf-8"})


class Refusal(Exception):
    """The provider answers with an error."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response


class SimulatorError(Exception):
    """The control API was asked for something that the simulated provider would not do."""


def with_query(url: str, parameters: Mapping[str, str]) -> str:
    parts = urlsplit(url)
    query = "&".join(filter(None, [parts.query, urlencode(parameters)]))
    return parts._replace(query=query).geturl()
