"""What the simulated Adyen account keeps about a payment, and its units and time zone."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sandbox.simulators import credentials
from sandbox.simulators.adyen.cards import Decline
from sandbox.simulators.books import Part, Payment
from sandbox.simulators.wire import Json

ZONE = ZoneInfo(credentials.ADYEN_TIME_ZONE)
ZERO_DECIMAL = frozenset(
    {"CVE", "DJF", "GNF", "IDR", "JPY", "KMF", "KRW", "PYG"}
    | {"RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"}
)
THREE_DECIMAL = frozenset({"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"})


def decimals(currency: str) -> int:
    return 0 if currency in ZERO_DECIMAL else 3 if currency in THREE_DECIMAL else 2


def local(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, ZONE)


@dataclass(slots=True, eq=False, kw_only=True)
class CardPayment(Payment):
    shopper: str | None = None
    capture_after: float | None = None
    """Seconds from authorization to automatic capture; None under manual capture."""
    store: bool = False
    stored_as: str | None = None
    native_challenge: bool = False
    decline: Decline | None = None
    capture: Part | None = None
    last_event: int = 0

    @property
    def merchant_reference(self) -> str:
        return self.reference or f"till-{self.id[:8]}"

    def additional_data(self) -> Json:
        decline = self.decline
        data = {
            "cardSummary": self.card.last4,
            "paymentMethod": self.card.brand,
            "refusalReasonRaw": decline and decline.raw,
            "merchantAdviceCode": decline and decline.advice,
            "tokenization.storedPaymentMethodId": self.stored_as,
            "tokenization.shopperReference": self.stored_as and self.shopper,
            "tokenization.store.operationType": self.stored_as and "created",
        }
        return {name: value for name, value in data.items() if value}
