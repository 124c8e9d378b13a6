from typing import Any

from celery import shared_task
from celery.signals import after_task_publish
from django.db import connection

from backoffice import digest, totals
from backoffice.models import Heartbeat
from payments.lanes import one_at_a_time


@shared_task
def heartbeat() -> None:
    Heartbeat.record(Heartbeat.Process.WORKER)


@after_task_publish.connect(sender=f"{__name__}.heartbeat")
def _beat_is_alive(**_: Any) -> None:
    """Runs in beat itself, so it is heard even when no worker is."""
    try:
        Heartbeat.record(Heartbeat.Process.BEAT)
    finally:
        connection.close()


@shared_task
@one_at_a_time
def count_days() -> None:
    totals.refresh()


@shared_task
def send_digest() -> None:
    digest.send_if_due()
