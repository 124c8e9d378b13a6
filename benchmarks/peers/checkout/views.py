import stripe
from django.conf import settings
from django.db import connection, transaction
from django.urls import path
from django.utils import timezone
from rest_framework import authentication, permissions, serializers
from rest_framework.response import Response
from rest_framework.views import APIView

from checkout.models import Attempt, Event, Exchange, Mark, Operation, Payment

# One client for the process, which keeps its connections alive.
intents = stripe.StripeClient(
    settings.STRIPE_TEST_SECRET_KEY, base_addresses={"api": settings.STRIPE_API_HOST}
).v1.payment_intents


class BearerToken(authentication.TokenAuthentication):
    keyword = "Bearer"


class MethodSerializer(serializers.Serializer):
    provider = serializers.ChoiceField(["stripe"])
    token = serializers.CharField()


class PaymentSerializer(serializers.ModelSerializer):
    payment_methods = MethodSerializer(many=True, write_only=True, allow_empty=False)

    class Meta:
        model = Payment
        exclude = ["shop"]
        read_only_fields = [
            *("status", "amount_captured", "amount_refunded"),
            *("provider_reference", "card", "captured_at"),
        ]


class LeanPayments(APIView):
    """Keeps the payment and the idempotency key, and no record of how it went."""

    authentication_classes = [BearerToken]
    permission_classes = [permissions.IsAuthenticated]

    def post(self, request):
        # Used for every rendering too, since building its fields is the costly part.
        self.serializer = PaymentSerializer(data=request.data)
        self.serializer.is_valid(raise_exception=True)
        method = self.serializer.validated_data.pop("payment_methods")[0]
        return Response(self.pay(method), status=201)

    def pay(self, method):
        payment = self.serializer.save(shop=self.request.user.pk)
        key = self.request.headers["Idempotency-Key"]
        intent = call(intents.create, authorization(payment, method), key=key)
        note_authorization(payment, intent)
        note_capture(payment, call(intents.capture, intent.id, {}, key=f"{key}-capture"))
        payment.save(update_fields=[*AUTHORIZED, *CAPTURED])
        return self.serializer.data


class Payments(LeanPayments):
    """Also commits each intent before its call, and each reply with its event."""

    def pay(self, method):
        with transaction.atomic():
            payment = self.serializer.save(shop=self.request.user.pk)
            attempt = Attempt.objects.create(
                payment=payment, provider=method["provider"], request=authorization(payment, method)
            )
        intent = call(intents.create, attempt.request, key=attempt.provider_key)
        with transaction.atomic():
            note_authorization(payment, intent)
            payment.save(update_fields=AUTHORIZED)
            attempt.status, attempt.provider_reference = "authorized", intent.id
            attempt.save(update_fields=["status", "provider_reference"])
            self.record(payment, attempt, intent.last_response)
            capture = Operation.objects.create(
                payment=payment,
                attempt=attempt,
                kind="capture",
                amount=payment.amount,
                request={"amount_to_capture": payment.amount, "expand": ["latest_charge"]},
            )
        intent = call(intents.capture, intent.id, capture.request, key=capture.provider_key)
        with transaction.atomic():
            note_capture(payment, intent)
            payment.save(update_fields=CAPTURED)
            capture.status = "succeeded"
            capture.save(update_fields=["status"])
            return self.record(payment, capture, intent.last_response)

    def record(self, payment, sent, reply):
        Exchange.objects.create(
            payment=payment,
            request=sent.request,
            status=reply.code,
            response_headers=dict(reply.headers),
            response_body=reply.body,
        )
        document = self.serializer.to_representation(payment)
        Event.objects.create(payment=payment, type=f"payment.{payment.status}", body=document)
        return document


AUTHORIZED = ["status", "provider_reference", "card"]
CAPTURED = ["status", "amount_captured", "captured_at"]


def authorization(payment, method):
    return {
        "amount": payment.amount,
        "currency": payment.currency.lower(),
        "payment_method": method["token"],
        "capture_method": "manual",
        "confirm": True,
        "description": payment.reference,
        "metadata": {"payment": payment.pk},
        "expand": ["latest_charge"],
    }


def call(method, *args, key):
    if settings.RELEASE_CONNECTIONS:
        connection.close()
    return method(*args, options={"idempotency_key": str(key)})


def note_authorization(payment, intent):
    card = intent.latest_charge.payment_method_details.card
    payment.status = "authorized" if intent.status == "requires_capture" else "failed"
    payment.provider_reference = intent.id
    payment.card = {"brand": card.brand, "last4": card.last4}


def note_capture(payment, intent):
    if intent.status == "succeeded":
        payment.status, payment.captured_at = "captured", timezone.now()
        payment.amount_captured = intent.amount_received


class Floor(APIView):
    authentication_classes = []
    commits = 0

    def post(self, request):
        for _ in range(self.commits):
            Mark.objects.create()
        return Response(request.data, status=201)


urlpatterns = [
    path("v1/payments", Payments.as_view()),
    path("lean/payments", LeanPayments.as_view()),
    path("floor/view", Floor.as_view()),
    # Before the authorization, before the capture, and after it.
    path("floor/commits", Floor.as_view(commits=3)),
]
