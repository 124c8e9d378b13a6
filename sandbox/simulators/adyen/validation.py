"""Refuses the request bodies that Adyen refuses before doing anything."""

from typing import Any

import orjson

from sandbox.simulators import credentials
from sandbox.simulators.adyen.errors import refusal
from sandbox.simulators.cards import CURRENCIES
from sandbox.simulators.wire import Json

TYPES: dict[str, type] = {
    "amount": dict,
    "paymentMethod": dict,
    "additionalData": dict,
    "authenticationData": dict,
    "metadata": dict,
    "details": dict,
    "captureDelayHours": int,
    "storePaymentMethod": bool,
}
LENGTHS = {
    "reference": range(1, 81),
    "paymentReference": range(1, 81),
    "merchantOrderReference": range(1, 1001),
    "shopperReference": range(3, 257),
    "returnUrl": range(1, 1025),
}
CHOICES = {
    "shopperInteraction": ("Ecommerce", "ContAuth", "Moto", "POS"),
    "recurringProcessingModel": ("CardOnFile", "Subscription", "UnscheduledCardOnFile"),
    "merchantRefundReason": ("FRAUD", "CUSTOMER REQUEST", "RETURN", "DUPLICATE", "OTHER"),
}
MOST_PAIRS, LONGEST_KEY, LONGEST_VALUE = 20, 20, 80
LONGEST_CAPTURE_DELAY_HOURS = 672


def read(body: bytes, required: tuple[str, ...]) -> Json:
    try:
        given = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise refusal("702", f"Unable to parse the request: {error}", 400) from None
    if not isinstance(given, dict):
        raise refusal("702", "The request must be a JSON object.", 400)
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        _check_field(name, value)
    merchant = given.get("merchantAccount")
    if "merchantAccount" in required and merchant != credentials.ADYEN_MERCHANT_ACCOUNT:
        raise refusal("901", "Invalid Merchant Account", 403, "security")
    require(given, *required)
    return given


def require(given: Json, *names: str) -> None:
    for name in names:
        if name not in given:
            raise refusal("130", f"Required field '{name}' is not provided.")


def _check_field(name: str, value: Any) -> None:
    expected = str if name in LENGTHS else TYPES.get(name)
    if expected and type(value) is not expected:
        raise refusal("702", f"Field '{name}' has the wrong type.", 400)
    if name in CHOICES and value not in CHOICES[name]:
        raise refusal("702", f"Field '{name}' must be one of {', '.join(CHOICES[name])}.", 400)
    if name in LENGTHS and len(value) not in (length := LENGTHS[name]):
        raise refusal("702", f"Field '{name}' needs {length[0]} to {length[-1]} characters.")
    if name == "amount":
        if type(value.get("value")) is not int or not 0 <= value["value"] < 2**63:
            raise refusal("137", "Invalid amount specified")
        if str(value.get("currency")) not in CURRENCIES:
            raise refusal("138", "Unsupported currency specified")
    elif name == "metadata":
        if len(value) > MOST_PAIRS or any(
            len(key) > LONGEST_KEY or len(str(item)) > LONGEST_VALUE for key, item in value.items()
        ):
            raise refusal("177", "Metadata size exceeds limit")
    elif name == "captureDelayHours" and not 0 <= value <= LONGEST_CAPTURE_DELAY_HOURS:
        raise refusal("702", f"Field '{name}' can be {LONGEST_CAPTURE_DELAY_HOURS} at most.")
