"""Storefronts whose API keys are kept in the state folder, so that they outlast a restart."""

from pathlib import Path

from payments import storefronts
from payments.models import Storefront
from sandbox.stack.folders import write_private


def storefront(name: str) -> Storefront:
    secret = {"webhook_secret": storefronts.new_webhook_secret()}
    return Storefront.objects.get_or_create(name=name, defaults=secret)[0]


def kept_in(path: Path, name: str) -> str:
    """The key in this file, or a new one if that no longer works."""
    key = path.read_text().strip() if path.exists() else ""
    if storefronts.authenticate(key) is None:
        key = storefronts.issue_key(storefront(name))
        write_private(path, f"{key}\n")
    return key
