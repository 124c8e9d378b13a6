"""Reads environment variables as they are written.

django-environ's own readers take a secret that starts with `$` for the name of another variable,
and read `500ms` as 500.
"""

import math
import os
from contextlib import suppress

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str | None = None) -> str:
    value = os.environ.get(name, default)
    if value is None:
        raise ImproperlyConfigured(f"Set the {name} environment variable.")
    return value


def items(name: str, default: str | None = None) -> list[str]:
    return [item for item in text(name, default).split(",") if item]


def integer(name: str, default: int, *, least: int = 1, most: float = math.inf) -> int:
    given = text(name, str(default))
    with suppress(ValueError):
        if least <= (value := int(given)) <= most:
            return value
    span = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
    raise ImproperlyConfigured(f"{name} must be a whole number {span}, not {given!r}.")


def number(name: str, default: float, *, least: float = 0.001) -> float:
    given = text(name, str(default))
    with suppress(ValueError):
        if least <= (value := float(given)) < math.inf:
            return value
    raise ImproperlyConfigured(
        f"{name} must be a number of {least} or more, with no unit, not {given!r}."
    )
