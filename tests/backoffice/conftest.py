import pytest

from backoffice.models import Role
from tests.backoffice.desk import Desk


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
