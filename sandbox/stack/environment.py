"""The environment variables that the local stack's processes get."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from config.cli import PROVIDER_KEYS
from sandbox.stack.folders import IN_CHECKOUT, SOURCE
from sandbox.stack.messages import StackError
from sandbox.stack.ports import LOOPBACK, http_url

PROVIDER_PREFIXES = (*(f"{provider.upper()}_" for provider in PROVIDER_KEYS), "PROVIDER_")
# libpq, Celery and Gunicorn read these by themselves, and would be led to other servers.
FOREIGN_PREFIXES = ("PG", "CELERY_", "GUNICORN_")


def inherited() -> dict[str, str]:
    """The caller's environment, less whatever could point away from the local stack."""
    dropped = PROVIDER_PREFIXES + FOREIGN_PREFIXES
    env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    unproxied = env.get("no_proxy") or env.get("NO_PROXY", "")
    env["no_proxy"] = env["NO_PROXY"] = _with_first(LOOPBACK, unproxied, ",")
    if IN_CHECKOUT:
        env["PYTHONPATH"] = _with_first(str(SOURCE), env.get("PYTHONPATH", ""), os.pathsep)
    return env


def local(*, port: int, secret_key: str, database_url: str, redis_url: str) -> dict[str, str]:
    return inherited() | {
        "DJANGO_SETTINGS_MODULE": "config.settings",
        "SANDBOX": "1",
        "HOST": LOOPBACK,
        "PORT": str(port),
        "PUBLIC_URL": http_url(port),
        "SECRET_KEY": secret_key,
        "DATABASE_URL": database_url,
        "REDIS_URL": redis_url,
    }


def without_servers() -> dict[str, str]:
    """Enough for the settings to load, with addresses at which no server can be."""
    return local(
        port=0,
        secret_key="unused",
        database_url="postgres:////dev/null/unused",
        redis_url="redis+socket:///dev/null/unused",
    )


def provider_settings() -> dict[str, str]:
    """The caller's settings for the providers that it has a key for, and those for all of them."""
    prefixes = [f"{name.upper()}_" for name, key in PROVIDER_KEYS.items() if os.environ.get(key)]
    kept = (*prefixes, "PROVIDER_")
    return {name: value for name, value in os.environ.items() if name.startswith(kept)}


def refuse_live_keys(env: Mapping[str, str]) -> None:
    live = ["STRIPE_SECRET_KEY"] if "_live_" in env.get("STRIPE_SECRET_KEY", "") else []
    # Adyen's keys all look alike, but a live one works only at a live address.
    for name in ("ADYEN_API_BASE", "ADYEN_REPORT_BASE"):
        if "-live" in (urlsplit(env.get(name, "")).hostname or ""):
            live.append(name)
    if live:
        raise StackError(
            f"{live[0]} is for live payments, which the local stack never makes. "
            "Use a test account, or unset the provider's key to get a simulator."
        )


def adopt(env: Mapping[str, str]) -> None:
    """Make `env` this process's environment."""
    for name in os.environ.keys() - env.keys():
        del os.environ[name]
    os.environ.update(env)


def _with_first(item: str, items: str, separator: str) -> str:
    return separator.join(dict.fromkeys(filter(None, [item, *items.split(separator)])))
