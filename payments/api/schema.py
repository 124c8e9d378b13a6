"""The API's OpenAPI description. A test checks real answers against it."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers as s

from payments.api import serializers
from payments.api.body import MAX_BYTES
from payments.models import Dispute, Operation, Payment
from payments.providers.facts import FailureCode


class BearerKey(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "payments.api.base.StorefrontKey"
    name = "storefrontKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def without_slashed_twins(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [endpoint for endpoint in endpoints if not endpoint[0].endswith("/")]


class Shape(s.Serializer[Any]):
    """Describes a document that `payments.documents` builds."""


class FailureSerializer(Shape):
    code = s.ChoiceField([code.value for code in FailureCode])
    message = s.CharField(help_text="Safe to show the shopper.")
    retryable = s.BooleanField(help_text="Whether the same payment method may be tried again.")


class CaptureStateSerializer(Shape):
    mode = s.ChoiceField(Payment.CaptureMode.values)
    status = s.ChoiceField(Operation.Status.values, allow_null=True)


class CardSerializer(Shape):
    brand = s.CharField(allow_null=True)
    last4 = s.CharField(allow_null=True)
    token = s.CharField(allow_null=True, help_text="Once the card is saved.")
    customer = s.CharField(allow_null=True, help_text="Once the card is saved.")


class NextActionSerializer(Shape):
    type = s.ChoiceField(["redirect", "sdk"])
    url = s.CharField(allow_null=True)
    method = s.CharField(allow_null=True)
    data = s.DictField(allow_null=True)  # type: ignore[assignment]
    expires_at = s.DateTimeField()


class PaymentSerializer(Shape):
    id = s.CharField()
    reference = s.CharField()
    status = s.ChoiceField(Payment.Status.values)
    amount = s.IntegerField()
    currency = s.CharField()
    amount_captured = s.IntegerField()
    amount_refunded = s.IntegerField()
    amount_disputed = s.IntegerField(help_text="In disputes that are open or lost.")
    capture = CaptureStateSerializer()
    provider = s.CharField()
    provider_reference = s.CharField(allow_null=True)
    payment_method = CardSerializer(allow_null=True)
    next_action = NextActionSerializer(allow_null=True)
    failure = FailureSerializer(allow_null=True)
    livemode = s.BooleanField()
    version = s.IntegerField(help_text="Grows with every change. Ignore a copy with a lower one.")
    metadata = s.DictField()
    created_at = s.DateTimeField()
    captured_at = s.DateTimeField(allow_null=True)


class RefundSerializer(Shape):
    id = s.CharField()
    payment = s.CharField()
    reference = s.CharField(allow_null=True)
    amount = s.IntegerField()
    currency = s.CharField()
    status = s.ChoiceField(Operation.Status.values)
    failure = FailureSerializer(allow_null=True)
    created_at = s.DateTimeField()


class DisputeSerializer(Shape):
    id = s.CharField()
    payment = s.CharField()
    amount = s.IntegerField()
    currency = s.CharField()
    status = s.ChoiceField([status.value for status in Dispute.Status])
    reason = s.CharField(allow_null=True)
    respond_by = s.DateTimeField(allow_null=True)
    created_at = s.DateTimeField()


class PaymentListSerializer(Shape):
    results = PaymentSerializer(many=True)
    next = s.CharField(allow_null=True)


class RefundListSerializer(Shape):
    results = RefundSerializer(many=True)
    next = s.CharField(allow_null=True)


class ProblemSerializer(Shape):
    type = s.CharField()
    title = s.CharField()
    status = s.IntegerField()
    code = s.CharField(help_text="Stable: decide on this.")
    detail = s.CharField()
    payment = s.CharField(required=False, help_text="The payment that holds the reference.")
    refund = s.CharField(required=False, help_text="The refund that holds the reference.")
    refundable = s.IntegerField(required=False)
    errors = s.ListField(child=s.DictField(), required=False)  # type: ignore[assignment]


def problems(causes: dict[int, str]) -> dict[Any, OpenApiResponse]:
    shared = {
        400: "`invalid_request`: fix what `detail` names. The key was not used up.",
        401: "`unauthorized`.",
        404: "`not_found`.",
        429: "`rate_limited` or `provider_busy`: send the same request after Retry-After.",
        503: "`paused` or `unavailable`: send the same request after Retry-After.",
    }
    return {
        (status, "application/problem+json"): OpenApiResponse(ProblemSerializer, cause)
        for status, cause in (shared | causes).items()
    }


def _post(
    name: str, summary: str, body: Any, answer: Any, outcomes: dict[int, str], **more: Any
) -> Callable[[Any], Any]:
    key = OpenApiParameter(
        "Idempotency-Key",
        {"type": "string", "pattern": "^[!-~]([ -~]{0,253}[!-~])?$"},
        OpenApiParameter.HEADER,
        required=True,
        description="Yours to make up. Use it again whenever you send this request again.",
    )
    refused = {
        409: "`request_in_progress`: send the same request after Retry-After. "
        "`reference_in_use`, `reference_conflict` and `invalid_state` are final.",
        413: f"`body_too_large`: over {MAX_BYTES // 1024} KiB.",
        422: "`idempotency_key_reused`, or `amount_too_large`, which is final.",
    }
    return extend_schema(
        operation_id=name,
        summary=summary,
        tags=["Payments"],
        parameters=[key],
        request={"application/json": body},
        responses={status: OpenApiResponse(answer, text) for status, text in outcomes.items()}
        | problems(refused),
        **more,
    )


def _get(name: str, summary: str, answer: Any, *query: Any) -> Callable[[Any], Any]:
    return extend_schema(
        operation_id=name,
        summary=summary,
        tags=["Payments"],
        parameters=list(query),
        responses={200: answer} | problems({}),
    )


_PAYING = {
    201: "Paid: captured, or authorized under manual capture.",
    202: "Still open. Follow `next_action`, or else send the same request after Retry-After.",
    402: "Not charged. You may try again under a new key.",
}
_DOING = {
    201: "Done.",
    202: "Still open. Send the same request after Retry-After.",
    402: "Refused by the provider.",
}
_EXAMPLE = {
    "reference": "order-1042",
    "amount": 4999,
    "currency": "EUR",
    "payment_methods": [{"provider": "stripe", "token": "pm_card_visa"}],
}

create_payment = _post(
    "createPayment",
    "Pay for an order",
    serializers.NewPaymentSerializer,
    PaymentSerializer,
    _PAYING,
    examples=[OpenApiExample("A card at Stripe", _EXAMPLE, request_only=True)],
)
continue_payment = _post(
    "continuePayment",
    "Carry on after 3-D Secure",
    serializers.ContinueSerializer,
    PaymentSerializer,
    _PAYING,
)
capture = _post(
    "capturePayment", "Capture a hold", serializers.CaptureSerializer, PaymentSerializer, _DOING
)
cancel = _post(
    "cancelPayment", "Cancel what is not captured", {"type": "object"}, PaymentSerializer, _DOING
)
create_refund = _post(
    "createRefund", "Refund a payment", serializers.NewRefundSerializer, RefundSerializer, _DOING
)
get_payment = _get("getPayment", "Read a payment", PaymentSerializer)
list_payments = _get(
    "listPayments",
    "List payments, newest first",
    PaymentListSerializer,
    serializers.PaymentSearchSerializer,
)
list_refunds = _get(
    "listRefunds",
    "List a payment's refunds, newest first",
    RefundListSerializer,
    serializers.RefundSearchSerializer,
)
