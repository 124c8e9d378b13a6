import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

from sandbox.simulators import credentials
from sandbox.simulators.remote import Remote
from sandbox.simulators.simulator import Simulator
from sandbox.simulators.wire import Request, SimulatorError
from tests.sandbox.simulators.merchants import RETURN_URL, AdyenMerchant, StripeMerchant

COMMAND = [sys.executable, "-m", "sandbox.simulators"]


@contextmanager
def process(provider, state_file):
    command = [*COMMAND, provider, "--state-file", state_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield Remote(child.stdout.readline().split()[-1])
        finally:
            child.terminate()
    assert child.returncode == 0


@pytest.mark.parametrize("integration", [StripeMerchant, AdyenMerchant])
def test_books_keys_and_delayed_requests_survive_a_restart(integration, tmp_path):
    with process(integration.name, tmp_path / "books") as simulator:
        first = integration(simulator).authorize()
        simulator.script("authorize", "error_completed_later")
        integration(simulator).authorize(key="late")
    with process(integration.name, tmp_path / "books") as simulator:
        assert integration(simulator).authorize().content == first.content
        simulator.heal()
        assert [hold["reference"] for hold in simulator.holds()] == [
            "attempt-key-1",
            "attempt-late",
        ]


def test_a_damaged_state_file_is_named_and_left_alone(tmp_path):
    books = tmp_path / "books"
    books.write_bytes(b"")
    command = [*COMMAND, "stripe", "--state-file", books]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, books.read_bytes()) == (1, b"")
    assert "cannot be read as saved books" in result.stderr


def test_a_stopped_simulator_refuses_connections_and_keeps_its_books(merchant, simulator):
    merchant.authorize()
    with simulator.down(), pytest.raises(requests.ConnectionError, match="refused"):
        merchant.authorize(key="other")
    assert len(simulator.books()) == 1


@pytest.mark.parametrize(("button", "status"), [("approve", "authorized"), ("fail", "declined")])
def test_the_challenge_page_sends_the_shopper_back(merchant, simulator, button, status):
    url = merchant.challenge_url(merchant.authorize("three_d_secure").json())
    assert "50.00 EUR" in requests.get(url, timeout=5).text
    back = requests.post(url, {"outcome": button}, allow_redirects=False, timeout=5)
    assert back.headers["Location"].startswith(f"{RETURN_URL}&")
    if merchant.name == "adyen":
        details = dict(parse_qsl(urlsplit(back.headers["Location"]).query))
        merchant.send("payments/details", {"details": details})
    assert simulator.books()[0]["status"] == status
    assert requests.get(url, timeout=5).status_code == 409


def test_a_simulator_needs_no_socket():
    simulator = Simulator("stripe")
    simulator.script("authorize", "reply_lost")
    headers = {"Authorization": f"Bearer {credentials.STRIPE_SECRET_KEY}"}
    request = Request("POST", "/v1/payment_intents", headers, b"amount=500&currency=eur")
    assert simulator.handle(request).network == "reset"
    assert simulator.books()[0]["amount"] == 500


def test_ids_repeat_only_under_a_seed():
    def first_id(seed):
        return Simulator("adyen", seed=seed).plant_charge(100)["id"]

    assert first_id(1) == first_id(1)
    assert first_id(None) != first_id(None)


def test_a_webhook_url_must_be_on_this_machine():
    with pytest.raises(SimulatorError, match="this machine only"):
        Simulator("stripe").set_webhook_url("https://shop.invalid/webhooks")
