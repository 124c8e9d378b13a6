"""How fast we may follow up at a provider: POLLS_PER_SECOND, over all our processes.

Taking up a payment costs one turn, and so does each further read of a lookup. What else a payment
sends then goes to other endpoints, and providers limit each endpoint on its own.
"""

import time
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from payments import timing
from payments.models import ProviderState

# From one sweep to the next. The first second after an outage can spend it on top of its own.
KEPT_FOR = timedelta(seconds=0.5)


class Allowance:
    """Locked until the transaction ends."""

    def __init__(self, provider: str) -> None:
        self._state, _ = ProviderState.objects.select_for_update().get_or_create(provider=provider)
        self._turn: timedelta = timedelta(seconds=1) / settings.POLLS_PER_SECOND
        self._now = now = timezone.now()
        oldest = now - max(KEPT_FOR, self._turn)
        # The upper bound keeps a host whose clock ran ahead from stopping all the others.
        self._spent_until = min(
            max(self._state.polled_until or oldest, oldest), now + timing.lease()
        )

    @property
    def turns_left(self) -> int:
        return max((self._now - self._spent_until) // self._turn, 0)

    def spend(self, turns: int) -> timedelta:
        """Returns how long it will be until the last of them has come."""
        self._state.polled_until = self._spent_until = self._spent_until + self._turn * turns
        self._state.save(update_fields=["polled_until"])
        return max(self._spent_until - self._now, timedelta(0))


def wait_for_turn(provider: str) -> None:
    with transaction.atomic():
        wait = Allowance(provider).spend(1)
    connection.close()
    time.sleep(wait.total_seconds())
