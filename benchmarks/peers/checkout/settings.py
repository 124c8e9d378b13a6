import os

import common
from common import *  # noqa: F403

INSTALLED_APPS = [
    *common.INSTALLED_APPS,
    "rest_framework",
    "rest_framework.authtoken",
    "drf_idempotency",
    "checkout",
]
MIDDLEWARE = [*common.MIDDLEWARE, "drf_idempotency.middleware.IdempotencyMiddleware"]
ROOT_URLCONF = "checkout.views"
REST_FRAMEWORK = {
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
}
# Give the database connection back before each call to Stripe, as a transaction pooler would.
RELEASE_CONNECTIONS = "RELEASE_CONNECTIONS" in os.environ
