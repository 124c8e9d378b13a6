"""Settings come from the environment, and the defaults are production's."""

import ssl
from datetime import timedelta
from operator import attrgetter
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured
from environ import Env

from backoffice import configuration
from config import env

django_stubs_ext.monkeypatch()  # Lets Django's classes take type parameters at run time.

# Set by the local stack alone.
SANDBOX = env.text("SANDBOX", "") == "1"

SECRET_KEY = env.text("SECRET_KEY")
SECRET_KEY_FALLBACKS = env.items("SECRET_KEY_FALLBACKS", "")
PORT = env.integer("PORT", 8000, least=0, most=65535)
PUBLIC_URL = env.text("PUBLIC_URL").rstrip("/")
REDIS_URL = env.text("REDIS_URL")
METRICS_TOKENS = env.items("METRICS_TOKEN", "")

_public = urlsplit(PUBLIC_URL)
_TLS = _public.scheme == "https"
_on_loopback = _public.hostname in ("localhost", "127.0.0.1")
if not SECRET_KEY.strip():
    raise ImproperlyConfigured("SECRET_KEY is blank.")
if not _public.hostname or _public.path or not (_TLS or _on_loopback):
    raise ImproperlyConfigured("PUBLIC_URL must be like https://pay.example.com, with no path.")
if SANDBOX and not _on_loopback:
    raise ImproperlyConfigured("SANDBOX is for the local stack. Unset it.")

# Providers

PROVIDER_TIMEOUT = timedelta(seconds=env.number("PROVIDER_TIMEOUT_SECONDS", 10))
ESCALATE_AFTER = timedelta(seconds=env.number("ESCALATE_AFTER_SECONDS", 3600, least=0))
# Per provider, over all processes. A burst adds half, and Stripe allows an endpoint 25 a second.
POLLS_PER_SECOND = env.integer("POLLS_PER_SECOND", 16)

PROVIDERS: dict[str, dict[str, Any]] = {}
if env.text("STRIPE_SECRET_KEY", ""):
    PROVIDERS["stripe"] = {
        "ADAPTER": "payments.providers.stripe.Stripe",
        "OPTIONS": {
            "secret_key": env.text("STRIPE_SECRET_KEY"),
            "webhook_secrets": env.items("STRIPE_WEBHOOK_SECRET"),
            "api_base": env.text("STRIPE_API_BASE", "https://api.stripe.com"),
        },
    }
if env.text("ADYEN_API_KEY", ""):
    PROVIDERS["adyen"] = {
        "ADAPTER": "payments.providers.adyen.Adyen",
        "OPTIONS": {
            "api_key": env.text("ADYEN_API_KEY"),
            "merchant_account": env.text("ADYEN_MERCHANT_ACCOUNT"),
            "hmac_keys": env.items("ADYEN_HMAC_KEY"),
            "webhook_user": env.text("ADYEN_WEBHOOK_USER"),
            "webhook_passwords": env.items("ADYEN_WEBHOOK_PASSWORD"),
            "api_base": env.text("ADYEN_API_BASE", "https://checkout-test.adyen.com/v72"),
            "report_api_key": env.text("ADYEN_REPORT_API_KEY", ""),
            "report_base": env.text("ADYEN_REPORT_BASE", ""),
            "time_zone": env.text("ADYEN_TIME_ZONE", ""),
        },
    }

# Listed apart from PROVIDERS, because importing a file needs no credentials.
PROVIDER_REPORTS = {
    "stripe": "payments.providers.stripe.reports.StripeReports",
    "adyen": "payments.providers.adyen.reports.AdyenReports",
}
# How long after we booked something a report may still show it.
RECONCILE_GRACE = timedelta(hours=env.number("RECONCILE_GRACE_HOURS", 24, least=0))

# Django

INSTALLED_APPS = [
    "backoffice",  # Its templates go before the theme's, and the theme's before Django's.
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "django_otp",
    "django_otp.plugins.otp_totp",
    "axes",
    "pgtrigger",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "payments",
    "webhooks",
    "reconciliation",
    "deployment",
]
if SANDBOX:
    INSTALLED_APPS += ["sandbox", "sandbox.shop"]

MIDDLEWARE = [
    "deployment.logs.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "backoffice.middleware.admin_only",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"
ALLOWED_HOSTS = [_public.hostname, "localhost", "127.0.0.1"]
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

# A proxy ends TLS and says so. Only pages are redirected: a program would lose its POST.
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _TLS
SECURE_SSL_HOST = _public.netloc
SECURE_REDIRECT_EXEMPT = [r"^(v1|webhooks|healthz|metrics|openapi\.json)(/|$)"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _TLS else 0

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "deployment.logs.JsonLines"}},
    "filters": {
        "crashes": {"()": "django.utils.log.CallbackFilter", "callback": attrgetter("exc_info")}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": env.text("LOG_LEVEL", "INFO").upper()},
    "loggers": {
        "celery": {"level": "WARNING"},  # Below that, it reports every sweep.
        "django": {"handlers": [], "level": "WARNING"},
        # Every answer is logged already, and a pause's 503 is no error.
        "django.request": {"level": "ERROR", "filters": ["crashes"]},
        "gunicorn.access": {"level": "WARNING"},
        "gunicorn.error": {"handlers": [], "propagate": True},
    },
}

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Serves the packages' own files, so there is nothing to collect.

DATABASES = {"default": Env.db_url_config(env.text("DATABASE_URL"))}
DATABASES["default"] |= {
    "ENGINE": "config.database",
    "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
}
# Otherwise the kernel waits minutes or hours for a host that has vanished, as in a failover.
_NETWORK_LIMITS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 30_000,  # Milliseconds.
    # While a query runs, only these probes tell a slow server from a lost one.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}
DATABASES["default"]["OPTIONS"] = _NETWORK_LIMITS | DATABASES["default"].get("OPTIONS", {})
DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": 1,
    # Then the next request tries afresh. The pool's own backoff would outlast an outage by minutes.
    "reconnect_timeout": 2,
    "max_size": env.integer("DATABASE_POOL_SIZE", 10),
    "timeout": env.number("DATABASE_WAIT_SECONDS", 10),
}

# The API

WEB_THREADS = env.integer("WEB_THREADS", 384)
REQUESTS_PER_MINUTE = env.integer("REQUESTS_PER_MINUTE", 12_000)
# How long a storefront's webhook endpoint has to answer.
DELIVERY_TIMEOUT = timedelta(seconds=env.number("DELIVERY_TIMEOUT_SECONDS", 15))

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

# The back office

# In major units, with exceptions by currency: "500,JPY=75000".
APPROVAL_ABOVE = configuration.limits(env.items("APPROVAL_ABOVE", "500"))
DIGEST_HOUR = env.integer("DIGEST_HOUR", 7, least=0, most=23)  # UTC
vars().update(Env.email_url_config(env.text("EMAIL_URL", "consolemail://")))
DEFAULT_FROM_EMAIL = env.text("EMAIL_FROM", f"chargeonce@{_public.hostname}")
EMAIL_TIMEOUT = 15
UNFOLD = configuration.THEME

# Behind a TLS proxy, requests arrive as plain http. PUBLIC_URL says what browsers see.
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = _TLS
SESSION_COOKIE_AGE = 12 * 3600  # A working day.
LOGIN_REDIRECT_URL = "admin:index"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}", "OPTIONS": options}
    for name, options in [
        ("MinimumLengthValidator", {"min_length": 12}),
        ("CommonPasswordValidator", {}),
        ("NumericPasswordValidator", {}),
    ]
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
OTP_TOTP_ISSUER = "ChargeOnce"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_USERNAME_CALLABLE = "backoffice.signin.lockout_name"
AXES_LOCKOUT_CALLABLE = "backoffice.signin.locked_out"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True  # The audit log has it.
AXES_VERBOSE = False
# These look for middleware that `admin_only` runs, and for a lockout by address.
SILENCED_SYSTEM_CHECKS = ["admin.E408", "admin.E409", "admin.E410", "axes.W002", "axes.W006"]

# Celery. Due times live in PostgreSQL: a task is only a nudge to go and look, so none needs an
# argument that matters, a result or a second delivery.

CELERY_BROKER_URL = REDIS_URL
if urlsplit(REDIS_URL).scheme == "rediss":
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Celery would accept any.
# Under the default names, we would take and purge the tasks of an application that shares Redis.
CELERY_TASK_DEFAULT_QUEUE = CELERY_CONTROL_EXCHANGE = "chargeonce"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_BROKER_TRANSPORT_OPTIONS = {
    # A frozen Redis must fail like a dead one, not hang its callers for good.
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    # No nudge needs to be put back, and trying to as Redis goes down can crash the worker.
    "ack_emulation": False,
}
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
# Every task checks for itself what is due, so beat needs no file to remember in.
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_BEAT_SCHEDULE = {
    "poll": {"task": "payments.tasks.poll", **_SWEEP},
    "inbox": {"task": "webhooks.tasks.process_inbox", **_SWEEP},
    "deliver": {"task": "webhooks.tasks.deliver", **_SWEEP},
    "concerns": {"task": "reconciliation.tasks.queue_concerns", **_SWEEP, "schedule": 1},
    "uploads": {"task": "reconciliation.tasks.import_upload", **_SWEEP, "schedule": 2},
    "reconcile": {"task": "reconciliation.tasks.run_nightly", **_SWEEP, "schedule": 60},
    "heartbeat": {"task": "backoffice.tasks.heartbeat", **_SWEEP, "schedule": 10},
    "totals": {"task": "backoffice.tasks.count_days", **_SWEEP, "schedule": 60},
    "digest": {"task": "backoffice.tasks.send_digest", **_SWEEP, "schedule": 600},
}
