"""The ids that every log line carries. The log formatter reads them."""

from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
payment_id: ContextVar[str | None] = ContextVar("payment_id", default=None)
