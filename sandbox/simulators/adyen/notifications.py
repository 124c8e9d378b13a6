"""Adyen's Standard webhooks: one item to a delivery, signed inside its own body."""

import hmac
from base64 import b64encode

import orjson

from sandbox.simulators import credentials
from sandbox.simulators.adyen.records import local
from sandbox.simulators.wire import Json

KEY = bytes.fromhex(credentials.ADYEN_HMAC_KEY)
_LOGIN = f"{credentials.ADYEN_WEBHOOK_USER}:{credentials.ADYEN_WEBHOOK_PASSWORD}"
HEADERS = {
    "Content-Type": "application/json; charset=utf-8",
    "Authorization": f"Basic {b64encode(_LOGIN.encode()).decode()}",
}


def render(item: Json, milliseconds: int, key: bytes = KEY) -> bytes:
    signed = [
        item["pspReference"],
        item.get("originalReference", ""),
        credentials.ADYEN_MERCHANT_ACCOUNT,
        item["merchantReference"],
        str(item["amount"]["value"]),
        item["amount"]["currency"],
        item["eventCode"],
        item["success"],
    ]
    signature = b64encode(hmac.digest(key, ":".join(signed).encode(), "sha256")).decode()
    complete = item | {
        "additionalData": item.get("additionalData", {}) | {"hmacSignature": signature},
        "eventDate": local(milliseconds / 1000).isoformat(timespec="milliseconds"),
        "merchantAccountCode": credentials.ADYEN_MERCHANT_ACCOUNT,
    }
    items = [{"NotificationRequestItem": complete}]
    return orjson.dumps({"live": "false", "notificationItems": items})
