"""Adyen's currency units, which differ from ISO's for CLP, CVE, IDR and ISK."""

from payments.providers.units import Units

_WHOLE = "CVE DJF GNF IDR JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_THOUSANDTHS = ("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND")

UNITS = Units(
    provider="Adyen",
    decimals=dict.fromkeys(_WHOLE.split(), 0)
    | dict.fromkeys(_THOUSANDTHS, 3)
    | {"CLP": 2, "ISK": 2},
)
