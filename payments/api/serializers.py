"""What storefronts may send."""

import re
from functools import partial
from typing import Any

from django.core.validators import EmailValidator, RegexValidator, URLValidator
from rest_framework import serializers

from payments.api.fields import (
    OPTIONAL,
    Amount,
    Flag,
    Id,
    Object,
    Strict,
    Text,
    Whole,
    no_card_number,
)
from payments.models import Payment
from payments.money import EXPONENTS

MAX_PAYMENT_METHODS = 5
# Optional text that a shopper or a template may have filled in.
PROSE: dict[str, Any] = {**OPTIONAL, "allow_blank": True, "validators": [no_card_number]}


class PaymentMethodSerializer(Strict):
    provider = Text(30, help_text="`stripe` or `adyen`.")
    # Only its provider's adapter can tell a token, here or in `data`, from a card number.
    token = Text(**OPTIONAL)
    data = Object(  # type: ignore[assignment]
        32_000,
        validators=[partial(no_card_number, except_under="storedPaymentMethodId")],
        help_text="What Adyen's Drop-in yields.",
        **OPTIONAL,
    )
    customer = Text(
        validators=[no_card_number], help_text="The provider's id for the shopper.", **OPTIONAL
    )
    save = Flag(default=False)  # type: ignore[assignment]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("token" in attrs) == ("data" in attrs):
            raise serializers.ValidationError("Give either token or data.")
        return attrs


class AddressSerializer(Strict):
    line1 = Text(200, **PROSE)
    line2 = Text(200, **PROSE)
    city = Text(100, **PROSE)
    postal_code = Text(20, **PROSE)
    state = Text(100, **PROSE)
    country = Text(
        2, validators=[RegexValidator(r"\A[A-Z]{2}\Z", "Must be a code like NL.")], **OPTIONAL
    )


class BrowserSerializer(Strict):
    """For 3-D Secure at Adyen. A web page gives every field; an app, only the two headers."""

    accept_header = Text(2048, validators=[no_card_number])
    user_agent = Text(2048, validators=[no_card_number])
    language = Text(35, validators=[no_card_number], **OPTIONAL)
    color_depth = Whole(min_value=1, max_value=48, **OPTIONAL)
    screen_height = Whole(min_value=0, max_value=999_999, **OPTIONAL)
    screen_width = Whole(min_value=0, max_value=999_999, **OPTIONAL)
    time_zone_offset = Whole(
        min_value=-1440, max_value=1440, help_text="Minutes behind UTC.", **OPTIONAL
    )
    java_enabled = Flag(**OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        missing = sorted(self.fields.keys() - attrs.keys())
        if missing and attrs.keys() != {"accept_header", "user_agent"}:
            raise serializers.ValidationError(f"A web page must also give {', '.join(missing)}.")
        return attrs


class ShopperSerializer(Strict):
    email = Text(254, validators=[EmailValidator(), no_card_number], **OPTIONAL)
    ip = serializers.IPAddressField(**OPTIONAL)
    billing_address = AddressSerializer(**OPTIONAL)
    browser = BrowserSerializer(**OPTIONAL)


class NewPaymentSerializer(Strict):
    reference = Text(help_text="Your order's id. An order has at most one live payment.")
    amount = Amount()
    currency = Text(3, help_text="An ISO 4217 code.")
    payment_methods = serializers.ListField(
        child=PaymentMethodSerializer(),
        min_length=1,
        max_length=MAX_PAYMENT_METHODS,
        help_text="In the order in which to try them.",
    )
    capture = serializers.ChoiceField(
        Payment.CaptureMode.values,
        default="automatic",
        error_messages={"invalid_choice": "Must be automatic or manual."},
    )
    return_url = Text(
        900,
        validators=[URLValidator(["https", "http"])],
        help_text="Where the shopper lands after 3-D Secure, with `payment=<id>` appended.",
        **OPTIONAL,
    )
    off_session = Flag(default=False)
    shopper = ShopperSerializer(**OPTIONAL)
    metadata = Object(8_000, **OPTIONAL)

    def validate_currency(self, code: str) -> str:
        if not code.isascii() or code.upper() not in EXPONENTS:
            raise serializers.ValidationError("Not an ISO 4217 currency code.")
        return code.upper()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # An order reference may look like a card number, also where it is repeated.
        others = {k: v for k, v in attrs.get("metadata", {}).items() if v != attrs["reference"]}
        words = re.split(r"[/?&=#]", attrs.get("return_url", ""))
        address = [word for word in words if word != attrs["reference"]]
        for field, value in (("metadata", others), ("return_url", address)):
            try:
                no_card_number(value)
            except serializers.ValidationError as error:
                raise serializers.ValidationError({field: error.detail}) from None
        return attrs


class CaptureSerializer(Strict):
    amount = Amount(required=False, help_text="By default all of it. The rest is released.")


class CancelSerializer(Strict):
    pass


class NewRefundSerializer(Strict):
    amount = Amount(required=False, help_text="By default all that is left.")
    reference = Text(
        help_text="Unique among the payment's refunds that have not failed.", **OPTIONAL
    )


class ContinueSerializer(Strict):
    details = Object(
        32_000, default=dict, validators=[no_card_number], help_text="What 3-D Secure sent back."
    )


class PageSerializer(Strict):
    limit = serializers.IntegerField(min_value=1, max_value=100, default=50)


class PaymentSearchSerializer(PageSerializer):
    reference = Text(required=False)
    status = serializers.ChoiceField(Payment.Status.values, required=False)
    before = Id("pay", required=False, help_text="Follow `next` rather than set this.")


class RefundSearchSerializer(PageSerializer):
    before = Id("op", required=False, help_text="Follow `next` rather than set this.")
