"""How much one person may give away without a second."""

from collections.abc import Iterable
from decimal import Decimal

from django.conf import settings

from payments.money import EXPONENTS, Money


def limit(currency: str) -> Money:
    limits: dict[str, Decimal] = settings.APPROVAL_ABOVE
    major = limits.get(currency, limits[""])
    return Money(int(major.scaleb(EXPONENTS.get(currency, 2))), currency)


def caution(total: Money, what: str) -> str:
    most = limit(total.currency)
    if total.amount <= most.amount:
        return ""
    return f"{what} would come to {total}, above the limit of {most}."


def exceeded_together(amounts: Iterable[Money]) -> bool:
    """Currencies cannot be added, but the share of its limit that each uses up can."""
    shares = (Decimal(money.amount) / max(limit(money.currency).amount, 1) for money in amounts)
    return sum(shares) > 1
