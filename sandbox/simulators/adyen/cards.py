"""The cards that the simulated Adyen account knows, and the refusals that they give."""

from dataclasses import dataclass

from sandbox.simulators.cards import Behaviour, Card

MASTERCARDS = (Behaviour.MASTERCARD, Behaviour.DO_NOT_RETRY)
# Adyen publishes no test tokens, so each behaviour has one of our own naming.
CARDS = {
    f"card_{behaviour}": (
        Card(behaviour, "4444", "mc") if behaviour in MASTERCARDS else Card(behaviour, "1111")
    )
    for behaviour in Behaviour
}
GOOD_CARD = CARDS["card_approved"]
HOLDER_NAMES = {
    "DECLINED": Behaviour.DECLINED,
    "CARD_EXPIRED": Behaviour.EXPIRED,
    "NOT_ENOUGH_BALANCE": Behaviour.INSUFFICIENT_FUNDS,
    "CVC_DECLINED": Behaviour.WRONG_CVC,
    "ISSUER_UNAVAILABLE": Behaviour.ISSUER_UNAVAILABLE,
    "BLOCK_CARD": Behaviour.LOST,
    "FRAUD": Behaviour.FRAUD,
    "ERROR": Behaviour.ACQUIRER_ERROR,
    "capture failed": Behaviour.CAPTURE_FAILS,
    "refund failed": Behaviour.REFUND_FAILS,
}
ENROLLED_NUMBERS = ("4917610000000000", "4212345678901237", "5454545454545454")


@dataclass(frozen=True, slots=True)
class Decline:
    code: str
    reason: str
    raw: str | None = None
    advice: str | None = None
    result: str = "Refused"


DECLINES = {
    Behaviour.DECLINED: Decline("2", "Refused", "05: Do not honor"),
    Behaviour.INSUFFICIENT_FUNDS: Decline("12", "Not enough balance", "51: Insufficient funds"),
    Behaviour.LIMIT_EXCEEDED: Decline("28", "Withdrawal amount exceeded", "61: Exceeds limit"),
    Behaviour.LOST: Decline("5", "Blocked Card", "41: Lost card"),
    Behaviour.STOLEN: Decline("5", "Blocked Card", "43: Stolen card"),
    Behaviour.EXPIRED: Decline("6", "Expired Card", "54: Expired card"),
    Behaviour.WRONG_CVC: Decline("24", "CVC Declined", "N7: Decline for CVV2 failure"),
    Behaviour.FRAUD: Decline("20", "FRAUD"),
    Behaviour.ISSUER_UNAVAILABLE: Decline("9", "Issuer Unavailable", "91: Issuer unavailable"),
    Behaviour.DO_NOT_RETRY: Decline("2", "Refused", "05: Do not honor", "03 : Do not try again"),
    Behaviour.ACQUIRER_ERROR: Decline("4", "Acquirer Error", result="Error"),
}
AUTHENTICATION_REQUIRED = Decline("38", "Authentication required")
AUTHENTICATION_FAILED = Decline("11", "3D Not Authenticated")
