import threading
import time

import pytest
from django.db import DatabaseError, OperationalError
from django.test import Client

from sandbox.stack.processes import wait_for
from tests.harness import at_once
from webhooks import inbox, nudges, views
from webhooks.models import WebhookEvent


def post(body, headers, path="/webhooks/stripe"):
    return Client(enforce_csrf_checks=True).post(path, body, "application/json", headers=headers)


@pytest.fixture
def webhook(transactional_db, stripe):
    stripe.plant_charge(500)
    return stripe.take_webhooks()[0]


def assert_refused(response, status, cause):
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]
    assert not WebhookEvent.objects.exists()


@pytest.mark.parametrize("path", ["/webhooks/stripe", "/webhooks/stripe/"])
def test_a_webhook_is_stored_with_or_without_a_trailing_slash(webhook, path):
    assert post(*webhook, path).status_code == 200
    event = WebhookEvent.objects.get()
    assert (event.provider, event.status) == ("stripe", "received")
    assert event.event_id.encode() in webhook[0]


def test_ten_copies_at_once_are_all_accepted_and_stored_once(webhook):
    answers = at_once(*[lambda: post(*webhook)] * 10)
    assert {answer.status_code for answer in answers} == {200}
    assert inbox.process_due() == 1
    assert post(*webhook).status_code == 200
    assert (inbox.process_due(), WebhookEvent.objects.count()) == (0, 1)


def test_a_forged_webhook_is_refused(transactional_db, stripe):
    charge = stripe.plant_charge(500)
    stripe.take_webhooks()
    stripe.forge_webhook(charge["id"])
    assert_refused(post(*stripe.take_webhooks()[0]), 400, "signature does not match")


def test_a_webhook_changed_after_signing_is_refused(webhook):
    body, headers = webhook
    assert_refused(post(body.replace(b"500", b"900"), headers), 400, "signature does not match")


def test_an_unsigned_webhook_is_refused(webhook):
    assert_refused(post(webhook[0], {}), 400, "Stripe-Signature")


def test_a_stale_signature_is_refused(webhook, clock):
    clock.shift(301)
    assert_refused(post(*webhook), 400, "over 300 seconds")


def test_an_oversized_webhook_is_refused(webhook):
    assert_refused(post(b" " * (views.MAX_WEBHOOK_BYTES + 1), webhook[1]), 413, "1,048,576 bytes")


def test_only_a_post_to_a_configured_provider_is_a_webhook(webhook):
    assert_refused(post(*webhook, "/webhooks/paypal"), 404, "No provider")
    assert_refused(Client().get("/webhooks/stripe"), 405, "GET")


def test_a_webhook_that_cannot_be_stored_is_not_acknowledged(webhook, monkeypatch):
    def away(*args):
        raise OperationalError

    monkeypatch.setattr(inbox, "receive", away)
    assert_refused(post(*webhook), 503, "again")


def test_the_database_refuses_to_change_or_delete_a_webhook(webhook):
    post(*webhook)
    with pytest.raises(DatabaseError, match="Cannot update"):
        WebhookEvent.objects.update(body="{}")
    with pytest.raises(DatabaseError, match="Cannot delete"):
        WebhookEvent.objects.all().delete()


def test_nudges_never_wait_for_the_broker_and_end_in_one_more_message():
    sends, thawed = [], threading.Event()
    nudge = nudges.Nudge(lambda: (sends.append(time.monotonic()), thawed.wait()))
    nudge()
    assert wait_for(lambda: sends, 5)
    for _ in range(1000):
        nudge()
    thawed.set()
    assert wait_for(lambda: len(sends) == 2, 5)
    time.sleep(2 * nudges.INTERVAL_SECONDS)
    first, second = sends
    assert second - first >= nudges.INTERVAL_SECONDS


def test_a_broker_that_is_away_is_tried_again_and_logged_once(caplog):
    tries = []

    def refused():
        tries.append(1)
        raise ConnectionRefusedError

    nudge = nudges.Nudge(refused)
    assert wait_for(lambda: nudge() or len(tries) >= 3, 5)
    assert caplog.text.count("Redis is away") == 1
