"""The simulated providers: their test cards, and their books."""

import os
from urllib.parse import urljoin

from config.cli import PROVIDER_KEYS
from sandbox.shop.client import Json
from sandbox.simulators import credentials
from sandbox.simulators.remote import Remote
from sandbox.simulators.tokens import token


def card(provider: str, behaviour: str = "approved", *faults: str) -> Json:
    """An entry for `payment_methods`. The simulator acts out the faults named in its token."""
    # Adyen keeps each stored card under its shopper.
    customer = {"customer": "shopper-7"} if provider == "adyen" else {}
    return {"provider": provider, "token": token(provider, behaviour, *faults), **customer}


def simulators() -> dict[str, Remote]:
    """Leaves out any provider that the local stack has a real test account for."""
    return {
        name: Remote(urljoin(os.environ[f"{name.upper()}_API_BASE"], "/"))
        for name, key in PROVIDER_KEYS.items()
        if os.environ.get(key) == credentials.environment(name, "")[key]
    }
