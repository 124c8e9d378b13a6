"""Amounts are integers in ISO 4217 minor units, and never travel without their currency."""

from dataclasses import dataclass
from decimal import Decimal

from iso4217 import Currency

# Gold, test codes and the like have no minor unit, and nobody pays in them.
EXPONENTS: dict[str, int] = {c.code: c.exponent for c in Currency if c.exponent is not None}


@dataclass(frozen=True, slots=True)
class Money:
    amount: int
    currency: str

    @property
    def major(self) -> Decimal:
        return Decimal(self.amount).scaleb(-EXPONENTS.get(self.currency, 2))

    def __str__(self) -> str:
        return f"{self.major:,f} {self.currency}"
