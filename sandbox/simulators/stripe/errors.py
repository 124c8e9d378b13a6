"""Stripe's error bodies."""

from typing import Any

from sandbox.simulators.provider import Trouble
from sandbox.simulators.wire import Refusal, Response


def refusal(message: str, status: int = 400, **fields: Any) -> Refusal:
    error = {"type": "invalid_request_error", "message": message, **fields}
    return Refusal(message, Response.json({"error": error}, status))


def missing(kind: str, name: str, param: str = "id") -> Refusal:
    """Not found is 404 for an id in the path, and 400 for one in a parameter."""
    status = 404 if param == "id" else 400
    return refusal(f"No such {kind}: '{name}'", status, code="resource_missing", param=param)


def trouble(kind: Trouble) -> Refusal:
    match kind:
        case "internal":
            return refusal("An unknown error occurred.", 500, type="api_error")
        case "in_flight":
            message = "Another request with this idempotency key is in progress."
            return refusal(message, 409, code="idempotency_key_in_use")
        case "rate_limited":
            limited = refusal("Too many requests.", 429, code="rate_limit")
            limited.response.headers["Stripe-Rate-Limited-Reason"] = "global-rate"
            return limited
        case "transient_error":
            return refusal("This object is in use by another request.", 429, code="lock_timeout")
        case "unauthorized":
            return refusal("Invalid API Key provided.", 401)
