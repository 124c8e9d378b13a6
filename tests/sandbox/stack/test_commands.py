"""`chargeonce` as a person runs it."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import requests

from config.cli import REQUIRED_SETTINGS
from sandbox.stack import Stack, databases, environment
from sandbox.stack.ports import free_port
from sandbox.stack.processes import alive, wait_for

CHARGEONCE = [sys.executable, "-P", "-m", "config.cli"]
HOLD_A_STACK = """
import sys
from sandbox.stack import Stack
with Stack(sys.argv[1], migrate=False):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def state_dir(tmp_path_factory):
    """Has a space in its path, and lies under a folder that only its owner can enter."""
    folder = tmp_path_factory.mktemp("closed") / "my state"
    yield folder
    shutil.rmtree((folder / "postgres").resolve(), ignore_errors=True)


def bare_environment(**settings):
    dropped = (*REQUIRED_SETTINGS, "SANDBOX", "STATE_DIR", "PORT", "DJANGO_SETTINGS_MODULE")
    env = {name: value for name, value in environment.inherited().items() if name not in dropped}
    return env | {name: str(value) for name, value in settings.items()}


def run(*args, cwd=None, **settings):
    env = bare_environment(**settings)
    return subprocess.run([*CHARGEONCE, *args], env=env, cwd=cwd, capture_output=True, text=True)


def hold_a_stack(state_dir):
    holder = subprocess.Popen(
        [sys.executable, "-c", HOLD_A_STACK, state_dir],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert holder.stdout.readline()
    return holder, psutil.Process(holder.pid).children(recursive=True)


def test_the_servers_stay_until_the_last_user_of_a_state_folder_leaves(state_dir):
    holder, started = hold_a_stack(state_dir)
    with Stack(state_dir, migrate=False) as stack:
        assert stack.postgres.pid in {process.pid for process in started}
        holder.communicate()
        databases.connect(stack.env["DATABASE_URL"]).close()
        assert stack.simulators["stripe"].take_webhooks() == []
    assert not any(map(alive, started))


def test_the_servers_end_when_their_only_user_is_killed(state_dir):
    holder, started = hold_a_stack(state_dir)
    with holder:
        holder.kill()
    assert wait_for(lambda: not any(map(alive, started)), 30)


def test_a_stack_starts_again_after_all_its_processes_were_killed(state_dir):
    holder, started = hold_a_stack(state_dir)
    with holder:
        for process in filter(alive, started):
            process.kill()
        holder.kill()
    with Stack(state_dir, migrate=False) as stack:
        databases.connect(stack.env["DATABASE_URL"]).close()


def test_dev_serves_until_interrupted_and_a_command_joins_it(state_dir, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    env = bare_environment(STATE_DIR=state_dir, PORT=port, WEB_CONCURRENCY=1)
    with subprocess.Popen([*CHARGEONCE, "dev"], env=env, stdout=subprocess.PIPE, text=True) as dev:
        try:
            assert url in dev.stdout.readline()
            started = psutil.Process(dev.pid).children(recursive=True)
            (tmp_path / "name.txt").write_text("Shop")
            script = "import os; print(open('name.txt').read(), os.environ['PUBLIC_URL'])"
            joined = run("shell", "-c", script, cwd=tmp_path, STATE_DIR=state_dir)
            assert joined.stdout.splitlines()[-1] == f"Shop {url}"
            assert "using the local sandbox" in joined.stderr
            assert requests.get(f"{url}/healthz", timeout=10).ok
        finally:
            dev.send_signal(signal.SIGINT)
    assert dev.returncode == 128 + signal.SIGINT
    assert not any(map(alive, started))


@pytest.mark.parametrize("name", [*REQUIRED_SETTINGS, "STRIPE_SECRET_KEY"])
def test_a_half_configured_host_gets_one_line_and_no_sandbox(name):
    result = run("check", **{name: ""})
    assert result.returncode == 1
    assert result.stderr.startswith("chargeonce: set DATABASE_URL")
    assert result.stderr.count("\n") == 1


def test_a_deployment_never_loads_the_sandbox():
    script = "import sys; print([name for name in sys.modules if name.startswith('sandbox')])"
    settings = {name: os.environ[name] for name in REQUIRED_SETTINGS}
    assert run("shell", "-c", script, **settings).stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"STRIPE_SECRET_KEY": "sk_live_1"}, "live payments"), ({"PORT": "http"}, "PORT must be")],
)
def test_a_local_command_refuses_bad_settings_before_it_starts_anything(tmp_path, settings, cause):
    result = run("local", "check", STATE_DIR=tmp_path / "state", **settings)
    assert result.returncode == 1
    assert cause in result.stderr
    assert not (tmp_path / "state").exists()
