"""Reads request bodies within stated limits."""

from typing import Any

import orjson
from django.http import HttpRequest

from payments import refusals

MAX_BYTES = 64 * 1024
MAX_DEPTH = 10
# Beyond this, JSON numbers do not survive every storefront's language, nor PostgreSQL, unchanged.
MAX_FLOAT = 1e15


def read_bytes(request: HttpRequest, limit: int) -> bytes:
    # Django reads a chunked body as empty, which would turn a partial refund into a full one.
    chunked = "HTTP_TRANSFER_ENCODING" in request.META
    body: bytes = (request.META["wsgi.input"] if chunked else request).read(limit + 1)
    if len(body) > limit:
        raise refusals.BodyTooLarge(f"The body is over the limit of {limit:,} bytes.")
    if len(body) < int(request.META.get("CONTENT_LENGTH") or 0):
        raise refusals.InvalidRequest("The body was cut short.")
    return body


def read_json(request: HttpRequest) -> dict[str, Any]:
    try:
        document = orjson.loads(read_bytes(request, MAX_BYTES) or b"{}")
    except orjson.JSONDecodeError as error:
        raise refusals.InvalidRequest(f"The body is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise refusals.InvalidRequest("The body must be a JSON object.")
    for name, value in document.items():
        _check(value, name[:40], depth=1)
    return document


def _check(value: Any, field: str, *, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise refusals.InvalidRequest(f"{field}: nested more than {MAX_DEPTH} levels deep.")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, field, depth=depth + 1)
    elif isinstance(value, str) and "\0" in value:
        raise refusals.InvalidRequest(f"{field}: the NUL character is not allowed.")
    elif isinstance(value, float) and abs(value) >= MAX_FLOAT:
        raise refusals.InvalidRequest(f"{field}: the number is too large.")
