"""Removes card data, identity numbers and what would let a reader act. JSON stays valid."""

import re

from payments.card_numbers import mask_card_numbers
from payments.providers.transport import MASK

_SECRET_FIELDS = (
    r"encrypted\w{1,30}",
    r"(?:applePay|googlePay|authorisation|donation)Token|token",
    r"paymentData|threeDSPaymentData|nativeRedirectData|sdkData|fastlaneData|clientData",
    r"MD|PaReq|PaRes|payload|redirectResult|threeDSResult|threeds2\.(?:challengeResult|fingerprint)",
    r"cavv|srcCheckoutPayload|socialSecurityNumber|taxNumber",
    # It covers no time, so whoever had it could send the event again with another date.
    r"hmacSignature",
)
# With no closing quote, so that it also works on a body that was cut short.
_FIELD = re.compile(rf'("(?:{"|".join(_SECRET_FIELDS)})"\s*:\s*")(?:[^"\\]++|\\.)++')
_IN_URL = re.compile(r'(redirectData=|MD=|PaReq=)[^"&\s\\]+')
# A numeric token that we let through may be a card number after all.
_TOKEN = re.compile(r'"storedPaymentMethodId"\s*:\s*"\d+')


def mask(text: str) -> str:
    text = _TOKEN.sub(lambda token: mask_card_numbers(token[0]), text)
    text = _FIELD.sub(rf"\1{MASK}", text)
    return _IN_URL.sub(rf"\1{MASK}", text) if "=" in text else text
