import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import stripe
from Adyen.util import is_valid_hmac_notification

from sandbox.simulators import credentials
from tests.sandbox.simulators.merchants import adyen_item

AUTHORIZED = {"stripe": "payment_intent.amount_capturable_updated", "adyen": "AUTHORISATION"}
CAPTURED = {"stripe": "payment_intent.succeeded", "adyen": "CAPTURE"}


@pytest.fixture
def simulator(merchant):
    merchant.simulator.subscribe([AUTHORIZED[merchant.name], CAPTURED[merchant.name]])
    return merchant.simulator


@pytest.fixture
def endpoint(simulator):
    """Collects deliveries, answering with its `statuses` and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        simulator.set_webhook_url(f"http://127.0.0.1:{server.server_port}/")
        yield server
        server.shutdown()


def drain(simulator):
    deadline = time.monotonic() + 10
    while simulator.stats()["webhooks"]["pending"]:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_genuine(body, headers):
    if "Stripe-Signature" not in headers:
        return is_valid_hmac_notification(adyen_item(body), credentials.ADYEN_HMAC_KEY)
    try:
        stripe.Webhook.construct_event(
            body, headers["Stripe-Signature"], credentials.STRIPE_WEBHOOK_SECRET
        )
    except stripe.SignatureVerificationError:
        return False
    return True


@pytest.mark.parametrize(
    ("fault", "deliveries", "distinct"),
    [
        ("webhook_dropped", 0, 0),
        ("webhook_repeated", 3, 1),
        ("webhook_repeated_new_id", 2, 2),
        ("webhook_early", 1, 1),
    ],
)
def test_a_webhook_comes_never_or_several_times(merchant, simulator, fault, deliveries, distinct):
    merchant.authorize("approved", fault)
    taken = simulator.take_webhooks()
    assert (len(taken), len({body for body, _ in taken})) == (deliveries, distinct)
    assert all(is_genuine(*delivery) for delivery in taken)


def test_a_reordered_webhook_is_overtaken_by_the_next(merchant, simulator):
    simulator.script("authorize", "webhook_reordered")
    merchant.authorize()
    simulator.dashboard_capture("order-1")
    names = [merchant.event_name(body) for body, _ in simulator.take_webhooks()]
    assert names == [CAPTURED[merchant.name], AUTHORIZED[merchant.name]]


def test_a_delayed_webhook_comes_once_healed(merchant, simulator):
    simulator.set_chaos(1, {"webhook_delayed": 1}, max_delay=10_000)
    merchant.authorize()
    assert simulator.take_webhooks() == []
    simulator.heal()
    assert len(simulator.take_webhooks()) == 1


def test_a_forgery_fails_the_providers_own_check(merchant, simulator):
    simulator.script("any", "webhook_forged")
    merchant.authorize()
    assert [is_genuine(*delivery) for delivery in simulator.take_webhooks()] == [False, True]


def test_while_a_secret_is_rolled_one_of_several_signatures_matches(at_stripe):
    at_stripe.authorize("approved", "webhook_rolled_secret")
    body, headers = at_stripe.simulator.take_webhooks()[-1]
    assert headers["Stripe-Signature"].count("v1=") == 3
    assert is_genuine(body, headers)


def test_an_early_webhook_is_delivered_before_the_reply(merchant, simulator, endpoint):
    merchant.authorize("approved", "webhook_early")
    assert len(endpoint.received) == 1


def test_delivery_is_retried_until_it_gets_a_2xx(merchant, simulator, endpoint):
    endpoint.statuses += [500, 302]
    merchant.authorize()
    drain(simulator)
    assert len(endpoint.received) == 3
    assert len(set(endpoint.received)) == 1


def test_an_accepted_forgery_is_counted(merchant, simulator, endpoint):
    merchant.authorize("declined")
    simulator.forge_webhook("order-1")
    drain(simulator)
    assert simulator.stats()["webhooks"]["forged_accepted"] == 1


def test_held_webhooks_go_out_when_delivery_resumes(merchant, simulator, endpoint):
    simulator.set_webhook_mode("hold")
    merchant.authorize("approved", "webhook_early")
    assert (endpoint.received, simulator.stats()["webhooks"]["pending"]) == ([], 1)
    simulator.set_webhook_mode("deliver")
    drain(simulator)
    assert len(endpoint.received) == 1
