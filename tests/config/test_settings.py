import runpy
from datetime import timedelta

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

import config.settings


@pytest.fixture
def load(monkeypatch):
    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(config.settings.__file__)

    return load


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PROVIDER_TIMEOUT_SECONDS", "500ms"),
        ("PROVIDER_TIMEOUT_SECONDS", "0"),
        ("ESCALATE_AFTER_SECONDS", "1h"),
        ("ESCALATE_AFTER_SECONDS", "3,600"),
        ("ESCALATE_AFTER_SECONDS", "-1"),
        ("RECONCILE_GRACE_HOURS", "2d"),
        ("DATABASE_WAIT_SECONDS", "nan"),
        ("DELIVERY_TIMEOUT_SECONDS", "inf"),
        ("DELIVERY_TIMEOUT_SECONDS", ""),
        ("POLLS_PER_SECOND", "0"),
        ("WEB_THREADS", "1.5"),
        ("DIGEST_HOUR", "24"),
    ],
)
def test_a_number_that_cannot_be_meant_is_refused_by_name(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"{name} must be .*, not '{value}'"):
        load(**{name: value})


def test_fractions_and_a_meaningful_zero_are_taken(load):
    loaded = load(PROVIDER_TIMEOUT_SECONDS="0.5", ESCALATE_AFTER_SECONDS="0", DIGEST_HOUR="0")
    assert loaded["PROVIDER_TIMEOUT"] == timedelta(milliseconds=500)
    assert (loaded["ESCALATE_AFTER"], loaded["DIGEST_HOUR"]) == (timedelta(0), 0)


def test_a_secret_that_starts_with_a_dollar_is_read_as_it_is(load):
    loaded = load(
        SECRET_KEY="$PATH", ADYEN_API_KEY="$key", ADYEN_WEBHOOK_PASSWORD="$a,$b", METRICS_TOKEN="$t"
    )
    adyen = loaded["PROVIDERS"]["adyen"]["OPTIONS"]
    assert (loaded["SECRET_KEY"], loaded["METRICS_TOKENS"]) == ("$PATH", ["$t"])
    assert (adyen["api_key"], adyen["webhook_passwords"]) == ("$key", ["$a", "$b"])


def test_a_missing_secret_is_named(load, monkeypatch):
    monkeypatch.delenv("ADYEN_HMAC_KEY")
    with pytest.raises(ImproperlyConfigured, match="ADYEN_HMAC_KEY"):
        load()


def test_waits_for_postgresql_are_limited(db):
    connection.ensure_connection()
    given = psycopg.conninfo.conninfo_to_dict(connection.connection.info.dsn)
    limits = {"connect_timeout", "tcp_user_timeout", "keepalives_idle", "keepalives_interval"}
    assert all(int(given[name]) > 0 for name in limits)


def test_the_database_urls_own_limits_win(load):
    loaded = load(DATABASE_URL="postgres://127.0.0.1/unused?connect_timeout=60")
    options = loaded["DATABASES"]["default"]["OPTIONS"]
    assert (options["connect_timeout"], options["keepalives_idle"]) == (60, 10)
