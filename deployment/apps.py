from typing import Any
from weakref import WeakSet

from celery.signals import worker_init
from django.apps import AppConfig
from django.db.backends.signals import connection_created

# Far longer than any of our transactions waits between two statements.
IDLE_IN_TRANSACTION = "30s"

_limited: WeakSet[Any] = WeakSet()


def limit_idle_transactions(connection: Any, **kwargs: Any) -> None:
    """A process that freezes, or whose host vanishes, must not keep its payments locked."""
    # Django sends this signal each time that a connection leaves the pool.
    if (session := connection.connection) not in _limited:
        session.execute(f"SET idle_in_transaction_session_timeout = '{IDLE_IN_TRANSACTION}'")
        _limited.add(session)


def refuse_an_unfit_worker(**kwargs: Any) -> None:
    from deployment import startup  # It needs the models, which load after this file.

    startup.refuse_if_unfit()


class DeploymentConfig(AppConfig):
    name = "deployment"

    def ready(self) -> None:
        connection_created.connect(limit_idle_transactions)
        worker_init.connect(refuse_an_unfit_worker)
