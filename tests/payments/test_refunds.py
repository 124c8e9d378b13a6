from datetime import timedelta
from functools import partial

import pytest

from payments import providers
from tests.harness import at_once, card, concerns, events


def refunded(simulator):
    [entry] = simulator.books()
    return [refund["amount"] for refund in entry["refunds"] if refund["status"] != "failed"]


def test_parts_and_then_the_rest(shop, workers, simulator, paid):
    part = shop.do("refunds", paid, amount=3_000, reference="return-1")
    workers.run(0)
    assert (part.again().status_code, shop.read(paid)["status"]) == (201, "captured")
    assert part.again().json() | {"id": 0, "created_at": 0} == {
        "id": 0,
        "payment": paid["id"],
        "reference": "return-1",
        "amount": 3_000,
        "currency": "EUR",
        "status": "succeeded",
        "failure": None,
        "created_at": 0,
    }

    shop.do("refunds", paid)
    workers.run(0)
    assert (shop.read(paid)["status"], refunded(simulator)) == ("refunded", [3_000, 7_000])
    assert events()[2:] == ["refund.succeeded", "refund.succeeded", "payment.refunded"]
    assert shop.do("refunds", paid, amount=1).json()["code"] == "invalid_state"


@pytest.mark.parametrize("fault", [None, "reply_lost"])
def test_parallel_refunds_of_60_and_60_on_100_send_one(shop, workers, simulator, paid, fault):
    if fault:
        simulator.script("refund", fault)
    answers = at_once(*[partial(shop.do, "refunds", paid, amount=6_000)] * 2)
    assert max(answer.status_code for answer in answers) == 422
    assert shop.do("refunds", paid, amount=6_000).json()["refundable"] == 4_000
    assert len(simulator.requests("refund")) == 1

    workers.run()
    assert sorted(answer.again().status_code for answer in answers) == [201, 422]
    assert refunded(simulator) == [6_000]


def test_two_equal_refunds_under_two_keys_are_two(shop, workers, simulator, paid):
    at_once(*[partial(shop.do, "refunds", paid, amount=1_000)] * 2)
    workers.run()
    assert (refunded(simulator), shop.read(paid)["amount_refunded"]) == ([1_000, 1_000], 2_000)


def test_one_key_many_times_at_once_is_one_refund(shop, workers, simulator, paid):
    answers = at_once(*[partial(shop.do, "refunds", paid, "k", amount=6_000)] * 8)
    assert 422 not in {answer.status_code for answer in answers}
    assert refunded(simulator) == [6_000]


def test_a_refund_reference_is_taken_until_that_refund_fails(shop, workers, simulator, paid):
    simulator.script("refund", "refused")
    refused = shop.do("refunds", paid, amount=1_000, reference="return-1")
    workers.run()
    assert (refused.again().status_code, refused.again().json()["status"]) == (402, "failed")

    second = shop.do("refunds", paid, amount=1_000, reference="return-1").json()
    third = shop.do("refunds", paid, amount=1_000, reference="return-1").json()
    assert (third["code"], third["refund"]) == ("reference_in_use", second["id"])
    assert refunded(simulator) == [1_000]


@pytest.mark.parametrize(
    "fault", ["request_dropped", "reply_lost", "bad_gateway_after", "error_after", "rate_limited"]
)
def test_a_refund_with_no_answer_is_paid_once(shop, workers, simulator, paid, fault):
    simulator.script("refund", fault)
    first = shop.do("refunds", paid, amount=3_000)
    assert first.status_code == 202

    workers.run(webhooks=paid["provider"] == "adyen")
    assert (first.again().status_code, refunded(simulator)) == (201, [3_000])


def test_not_finding_a_refund_never_means_that_it_failed(shop, workers, simulator, paid):
    simulator.script("refund", "error_completed_later")
    first = shop.do("refunds", paid)
    workers.run(2)
    workers.clock.shift(timedelta(hours=2))
    workers.run()
    assert (first.again().json()["status"], concerns()) == ("unknown", ["unknown_outcome"])
    assert shop.do("refunds", paid).status_code == 422

    simulator.release()
    workers.run()
    assert (first.again().status_code, refunded(simulator)) == (201, [10_000])


def test_no_refund_is_resent_once_the_provider_may_have_forgotten_its_key(
    shop, workers, simulator, paid
):
    simulator.script("refund", "reply_lost")
    simulator.script("lookup", "bad_gateway_before", None)
    shop.do("refunds", paid, amount=3_000)
    workers.clock.shift(providers.named(paid["provider"]).resend_window)
    simulator.prune_keys()
    workers.run(days=2, webhooks=False)

    assert refunded(simulator) == [3_000]


def test_a_webhook_that_beats_the_reply_books_the_refund_once(
    shop, workers, simulator, paid, monkeypatch
):
    adapter = providers.named(paid["provider"])
    send = adapter.send

    def send_and_be_overtaken(*args, **kwargs):
        reply = send(*args, **kwargs)
        workers.take_in_webhooks()
        return reply

    monkeypatch.setattr(adapter, "send", send_and_be_overtaken)
    assert shop.do("refunds", paid, amount=3_000).status_code == 201
    assert len(shop.refunds(paid)) == 1

    simulator.dashboard_refund("order-1", 3_000)
    workers.run()
    assert [refund["amount"] for refund in shop.refunds(paid)] == [3_000, 3_000]
    assert shop.read(paid)["amount_refunded"] == 6_000


def test_a_refund_that_fails_weeks_later_can_be_made_again(shop, workers, stripe):
    paid = shop.pay().json()
    shop.do("refunds", paid)
    workers.run(days=20)
    stripe.fail_refund("order-1")
    workers.run()

    assert (shop.read(paid)["status"], shop.read(paid)["amount_refunded"]) == ("captured", 0)
    assert (shop.refunds(paid)[0]["status"], concerns()) == ("failed", ["refund_failed"])
    assert (events()[-1], events().count("payment.captured")) == ("refund.failed", 1)
    assert (shop.do("refunds", paid).status_code, refunded(stripe)) == (201, [10_000])


def test_a_failed_refund_that_the_provider_may_retry_stays_reserved(shop, workers, adyen):
    paid = shop.pay(card("adyen")).json()
    workers.run(0)
    shop.do("refunds", paid)
    workers.run(1)
    adyen.fail_refund("order-1")
    workers.run(days=2)

    assert (shop.refunds(paid)[0]["status"], concerns()) == ("unknown", ["refund_failed"])
    assert shop.do("refunds", paid).status_code == 422
    adyen.retry_refund("order-1")
    workers.run(0)
    assert (shop.read(paid)["status"], len(adyen.requests("refund"))) == ("refunded", 1)


def test_a_dispute_blocks_refunds_until_it_is_won(shop, workers, simulator, paid):
    simulator.open_dispute("order-1")
    workers.run(1)
    assert (shop.read(paid)["status"], shop.read(paid)["amount_disputed"]) == ("captured", 10_000)
    assert shop.do("refunds", paid).json()["code"] == "invalid_state"

    simulator.close_dispute("order-1", won=True)
    workers.run(1)
    assert (shop.read(paid)["amount_disputed"], events()[-1]) == (0, "dispute.closed")
    shop.do("refunds", paid)
    assert refunded(simulator) == [10_000]


def test_a_lost_dispute_is_not_refunded_on_top(shop, workers, simulator, paid):
    simulator.open_dispute("order-1", 4_000)
    workers.run(1)
    simulator.close_dispute("order-1", won=False)
    workers.run(1)
    assert shop.do("refunds", paid, amount=6_001).json()["refundable"] == 6_000


def test_a_dispute_after_a_refund_is_recorded_and_flagged(shop, workers, simulator, paid):
    shop.do("refunds", paid, amount=3_000)
    simulator.open_dispute("order-1")
    workers.run()
    assert (shop.read(paid)["amount_disputed"], concerns()) == (10_000, ["refund_and_dispute"])
