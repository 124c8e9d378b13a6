"""Adyen cannot be asked how a cancel ended, so one that it never answers is made again."""

from tests.harness import card, charged, concerns


def test_a_cancel_with_a_stored_error_still_releases_the_hold(shop, workers, adyen):
    held = shop.pay(card("adyen"), capture="manual").json()
    adyen.script("cancel", "error_before")
    cancel = shop.do("cancel", held)
    assert cancel.status_code == 202

    workers.run(15)
    assert (cancel.again().status_code, shop.read(held)["status"]) == (201, "canceled")
    assert (adyen.holds(), concerns()) == ([], [])


def test_a_void_with_a_stored_error_still_releases_the_hold(shop, workers, adyen):
    adyen.script("capture", "refused")
    adyen.script("cancel", "error_before")
    payment = shop.pay(card("adyen"))

    workers.run(15)
    assert payment.again().status_code == 402
    assert (adyen.holds(), charged(adyen), concerns()) == ([], [], [])


def test_an_unknown_payment_ends_though_the_answer_to_its_cancel_was_lost(shop, workers, adyen):
    adyen.script("authorize", "error_before")
    adyen.script("cancel", "webhook_dropped")
    payment = shop.pay(card("adyen"))

    workers.run(15)
    assert payment.again().status_code == 402
    assert (adyen.books(), concerns()) == ([], [])
