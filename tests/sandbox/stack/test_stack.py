import psutil
import psycopg
import pytest
import redis
import requests

from sandbox.stack import Stack, StackError, databases, environment
from sandbox.stack.processes import alive


def test_web_servers_can_be_paused_killed_and_restarted_and_end_with_the_stack(cluster):
    before = set(psutil.Process().children(recursive=True))
    with Stack(cluster=cluster, env={"WEB_CONCURRENCY": "1"}) as stack:
        first, second = stack.start_web(wait=False), stack.start_web()
        first.wait_until_ready()
        assert first.url == stack.url != second.url

        first.pause()
        with pytest.raises(requests.Timeout):
            requests.get(f"{first.url}/healthz", timeout=0.2)
        first.resume()
        assert requests.get(f"{first.url}/healthz", timeout=10).ok

        first.kill()
        with pytest.raises(requests.ConnectionError):
            requests.get(f"{first.url}/healthz", timeout=10)
        first.restart()
        assert requests.get(f"{first.url}/healthz", timeout=10).ok

        second.pause()
        started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) >= 6  # Two Gunicorns with a worker each, Redis and the simulators.
    assert not [process for process in started if alive(process)]
    assert not stack.state_dir.exists()
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        databases.connect(stack.env["DATABASE_URL"])


def test_postgresql_keeps_a_commit_through_a_crash_and_redis_can_be_emptied():
    with Stack(migrate=False) as stack:
        with databases.connect(stack.env["DATABASE_URL"]) as database:
            database.execute("CREATE TABLE kept AS SELECT 7 AS number")
        stack.postgres.kill()
        assert not stack.postgres.running
        stack.postgres.start()
        with databases.connect(stack.env["DATABASE_URL"]) as database:
            assert database.execute("SELECT number FROM kept").fetchone() == (7,)

        stack.redis.kill()
        stack.redis.start()
        with redis.Redis.from_url(stack.env["REDIS_URL"]) as client:
            client.set("key", "value")
            stack.redis.flush()
            assert client.dbsize() == 0


def test_the_servers_want_their_passwords(stack):
    url = stack.env["DATABASE_URL"]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        databases.connect(url.replace("@", "wrong@"))
    without_password = "redis://" + stack.env["REDIS_URL"].partition("@")[2]
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(without_password, protocol=2).ping()
    with pytest.raises(StackError, match="shares its PostgreSQL"):
        stack.postgres.kill()


@pytest.mark.stack(env={"WEB_THREADS": "8"})
def test_a_server_that_cannot_start_says_why(stack):
    assert stack.env["WEB_THREADS"] == "8"
    with pytest.raises(StackError, match=r"(?s)web-1 ended as it started.*'many'"):
        stack.start_web(env={"WEB_THREADS": "many"})


def test_a_database_is_migrated_once_and_again_after_its_schema_was_left_to_others(cluster):
    migrated = []
    for migrate in (migrated.append, migrated.append, None, migrated.append):
        url = databases.prepare(cluster, "migrated_once", migrate)
    assert migrated == [url, url]


def test_settings_meant_for_other_servers_do_not_reach_the_stack(monkeypatch):
    names = ("STRIPE_SECRET_KEY", "ADYEN_API_BASE", "PGOPTIONS", "CELERY_BROKER_URL")
    for name in names:
        monkeypatch.setenv(name, "for production")
    assert not environment.inherited().keys() & set(names)


def test_only_a_provider_with_a_key_keeps_its_settings(monkeypatch):
    monkeypatch.delenv("ADYEN_API_KEY")
    assert {name.partition("_")[0] for name in environment.provider_settings()} == {"STRIPE"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STRIPE_SECRET_KEY", "sk_live_1"),
        ("STRIPE_SECRET_KEY", "rk_live_1"),
        ("ADYEN_API_BASE", "https://1-shop-checkout-live.adyenpayments.invalid/checkout/v72"),
        ("ADYEN_REPORT_BASE", "https://ca-live.adyen.invalid"),
    ],
)
def test_live_settings_are_refused(name, value):
    with pytest.raises(StackError, match=f"{name} is for live payments"):
        environment.refuse_live_keys({name: value})


def test_its_own_connections_prepare_nothing_that_pgbouncer_would_lose(cluster):
    with databases.connect(cluster) as database:
        for _ in range(10):
            prepared = database.execute("SELECT count(*) FROM pg_prepared_statements").fetchone()
    assert prepared == (0,)
