"""The requests that we send to Adyen."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, assert_never
from urllib.parse import quote, urlsplit

import orjson
from django.conf import settings

from payments import card_numbers
from payments.money import Money
from payments.providers.adyen import browser_data
from payments.providers.adyen.masking import mask
from payments.providers.adyen.units import UNITS
from payments.providers.facts import OperationKind
from payments.providers.protocol import InvalidInput, Purchase, Request, Subject

# How long Adyen lets a payment be cancelled by our reference instead of its own.
TECHNICAL_CANCEL_WINDOW = timedelta(hours=24)
# One numeric token in ten passes a card's checksum by chance. In most samples that Adyen publishes,
# digits 3 to 12 are the Unix time at which it was issued, which tells it from most cards.
_NUMERIC_TOKEN = re.compile(r"\d\d1[3-9]\d{12}")
_ZIP_CODE = re.compile(r"([0-9]{5})(?:[ -]?[0-9]{4})?")
_BROWSER_INFO = {
    "accept_header": "acceptHeader",
    "user_agent": "userAgent",
    "language": "language",
    "color_depth": "colorDepth",
    "screen_height": "screenHeight",
    "screen_width": "screenWidth",
    "time_zone_offset": "timeZoneOffset",
    "java_enabled": "javaEnabled",
}


def authorization(base: str, account: str, purchase: Purchase) -> Request:
    # Adyen insists on a return URL even when there is no shopper to send anywhere.
    return_url = purchase.return_url or f"{settings.PUBLIC_URL}/"
    body = {
        **_shopper(purchase.shopper),
        **_browser(purchase),
        **_payment_method(purchase),  # Last, so that what Drop-in collected wins.
        "merchantAccount": account,
        "reference": purchase.attempt_id,
        "merchantOrderReference": purchase.order_reference,
        "amount": _amount(purchase.money),
        "returnUrl": _within(return_url, 1024, "return_url"),
        # Without this the account's setting decides, and its default is to capture at once.
        "additionalData": {"manualCapture": "true"},
    }
    return post(f"{base}/payments", body)


def operation(base: str, account: str, subject: Subject) -> Request | None:
    body: dict[str, Any] = {"merchantAccount": account, "reference": subject.operation_id}
    payment_url = f"{base}/payments/{quote(subject.payment_reference, safe='')}"
    match subject.kind:
        case None:
            return None
        case OperationKind.CONTINUE:
            return post(f"{base}/payments/details", browser_data.completion(subject.details or {}))
        case OperationKind.CAPTURE:
            return post(f"{payment_url}/captures", body | {"amount": _amount(subject.money)})
        case OperationKind.REFUND:
            return post(f"{payment_url}/refunds", body | {"amount": _amount(subject.money)})
        case OperationKind.CANCEL:
            if subject.payment_reference:
                return post(f"{payment_url}/cancels", body)
            sent_at = subject.last_sent_at or subject.first_sent_at
            if sent_at and datetime.now(UTC) - sent_at >= TECHNICAL_CANCEL_WINDOW:
                return None
            return post(f"{base}/cancels", body | {"paymentReference": subject.attempt_id})
        case _:
            assert_never(subject.kind)


def post(url: str, fields: Mapping[str, Any]) -> Request:
    try:
        body = orjson.dumps(fields).decode()
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"The request cannot be written as JSON for Adyen: {error}.") from error
    headers = {"Content-Type": "application/json"}
    return Request(url=url, body=body, masked_body=mask(body), headers=headers)


def _amount(money: Money) -> dict[str, Any]:
    return {"value": UNITS.to_provider(money), "currency": money.currency}


def _payment_method(purchase: Purchase) -> dict[str, Any]:
    method = purchase.method
    if bool(method.token) == (method.data is not None):
        raise InvalidInput("Adyen takes either a token or data.")
    if method.data is not None:
        fields = browser_data.submission(method.data)
    else:
        fields = {"paymentMethod": {"type": "scheme", "storedPaymentMethodId": method.token}}

    token = fields["paymentMethod"].get("storedPaymentMethodId")
    if stored := token is not None:
        _check_token(token, "token" if method.token else "storedPaymentMethodId")
    saving = (fields.pop("storePaymentMethod", False) or method.save) and not stored
    if saving and not method.customer:
        raise InvalidInput("Saving a card at Adyen needs a customer.")
    if 0 < len(method.customer) < 3:
        raise InvalidInput("Adyen takes a customer of at least 3 characters.")
    if method.customer:
        fields["shopperReference"] = _within(method.customer, 256, "customer")
    if saving:
        fields["storePaymentMethod"] = True
    fields["shopperInteraction"] = "ContAuth" if stored else "Ecommerce"
    if stored or saving:
        model = "UnscheduledCardOnFile" if purchase.off_session else "CardOnFile"
        fields["recurringProcessingModel"] = model

    # Only a page that runs Drop-in can show a challenge in place. Others get a redirect.
    if "browserInfo" in fields and "origin" in fields and not purchase.off_session:
        fields.setdefault("channel", "Web")
        fields["authenticationData"] = {"threeDSRequestData": {"nativeThreeDS": "preferred"}}
    return fields


def _check_token(token: str, name: str) -> None:
    _within(token, 64, name)
    if card_numbers.holds_card_number(token) and not _NUMERIC_TOKEN.fullmatch(token):
        raise InvalidInput(f"{name}: {card_numbers.REFUSAL}")


def _shopper(shopper: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if email := shopper.get("email"):
        fields["shopperEmail"] = _within(email, 256, "shopper.email")
    if ip := shopper.get("ip"):
        fields["shopperIP"] = _within(ip, 50, "shopper.ip")
    if address := _address(shopper.get("billing_address") or {}):
        fields["billingAddress"] = address
    return fields


def _browser(purchase: Purchase) -> dict[str, Any]:
    browser = purchase.shopper.get("browser")
    if not browser or purchase.off_session:
        return {}
    fields = {"browserInfo": {_BROWSER_INFO[name]: value for name, value in browser.items()}}
    # A web page, unlike an app, must also give its origin, in up to 80 characters.
    url = urlsplit(purchase.return_url)
    origin = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    if browser.keys() == _BROWSER_INFO.keys() and url.netloc and len(origin) <= 80:
        return fields | {"channel": "Web", "origin": origin}
    return fields


def _address(address: Mapping[str, str]) -> dict[str, str] | None:
    """Adyen refuses a payment that has part of an address, and takes one that has none."""
    if not all(address.get(part) for part in ("line1", "city", "postal_code", "country")):
        return None
    country, postal_code = address["country"].upper(), address["postal_code"].strip()
    if country == "US":
        if not (zip_code := _ZIP_CODE.fullmatch(postal_code)):
            return None
        postal_code = zip_code[1]
    fields = {
        "street": address["line1"],
        "houseNumberOrName": address.get("line2") or "N/A",
        "city": address["city"],
        "postalCode": _within(postal_code, 10, "billing_address.postal_code"),
        "country": country,
    }
    # It takes a state's code, never its name.
    state, needs_state = address.get("state", "").strip().upper(), country in ("CA", "US")
    if re.fullmatch("[A-Z]{2}" if needs_state else "[A-Z0-9]{1,3}", state):
        return fields | {"stateOrProvince": state}
    return None if needs_state else fields


def _within(text: str, longest: int, name: str) -> str:
    if len(text) > longest:
        raise InvalidInput(f"Adyen takes at most {longest} characters in {name}.")
    return text
