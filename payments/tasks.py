from celery import shared_task

from payments import polling, providers


@shared_task
def poll() -> None:
    for name in providers.configured():
        polling.lane(name).wake()
