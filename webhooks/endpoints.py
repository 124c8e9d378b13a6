"""Posts events to a storefront, signed as the Standard Webhooks specification says."""

from functools import lru_cache
from urllib.parse import urlsplit

import requests
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from requests.utils import urldefragauth
from standardwebhooks import Webhook

from payments.providers.transport import Transport
from webhooks.models import DeliveryTry

# Only the status counts. A reply up to this size is read so that its connection can be kept.
LARGEST_REPLY_BYTES = 64 * 1024
EXCERPT_LENGTH = 500


class Endpoint:
    """Follows no redirect, and gives a whole call one deadline."""

    def __init__(self, url: str, secret: str) -> None:
        prepared = requests.Request("POST", url).prepare()
        self._url = urldefragauth(str(prepared.url))
        login = prepared.headers.get("Authorization")
        self._signer = Webhook(secret)
        self._transport = Transport(
            urlsplit(self._url)._replace(path="", query="").geturl(),
            credentials={"Authorization": login} if login else {},
            timeout=settings.DELIVERY_TIMEOUT,
            largest_reply_bytes=LARGEST_REPLY_BYTES,
        )

    def post(self, event_id: str, body: str) -> DeliveryTry:
        now = timezone.now()
        headers = {
            "Content-Type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event_id, now, body),
        }
        exchange = self._transport.call("POST", self._url, body=body, headers=headers)
        redirected = exchange.status is not None and 300 <= exchange.status < 400
        return DeliveryTry(
            url=self._url,
            started_at=now,
            duration_ms=round(exchange.duration.total_seconds() * 1000),
            status=exchange.status,
            reply_excerpt=self._transport.masked(exchange.text)[:EXCERPT_LENGTH],
            error="Redirects are not followed." if redirected else exchange.error,
        )


# Keeps each storefront's connections open between deliveries.
_endpoint = lru_cache(maxsize=256)(Endpoint)


def post(url: str, secret: str, *, event_id: str, body: str) -> DeliveryTry:
    """One try, not yet saved. A URL or secret that cannot be used makes a failed try."""
    try:
        endpoint = _endpoint(url, secret)
    except (ImproperlyConfigured, ValueError, RuntimeError) as error:
        return DeliveryTry(
            url=urldefragauth(url), started_at=timezone.now(), duration_ms=0, error=str(error)
        )
    return endpoint.post(event_id, body)
