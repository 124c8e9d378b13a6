"""What a test card does, in terms that both providers share."""

from dataclasses import dataclass
from enum import StrEnum, auto

from iso4217 import Currency

CURRENCIES = frozenset(currency.code for currency in Currency)


class Behaviour(StrEnum):
    APPROVED = auto()
    MASTERCARD = auto()
    THREE_D_SECURE = auto()
    PENDING = auto()
    DECLINED = auto()
    INSUFFICIENT_FUNDS = auto()
    LIMIT_EXCEEDED = auto()
    LOST = auto()
    STOLEN = auto()
    EXPIRED = auto()
    WRONG_CVC = auto()
    FRAUD = auto()
    ISSUER_UNAVAILABLE = auto()
    DO_NOT_RETRY = auto()
    DISPUTED = auto()
    REFUND_PENDING = auto()
    REFUND_FAILS = auto()
    ACQUIRER_ERROR = auto()
    CAPTURE_FAILS = auto()


@dataclass(frozen=True, slots=True)
class Card:
    behaviour: Behaviour
    last4: str
    brand: str = "visa"


# How long the slow cards take to show their outcome: enough to see the state in between.
AFTERMATH_SECONDS = 3.0
