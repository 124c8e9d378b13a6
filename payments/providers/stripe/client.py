"""Stripe, through PaymentIntents with manual capture."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured
from requests.structures import CaseInsensitiveDict

from payments.providers.facts import Fact
from payments.providers.protocol import Notification, Purchase, Reply, Request, Subject
from payments.providers.stripe import outgoing, webhooks
from payments.providers.stripe.declines import describe
from payments.providers.stripe.lookup import Lookup
from payments.providers.stripe.masking import mask
from payments.providers.stripe.replies import read_reply
from payments.providers.transport import Transport
from payments.providers.webhook_secrets import checked_secrets


class Stripe:
    name = "stripe"
    resend_window = timedelta(hours=20)  # Stripe keeps a key for 24 hours.
    usual_hold = timedelta(days=7)
    longest_hold = timedelta(days=30)
    can_look_up = True
    webhook_events: Sequence[str] = webhooks.EVENTS

    def __init__(
        self, *, timeout: timedelta, secret_key: str, webhook_secrets: Sequence[str], api_base: str
    ) -> None:
        secret_key = secret_key.strip()
        if not secret_key.startswith(("sk_", "rk_")):
            raise ImproperlyConfigured("STRIPE_SECRET_KEY must start with sk_ or rk_.")
        self.livemode = secret_key.startswith(("sk_live_", "rk_live_"))
        self.transport = Transport(
            api_base,
            credentials={"Authorization": f"Bearer {secret_key}"},
            timeout=timeout,
            mask=mask,
        )
        if self.transport.base.endswith("/v1"):
            raise ImproperlyConfigured("STRIPE_API_BASE must not end in /v1.")
        self._webhook_secrets = checked_secrets(webhook_secrets, "STRIPE_WEBHOOK_SECRET")

    def prepare_authorization(self, purchase: Purchase) -> Request:
        return outgoing.authorization(self.transport.base, purchase)

    def prepare_operation(self, subject: Subject) -> Request | None:
        return outgoing.operation(self.transport.base, subject)

    def send(self, request: Request, *, key: str, subject: Subject) -> Reply:
        # A key holds for the whole account, so a stored request can follow a changed base URL.
        url = f"{self.transport.base}/v1/{request.url.rpartition('/v1/')[2]}"
        exchange, transcript = self.transport.post(replace(request, url=url), key=key)
        return Reply(read_reply(exchange, subject, self.livemode), [transcript])

    def look_up(self, subject: Subject, wait_for_turn: Callable[[], bool]) -> Reply:
        return Lookup(self.transport, subject, self.livemode, wait_for_turn).run()

    def verify_webhook(self, body: bytes, headers: Mapping[str, str]) -> Sequence[Notification]:
        signature = CaseInsensitiveDict(headers).get("Stripe-Signature", "")
        return [webhooks.verify(body, signature, self._webhook_secrets)]

    def read_webhook(self, body: str) -> Sequence[Fact]:
        return webhooks.read(body, self.livemode)

    def check_credentials(self) -> str | None:
        url = f"{self.transport.base}/v1/payment_intents?limit=1"
        exchange = self.transport.call("GET", url, headers=outgoing.VERSION_HEADER)
        return self.transport.complaint(exchange, describe(exchange.json.child("error")))
