"""Why Stripe declined, and whether another try is allowed."""

from payments.providers.card_networks import NetworkAdvice
from payments.providers.facts import Card, Declined, Failure, FailureCode
from payments.providers.fields import Fields
from payments.providers.stripe.masking import mask

# Trouble on the way to the issuer, which another route may not have.
_PASSING = {
    "approve_with_id",
    "issuer_not_available",
    "processing_error",
    "reenter_transaction",
    "try_again_later",
}
# Soft only if the issuer said it: a block by Radar looks the same.
_UNEXPLAINED = {"do_not_honor", "generic_decline"}
_OVER_A_LIMIT = {"card_velocity_exceeded", "insufficient_funds", "withdrawal_count_limit_exceeded"}

_CODES = {
    FailureCode.INSUFFICIENT_FUNDS: {"insufficient_funds"},
    FailureCode.EXPIRED_CARD: {"expired_card", "expired_payment_method"},
    FailureCode.INCORRECT_CARD_DETAILS: {
        "incorrect_address",
        "incorrect_cvc",
        "incorrect_number",
        "incorrect_postal_code",
        "incorrect_zip",
        "invalid_cvc",
        "invalid_expiry_month",
        "invalid_expiry_year",
        "invalid_number",
    },
    FailureCode.AUTHENTICATION_REQUIRED: {"authentication_not_handled", "authentication_required"},
    FailureCode.AUTHENTICATION_FAILED: {
        "authentication_failure",
        "payment_intent_authentication_failure",
    },
    FailureCode.PROCESSING_ERROR: _PASSING,
    FailureCode.NOT_SUPPORTED: {"card_not_supported", "currency_not_supported"},
}
_FAILURE_CODES = {theirs: ours for ours, codes in _CODES.items() for theirs in codes}


def describe(error: Fields) -> str:
    code = error.text("decline_code") or error.text("code") or error.text("type")
    return mask(": ".join(filter(None, [code, error.text("message")])))


def read_card(details: Fields, *, token: str = "", customer: str = "") -> Card | None:
    card = Card(details.text("brand", 32), details.text("last4", 4), token, customer)
    return card if card != Card() else None


def declined(error: Fields, intent: Fields) -> Declined:
    code = error.text("decline_code") or error.text("code")
    card = read_card(error.child("payment_method").child("card"))
    network = NetworkAdvice(
        response_code=error.text("network_decline_code"),
        advice_code=error.text("network_advice_code"),
        brand=card.brand if card else "",
    )
    verdict = intent.child("latest_charge").child("outcome").text("type")
    from_issuer = verdict == "issuer_declined" if verdict else bool(network.response_code)
    soft = code in _PASSING or (code in _UNEXPLAINED and from_issuer)
    allowed = verdict != "blocked" and error.text("advice_code") in ("", "try_again_later")
    return Declined(
        failure=Failure(
            _FAILURE_CODES.get(code, FailureCode.CARD_DECLINED),
            retryable=allowed and (soft or code in _OVER_A_LIMIT) and network.allows_retry_later,
            detail=describe(error),
        ),
        may_fail_over=allowed and soft and network.allows_retry_now,
        may_revive=True,  # A declined intent can be confirmed again, from a browser too.
        card=card,
    )
