"""Proves that a webhook is Adyen's.

The HMAC covers the references, the account, the amount, the event code and `success`. It leaves
out `live`, `eventDate`, `reason`, `paymentMethod` and all of `additionalData`, so those rest on
Basic authentication alone, which is why both are required.
"""

import hashlib
import hmac
import json
from base64 import b64encode
from collections.abc import Sequence

from django.core.exceptions import ImproperlyConfigured

from payments.providers.adyen.masking import mask
from payments.providers.fields import Fields, storable
from payments.providers.protocol import BadWebhook, Notification
from payments.providers.webhook_secrets import checked_secrets, matches_any

# Adyen sends one item in each JSON delivery, and up to six in its older formats.
MOST_ITEMS = 20
# Adyen has no event id. Two deliveries that agree on all of these are one event.
_IDENTITY = ("eventCode", "pspReference", "originalReference", "success", "eventDate")


def plain(value: object) -> str:
    """A field as Adyen signs it, whichever JSON type it came as."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else ""


class Verifier:
    def __init__(self, *, hmac_keys: Sequence[str], user: str, passwords: Sequence[str]) -> None:
        try:
            self._keys = [bytes.fromhex(k) for k in checked_secrets(hmac_keys, "ADYEN_HMAC_KEY")]
        except ValueError:
            raise ImproperlyConfigured("ADYEN_HMAC_KEY must be hexadecimal.") from None
        [user] = checked_secrets([user], "ADYEN_WEBHOOK_USER")
        self._logins = [
            b64encode(f"{user}:{password}".encode()).decode()
            for password in checked_secrets(passwords, "ADYEN_WEBHOOK_PASSWORD")
        ]

    def verify(self, body: bytes, authorization: str) -> list[Notification]:
        scheme, _, login = authorization.partition(" ")
        if scheme.lower() != "basic" or not matches_any(login.strip(), self._logins):
            raise BadWebhook("The Basic credentials are missing or wrong.")

        text = body.decode(errors="replace")
        delivery = Fields.parse(text)
        entries = delivery.children("notificationItems")
        if not 0 < len(entries) <= MOST_ITEMS:
            raise BadWebhook(f"The body must be JSON with 1 to {MOST_ITEMS} notificationItems.")

        notifications = []
        for entry in entries:
            item = entry.child("NotificationRequestItem")
            self._check_signature(item)
            if len(entries) > 1:
                text = json.dumps(delivery.raw | {"notificationItems": [entry.raw]})
            identity = json.dumps([plain(item.raw.get(name)) for name in _IDENTITY])
            notifications.append(
                Notification(
                    event_id=hashlib.sha256(identity.encode()).hexdigest(),
                    type=item.text("eventCode", 100),
                    body=mask(storable(text)),
                )
            )
        return notifications

    def _check_signature(self, item: Fields) -> None:
        references = (
            "pspReference",
            "originalReference",
            "merchantAccountCode",
            "merchantReference",
        )
        values = [
            *map(item.raw.get, references),
            *map(item.child("amount").raw.get, ("value", "currency")),
            *map(item.raw.get, ("eventCode", "success")),
        ]
        signed = ":".join(map(plain, values)).encode(errors="replace")
        expected = (b64encode(hmac.digest(key, signed, "sha256")).decode() for key in self._keys)
        if not matches_any(item.child("additionalData").text("hmacSignature"), expected):
            raise BadWebhook("The HMAC signature is missing or does not match.")
