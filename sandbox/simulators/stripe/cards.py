"""Stripe's test payment methods, and the declines that they give."""

from dataclasses import dataclass

from sandbox.simulators.cards import Behaviour, Card

CARDS = {
    "pm_card_visa": Card(Behaviour.APPROVED, "4242"),
    "pm_card_mastercard": Card(Behaviour.MASTERCARD, "4444", "mastercard"),
    "pm_card_authenticationRequired": Card(Behaviour.THREE_D_SECURE, "3184"),
    "pm_card_threeDSecure2Required": Card(Behaviour.THREE_D_SECURE, "3220"),
    "pm_card_visa_chargeDeclined": Card(Behaviour.DECLINED, "0002"),
    "pm_card_chargeDeclined": Card(Behaviour.DECLINED, "0002"),
    "pm_card_visa_chargeDeclinedInsufficientFunds": Card(Behaviour.INSUFFICIENT_FUNDS, "9995"),
    "pm_card_chargeDeclinedInsufficientFunds": Card(Behaviour.INSUFFICIENT_FUNDS, "9995"),
    "pm_card_visa_chargeDeclinedVelocityLimitExceeded": Card(Behaviour.LIMIT_EXCEEDED, "6975"),
    "pm_card_visa_chargeDeclinedLostCard": Card(Behaviour.LOST, "9987"),
    "pm_card_visa_chargeDeclinedStolenCard": Card(Behaviour.STOLEN, "9979"),
    "pm_card_chargeDeclinedExpiredCard": Card(Behaviour.EXPIRED, "0069"),
    "pm_card_chargeDeclinedIncorrectCvc": Card(Behaviour.WRONG_CVC, "0127"),
    "pm_card_chargeDeclinedProcessingError": Card(Behaviour.ISSUER_UNAVAILABLE, "0119"),
    "pm_card_radarBlock": Card(Behaviour.FRAUD, "0019"),
    "pm_card_createDispute": Card(Behaviour.DISPUTED, "0259"),
    "pm_card_pendingRefund": Card(Behaviour.REFUND_PENDING, "7726"),
    "pm_card_refundFail": Card(Behaviour.REFUND_FAILS, "5126"),
    # Stripe has no test methods for these two.
    "pm_card_processing": Card(Behaviour.PENDING, "0077"),
    "pm_card_doNotRetry": Card(Behaviour.DO_NOT_RETRY, "0003", "mastercard"),
}


@dataclass(frozen=True, slots=True)
class Decline:
    decline_code: str | None
    advice: str | None = None
    network_code: str | None = None
    network_advice: str | None = None
    code: str = "card_declined"
    message: str = "Your card was declined."
    blocked: bool = False


DECLINES = {
    Behaviour.DECLINED: Decline("generic_decline", "try_again_later", "01"),
    Behaviour.INSUFFICIENT_FUNDS: Decline("insufficient_funds", "try_again_later", "51", "02"),
    Behaviour.LIMIT_EXCEEDED: Decline("card_velocity_exceeded", "try_again_later", "61", "02"),
    Behaviour.LOST: Decline("lost_card", "do_not_try_again", "41", "01"),
    Behaviour.STOLEN: Decline("stolen_card", "do_not_try_again", "43", "01"),
    Behaviour.DO_NOT_RETRY: Decline("do_not_honor", "do_not_try_again", "05", "03"),
    # A block by Radar looks like any decline until the charge's outcome is read.
    Behaviour.FRAUD: Decline("generic_decline", blocked=True),
    Behaviour.EXPIRED: Decline(
        "expired_card", "confirm_card_data", "54", "03", "expired_card", "Your card has expired."
    ),
    Behaviour.WRONG_CVC: Decline(
        "incorrect_cvc", "confirm_card_data", "N7", "03", "incorrect_cvc", "The CVC is incorrect."
    ),
    Behaviour.ISSUER_UNAVAILABLE: Decline(
        "processing_error", "try_again_later", "06", None, "processing_error", "Try again later."
    ),
}
AUTHENTICATION_REQUIRED = Decline(
    "authentication_required",
    code="authentication_required",
    message="This transaction requires authentication.",
)
AUTHENTICATION_NOT_HANDLED = Decline(
    "authentication_not_handled",
    code="authentication_required",
    message="This payment requires authentication, but error_on_requires_action was set.",
)
AUTHENTICATION_FAILED = Decline(
    None,
    code="payment_intent_authentication_failure",
    message="The payment method failed authentication.",
)
