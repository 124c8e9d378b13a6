"""Which providers can take a new payment: those that answer, and that staff have not paused."""

import threading
import time
from collections import Counter
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.utils import timezone

from payments import timing
from payments.models import Pause, ProviderState
from payments.providers.protocol import Reply

# Calls in a row with no answer before a provider is passed over.
SILENCES_TO_AVOID = 5

_lock = threading.Lock()
_silences: Counter[str] = Counter()


class Conditions(NamedTuple):
    paused: frozenset[str]
    avoid_until: dict[str, datetime]

    def avoids(self, provider: str) -> bool:
        until = self.avoid_until.get(provider)
        return until is not None and timezone.now() < until


def conditions() -> Conditions:
    """At most a second old, which spares every payment two queries."""
    return _conditions_at(int(time.monotonic()))


@lru_cache(maxsize=1)
def _conditions_at(second: int) -> Conditions:
    avoided = ProviderState.objects.values_list("provider", "avoid_until")
    return Conditions(
        paused=frozenset(Pause.objects.values_list("scope", flat=True)),
        avoid_until={provider: until for provider, until in avoided if until},
    )


def pause(scope: str, *, reason: str, actor: str) -> None:
    Pause.objects.get_or_create(scope=scope, defaults={"reason": reason, "paused_by": actor})
    _conditions_at.cache_clear()


def resume(scope: str) -> bool:
    """Says whether it was paused."""
    ended, _ = Pause.objects.filter(scope=scope).delete()
    _conditions_at.cache_clear()
    return bool(ended)


def observe(provider: str, reply: Reply) -> None:
    """Any answer shows that a provider is alive, even a decline or an error of its own."""
    if not reply.transcripts:
        return
    silent = reply.transcripts[-1].status in (None, 502, 503, 504)
    with _lock:
        _silences[provider] = silences = _silences[provider] + 1 if silent else 0
    avoid = silences >= SILENCES_TO_AVOID
    if avoid != conditions().avoids(provider) and (avoid or not silent):
        until = timezone.now() + timing.avoidance() if avoid else None
        ProviderState.objects.update_or_create(provider=provider, defaults={"avoid_until": until})
        _conditions_at.cache_clear()
