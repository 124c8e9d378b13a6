"""A row that keeps failing in a worker is put off, then goes to staff. It blocks no other."""

from typing import Any

from django.db import InterfaceError, OperationalError

from payments.models import Concern

BEFORE_STAFF = 5


def is_outage(error: Exception) -> bool:
    """The database is away, full or deadlocked, which is no row's fault."""
    # Class 54 counts as operational, but means that a value was too large.
    too_large = str(getattr(error.__cause__, "sqlstate", "")).startswith("54")
    return isinstance(error, OperationalError | InterfaceError) and not too_large


def tell_staff(about: str, **fields: Any) -> None:
    """Once for each `about`. It does not go by a payment's case, which may be what fails."""
    kind = Concern.Kind.PROCESSING_FAILED
    Concern.objects.get_or_create(identity=f"{kind}:{about}", kind=kind, defaults=fields)
