import threading
import time

from celery import shared_task

from payments import polling
from webhooks import deliveries, feed, inbox, nudges

# A worker that is asked to stop waits for its tasks, so a long backlog is drained in turns.
TURN_SECONDS = 3

# More threads would be no faster, and would take the connections that polling and deliveries need.
_draining = threading.Lock()


@shared_task
def process_inbox() -> None:
    if not _draining.acquire(blocking=False):
        return
    try:
        finished = _drain(until=time.monotonic() + TURN_SECONDS)
    finally:
        _draining.release()
    if not finished:
        nudges.inbox()


def _drain(*, until: float) -> bool:
    for batch in inbox.batches():
        for provider in batch.due_providers:
            polling.lane(provider).wake()
        if time.monotonic() > until:
            return False
    return True


@shared_task
def deliver() -> None:
    feed.publish_all()
    for storefront_id in deliveries.storefronts_due():
        deliveries.lane(storefront_id).wake()
