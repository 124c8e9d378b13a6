"""What Adyen's Drop-in may hand us. It comes from a browser, so only listed fields go on."""

import re
from collections.abc import Mapping
from typing import Any

from payments.card_numbers import holds_card_number, mask_card_numbers
from payments.providers.fields import storable
from payments.providers.protocol import InvalidInput


def _texts(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), str)


# Other methods take the money at once, so they cannot be held first and captured later.
_CARDS_AND_WALLETS = ("scheme", "card", "clicktopay", "applepay", "googlepay", "paywithgoogle")
_WHY_REFUSED = {
    **dict.fromkeys(
        ["number", "cvc", "expiryMonth", "expiryYear"],
        "is clear card data. Send the encrypted fields.",
    ),
    "installments": "is not supported: Adyen can settle such a payment in parts, and ChargeOnce "
    "accounts for one that settles whole. Take installmentOptions out of Drop-in.",
}

_PAYMENT_METHOD = _texts(
    "type brand holderName fundingSource storedPaymentMethodId checkoutAttemptId sdkData "
    "threeDS2SdkVersion fastlaneData encryptedCard encryptedCardNumber encryptedExpiryMonth "
    "encryptedExpiryYear encryptedSecurityCode encryptedPassword "
    "taxNumber subtype applePayToken googlePayToken googlePayCardNetwork "
    "srcScheme srcCorrelationId srcTokenReference srcDigitalCardId srcCheckoutPayload"
)
_NAME = _texts("firstName lastName")
_ADDRESS = _texts("street houseNumberOrName postalCode city stateOrProvince country")
_SUBMISSION = {
    "paymentMethod": _PAYMENT_METHOD,
    "browserInfo": _texts("acceptHeader language userAgent")
    | dict.fromkeys(["colorDepth", "screenHeight", "screenWidth", "timeZoneOffset"], int)
    | dict.fromkeys(["javaEnabled", "javaScriptEnabled"], bool),
    "riskData": _texts("clientData"),
    "billingAddress": _ADDRESS,
    "deliveryAddress": _ADDRESS | _NAME,
    "shopperName": _NAME,
    "storePaymentMethod": bool,
    "clientStateDataIndicator": bool,
    **_texts("origin channel checkoutAttemptId shopperEmail telephoneNumber socialSecurityNumber"),
}
_DETAILS = _texts(
    "redirectResult threeDSResult MD PaRes payload threeds2.fingerprint threeds2.challengeResult"
)
_COMPLETION = {"details": _DETAILS, "paymentData": str}


def submission(data: Mapping[str, Any]) -> dict[str, Any]:
    """Takes Drop-in's `state.data`, or only the `paymentMethod` from it."""
    if "paymentMethod" in data:
        fields = _checked(data, _SUBMISSION, "data")
    else:
        fields = {"paymentMethod": _checked(data, _PAYMENT_METHOD, "data")}
    fields.pop("clientStateDataIndicator", None)  # Drop-in's own marker, which is not in the API.

    method = fields.get("paymentMethod", {})
    if method.get("type") not in _CARDS_AND_WALLETS:
        raise InvalidInput(f"The type in data must be one of {', '.join(_CARDS_AND_WALLETS)}.")
    for name, value in method.items():
        if name.startswith("encrypted") and re.fullmatch(r"[\d .-]+", value):
            raise InvalidInput(f"{name} in data is not encrypted.")
    if holds_card_number(method.get("holderName", "")):
        raise InvalidInput("holderName in data holds a card number.")
    return fields


def completion(details: Mapping[str, Any]) -> dict[str, Any]:
    """Takes Drop-in's `state.data` after 3-D Secure, or the query of the return URL."""
    if "details" not in details:
        # The query also has the storefront's own parameters, which are none of Adyen's business.
        details = {"details": {k: v for k, v in details.items() if k in _DETAILS}}
    fields = _checked(details, _COMPLETION, "details")
    if not any(fields.get("details", {}).values()):
        raise InvalidInput("Adyen needs redirectResult or threeDSResult in details.")
    return fields


def _checked(given: object, shape: Mapping[str, Any], path: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{path} must be an object.")
    fields: dict[str, Any] = {}
    for name, value in given.items():
        if name in _WHY_REFUSED:
            raise InvalidInput(f"{path}.{name} {_WHY_REFUSED[name]}")
        if name not in shape:
            shown = storable(mask_card_numbers(name)[:60])
            raise InvalidInput(f"{path}.{shown} is not a field that is passed on to Adyen.")
        expected = shape[name]
        if value is None:
            continue
        if isinstance(expected, dict):
            fields[name] = _checked(value, expected, f"{path}.{name}")
        elif type(value) is expected:
            fields[name] = value
        else:
            kind = {str: "a string", int: "an integer", bool: "true or false"}[expected]
            raise InvalidInput(f"{path}.{name} must be {kind}.")
    return fields
