"""Gunicorn's settings: `gunicorn -c python:config.gunicorn`."""

import gc
import math

from config import env, settings

wsgi_app = "config.wsgi"
bind = f"{env.text('HOST', '0.0.0.0')}:{settings.PORT}"
workers = env.integer("WEB_CONCURRENCY", 2)
# A request spends most of its life waiting for a provider, holding a thread and nothing else.
worker_class = "gthread"
threads = settings.WEB_THREADS
preload_app = True
keepalive = 75
# Signals do all that we need, and every Gunicorn of a user would claim one socket in its home.
control_socket_disable = True
# On SIGTERM, a request may have just begun its last provider call.
graceful_timeout = math.ceil(4 * settings.PROVIDER_TIMEOUT.total_seconds())


def on_starting(server: object) -> None:
    from deployment import startup  # It needs Django, which gunicorn loads after this file.

    startup.refuse_if_unfit()


def when_ready(server: object) -> None:
    """Before the fork, so that the workers' collector never scans the code that they share."""
    gc.freeze()
