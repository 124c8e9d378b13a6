"""Approvals and refusals, read the same way from a reply and from a webhook."""

import re
from typing import NamedTuple

from payments.money import Money
from payments.providers.adyen.units import UNITS
from payments.providers.card_networks import NetworkAdvice
from payments.providers.facts import Card, Declined, Failure, FailureCode
from payments.providers.fields import Fields


class _Refusal(NamedTuple):
    code: str
    text: str
    failure: FailureCode = FailureCode.CARD_DECLINED
    retryable: bool = False
    may_fail_over: bool = False


# A refusal that is not here, such as 4 "Acquirer Error", may yet be followed by an approval.
_REFUSALS = (
    _Refusal("2", "Refused", retryable=True, may_fail_over=True),
    _Refusal("3", "Referral"),
    _Refusal("5", "Blocked Card"),
    _Refusal("6", "Expired Card", FailureCode.EXPIRED_CARD),
    _Refusal("7", "Invalid Amount"),
    _Refusal("8", "Invalid Card Number", FailureCode.INCORRECT_CARD_DETAILS),
    _Refusal("9", "Issuer Unavailable", FailureCode.PROCESSING_ERROR, True, may_fail_over=True),
    _Refusal("10", "Not supported", FailureCode.NOT_SUPPORTED, may_fail_over=True),
    _Refusal("11", "3D Not Authenticated", FailureCode.AUTHENTICATION_FAILED),
    _Refusal("12", "Not enough balance", FailureCode.INSUFFICIENT_FUNDS, retryable=True),
    _Refusal("14", "Acquirer Fraud"),
    _Refusal("15", "Cancelled", FailureCode.CANCELED),
    _Refusal("16", "Shopper Cancelled", FailureCode.CANCELED),
    _Refusal("20", "FRAUD"),
    _Refusal("21", "Not Submitted", FailureCode.PROCESSING_ERROR, True, may_fail_over=True),
    _Refusal("22", "FRAUD-CANCELLED"),
    _Refusal("23", "Transaction Not Permitted"),
    _Refusal("24", "CVC Declined", FailureCode.INCORRECT_CARD_DETAILS),
    _Refusal("25", "Restricted Card"),
    _Refusal("26", "Revocation Of Auth"),
    _Refusal("27", "Declined Non Generic", retryable=True, may_fail_over=True),
    _Refusal("28", "Withdrawal amount exceeded", retryable=True),
    _Refusal("29", "Withdrawal count exceeded", retryable=True),
    _Refusal("31", "Issuer Suspected Fraud"),
    _Refusal("32", "AVS Declined", FailureCode.INCORRECT_CARD_DETAILS),
    _Refusal("38", "Authentication required", FailureCode.AUTHENTICATION_REQUIRED),
    _Refusal("39", "RReq not received from DS", FailureCode.AUTHENTICATION_FAILED),
    _Refusal("42", "3DS Authentication Error", FailureCode.AUTHENTICATION_FAILED),
    _Refusal("46", "Transaction blocked by Adyen to prevent excessive retry fees"),
    _Refusal("50", "Token Revoked", FailureCode.INVALID_PAYMENT_METHOD),
)
_ACQUIRER_ERROR = _Refusal("4", "Acquirer Error", FailureCode.PROCESSING_ERROR, retryable=True)
_UNLISTED = _Refusal("", "")

_BY_CODE = {refusal.code: refusal for refusal in (*_REFUSALS, _ACQUIRER_ERROR)}
_BY_TEXT = {refusal.text.lower(): refusal for refusal in _BY_CODE.values()}
_BRANDS = {"mc": "mastercard", "cup": "unionpay", "scheme": ""}
_LEADING_CODE = re.compile(r"\s*([0-9A-Z][0-9])\b")


def read_money(amount: Fields) -> tuple[Money, str]:
    return UNITS.read(amount.required_amount("value"), amount.required_currency())


def read_card(extra: Fields, brand: str) -> Card | None:
    """`extra` is `additionalData`, whose contents the merchant account's settings choose."""
    brand = (brand or extra.text("paymentMethod"))[:32].partition("_")[0]
    token = extra.reference("tokenization.storedPaymentMethodId") or extra.reference(
        "recurring.recurringDetailReference"
    )
    customer = extra.text("tokenization.shopperReference", 256) or extra.text(
        "recurring.shopperReference", 256
    )
    card = Card(
        _BRANDS.get(brand, brand), extra.text("cardSummary", 4), token, customer if token else ""
    )
    return card if card != Card() else None


def declined(result: str, *, code: str, text: str, extra: Fields, brand: str) -> Declined:
    """`result` is Refused, Cancelled or Error. A webhook has only the reason's text."""
    refusal = _BY_CODE.get(code) if code else _BY_TEXT.get(text.strip().lower())
    refusal = refusal or (_ACQUIRER_ERROR if result == "Error" else _UNLISTED)
    card = read_card(extra, brand)
    advice = extra.text("merchantAdviceCode")
    network = NetworkAdvice(
        response_code=_leading_code(extra.text("refusalReasonRaw")),
        advice_code=_leading_code(advice) or advice,
        brand=card.brand if card else "",
    )
    return Declined(
        failure=Failure(
            refusal.failure,
            retryable=refusal.retryable and network.allows_retry_later,
            detail=" ".join(filter(None, [code, text])) or result,
        ),
        may_fail_over=result == "Refused" and refusal.may_fail_over and network.allows_retry_now,
        may_revive=result == "Error" or refusal not in _REFUSALS,
        card=card,
    )


def _leading_code(text: str) -> str:
    """Of texts such as "05 : Do not honor", whose wording changes."""
    match = _LEADING_CODE.match(text)
    return match[1] if match else ""
