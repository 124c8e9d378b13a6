"""The providers that the settings configure, by name."""

from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from payments.providers.protocol import Provider


@cache
def configured() -> dict[str, Provider]:
    return {
        name: import_string(entry["ADAPTER"])(timeout=settings.PROVIDER_TIMEOUT, **entry["OPTIONS"])
        for name, entry in settings.PROVIDERS.items()
    }


class NotConfigured(Exception):
    """A payment belongs to a provider whose settings have since been removed."""


def named(name: str) -> Provider:
    try:
        return configured()[name]
    except KeyError:
        raise NotConfigured(f"The provider {name} is not configured.") from None
