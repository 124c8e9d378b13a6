"""Adyen's error bodies."""

from sandbox.simulators.provider import Trouble
from sandbox.simulators.wire import Refusal, Response


def refusal(code: str, message: str, status: int = 422, kind: str = "validation") -> Refusal:
    body = {"status": status, "errorCode": code, "message": message, "errorType": kind}
    return Refusal(message, Response.json(body, status))


def _transient(error: Refusal) -> Refusal:
    error.response.headers["transient-error"] = "true"
    return error


def trouble(kind: Trouble) -> Refusal:
    match kind:
        case "internal":
            return refusal("903", "Internal error", 500, "internal")
        case "in_flight":
            return _transient(refusal("704", "request already processed or in progress", 409))
        case "rate_limited":
            return _transient(refusal("705", "Too many requests", 429, "security"))
        case "transient_error":
            message = "Required resource temporarily unavailable"
            return _transient(refusal("703", message, 503, "internal"))
        case "unauthorized":
            return refusal("000", "HTTP Status Response - Unauthorized", 401, "security")
