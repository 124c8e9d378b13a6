"""Each provider gets a share of a process's threads, so that one which hangs cannot take them all.

A thread takes its place when it chooses a provider, and keeps it until its work is done. A payment
that was let in must not fail because others took the room before it could call.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

_lock = threading.Lock()
_taken: Counter[str] = Counter()
_ours = threading.local()


def take(provider: str) -> bool:
    """In exchange for any place that this thread has at another. Call it within `giving_back`."""
    if getattr(_ours, "provider", None) == provider:
        return True
    with _lock:
        if _taken[provider] >= _share():
            return False
        _taken[provider] += 1
    _give_back()
    _ours.provider = provider
    return True


@contextmanager
def giving_back() -> Iterator[None]:
    try:
        yield
    finally:
        _give_back()


def is_crowded(provider: str) -> bool:
    return _taken[provider] * 2 > _share()


def _give_back() -> None:
    if provider := vars(_ours).pop("provider", None):
        with _lock:
            _taken[provider] -= 1


def _share() -> int:
    # Equal shares, with one left over for webhooks, reads and the health check.
    share: int = settings.WEB_THREADS // (len(settings.PROVIDERS) + 1)
    return max(share, 1)
