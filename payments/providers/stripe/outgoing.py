"""The requests that we send to Stripe."""

from typing import assert_never
from urllib.parse import quote, urlencode

from payments import card_numbers
from payments.providers.facts import OperationKind
from payments.providers.protocol import InvalidInput, Purchase, Request, Subject
from payments.providers.stripe.masking import mask
from payments.providers.stripe.units import UNITS

VERSION_HEADER = {"Stripe-Version": "2026-12-16.endive"}

# Metadata keys.
ATTEMPT = "chargeonce_attempt"
OPERATION = "chargeonce_operation"
ORDER = "chargeonce_order"

# The charge has the card, the hold's deadline and Radar's verdict.
WITH_CHARGE = {"expand[]": "latest_charge"}


def intent_path(reference: str) -> str:
    return f"/v1/payment_intents/{quote(reference, safe='')}"


def authorization(base: str, purchase: Purchase) -> Request:
    method = purchase.method
    if method.data is not None or not method.token:
        raise InvalidInput("Stripe takes a token, such as pm_..., and no data.")
    if card_numbers.holds_card_number(method.token):
        raise InvalidInput(f"token: {card_numbers.REFUSAL}")
    if method.save and purchase.off_session:
        raise InvalidInput("Stripe saves a card only with the shopper present.")
    if method.save and not method.customer:
        raise InvalidInput("Saving a card at Stripe needs a customer, such as cus_....")

    confirmation = method.token.startswith("ctoken_")
    form = {
        "amount": str(UNITS.to_provider(purchase.money)),
        "currency": purchase.money.currency.lower(),
        "confirmation_token" if confirmation else "payment_method": method.token,
        "customer": method.customer,
        # Other kinds of payment cannot be held first and captured later.
        "allowed_payment_method_types[]": "card",
        "capture_method": "manual",
        "confirm": "true",
        "description": purchase.order_reference,
        f"metadata[{ATTEMPT}]": purchase.attempt_id,
        f"metadata[{ORDER}]": purchase.order_reference,
        **WITH_CHARGE,
    }
    if purchase.off_session:
        form["off_session"] = "true"
    else:
        form["return_url"] = purchase.return_url
        form["setup_future_usage"] = "off_session" if method.save else ""
        if confirmation and purchase.return_url:
            form["use_stripe_sdk"] = "false"  # The token says true, which rules out a redirect.
    return _post(f"{base}/v1/payment_intents", form)


def operation(base: str, subject: Subject) -> Request | None:
    if subject.kind is None or not subject.payment_reference:
        return None
    intent_url = base + intent_path(subject.payment_reference)
    operation_id = {f"metadata[{OPERATION}]": subject.operation_id}
    match subject.kind:
        case OperationKind.CONTINUE:
            return None  # Stripe finishes by itself once the shopper has authenticated.
        case OperationKind.CANCEL:
            return _post(f"{intent_url}/cancel", {})
        case OperationKind.CAPTURE:
            amount = {"amount_to_capture": str(UNITS.to_provider(subject.money))}
            return _post(f"{intent_url}/capture", amount | operation_id | WITH_CHARGE)
        case OperationKind.REFUND:
            form = {
                "payment_intent": subject.payment_reference,
                "amount": str(UNITS.to_provider(subject.money)),
                f"metadata[{ATTEMPT}]": subject.attempt_id,
                f"metadata[{ORDER}]": subject.order_reference,
            }
            return _post(f"{base}/v1/refunds", form | operation_id)
        case _:
            assert_never(subject.kind)


def _post(url: str, form: dict[str, str]) -> Request:
    # To Stripe an empty value means "unset this", which it refuses for some fields.
    body = urlencode({name: value for name, value in form.items() if value}, safe="[]")
    headers = {"Content-Type": "application/x-www-form-urlencoded", **VERSION_HEADER}
    return Request(url=url, body=body, masked_body=mask(body), headers=headers)
