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


class Turns(NamedTuple):
    granted: int
    # Until the last of them has come.
    wait: timedelta


def payments_to_take_up(provider: str, wanted: int) -> int:
    return _take(provider, "polled_until", wanted).granted


def wait_to_read(provider: str) -> bool:
    """False if no turn is to be had soon. The lookup then ends with what it has read."""
    try:
        # Lookups that sleep must not use up the threads that new payments need.
        may_wait = not room.is_crowded(provider)
        turns = _take(provider, "read_until", 1, timing.longest_wait_to_read(), may_wait=may_wait)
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
    longest_queue: timedelta = timedelta(0),
    *,
    may_wait: bool = False,
) -> Turns:
    """By conditional update, so that a process frozen halfway holds nobody up."""
    turn: timedelta = timedelta(seconds=1) / settings.POLLS_PER_SECOND
    while True:
        spent_until = getattr(ProviderState.objects.get_or_create(provider=provider)[0], column)
        now = timezone.now()
        oldest = now - max(KEPT_FOR, turn)
        # The upper bound keeps a host whose clock ran ahead from stopping all the others.
        start = min(max(spent_until or oldest, oldest), now + longest_queue)
        latest = now + longest_queue if may_wait else now
        granted = min(wanted, max((latest - start) // turn, 0))
        end = start + turn * granted
        unchanged = ProviderState.objects.filter(provider=provider, **{column: spent_until})
        if unchanged.update(**{column: end}):
            return Turns(granted, max(end - now, timedelta(0)))
