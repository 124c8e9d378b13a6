"""A provider that approves everything and costs almost nothing: `python -m benchmarks.stub PORT`.

The simulators check every parameter and keep a ledger, which on few cores would hide the difference
between two clients. A path may begin with /after/MS, to answer that much later, or with /never.
"""

import asyncio
import hashlib
import re
import sys
import time
from typing import Any
from urllib.parse import parse_qsl

import orjson

from benchmarks import stripe_objects
from benchmarks.stripe_objects import Intent, Json
from sandbox.stack.ports import LOOPBACK

# Every client of a benchmark may connect at the same instant.
BACKLOG = 1024

_TARGET = re.compile(r"(\w+) (/never|/after/(\d+))?/([^ ?]*)")
_LENGTH = re.compile(r"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_KEY = re.compile(r"\r\nidempotency-key: *(\S+)", re.IGNORECASE)
_HEADERS = {
    "Server": "nginx",
    "Content-Type": "application/json",
    "Connection": "keep-alive",
    "Access-Control-Allow-Credentials": "true",
    "Access-Control-Allow-Methods": "GET, HEAD, PUT, PATCH, POST, DELETE",
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "Request-Id, Stripe-Manage-Version, Stripe-Should-Retry",
    "Access-Control-Max-Age": "300",
    "Cache-Control": "no-cache, no-store",
    "Content-Security-Policy": "base-uri 'none'; default-src 'none'; form-action 'none'",
    "Request-Id": "req_benchmark",
    "Stripe-Version": stripe_objects.API_VERSION,
    "Strict-Transport-Security": "max-age=63072000; includeSubDomains; preload",
    "Vary": "Origin",
}
_HEAD = "".join(f"{name}: {value}\r\n" for name, value in _HEADERS.items()).encode()


class Books:
    def __init__(self) -> None:
        self._intents: dict[str, Intent] = {}

    def answer(self, method: str, path: str, key: str, body: bytes) -> Any:
        """None for what it does not know. New ids come from the key, so a resend is harmless."""
        new_id = hashlib.sha256(key.encode()).hexdigest()[:24]
        form = dict(parse_qsl(body.decode())) if path.startswith("v1") else {}
        expanded = "latest_charge" in form.values()
        match method, *path.split("/"):
            case "POST", "v1", "payment_intents":
                intent = self._authorize(f"pi_{new_id}", form)
                return stripe_objects.payment_intent(intent, with_charge=expanded)
            case "POST", "v1", "payment_intents", intent_id, "capture":
                intent = self._intents[intent_id]
                intent.capture_keys.add(key)
                intent.metadata |= _metadata(form)
                return stripe_objects.payment_intent(intent, with_charge=expanded)
            case "GET", "v1", "payment_intents", intent_id:
                return stripe_objects.payment_intent(self._intents[intent_id])
            case "GET", "v1", "payment_methods", method_id:
                return stripe_objects.payment_method(method_id, int(time.time()))
            case "GET", "v1", "account":
                return {"id": stripe_objects.ACCOUNT, "object": "account"}
            case "POST", "v1", "refunds":
                return _refund(f"re_{new_id}", form)
            case "POST", "v72", "payments", *operation:
                return _adyen(new_id[:16].upper(), orjson.loads(body), operation)
            case "POST", "shop":
                return {}
            case "GET", "captures", prefix:
                ours = (i for i in self._intents.values() if i.description.startswith(prefix))
                return [[i.description, i.amount] for i in ours for _ in i.capture_keys]
        return None

    def _authorize(self, intent_id: str, form: dict[str, str]) -> Intent:
        amount, now = int(form["amount"]), int(time.time())
        new = Intent(intent_id, amount, form["currency"], form["description"], _metadata(form), now)
        return self._intents.setdefault(intent_id, new)


def _metadata(form: dict[str, str]) -> dict[str, str]:
    return {name[9:-1]: value for name, value in form.items() if name.startswith("metadata[")}


def _refund(refund_id: str, form: dict[str, str]) -> Json:
    return {
        "id": refund_id,
        "object": "refund",
        "amount": int(form["amount"]),
        "created": int(time.time()),
        "currency": "eur",
        "metadata": _metadata(form),
        "payment_intent": form["payment_intent"],
        "status": "succeeded",
    }


def _adyen(reference: str, asked: Json, operation: list[str]) -> Json:
    answer = {"pspReference": reference, "amount": asked["amount"]}
    if operation:
        return asked | answer | {"paymentPspReference": operation[0], "status": "received"}
    return answer | {"merchantReference": asked["reference"], "resultCode": "Authorised"}


class Connection(asyncio.Protocol):
    def __init__(self, books: Books) -> None:
        self._books, self._received = books, b""

    def connection_made(self, transport: Any) -> None:
        self._write = transport.write

    def data_received(self, data: bytes) -> None:
        self._received += data
        raw_head, blank_line, body = self._received.partition(b"\r\n\r\n")
        head = raw_head.decode("latin-1")
        length, key, target = _LENGTH.search(head), _KEY.search(head), _TARGET.match(head)
        if not (blank_line and target) or (length and len(body) < int(length[1])):
            return
        self._received = b""
        method, pace, delay_ms, path = target.groups()
        if pace == "/never":
            return
        answer = self._books.answer(method, path, key[1] if key else "", body)
        status = b"404 Not Found" if answer is None else b"200 OK"
        content = orjson.dumps(answer, option=orjson.OPT_INDENT_2)  # As Stripe sends it.
        reply = b"HTTP/1.1 %b\r\n%bContent-Length: %d\r\n\r\n" % (status, _HEAD, len(content))
        asyncio.get_running_loop().call_later(
            int(delay_ms or 0) / 1000, self._write, reply + content
        )


async def serve(port: int) -> None:
    books, loop = Books(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(books), LOOPBACK, port, backlog=BACKLOG)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
