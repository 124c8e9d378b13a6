import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from payments.models import ApiKey


def last_line(*command):
    output = io.StringIO()
    call_command(*command, stdout=output)
    return output.getvalue().splitlines()[-1]


def works(shop, key):
    shop.api_key = key
    return shop.get("/v1/payments").status_code == 200


def test_a_new_storefronts_key_works_and_is_not_stored(shop):
    key = last_line("create_storefront", "Books")
    assert works(shop, key)
    assert key[3:-4] not in str(list(ApiKey.objects.values()))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["create_storefront", "shop"], "already exists"),
        (["create_storefront", "Books", "--webhook-url", "ftp://shop.example"], "webhook_url"),
        (["rotate_key", "shpo"], "Known: shop"),
        (["rotate_key", "shop", "--overlap-hours", "-1"], "overlap-hours"),
        (["revoke_key", "shop", "--last4", "????"], "no such working key"),
    ],
)
def test_mistakes_are_named(shop, command, cause):
    with pytest.raises(CommandError, match=cause):
        call_command(*command)


def test_the_old_key_overlaps_with_the_new(shop, clock):
    old, new = shop.api_key, last_line("rotate_key", "shop")
    assert (works(shop, old), works(shop, new)) == (True, True)
    clock.shift(timedelta(hours=24))
    assert (works(shop, old), works(shop, new)) == (False, True)


def test_a_revoked_key_stops_at_once_and_no_rotation_revives_it(shop):
    old, new = shop.api_key, last_line("rotate_key", "shop")
    last_line("revoke_key", "shop", f"--last4={old[-4:]}")
    last_line("rotate_key", "shop")
    assert (works(shop, old), works(shop, new)) == (False, True)
