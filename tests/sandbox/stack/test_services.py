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
