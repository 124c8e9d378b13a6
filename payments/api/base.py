"""What every storefront endpoint shares: its key, its rate limit and its problems."""

import logging
import time
from collections import Counter
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import authentication, exceptions, negotiation, renderers, throttling
from rest_framework.request import Request
from rest_framework.views import APIView

from payments import crashes, providers, refusals, storefronts
from payments.card_numbers import mask_card_numbers
from payments.documents import to_json

log = logging.getLogger(__name__)


class Caller(NamedTuple):
    storefront_id: int


class StorefrontKey(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        scheme, _, key = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated("Send the header Authorization: Bearer <API key>.")
        if (storefront_id := storefronts.authenticate(key.strip())) is None:
            raise exceptions.AuthenticationFailed("The API key is unknown, expired or revoked.")
        return None, Caller(storefront_id)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class StorefrontRate(throttling.BaseThrottle):
    """Counted in each web process, so that it needs neither Redis nor a write."""

    minute = 0
    counts: Counter[int] = Counter()

    def allow_request(self, request: Request, view: Any) -> bool:
        if (minute := int(time.monotonic() // 60)) != StorefrontRate.minute:
            StorefrontRate.minute, StorefrontRate.counts = minute, Counter()
        self.counts[view.storefront_id] += 1
        return bool(self.counts[view.storefront_id] <= settings.REQUESTS_PER_MINUTE)

    def wait(self) -> float:
        return 60 - time.monotonic() % 60


class AlwaysJson(negotiation.DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class StorefrontView(APIView):
    authentication_classes = [StorefrontKey]
    throttle_classes = [StorefrontRate]
    renderer_classes = [renderers.JSONRenderer]
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "post"]

    @property
    def storefront_id(self) -> int:
        assert isinstance(self.request.auth, Caller)
        return self.request.auth.storefront_id

    def handle_exception(self, exc: Exception) -> Any:
        return problem_response(exc)


def json_response(body: str, status: int = 200) -> HttpResponse:
    # A 402 carries the payment or refund, not a problem.
    is_problem = status >= 400 and status != 402
    kind = "application/problem+json" if is_problem else "application/json"
    response = HttpResponse(body, status=status, content_type=kind)
    response["Content-Length"] = len(response.content)
    response["Cache-Control"] = "no-store"
    return response


def problem_response(error: Exception) -> HttpResponse:
    document, wait = _problem(error), getattr(error, "wait", None) or 1
    status = document["status"]
    # A field's name or value can be quoted in the cause.
    body = mask_card_numbers(to_json(document)) if status == 400 else to_json(document)
    response = json_response(body, status)
    if status in (429, 503) or isinstance(error, refusals.RequestInProgress):
        response["Retry-After"] = int(wait)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def _problem(error: Exception) -> dict[str, Any]:
    match error:
        case refusals.Refusal():
            return error.document()
        case exceptions.APIException():
            codes = {401: "unauthorized", 429: "rate_limited"}
            code = codes.get(error.status_code, error.default_code)
            return refusals.problem(error.status_code, code, str(error.detail))
        case providers.NotConfigured():
            return refusals.problem(503, "unavailable", str(error))
        case _ if crashes.is_outage(error):
            log.error("The database is unavailable: %s", error)
            return refusals.problem(503, "unavailable", "Send the same request again.")
    log.error("A request failed.", exc_info=error)
    return refusals.problem(500, "internal_error", "Send the same request again.")


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    return problem_response(refusals.NotFound("There is no such endpoint. See /docs."))
