import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from rest_framework.request import Request

from payments import actions, answers, idempotency, refusals
from payments.api import schema, serializers
from payments.api.base import StorefrontView, json_response
from payments.api.body import read_json
from payments.api.fields import Strict
from payments.documents import Document, payment_document, refund_document, to_json
from payments.idempotency import Answer
from payments.ids import is_id
from payments.models import IdempotencyKey, Operation, Payment
from payments.money import Money
from payments.providers.protocol import PaymentMethod
from payments.routing import Checkout

Row = TypeVar("Row", Payment, Operation)
_KEY = re.compile(r"[ -~]{1,255}")


class PaymentEndpoint(StorefrontView):
    # Built once: building a serializer costs more than running it.
    body: Strict
    query: Strict

    def read_post(self, request: Request) -> tuple[IdempotencyKey, dict[str, Any]]:
        key = request.META.get("HTTP_IDEMPOTENCY_KEY", "")
        if not _KEY.fullmatch(key):
            raise refusals.InvalidRequest(
                "Send an Idempotency-Key header of 1 to 255 printable ASCII characters."
            )
        if request.META.get("QUERY_STRING"):
            raise refusals.InvalidRequest("A POST takes its fields in the body, not in the URL.")
        body = self.body.read(read_json(request._request))
        return idempotency.new_key(self.storefront_id, key, request.path, body), body

    def payment(self, id: str) -> Payment:
        ours = Payment.objects.filter(storefront_id=self.storefront_id)
        for payment in ours.filter(pk=id) if is_id(id, "pay") else ():
            return payment
        raise refusals.NotFound("This storefront has no payment with that id.")

    def page(
        self, rows: QuerySet[Row], query: dict[str, Any], document: Callable[[Row], Document]
    ) -> HttpResponse:
        """Newest first. Ids begin with the time, so they are their own cursor."""
        if "before" in query:
            rows = rows.filter(pk__lt=query["before"])
        found = list(rows.order_by("-pk")[: query["limit"] + 1])
        shown: list[Row] = found[: query["limit"]]
        following = None
        if len(found) > len(shown):
            rest = urlencode(query | {"before": shown[-1].pk})
            following = f"{settings.PUBLIC_URL}{self.request.path}?{rest}"
        return json_response(to_json({"results": [*map(document, shown)], "next": following}))


def respond(answer: Answer) -> HttpResponse:
    response = json_response(answer.body, answer.status)
    if answer.replayed:
        response["Idempotent-Replayed"] = "true"
    if not answer.is_final:
        response["Retry-After"] = 1
    return response


class Payments(PaymentEndpoint):
    body = serializers.NewPaymentSerializer()
    query = serializers.PaymentSearchSerializer()

    @schema.create_payment
    def post(self, request: Request) -> HttpResponse:
        key, body = self.read_post(request)
        checkout = Checkout(
            money=Money(body.pop("amount"), body.pop("currency")),
            methods=[PaymentMethod(**method) for method in body.pop("payment_methods")],
            **body,
        )
        return respond(answers.pay(key, checkout))

    @schema.list_payments
    def get(self, request: Request) -> HttpResponse:
        query = self.query.read(request.query_params.dict())
        filters = {name: query[name] for name in ("reference", "status") if name in query}
        rows = Payment.objects.filter(storefront_id=self.storefront_id, **filters)
        return self.page(rows, query, payment_document)


class OnePayment(PaymentEndpoint):
    @schema.get_payment
    def get(self, request: Request, id: str) -> HttpResponse:
        return json_response(to_json(payment_document(self.payment(id))))


class Capture(PaymentEndpoint):
    body = serializers.CaptureSerializer()

    @schema.capture
    def post(self, request: Request, id: str) -> HttpResponse:
        key, body = self.read_post(request)
        action = partial(actions.capture, **body)
        return respond(answers.operate(key, self.payment(id), action, answers.operation_answer))


class Cancel(PaymentEndpoint):
    body = serializers.CancelSerializer()

    @schema.cancel
    def post(self, request: Request, id: str) -> HttpResponse:
        key, _ = self.read_post(request)
        action = actions.cancel
        return respond(answers.operate(key, self.payment(id), action, answers.operation_answer))


class Continue(PaymentEndpoint):
    body = serializers.ContinueSerializer()

    @schema.continue_payment
    def post(self, request: Request, id: str) -> HttpResponse:
        key, body = self.read_post(request)
        action = partial(actions.continue_authentication, **body)
        return respond(answers.operate(key, self.payment(id), action, answers.payment_answer))


class Refunds(PaymentEndpoint):
    body = serializers.NewRefundSerializer()
    query = serializers.RefundSearchSerializer()

    @schema.create_refund
    def post(self, request: Request, id: str) -> HttpResponse:
        key, body = self.read_post(request)
        action = partial(actions.refund, **body)
        return respond(answers.operate(key, self.payment(id), action, answers.operation_answer))

    @schema.list_refunds
    def get(self, request: Request, id: str) -> HttpResponse:
        query, payment = self.query.read(request.query_params.dict()), self.payment(id)
        # What we give back from a closed attempt was never part of this order's money.
        rows = payment.operations.filter(kind="refund", attempt__status="authorized")
        return self.page(rows, query, lambda refund: refund_document(refund, payment.currency))
