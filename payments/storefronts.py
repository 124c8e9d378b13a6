"""Storefronts and their API keys. A key is shown once; only its hash is kept."""

import base64
import hashlib
import secrets
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from payments.models import ApiKey, Storefront

# Every request runs this, and the ORM takes longer to build it than PostgreSQL takes to answer.
_FIND = "SELECT storefront_id, expires_at FROM payments_apikey WHERE digest = %s"


def create(name: str, *, webhook_url: str = "") -> tuple[Storefront, str]:
    """Raises ValidationError."""
    storefront = Storefront(name=name, webhook_url=webhook_url, webhook_secret=new_webhook_secret())
    storefront.full_clean()
    with transaction.atomic():
        storefront.save()
        return storefront, issue_key(storefront)


def new_webhook_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def issue_key(storefront: Storefront) -> str:
    key = f"co_{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(storefront=storefront, digest=_digest(key), last4=key[-4:])
    return key


def rotate_key(storefront: Storefront, *, overlap: timedelta) -> str:
    """A new key. The old ones go on working for `overlap`, so that no request fails meanwhile."""
    with transaction.atomic():
        _expire(storefront.api_keys.all(), after=overlap)
        return issue_key(storefront)


def revoke_keys(keys: QuerySet[ApiKey]) -> int:
    return _expire(keys, after=timedelta())


def authenticate(key: str) -> int | None:
    """The id of the storefront that may use this key now."""
    with connection.cursor() as cursor:
        found: list[tuple[int, datetime | None]] = cursor.execute(_FIND, [_digest(key)]).fetchall()
    for storefront_id, expires_at in found:
        if expires_at is None or timezone.now() < expires_at:
            return storefront_id
    return None


def _expire(keys: QuerySet[ApiKey], *, after: timedelta) -> int:
    moment = timezone.now() + after
    return keys.filter(Q(expires_at=None) | Q(expires_at__gt=moment)).update(expires_at=moment)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
