"""Celery imports this module before a worker starts."""

from typing import Any

from celery.signals import worker_init

from deployment import startup


@worker_init.connect
def refuse_if_unfit(**kwargs: Any) -> None:
    startup.refuse_if_unfit()
