"""Why a request was not carried out, as an RFC 9457 problem with a stable code."""

from http import HTTPStatus
from typing import Any


class Refusal(Exception):
    status: int
    code: str
    # A final refusal is stored under the idempotency key. Any other leaves the key unused.
    final = False

    def __init__(self, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.extra = extra

    def document(self) -> dict[str, Any]:
        return problem(self.status, self.code, str(self), **self.extra)


def problem(status: int, code: str, detail: str, **extra: Any) -> dict[str, Any]:
    title = HTTPStatus(status).phrase
    return dict(type="about:blank", title=title, status=status, code=code, detail=detail, **extra)


class InvalidRequest(Refusal):
    status, code = 400, "invalid_request"


class NotFound(Refusal):
    status, code = 404, "not_found"


class RequestInProgress(Refusal):
    status, code = 409, "request_in_progress"


class ReferenceInUse(Refusal):
    status, code, final = 409, "reference_in_use", True


class ReferenceConflict(Refusal):
    status, code, final = 409, "reference_conflict", True


class InvalidState(Refusal):
    status, code, final = 409, "invalid_state", True


class BodyTooLarge(Refusal):
    status, code = 413, "body_too_large"


class KeyReused(Refusal):
    status, code = 422, "idempotency_key_reused"


class AmountTooLarge(Refusal):
    status, code, final = 422, "amount_too_large", True


class ProviderBusy(Refusal):
    status, code = 429, "provider_busy"


class Paused(Refusal):
    status, code = 503, "paused"
