import pytest
import redis
from django.conf import settings
from django.db import connection


@pytest.mark.django_db
def test_the_tests_run_on_a_durable_postgresql_that_listens_on_loopback_only():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT current_setting('fsync'), current_setting('synchronous_commit'),"
            " current_setting('listen_addresses'), current_setting('server_encoding'), upper('é')"
        )
        assert cursor.fetchone() == ("on", "on", "127.0.0.1", "UTF8", "É")


def test_the_tests_have_a_redis():
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        assert client.config_get("bind") == {"bind": "127.0.0.1"}


def test_both_providers_are_configured_with_addresses_on_loopback():
    bases = {name: entry["OPTIONS"]["api_base"] for name, entry in settings.PROVIDERS.items()}
    assert bases.keys() == {"stripe", "adyen"}
    assert all(base.startswith("http://127.0.0.1:") for base in bases.values())


def test_a_test_can_use_the_browser_and_the_database_together(page, django_user_model):
    page.set_content("<button onclick='this.textContent = \"ada\"'>Name</button>")
    page.click("button")
    django_user_model.objects.create(username=page.inner_text("button"))
    assert django_user_model.objects.get().username == "ada"
