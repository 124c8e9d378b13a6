"""The whole service in one process: the real API and database, simulators on real sockets, and
workers that run when the test says so."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import orjson
from django.conf import settings
from django.db import connection
from django.db.models import Min
from django.test import Client
from django.utils import timezone

from payments import door, polling, store, storefronts
from payments.models import Concern, Event, Payment, Source
from webhooks import inbox

CARDS = {
    "stripe": {
        "good": "pm_card_visa",
        "3ds": "pm_card_authenticationRequired",
        "soft_decline": "pm_card_chargeDeclinedProcessingError",
        "hard_decline": "pm_card_visa_chargeDeclinedStolenCard",
        "no_funds": "pm_card_visa_chargeDeclinedInsufficientFunds",
        "do_not_retry": "pm_card_doNotRetry",
    },
    "adyen": {
        "good": "card_approved",
        "3ds": "card_three_d_secure",
        "soft_decline": "card_issuer_unavailable",
        "hard_decline": "card_stolen",
        "no_funds": "card_insufficient_funds",
        "do_not_retry": "card_do_not_retry",
    },
}
DROP_IN_CARD = {
    "provider": "adyen",
    "data": {
        "type": "scheme",
        "encryptedCardNumber": "test_4111111111111111",
        "encryptedExpiryMonth": "test_03",
        "encryptedExpiryYear": "test_2030",
        "encryptedSecurityCode": "test_737",
    },
}


def card(provider, behaviour="good", **more):
    customer = {"customer": "shopper-7"} if provider == "adyen" else {}
    return {"provider": provider, "token": CARDS[provider][behaviour], **customer, **more}


def order(*methods, **fields):
    return {
        "reference": "order-1",
        "amount": 10_000,
        "currency": "EUR",
        "payment_methods": list(methods) or [card("stripe")],
        **fields,
    }


class Shop:
    """A storefront. Each POST gets a new key unless it is given one."""

    def __init__(self, name="shop", **options):
        self.storefront, self.api_key = storefronts.create(name, **options)

    def post(self, path, body=None, key=None):
        content = body if isinstance(body, bytes) else orjson.dumps(body or {})
        headers = self._headers() | {"Idempotency-Key": str(uuid.uuid4()) if key is None else key}
        response = Client().post(path, content, "application/json", headers=headers)
        response.again = lambda: self.post(path, body, headers["Idempotency-Key"])
        return response

    def get(self, path, **query):
        return Client().get(path, query, headers=self._headers())

    def pay(self, *methods, key=None, **fields):
        return self.post("/v1/payments", order(*methods, **fields), key)

    def do(self, action, payment, key=None, **body):
        """capture, cancel, refunds or continue."""
        return self.post(f"/v1/payments/{payment['id']}/{action}", body, key)

    def read(self, payment):
        return self.get(f"/v1/payments/{payment['id']}").json()

    def refunds(self, payment):
        """Oldest first."""
        return self.get(f"/v1/payments/{payment['id']}/refunds").json()["results"][::-1]

    def _headers(self):
        return {"Authorization": f"Bearer {self.api_key}"}


class Workers:
    def __init__(self, simulators, clock):
        self.simulators, self.clock = simulators, clock

    def post_webhook(self, provider, delivery):
        body, headers = delivery
        return Client().post(f"/webhooks/{provider}", body, "application/json", headers=headers)

    def take_in_webhooks(self):
        for provider, simulator in self.simulators.items():
            for delivery in simulator.take_webhooks():
                self.post_webhook(provider, delivery)
        return inbox.process_due()

    def poll(self):
        due = [(name, pk) for name in self.simulators for pk in polling.claim(name, 100)]
        for provider, payment_id in due:
            polling.advance(provider, payment_id)
        return len(due)

    def run(self, timeouts=10, *, webhooks=True, **duration):
        """Do all that falls due in so many provider timeouts, or in the time given."""
        end = timezone.now() + (timedelta(**duration) or settings.PROVIDER_TIMEOUT * timeouts)
        for _ in range(1000):
            if (self.take_in_webhooks() if webhooks else 0) + self.poll():
                continue
            now = timezone.now()
            if now >= end:
                return
            due = Payment.objects.aggregate(at=Min("due_at"))["at"]
            self.clock.shift(max(min(due or end, end) - now, timedelta(milliseconds=10)))
        raise AssertionError("The workers never came to rest.")


def at_once(*jobs):
    """Run each job in a thread of its own, all let go at the same instant."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


def tell(payment, *news):
    """Bring facts to the door as a webhook would."""

    def hear(case):
        return door.apply(case, payment["provider"], news, Source.WEBHOOK)

    return store.change(payment["id"], hear)[1].result


def events():
    return list(Event.objects.order_by("serial").values_list("type", flat=True))


def concerns():
    return list(Concern.objects.order_by("pk").values_list("kind", flat=True))


def charged(*simulators):
    """What the providers' own books say that they took."""
    return [entry["captured"] for simulator in simulators for entry in simulator.charges()]
