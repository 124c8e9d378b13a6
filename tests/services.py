"""A pytest plugin that gives each run its own PostgreSQL and Redis, real processes and a browser.

pyproject.toml loads it with `-p`, since a conftest.py is read only after Django's settings are.
"""

import os
import signal
import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
from django.db import connections

from config.cli import PROVIDER_KEYS
from sandbox.simulators import credentials
from sandbox.stack import Stack, StackError, databases, environment, programs
from sandbox.stack.plan import Plan
from sandbox.stack.ports import LOOPBACK, free_port, http_url
from sandbox.stack.servers import Postgres, Redis
from sandbox.stack.tenancy import Tenancy

REDIS_DATABASES = 16
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}, EXCLUDE localhost",
]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        # The servers are the controller's. pytest-django gives each worker its own database.
        number = int(worker.removeprefix("gw")) % REDIS_DATABASES
        redis_url = urlsplit(os.environ["REDIS_URL"])
        os.environ["REDIS_URL"] = redis_url._replace(path=f"/{number}").geturl()
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cleanup = ExitStack()
    early_config.add_cleanup(cleanup.close)
    try:
        environment.adopt(start_servers(cleanup))
    except StackError as error:
        raise pytest.UsageError(str(error)) from None


def start_servers(cleanup):
    tenancy = Tenancy.begin(None)
    cleanup.callback(tenancy.end)
    plan = Plan()
    redis = Redis(tenancy, free_port(), plan.password)
    redis.start()
    postgres = Postgres(tenancy, free_port(), plan.password)
    postgres.start()
    # Bound but not listening: a call that no test has routed to a simulator is refused.
    nobody = cleanup.enter_context(socket.socket())
    nobody.bind((LOOPBACK, 0))
    port = nobody.getsockname()[1]
    env = environment.local(
        port=port,
        secret_key=plan.secret_key,
        database_url=databases.prepare(postgres.url, databases.MAIN, migrate=None),
        redis_url=redis.url,
    )
    for provider in PROVIDER_KEYS:
        env |= credentials.environment(provider, http_url(port))
    return env | {"STATE_DIR": str(tenancy.folder / "state")}


def pytest_collection_finish(session):
    """Install Chromium now if it is needed, so that this counts against no test's time limit."""
    if any("chromium" in item.fixturenames for item in session.items):
        with suppress(StackError):  # The fixture reports it.
            programs.chromium()


@pytest.fixture(scope="session")
def cluster():
    """The URL of this run's PostgreSQL, for `Stack(cluster=cluster, ...)`."""
    return databases.url_of(os.environ["DATABASE_URL"], "postgres")


@pytest.fixture
def stack(request, cluster):
    """A throwaway Stack. Mark a test `@pytest.mark.stack(env=..., ...)` to pass it options."""
    marker = request.node.get_closest_marker("stack")
    with Stack(**{"cluster": cluster} | (marker.kwargs if marker else {})) as stack:
        yield stack
        for process in stack.processes:  # pytest shows this if the test has failed.
            print(f"--- {process.name}\n{process.log.read_text(errors='replace')}")


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    # Playwright keeps an event loop in this thread, which Django takes for async code, although
    # tests run only while it is suspended. Module scope keeps both away from other tests.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(
            executable_path=programs.chromium(), args=CHROMIUM_FLAGS
        )
        yield browser
        browser.close()
        connections.close_all()  # Django keeps separate ones while there is an event loop.


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        yield context.new_page()
