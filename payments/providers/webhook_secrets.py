"""The secrets that webhooks are checked against. There are several during a rotation."""

import hmac
from collections.abc import Iterable

from django.core.exceptions import ImproperlyConfigured


def checked_secrets(values: Iterable[str], setting: str) -> list[str]:
    secrets = [value.strip() for value in values]
    if not secrets or not all(secrets):
        raise ImproperlyConfigured(f"{setting} has a blank value, so anyone could forge a webhook.")
    return secrets


def matches_any(given: str, expected: Iterable[str]) -> bool:
    """In constant time. Everything that we expect is ASCII, which compare_digest insists on."""
    return given.isascii() and any(hmac.compare_digest(given, value) for value in expected)
