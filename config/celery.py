import os
from typing import Any, Self

import kombu
from celery import Celery, signals
from celery.app.amqp import AMQP

RECONNECT_SECONDS = 1


class EagerConnection(kombu.Connection):
    """Celery has no setting for this, and would wait up to 30 seconds after Redis is back."""

    def ensure_connection(self, *args: Any, **kwargs: Any) -> Self:
        kwargs.update(interval_start=RECONNECT_SECONDS, interval_step=0)
        super().ensure_connection(*args, **kwargs)
        return self


class Broker(AMQP):
    Connection = EagerConnection


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
app = Celery("chargeonce", amqp=Broker)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.setup_logging.connect
def keep_djangos_logging(**kwargs: Any) -> None:
    """Celery sets up its own unless something receives this signal."""


@signals.worker_ready.connect
def drop_waiting_nudges(**kwargs: Any) -> None:
    """Sweeps pile up while no worker runs, and discarding an hour's one by one takes 15 s."""
    app.control.purge()
