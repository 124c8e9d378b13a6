"""Gunicorn's settings for the peers: the same as ChargeOnce's own."""

import gc
import os

wsgi_app = "django.core.wsgi:get_wsgi_application()"
worker_class = "gthread"
threads = int(os.environ["WEB_THREADS"])
preload_app = True
keepalive = 75
control_socket_disable = True


def when_ready(server):
    from django.urls import get_resolver

    get_resolver().check()  # Imports the views, so that they are frozen too.
    gc.freeze()
