"""Keeps test money and live money out of one database."""

from django.core.exceptions import ImproperlyConfigured

from payments import providers
from payments.models import Payment

_NAMES = {True: "live", False: "test"}


def require_one_mode() -> None:
    """Under test keys a live payment would look as if it had never happened, and under live keys
    a test order would be charged for real."""
    modes = {name: provider.livemode for name, provider in providers.configured().items()}
    if len(set(modes.values())) > 1:
        each = ", ".join(f"{name} is {_NAMES[live]}" for name, live in modes.items())
        raise ImproperlyConfigured(f"All providers must be in one mode, but {each}.")
    stored = Payment.objects.order_by("-pk").values_list("livemode", flat=True).first()
    for name, live in modes.items():
        if stored is not None and live != stored:
            raise ImproperlyConfigured(
                f"This database holds {_NAMES[stored]} payments, but the key for {name} is a "
                f"{_NAMES[live]} key. Give each mode a database of its own."
            )
