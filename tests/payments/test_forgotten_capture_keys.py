"""Adyen runs a resent capture again if it has forgotten the key, and refuses the second run."""

import pytest

from tests.harness import card, charged, concerns, events
from webhooks import inbox


@pytest.mark.parametrize("refusal_first", [False, True], ids=["capture first", "refusal first"])
def test_the_refusal_of_the_second_run_does_not_hide_the_first(shop, workers, adyen, refusal_first):
    held = shop.pay(card("adyen"), capture="manual").json()
    workers.run(0)
    adyen.script("capture", "reply_lost")
    capture = shop.do("capture", held, amount=4_000)
    adyen.prune_keys()
    workers.run(1, webhooks=False)
    captured, refused = adyen.take_webhooks()

    for webhook in (refused, captured) if refusal_first else (captured, refused):
        workers.post_webhook("adyen", webhook)
        inbox.process_due()
    answer = capture.again()
    assert (answer.status_code, answer.json()["amount_captured"]) == (201, 4_000)
    assert (charged(adyen), concerns(), events()[-1]) == ([4_000], [], "payment.captured")
