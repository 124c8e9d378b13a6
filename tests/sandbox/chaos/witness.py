"""A storefront in the test's own process that keeps the same record as the chaos run's."""

import time
import uuid

from django.utils import timezone
from orjson import loads

from payments.models import Concern
from sandbox.chaos.judge import judge
from sandbox.chaos.record import Exchange, Record
from tests.harness import Shop
from webhooks import deliveries, endpoints, feed
from webhooks.models import DeliveryTry


class Witness(Shop):
    def __init__(self, workers, monkeypatch):
        super().__init__("witness", webhook_url="http://127.0.0.1/events")
        self.workers = workers
        self.exchanges, self.delivered = [], []
        # How to send each request again, by key.
        self.requests = {}
        self._orders = {}
        monkeypatch.setattr(endpoints, "post", self._receive)

    def post(self, path, body=None, key=None):
        key, body, sent_at = key or str(uuid.uuid4()), body or {}, time.time()
        self.requests[key] = lambda: self.post(path, body, key)
        _, _, _, *about = path.split("/")
        order = self._orders[about[0]] if about else body["reference"]
        status, content = 0, b""
        try:
            response = super().post(path, body, key)
            status, content = response.status_code, response.content
        finally:
            exchange = Exchange(
                order=order,
                action=about[1] if about else "pay",
                key=key,
                request=body,
                sent_at=sent_at,
                ended_at=time.time(),
                status=status,
                body=content,
            )
            self.exchanges.append(exchange)
        if "id" in exchange.document:
            self._orders[exchange.document["id"]] = order
        return response

    def payments(self):
        payments = self.get("/v1/payments", limit=100).json()["results"][::-1]
        self._orders |= {payment["id"]: payment["reference"] for payment in payments}
        return payments

    def settle(self):
        """Let the workers catch up, and repeat every request that has no final answer."""
        self.workers.run()
        answered = {exchange.key for exchange in self.exchanges if exchange.is_final}
        for key, again in list(self.requests.items()):
            if key not in answered:
                again()
        self.workers.run()

    def record(self):
        feed.publish_all()
        while parcels := deliveries.claim(self.storefront.pk, 1):
            deliveries.send(parcels[0])
        events, page = [], {"has_more": True}
        while page["has_more"]:
            page = self.get("/v1/events", **{"after": events[-1]["id"]} if events else {}).json()
            events += page["results"]
        payments = self.payments()
        return Record(
            exchanges=list(self.exchanges),
            books=[entry for each in self.workers.simulators.values() for entry in each.books()],
            payments=payments,
            refunds=[refund for payment in payments for refund in self.refunds(payment)],
            events=events,
            delivered=list(self.delivered),
            staff_queue=list(Concern.objects.values_list("payment", "kind")),
        )

    def _receive(self, url, secret, *, event_id, body):
        self.delivered.append(loads(body))
        return DeliveryTry(url=url, started_at=timezone.now(), duration_ms=0, status=204)


def offences(record):
    return {violation.offence for violation in judge(record).violations}
