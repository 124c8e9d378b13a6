"""Stripe's currency units and limits."""

from sandbox.simulators.stripe.errors import refusal

ZERO_DECIMAL = frozenset(
    {"BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"}
    | {"PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"}
)
THREE_DECIMAL = frozenset({"BHD", "JOD", "KWD", "OMR", "TND"})
STEPS = {"ISK": 100, "UGX": 100} | dict.fromkeys(THREE_DECIMAL, 10)
MINIMUMS = {"GBP": 30, "MXN": 1000, "HUF": 17500} | dict.fromkeys(
    ["USD", "EUR", "CAD", "AUD", "CHF", "BRL", "JPY"], 50
)
MAXIMUM = 99_999_999
HIGHER_MAXIMUM = dict.fromkeys(["IDR", "INR", "COP", "HUF", "JPY", "LBP"], 999_999_999_999)


def decimals(currency: str) -> int:
    return 0 if currency in ZERO_DECIMAL else 3 if currency in THREE_DECIMAL else 2


def check_step(amount: int, currency: str) -> None:
    if amount % (step := STEPS.get(currency, 1)):
        raise refusal(f"Amounts in {currency} must be multiples of {step}.", param="amount")


def check_charge(amount: int, currency: str) -> None:
    check_step(amount, currency)
    if amount < (least := MINIMUMS.get(currency, 1)):
        raise refusal(f"Amount must be at least {least}.", code="amount_too_small", param="amount")
    if amount > (most := HIGHER_MAXIMUM.get(currency, MAXIMUM)):
        raise refusal(f"Amount must be at most {most}.", code="amount_too_large", param="amount")
