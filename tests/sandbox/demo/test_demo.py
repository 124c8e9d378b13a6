"""`chargeonce demo` and `chargeonce dev`, as a person runs them."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest
import requests

from sandbox.demo.scenes import SCENES
from sandbox.shop.client import ChargeOnce
from sandbox.shop.providers import card
from sandbox.simulators.remote import Remote
from sandbox.stack.processes import alive
from tests.sandbox.stack.test_commands import CHARGEONCE, bare_environment, run

KINDS = ["amount_differs", "duplicate_charge", "missing_at_provider", "missing_locally"]


@pytest.fixture
def state_dir(tmp_path):
    yield tmp_path / "state"
    shutil.rmtree((tmp_path / "state" / "postgres").resolve(), ignore_errors=True)


@contextmanager
def dev(state_dir):
    """Gives the lines that it prints, by label."""
    env = bare_environment(STATE_DIR=state_dir, WEB_CONCURRENCY=1)
    with subprocess.Popen([*CHARGEONCE, "dev"], env=env, stdout=subprocess.PIPE, text=True) as dev:
        try:
            printed = {}
            while "Logs" not in printed:
                label, value = re.split(r"\s\s+", dev.stdout.readline().strip())
                printed[label] = value
            yield printed
        finally:
            dev.send_signal(signal.SIGINT)


def processes_of(state_dir):
    """Each of a stack's servers works in its state folder."""
    folders = (str(state_dir), str((state_dir / "postgres").resolve()))
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(folders) and alive(process):
                found.append(process.cmdline())
    return found


def verdicts(output):
    return re.findall(r"^(ok|FAIL) ", output, re.MULTILINE)


def signed_in_home_page(printed):
    username, password = printed["Login"].split(" / ")
    with requests.Session() as browser:
        form = browser.get(printed["Admin"], timeout=30)
        token = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return browser.post(form.url, {"username": username, "password": password} | token).text


# Three starts of the stack, beside other tests. They are one test since each needs the last.
@pytest.mark.timeout(400)
def test_the_demo_passes_dev_opens_on_its_data_and_a_second_charge_fails_the_next_demo(state_dir):
    first = run("demo", STATE_DIR=state_dir, STRIPE_SECRET_KEY="sk_live_never_used")
    assert first.returncode == 0, first.stdout + first.stderr
    assert verdicts(first.stdout) == ["ok"] * (len(SCENES) + len(KINDS))
    assert "simulated" in first.stdout
    assert max(map(len, first.stdout.splitlines())) <= 80
    assert "\x1b" not in first.stdout
    assert processes_of(state_dir) == []

    with dev(state_dir) as printed:
        assert processes_of(state_dir)
        assert "Open mismatches" in signed_in_home_page(printed)
        assert (state_dir / "api-key").read_text().strip() == printed["API key"]
        mine = ChargeOnce(printed["API docs"].removesuffix("/docs"), printed["API key"])
        with mine.session:
            order = {"reference": "mine", "amount": 100, "currency": "EUR"}
            mine.pay("mine", payment_methods=[card("stripe")], **order)
        summary = run("reconcile", "--json", STATE_DIR=state_dir).stdout.splitlines()[-1]
        assert json.loads(summary)["open"] == dict.fromkeys(KINDS, 1)
        Remote(printed["Stripe simulator"]).plant_charge(4999, order="demo-2-normal")

    second = run("demo", STATE_DIR=state_dir)
    assert second.returncode == 1
    assert "demo-2-normal: They disagree." in second.stdout
    assert verdicts(second.stdout) == ["FAIL", *verdicts(first.stdout)[1:], "FAIL"]
    assert "Not planted. Order demo-2-normal" in second.stdout
    assert "month of payments" not in second.stderr
    assert b"mine" in (state_dir / "stripe-books").read_bytes()
    assert "none of the demo's orders" not in first.stdout + second.stdout
    assert processes_of(state_dir) == []
