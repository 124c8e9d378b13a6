"""Adyen runs a resent capture or cancel again if it has forgotten the key, and refuses that run."""

import pytest

from tests.harness import card, charged, concerns, events
from webhooks import inbox


@pytest.fixture
def held(shop, workers):
    payment = shop.pay(card("adyen"), capture="manual").json()
    workers.run(0)
    return payment


@pytest.fixture
def run_twice(shop, workers, adyen, held):
    def run(action, **body):
        adyen.script(action, "reply_lost")
        answer = shop.do(action, held, **body)
        adyen.prune_keys()
        workers.run(1, webhooks=False)
        return answer, *adyen.take_webhooks()

    return run


def hear(workers, webhook):
    workers.post_webhook("adyen", webhook)
    inbox.process_due()


@pytest.mark.parametrize("refusal_first", [False, True], ids=["capture first", "refusal first"])
def test_the_refusal_of_the_second_run_does_not_hide_the_first(
    run_twice, workers, adyen, refusal_first
):
    capture, captured, refused = run_twice("capture", amount=4_000)
    for webhook in (refused, captured) if refusal_first else (captured, refused):
        hear(workers, webhook)
    answer = capture.again()
    assert (answer.status_code, answer.json()["amount_captured"]) == (201, 4_000)
    assert (charged(adyen), concerns()) == ([4_000], [])
    assert events() == ["payment.authorized", "payment.captured"]


@pytest.mark.parametrize("action", ["capture", "cancel"])
def test_the_refusal_alone_is_no_answer(run_twice, workers, action):
    request, done, refused = run_twice(action)
    hear(workers, refused)
    assert request.again().status_code == 202
    hear(workers, done)
    assert request.again().status_code == 201


def test_nor_is_the_refusal_of_a_cancel_that_went_again_under_a_new_key(shop, workers, adyen, held):
    adyen.script("cancel", "error_after")
    cancel = shop.do("cancel", held)
    workers.run(12, webhooks=False)
    done, refused = adyen.take_webhooks()
    hear(workers, refused)
    assert cancel.again().status_code == 202
    hear(workers, done)
    assert cancel.again().status_code == 201


def test_a_capture_that_was_sent_once_is_refused_for_a_hold_that_is_gone(
    shop, workers, adyen, held
):
    adyen.dashboard_cancel(held["provider_reference"])
    adyen.take_webhooks()
    capture = shop.do("capture", held)
    workers.run(0)
    assert (capture.again().status_code, charged(adyen)) == (402, [])


@pytest.mark.parametrize("release", ["dashboard_cancel", "expire_hold"])
def test_a_resent_capture_is_refused_once_the_hold_is_known_to_be_released(
    shop, workers, adyen, held, release
):
    getattr(adyen, release)(held["provider_reference"])
    adyen.script("capture", "request_dropped")
    capture = shop.do("capture", held)
    workers.run(1, webhooks=False)
    workers.run(1)
    assert (capture.again().status_code, shop.read(held)["status"]) == (402, "canceled")
    assert (charged(adyen), concerns()) == ([], [])


@pytest.mark.parametrize("release", ["dashboard_cancel", "expire_hold"])
def test_a_resent_partial_capture_of_a_released_hold_goes_to_staff(
    shop, workers, adyen, held, release
):
    """The same webhooks would come if its first send had captured, and released the rest."""
    getattr(adyen, release)(held["provider_reference"])
    adyen.script("capture", "request_dropped")
    capture = shop.do("capture", held, amount=4000)
    workers.run(1, webhooks=False)
    workers.run(days=2)
    assert (capture.again().status_code, charged(adyen)) == (202, [])
    assert "unknown_outcome" in concerns()
