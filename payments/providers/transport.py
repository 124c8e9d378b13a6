"""HTTP to one provider: one try, bounded in time and size, with a record of what happened."""

import ipaddress
import os
import ssl
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from django.core.exceptions import ImproperlyConfigured
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_environ_proxies, select_proxy

from payments.providers.connections import POOL_CLASSES, current_call
from payments.providers.facts import Fact, NeverLeft, Unknown
from payments.providers.fields import LONGEST_TEXT, Fields, storable
from payments.providers.protocol import Request, Transcript

# One for each thread that may be calling this provider. Any more are opened and not kept.
KEPT_CONNECTIONS = 160
# The largest honest reply is a page of 100 objects, at about 5 kB each.
LARGEST_REPLY_BYTES = 4 * 1024 * 1024
MASK = "[masked]"

_SECRET_HEADERS = {"authorization", "set-cookie", "x-api-key"}
# Anything shorter is a stand-in, and masking it would blot out ordinary words.
_SHORTEST_CREDENTIAL = 8


@dataclass(kw_only=True)
class RawExchange:
    """One call, unmasked. With an `error`, `content` is as much as had arrived."""

    method: str
    url: str
    started_at: datetime
    duration: timedelta = timedelta(0)
    status: int | None = None
    headers: Mapping[str, str]
    content: bytes = b""
    error: str = ""
    never_left: bool = False

    @cached_property
    def text(self) -> str:
        return storable(self.content.decode(errors="replace"))

    @cached_property
    def json(self) -> Fields:
        return Fields.parse(self.text)

    def says(self, header: str, value: str = "true") -> bool:
        return self.headers.get(header, "").lower() == value

    def no_answer(self) -> Fact | None:
        """All that can be said if no whole JSON object came back."""
        if self.never_left:
            return NeverLeft(reason=self.error)
        if self.error:
            return Unknown(reason=self.error)
        if not self.json:
            return Unknown(reason=f"HTTP {self.status} without a JSON object")
        return None


class _SingleOrigin(HTTPAdapter):
    """Settles the proxy, the trusted certificates and the pool once, instead of on every call.

    Used without a Session, which would only add cookies, redirects and environment look-ups.
    """

    def __init__(self, origin: str) -> None:
        super().__init__(pool_connections=1, pool_maxsize=KEPT_CONNECTIONS, max_retries=0)
        manager, options = self.poolmanager, {}
        if origin.startswith("https:"):
            trusted = os.environ.get("REQUESTS_CA_BUNDLE") or DEFAULT_CA_BUNDLE_PATH
            where: dict[str, Any] = {"capath" if Path(trusted).is_dir() else "cafile": trusted}
            options["ssl_context"] = ssl.create_default_context(**where)
            if proxy := select_proxy(origin, get_environ_proxies(origin)):
                manager = self.proxy_manager_for(proxy if "://" in proxy else f"http://{proxy}")
                if not isinstance(manager, urllib3.ProxyManager):
                    raise ImproperlyConfigured("HTTPS_PROXY must be an http or https proxy.")
        manager.pool_classes_by_scheme = POOL_CLASSES
        self._pool = manager.connection_from_url(origin, pool_kwargs=options)

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        return self._pool

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The pool's own context verifies. This would parse the bundle for each connection."""


class Transport:
    """Safe to share between threads. `credentials` are headers, sent to `base`'s origin only."""

    def __init__(
        self,
        base: str,
        *,
        credentials: Mapping[str, str],
        timeout: timedelta,
        mask: Callable[[str], str] = str,
        largest_reply_bytes: int = LARGEST_REPLY_BYTES,
    ) -> None:
        self.base = base.strip().rstrip("/")
        self.timeout = timeout
        self._origin = _checked_origin(self.base, has_credentials=bool(credentials))
        if not all(v.strip() and v.isascii() and v.isprintable() for v in credentials.values()):
            raise ImproperlyConfigured(f"The key for {self._origin} is blank or not plain text.")
        self._headers = {"User-Agent": "ChargeOnce", **credentials}
        keys = (value.split()[-1] for value in credentials.values())
        self._keys = [key for key in keys if len(key) >= _SHORTEST_CREDENTIAL]
        self._mask = mask
        self._largest_reply_bytes = largest_reply_bytes
        self._adapter = _SingleOrigin(self._origin)

    def call(
        self, method: str, url: str, *, body: str = "", headers: Mapping[str, str] | None = None
    ) -> RawExchange:
        """Never raises for anything that the network or the peer does. `url` is already quoted."""
        exchange = RawExchange(method=method, url=url, started_at=datetime.now(UTC), headers={})
        if not url.startswith(f"{self._origin}/"):
            exchange.error = f"Not sent: the provider's address is now {self._origin}"
            exchange.never_left = True
            return exchange

        request = requests.PreparedRequest()
        request.method, request.url, request.body = method, url, body.encode() or None
        request.headers = CaseInsensitiveDict({**(headers or {}), **self._headers})
        request.prepare_content_length(request.body)

        started, outside = time.monotonic(), sys.exception()
        try:
            self._send(request, exchange)
        except (OSError, HTTPException, ValueError, urllib3.exceptions.HTTPError) as error:
            exchange.error = self.masked(_describe(error, outside))[:LONGEST_TEXT]
            exchange.never_left = current_call.failed_to_connect
        exchange.duration = timedelta(seconds=time.monotonic() - started)
        return exchange

    def post(self, request: Request, *, key: str) -> tuple[RawExchange, Transcript]:
        headers = request.headers | {"Idempotency-Key": key}
        exchange = self.call("POST", request.url, body=request.body, headers=headers)
        return exchange, self.transcript(exchange, masked_request=request.masked_body)

    def _send(self, request: requests.PreparedRequest, exchange: RawExchange) -> None:
        seconds = self.timeout.total_seconds()
        current_call.begin(seconds)
        with self._adapter.send(request, stream=True, timeout=seconds) as response:
            exchange.status, exchange.headers = response.status_code, response.headers
            content = bytearray()
            try:
                for chunk in response.iter_content(64 * 1024):
                    content += chunk
                    if len(content) > self._largest_reply_bytes:
                        exchange.error = f"The reply is over {self._largest_reply_bytes} bytes"
                        del content[LONGEST_TEXT:]
                        break
            finally:
                exchange.content = bytes(content)

    def masked(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return self._mask(storable(text))

    def complaint(self, exchange: RawExchange, message: str) -> str | None:
        """What went wrong with a call that should have brought a JSON object, for an operator."""
        if exchange.error:
            return f"No answer from {self._origin}: {exchange.error}"
        if exchange.status == 200 and exchange.json:
            return None
        return self.masked(
            f"{self._origin} answered HTTP {exchange.status}: {message or 'no JSON'}"
        )

    def transcript(
        self, exchange: RawExchange, *, masked_request: str = "", response: str | None = None
    ) -> Transcript:
        """`response` stands in for a body of which only a part is ours to keep."""
        return Transcript(
            method=exchange.method,
            url=exchange.url,
            request_body=masked_request,
            status=exchange.status,
            response_headers={
                storable(name): MASK if name.lower() in _SECRET_HEADERS else self.masked(value)
                for name, value in exchange.headers.items()
            },
            response_body=self.masked(exchange.text if response is None else response),
            error=exchange.error,
            started_at=exchange.started_at,
            duration=exchange.duration,
        )


def _describe(error: BaseException, outside: BaseException | None) -> str:
    """The innermost cause, short of what our caller was handling. The rest repeats the URL."""
    while (inner := error.__cause__ or error.__context__) and inner is not outside:
        error = inner
    return f"{type(error).__name__}: {error}"


def _checked_origin(base: str, *, has_credentials: bool) -> str:
    parts = urlsplit(base)
    if parts.username or parts.query or parts.fragment:
        raise ImproperlyConfigured("A provider's base URL takes no login, query or fragment.")
    host = parts.hostname or ""
    schemes = ("https",) if has_credentials and not _is_loopback(host) else ("https", "http")
    if not host or parts.scheme not in schemes:
        raise ImproperlyConfigured(
            f"{base!r} must start with https://, since it is sent credentials. "
            "Plain http is for loopback only."
        )
    return base.removesuffix(parts.path)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
