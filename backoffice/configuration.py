"""Read by the settings, so it imports nothing that needs them."""

import re
from decimal import Decimal

from payments.money import EXPONENTS

_TEAL = (
    "240 253 250, 204 251 241, 153 246 228, 94 234 212, 45 212 191, 20 184 166, "
    "15 118 110, 17 94 89, 19 78 74, 16 62 59, 4 47 46"
)
_WEIGHTS = ["50", *(str(weight) for weight in range(100, 1000, 100)), "950"]

# For django-unfold, which draws the frame around our pages.
THEME = {
    "SITE_TITLE": "ChargeOnce",
    "SITE_HEADER": "ChargeOnce",
    "SITE_URL": None,
    "SITE_ICON": "/static/backoffice/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": "/static/backoffice/icon.svg"}],
    "STYLES": ["/static/backoffice/office.css"],
    "SCRIPTS": ["/static/backoffice/office.js"],
    "COLORS": {"primary": dict(zip(_WEIGHTS, _TEAL.split(", "), strict=True))},
    "SIDEBAR": {"navigation": "backoffice.navigation.sidebar"},
}


def limits(entries: list[str]) -> dict[str, Decimal]:
    """Amounts by currency. The one under "" is for all the others."""
    found = {}
    for entry in entries:
        match = re.fullmatch(
            r"(?:([A-Z]{3})=)?([1-9]\d*(?:\.\d+)?|0(?:\.\d+)?)", entry.strip().upper()
        )
        if not match or (match[1] and match[1] not in EXPONENTS) or (match[1] or "") in found:
            raise ValueError(f"APPROVAL_ABOVE cannot have {entry!r}. Write it like 500,JPY=75000.")
        found[match[1] or ""] = Decimal(match[2])
    if "" not in found:
        raise ValueError("APPROVAL_ABOVE needs one amount with no currency, as in 500,JPY=75000.")
    return found
