from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test import TransactionTestCase
from django.utils import timezone

from payments import health, providers
from sandbox.simulators.server import serve_in_thread
from tests.harness import Shop, Workers, card


@pytest.fixture(scope="session", autouse=True)
def quick_clean_up():
    """Django's own, which truncates every table and rebuilds the permissions, takes longer than
    most tests do."""

    def delete_rows(test_case):
        kept = ("auth_group", "auth_permission", "django_content_type", "django_migrations")
        tables = [t for t in connection.introspection.table_names() if not t.startswith(kept)]
        with connection.cursor() as cursor:
            past_triggers = "SET LOCAL session_replication_role = replica;"
            cursor.execute(past_triggers + "".join(f"DELETE FROM {table};" for table in tables))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", delete_rows)
        yield


@pytest.fixture(scope="session")
def running_simulators():
    with serve_in_thread("stripe") as stripe, serve_in_thread("adyen") as adyen:
        yield {"stripe": stripe, "adyen": adyen}


@pytest.fixture
def simulators(running_simulators, settings):
    """Empty books, with the adapters pointed at them. Webhooks wait until they are taken."""
    urls = {name: simulator.url for name, simulator in running_simulators.items()}
    bases = {
        "stripe": {"api_base": urls["stripe"]},
        "adyen": {"api_base": f"{urls['adyen']}/v72", "report_base": urls["adyen"]},
    }
    settings.PROVIDERS = {
        name: entry | {"OPTIONS": entry["OPTIONS"] | bases[name]}
        for name, entry in settings.PROVIDERS.items()
    }
    settings.PROVIDER_TIMEOUT = timedelta(seconds=10)
    settings.POLLS_PER_SECOND = 10_000
    for simulator in running_simulators.values():
        simulator.reset()
    forget_providers()
    yield running_simulators
    forget_providers()


def forget_providers():
    providers.configured.cache_clear()
    health._conditions_at.cache_clear()
    health._silences.clear()


@pytest.fixture
def stripe(simulators):
    return simulators["stripe"]


@pytest.fixture
def adyen(simulators):
    return simulators["adyen"]


@pytest.fixture(params=["stripe", "adyen"])
def provider(request):
    """Runs the test once for each provider's name."""
    return request.param


@pytest.fixture
def simulator(simulators, provider):
    return simulators[provider]


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now()) as traveller:
        yield traveller


@pytest.fixture
def shop(transactional_db, simulators):
    return Shop()


@pytest.fixture
def workers(transactional_db, simulators, clock):
    return Workers(simulators, clock)


@pytest.fixture
def paid(shop, workers, provider):
    """A captured payment of 100.00 EUR at each provider."""
    payment = shop.pay(card(provider)).json()
    workers.run(0)
    return shop.read(payment)
