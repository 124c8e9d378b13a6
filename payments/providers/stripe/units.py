"""Stripe's currency units."""

from payments.providers.units import Units

# UGX is left out, and so refused: Stripe's documentation gives it both no decimals and two.
_WHOLE = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THOUSANDTHS = ("BHD", "JOD", "KWD", "OMR", "TND")

UNITS = Units(
    provider="Stripe",
    decimals=dict.fromkeys(_WHOLE.split(), 0) | dict.fromkeys(_THOUSANDTHS, 3) | {"ISK": 2},
    steps=dict.fromkeys(_THOUSANDTHS, 10),
)
