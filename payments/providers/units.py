"""Converts between ISO 4217 minor units and those that a provider counts in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from payments.money import EXPONENTS, Money
from payments.providers.protocol import Unsupported

LARGEST_AMOUNT = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class Units:
    provider: str
    # The provider's decimals, wherever it or ISO has other than two.
    decimals: Mapping[str, int]
    # Currencies in which the provider takes only multiples of this many ISO minor units.
    steps: Mapping[str, int] = field(default_factory=dict)

    def exponent(self, currency: str) -> int:
        if currency in self.decimals:
            return self.decimals[currency]
        if EXPONENTS.get(currency) == 2:
            return 2
        raise Unsupported(
            f"{self.provider} does not say clearly how many decimals it gives {currency}, "
            "and a wrong guess would charge the wrong amount."
        )

    def to_provider(self, money: Money) -> int:
        """Raises Unsupported rather than round."""
        theirs, ours = self.exponent(money.currency), EXPONENTS[money.currency]
        step = self.steps.get(money.currency, 10 ** max(ours - theirs, 0))
        if money.amount % step:
            raise Unsupported(
                f"{self.provider} takes only multiples of {Money(step, money.currency)}, "
                f"which {money} is not."
            )
        amount: int = money.amount * 10**theirs // 10**ours
        if amount > LARGEST_AMOUNT:
            raise Unsupported(f"{money} is more than {self.provider} can count.")
        return amount

    def from_provider(self, amount: int, currency: str) -> Money:
        """Takes the currency in either case. Raises Unsupported rather than round."""
        currency = currency.upper()
        theirs = self.exponent(currency)
        ours, remainder = divmod(amount * 10 ** EXPONENTS[currency], 10**theirs)
        if remainder or abs(ours) > LARGEST_AMOUNT:
            raise Unsupported(
                f"{amount} in {self.provider}'s units is no exact amount of {currency}."
            )
        return Money(ours, currency)

    def read(self, amount: int, currency: str) -> tuple[Money, str]:
        """The money for a fact, and the objection to it. What does not convert is left as it is."""
        try:
            return self.from_provider(amount, currency), ""
        except Unsupported as error:
            return Money(amount, currency.upper()), str(error)
