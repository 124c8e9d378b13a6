"""Settings come from the environment, and the defaults are production's."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

django_stubs_ext.monkeypatch()  # Lets Django's classes take type parameters at run time.
env = environ.Env()

# Set by the local stack alone.
SANDBOX = env.bool("SANDBOX", False)

SECRET_KEY = env.str("SECRET_KEY")
PORT = env.int("PORT", 8000)
PUBLIC_URL = env.str("PUBLIC_URL").rstrip("/")
REDIS_URL = env.str("REDIS_URL")

# Providers

PROVIDER_TIMEOUT = timedelta(seconds=env.float("PROVIDER_TIMEOUT_SECONDS", 10))
ESCALATE_AFTER = timedelta(seconds=env.float("ESCALATE_AFTER_SECONDS", 3600))
# Per provider, over all workers. Stripe allows 25 requests a second to one endpoint.
POLLS_PER_SECOND = env.int("POLLS_PER_SECOND", 20)

PROVIDERS: dict[str, dict[str, Any]] = {}
if env.str("STRIPE_SECRET_KEY", ""):
    PROVIDERS["stripe"] = {
        "ADAPTER": "payments.providers.stripe.Stripe",
        "OPTIONS": {
            "secret_key": env.str("STRIPE_SECRET_KEY"),
            "webhook_secrets": env.list("STRIPE_WEBHOOK_SECRET"),
            "api_base": env.str("STRIPE_API_BASE", "https://api.stripe.com"),
        },
    }
if env.str("ADYEN_API_KEY", ""):
    PROVIDERS["adyen"] = {
        "ADAPTER": "payments.providers.adyen.Adyen",
        "OPTIONS": {
            "api_key": env.str("ADYEN_API_KEY"),
            "merchant_account": env.str("ADYEN_MERCHANT_ACCOUNT"),
            "hmac_keys": env.list("ADYEN_HMAC_KEY"),
            "webhook_user": env.str("ADYEN_WEBHOOK_USER"),
            "webhook_passwords": env.list("ADYEN_WEBHOOK_PASSWORD"),
            "api_base": env.str("ADYEN_API_BASE", "https://checkout-test.adyen.com/v72"),
            "report_api_key": env.str("ADYEN_REPORT_API_KEY", ""),
            "report_base": env.str("ADYEN_REPORT_BASE", ""),
            "time_zone": env.str("ADYEN_TIME_ZONE", "Europe/Amsterdam"),
        },
    }

# Django

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "pgtrigger",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "payments",
    "webhooks",
    "reconciliation",
    "backoffice",
]
if SANDBOX:
    INSTALLED_APPS.append("sandbox")

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname, "localhost", "127.0.0.1"]
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Serves the packages' own files, so there is nothing to collect.

DATABASES = {"default": env.db("DATABASE_URL")}
DATABASES["default"] |= {
    "CONN_HEALTH_CHECKS": True,
    "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
}
DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {
    "min_size": 1,
    "max_size": env.int("DATABASE_POOL_SIZE", 10),
    "timeout": env.float("DATABASE_WAIT_SECONDS", 10),
}

# The API

WEB_THREADS = env.int("WEB_THREADS", 384)
REQUESTS_PER_MINUTE = env.int("REQUESTS_PER_MINUTE", 12_000)
# How long a storefront's webhook endpoint has to answer.
DELIVERY_TIMEOUT = timedelta(seconds=env.float("DELIVERY_TIMEOUT_SECONDS", 15))

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "ChargeOnce",
    "DESCRIPTION": "Send a request again as often as you like. It takes effect once.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "PREPROCESSING_HOOKS": ["payments.api.schema.without_slashed_twins"],
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

# Celery. Due times live in PostgreSQL: a task is only a nudge to go and look, so none needs an
# argument that matters, a result or a second delivery.

CELERY_BROKER_URL = REDIS_URL
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
# A frozen Redis must fail like a dead one, not hang its callers for good.
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 5}
# Threads share one database pool. Under prefork, Celery would rebuild it for every task.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 16
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # Celery warns unless it is.
_SWEEP = {
    "schedule": 0.5,
    "options": {
        # A sweep that has waited this long has been overtaken by newer ones.
        "expires": 5,
        # Beat waits for Redis to return, rather than log a traceback for each sweep.
        "retry_policy": {"max_retries": None, "interval_start": 0.5, "interval_step": 0},
    },
}
CELERY_BEAT_SCHEDULE = {
    "poll": {"task": "payments.tasks.poll", **_SWEEP},
    "inbox": {"task": "webhooks.tasks.process_inbox", **_SWEEP},
    "deliver": {"task": "webhooks.tasks.deliver", **_SWEEP},
}
