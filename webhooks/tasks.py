import time

from celery import shared_task

from payments import polling
from payments.lanes import one_at_a_time
from webhooks import deliveries, feed, inbox, nudges

# A worker that is asked to stop waits for its tasks, so a long backlog is drained in turns.
TURN_SECONDS = 3


@shared_task
def process_inbox() -> None:
    if _drain_for_a_turn():
        nudges.inbox()


@one_at_a_time
def _drain_for_a_turn() -> bool:
    """Says whether more may be waiting."""
    until = time.monotonic() + TURN_SECONDS
    for batch in inbox.batches():
        for provider in batch.due_providers:
            polling.lane(provider).wake()
        if time.monotonic() > until:
            return True
    return False


@shared_task
@one_at_a_time
def deliver() -> None:
    feed.publish_all()
    for storefront_id in deliveries.storefronts_due():
        deliveries.lane(storefront_id).wake()
