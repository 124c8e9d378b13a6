import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
application = get_wsgi_application()
# Django would import the views at each process's first request. Done here, before the web server
# forks, a new process serves at once, and code that cannot be imported never starts serving.
import_module(settings.ROOT_URLCONF)
