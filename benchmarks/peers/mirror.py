"""Settings for dj-stripe, which keeps a copy of a Stripe account up to date."""

import common
from common import *  # noqa: F403

INSTALLED_APPS = [*common.INSTALLED_APPS, "djstripe"]
ROOT_URLCONF = "mirror_urls"
STRIPE_LIVE_MODE = False
DJSTRIPE_FOREIGN_KEY_TO_FIELD = "id"
# The tables are made straight from the models: replaying dj-stripe's migrations takes 40 seconds.
MIGRATION_MODULES = dict.fromkeys(["auth", "contenttypes", "djstripe"])
