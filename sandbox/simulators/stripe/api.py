"""Stripe's HTTP contract: routes, authentication, versions and idempotent replays."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import orjson

from sandbox.simulators import credentials, faults
from sandbox.simulators.idempotency import Answer, Call
from sandbox.simulators.provider import Api, Trouble
from sandbox.simulators.stripe import errors
from sandbox.simulators.stripe import parameters as takes
from sandbox.simulators.stripe.account import StripeAccount
from sandbox.simulators.stripe.objects import API_VERSION
from sandbox.simulators.stripe.reads import PREFIXES, Reads
from sandbox.simulators.stripe.records import ATTEMPT_KEY, ORDER_KEY, Intent
from sandbox.simulators.stripe.writes import Writes, check_combination, with_confirmation_token
from sandbox.simulators.wire import Json, Request, Response, SimulatorError

LONGEST_KEY = 255
VERSION = re.compile(r"\d{4}-\d\d-\d\d(\.[a-z]+)?")


@dataclass(frozen=True)
class Route:
    pattern: str
    kind: str
    endpoint: Callable[..., Json]
    schema: takes.Schema
    required: tuple[str, ...] = ()


INTENT = "payment_intents/([^/]+)"
ROW_FILTERS = dict.fromkeys(["payout", "source", "type", "currency"], takes.text)
PAYOUT_FILTERS: takes.Schema = {"status": takes.text, "arrival_date": takes.period}
ROUTES = {
    "POST": [
        Route(
            "payment_intents",
            "authorize",
            Writes.create_intent,
            takes.CREATE,
            ("amount", "currency"),
        ),
        Route(f"{INTENT}/capture", "capture", Writes.capture, takes.CAPTURE),
        Route(f"{INTENT}/confirm", "authorize", Writes.confirm, takes.CONFIRM),
        Route(f"{INTENT}/cancel", "cancel", Writes.cancel, takes.CANCEL),
        Route("refunds", "refund", Writes.refund, takes.REFUND),
        Route("customers", "other", Writes.create_customer, takes.CUSTOMER),
    ],
    "GET": [
        Route("payment_intents", "lookup", Reads.intents, {**takes.LIST, "customer": takes.text}),
        Route("payment_intents/search", "lookup", Reads.search, takes.SEARCH, ("query",)),
        Route(f"({'|'.join(PREFIXES)})/([^/]+)", "lookup", Reads.retrieve, takes.RETRIEVE),
        Route("charges", "lookup", Reads.charges, {**takes.LIST, "payment_intent": takes.text}),
        Route("refunds", "lookup", Reads.refunds, takes.LIST_OF_PAYMENT),
        Route("disputes", "lookup", Reads.disputes, takes.LIST_OF_PAYMENT),
        Route(
            "balance_transactions",
            "report",
            Reads.balance_transactions,
            {**takes.LIST, **ROW_FILTERS},
        ),
        Route("payouts", "report", Reads.payouts, {**takes.LIST, **PAYOUT_FILTERS}),
        Route("balance", "other", Reads.balance, {}),
        Route("account", "other", Reads.account, {}),
    ],
}


def _route(request: Request) -> tuple[Route, tuple[str, ...]]:
    for route in ROUTES.get(request.method, []):
        if match := re.fullmatch(f"/v1/{route.pattern}", request.path):
            return route, match.groups()
    raise errors.refusal(f"Unrecognized request URL ({request.method}: {request.path}).", 404)


def _check_headers(request: Request) -> None:
    if request.headers.get("authorization") != f"Bearer {credentials.STRIPE_SECRET_KEY}":
        raise errors.trouble("unauthorized")
    version = request.headers.get("stripe-version", API_VERSION)
    if not VERSION.fullmatch(version) or version > API_VERSION:
        raise errors.refusal(f"Invalid Stripe API version: {version}")
    if len(request.headers.get("idempotency-key", "")) > LONGEST_KEY:
        raise errors.refusal(f"An idempotency key can have up to {LONGEST_KEY} characters.")


class StripeApi(Api[Intent]):
    account: StripeAccount

    def __init__(self, seed: int | None) -> None:
        self.account = StripeAccount(seed)
        self._reads, self._writes = Reads(self.account), Writes(self.account)

    def accept(self, request: Request) -> Call:
        _check_headers(request)
        route, names = _route(request)
        writing = request.method == "POST"
        form = request.body.decode(errors="replace") if writing else request.query
        given = takes.read(takes.decode(form), route.schema, route.required)
        if route.endpoint is Writes.create_intent:
            check_combination(given)
        whole = with_confirmation_token(given)
        endpoint = partial(route.endpoint, self._writes if writing else self._reads, whole, *names)
        meaning = orjson.dumps([request.path, given], option=orjson.OPT_SORT_KEYS)
        call = Call(
            kind=route.kind,
            run=partial(self._respond, endpoint, given.get("expand", [])),
            parameters=given,
            key=request.headers.get("idempotency-key") if writing else None,
            fingerprint=zlib.crc32(meaning),
            request_id=self.account.new_id("req"),
        )
        self._identify(call, whole, names[-1] if names else given.get("payment_intent", ""))
        return call

    def _identify(self, call: Call, given: Json, intent_id: str) -> None:
        """Say which payment the call is about, for the faults that aim at one."""
        metadata = given.get("metadata", {})
        if intent := self.account.books.payments.by_id.get(intent_id):
            call.about(intent)
            if call.kind == "authorize" and intent.authenticated:
                call.kind = "continue"
        else:
            call.subject = metadata.get(ATTEMPT_KEY) or call.key or call.request_id
            call.order = metadata.get(ORDER_KEY)
        call.token = given.get("payment_method", call.token)
        try:
            faults.spelled_in(call.token)
        except SimulatorError as error:
            raise errors.refusal(
                str(error), code="resource_missing", param="payment_method"
            ) from None

    def _respond(self, endpoint: Callable[[], Json], expansions: list[str]) -> Response:
        shown = endpoint()
        for path in expansions:
            self._reads.expand(shown, path.split("."))
        return Response.json(shown)

    def trouble(self, trouble: Trouble) -> Response:
        return errors.trouble(trouble).response

    def replay(self, call: Call, earlier: Answer, stored: Response) -> Response:
        if call.fingerprint != earlier.fingerprint:
            message = "An idempotency key can be used again only with the same parameters."
            return errors.refusal(message, type="idempotency_error").response
        stored.headers |= {"Idempotent-Replayed": "true", "Original-Request": earlier.request_id}
        return stored

    def headers(self, call: Call, response: Response) -> dict[str, str]:
        headers = {"Request-Id": call.request_id, "Stripe-Version": API_VERSION}
        if call.key:
            headers |= {
                "Idempotency-Key": call.key,
                "Original-Request": call.request_id,
                "Stripe-Should-Retry": "true" if response.status in (409, 429) else "false",
            }
        return headers
