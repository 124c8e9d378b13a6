"""What is done for a peer outside the timed part: `python -m chores prepare|sync`."""

import json
import os
import sys

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction


def prepare():
    """Create the tables and the credentials. Prints the API key, if there is one."""
    call_command("migrate", run_syncdb=True, verbosity=0)
    if apps.is_installed("djstripe"):
        account = apps.get_model("djstripe.Account")
        apps.get_model("djstripe.WebhookEndpoint").objects.create(
            id="we_benchmark",
            livemode=False,
            enabled_events=["*"],
            status="enabled",
            secret=os.environ["STRIPE_WEBHOOK_SECRET"],
            djstripe_owner_account=account.get_or_retrieve_for_api_key(
                settings.STRIPE_TEST_SECRET_KEY
            ),
        )
    else:
        shop = apps.get_model("auth.User").objects.create_user("shop")
        print(apps.get_model("authtoken.Token").objects.create(user=shop).key)


@transaction.atomic
def sync():
    """Give dj-stripe the PaymentIntents on standard input, and their payment methods."""
    for intent in json.load(sys.stdin):
        apps.get_model("djstripe.PaymentIntent").sync_from_stripe_data(intent)


if __name__ == "__main__":
    django.setup()
    try:
        {"prepare": prepare, "sync": sync}[sys.argv[1]]()
    finally:
        connection.close()
        connection.close_pool()
