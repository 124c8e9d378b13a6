from datetime import timedelta

import pytest
from django.utils import timezone

from backoffice.models import Role
from tests.backoffice.desk import Desk
from tests.backoffice.trouble import Trouble


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def fay(db):
    return Desk("fay", Role.FINANCE)


@pytest.fixture
def finn(db):
    return Desk("finn", Role.FINANCE)


@pytest.fixture
def ada(db):
    return Desk("ada", Role.ADMINISTRATOR)


@pytest.fixture
def payment(shop, workers):
    """The id of a captured payment of 100.00 EUR at Stripe."""
    return shop.pay().json()["id"]


@pytest.fixture
def trouble(shop, workers, settings):
    # In the morning, so that all of it happens on one day for every provider.
    workers.clock.move_to((timezone.now() + timedelta(days=1)).replace(hour=6))
    settings.SESSION_COOKIE_AGE = 30 * 86_400  # The clock jumps ahead to the reports.
    return Trouble(shop, workers)
