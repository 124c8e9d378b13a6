"""One JSON object a line, with the request's and payment's ids and without secrets."""

import logging
import os
import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from pythonjsonlogger.orjson import OrjsonFormatter

from payments import tracing
from payments.card_numbers import mask_card_numbers

Handler = Callable[[HttpRequest], HttpResponseBase]
log = logging.getLogger("chargeonce.requests")

_SECRET_SETTING = re.compile(r"SECRET|PASSWORD|_KEY$|TOKEN$")
# Anything shorter is a stand-in, and masking it would blot out ordinary words.
_SHORTEST_SECRET = 8
_SECRET_SHAPES = [
    r"co_[\w-]{43}",  # A storefront's key.
    r"\w+_secret_\w+",  # A client secret.
    r"(?<=://)[^/\s@]+(?=@)",  # The login in a URL.
    r"(?<=DETAIL:  ).*|(?<=CONTEXT:  ).*",  # PostgreSQL quotes the row that it refused.
]
_GIVEN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class JsonLines(OrjsonFormatter):
    def __init__(self) -> None:
        names = {"levelname": "level", "name": "logger"}
        super().__init__(["levelname", "name", "message"], rename_fields=names, timestamp="time")
        values = [
            re.escape(secret.strip())
            for name, value in os.environ.items()
            for secret in value.split(",")
            if _SECRET_SETTING.search(name) and len(secret.strip()) >= _SHORTEST_SECRET
        ]
        self._secrets = re.compile("|".join([*values, *_SECRET_SHAPES]))

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        ids = {"request_id": tracing.request_id.get(), "payment": tracing.payment_id.get()}
        line = {name: value for name, value in ids.items() if value} | log_data
        # Django attaches the request, whose text has the query string, and Celery its task.
        return {
            name: self._masked(value) if name in ("message", "exc_info", "path") else value
            for name, value in line.items()
            if name not in ("request", "data")
        }

    def _masked(self, text: object) -> str:
        storable = str(text).encode(errors="backslashreplace").decode()
        return mask_card_numbers(self._secrets.sub("[masked]", storable))


def log_requests(get_response: Handler) -> Handler:
    """Never the query string, headers or body."""

    def logged(request: HttpRequest) -> HttpResponseBase:
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        request_id = (
            mask_card_numbers(given) if _GIVEN_ID.fullmatch(given) else secrets.token_hex(8)
        )
        tracing.request_id.set(request_id)
        tracing.payment_id.set(None)
        started = time.perf_counter()
        response = get_response(request)
        response["X-Request-Id"] = request_id
        if request.path != "/healthz" or response.status_code != 200:
            fields = {
                "method": request.method,
                "path": request.path,
                "status": response.status_code,
                "ms": round((time.perf_counter() - started) * 1000),
            }
            log.info("Answered", extra=fields)
        return response

    return logged
