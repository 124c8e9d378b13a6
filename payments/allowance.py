"""How fast all our processes together may follow up at a provider.

Workers take up POLLS_PER_SECOND payments a second, which bounds what they send to each endpoint.
A lookup can be many reads, and a storefront's retry can start one too, so reads have an allowance
of their own, of the same size.
"""

import time
from datetime import timedelta
from typing import Literal, NamedTuple

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

from payments import room, timing
from payments.models import ProviderState

# From one sweep to the next. The first second after an outage can spend it on top of its own.
KEPT_FOR = timedelta(seconds=0.5)
NO_TIME = timedelta(0)


class Turns(NamedTuple):
    granted: int
    # Until the last of them has come.
    wait: timedelta


def payments_to_take_up(provider: str, wanted: int) -> int:
    return _take(provider, "polled_until", wanted, queue=NO_TIME, patience=NO_TIME).granted


def wait_to_read(provider: str) -> bool:
    """False if no turn is to be had soon. The lookup then ends with what it has read."""
    queue = timing.longest_wait_to_read()
    # Lookups that sleep must not use up the threads that new payments need.
    patience = NO_TIME if room.is_crowded(provider) else queue
    try:
        turns = _take(provider, "read_until", 1, queue=queue, patience=patience)
    except DatabaseError:
        return False
    finally:
        connection.close()
    if turns.granted:
        time.sleep(turns.wait.total_seconds())
    return bool(turns.granted)


def _take(
    provider: str,
    column: Literal["polled_until", "read_until"],
    wanted: int,
    *,
    queue: timedelta,
    patience: timedelta,
) -> Turns:
    """`queue` is how far ahead anyone books turns, and `patience` how far this caller will.

    By conditional update, so that a process frozen halfway holds nobody up.
    """
    turn: timedelta = timedelta(seconds=1) / settings.POLLS_PER_SECOND
    while True:
        spent_until = getattr(ProviderState.objects.get_or_create(provider=provider)[0], column)
        now = timezone.now()
        oldest = now - max(KEPT_FOR, turn)
        # The upper bound keeps a host whose clock ran ahead from stopping all the others.
        start = min(max(spent_until or oldest, oldest), now + queue)
        granted = min(wanted, max((now + patience - start) // turn, 0))
        end = start + turn * granted
        unchanged = ProviderState.objects.filter(provider=provider, **{column: spent_until})
        if unchanged.update(**{column: end}):
            return Turns(granted, max(end - now, NO_TIME))
