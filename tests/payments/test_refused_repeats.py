"""The refusal of a repeated capture or cancel says nothing of a send that is still on its way."""

import pytest

from backoffice.actions.payments import drive
from payments import interventions, store
from payments.door import Result
from payments.models import Operation
from payments.providers import facts
from tests.harness import card, charged, concerns, events, tell
from webhooks import inbox


@pytest.fixture
def held(shop, workers, provider):
    payment = shop.pay(card(provider), capture="manual").json()
    workers.run(0)
    return payment


@pytest.fixture
def refused_repeat(shop, workers, simulator, held):
    """Leaves the first send on its way, its key forgotten, and our own cancel not yet through."""

    def send(action, fault="request_delayed", **body):
        simulator.script(action, fault)
        request = shop.do(action, held, **body)
        simulator.prune_keys()
        simulator.script(action, "refused")
        simulator.script("cancel", "request_dropped", times=None)
        workers.run(3)
        simulator.prune_keys()
        return request

    return send


def close(payment, *, happened):
    call = Operation.objects.get(origin="storefront")
    store.change(
        payment["id"], lambda c: interventions.close_unknown(c, call.id, happened=happened)
    )


@pytest.mark.parametrize("fault", ["request_delayed", "error_completed_later"])
@pytest.mark.parametrize("amount", [10_000, 4_000])
def test_a_first_send_that_captures_however_late_is_answered_201(
    refused_repeat, workers, simulator, fault, amount
):
    capture = refused_repeat("capture", fault, amount=amount)
    workers.run(minutes=5)
    answer = capture.again()
    assert (answer.status_code, answer.json()["capture"]["status"]) == (202, "unknown")

    simulator.release()
    simulator.heal()
    workers.run()
    answer = capture.again()
    assert (answer.status_code, answer.json()["amount_captured"]) == (201, amount)
    assert (charged(simulator), concerns()) == ([amount], [])
    assert events() == ["payment.authorized", "payment.captured"]


def test_a_capture_is_answered_402_once_no_send_of_it_can_take_anything(
    shop, workers, simulator, held
):
    simulator.script("capture", "request_delayed")
    capture = shop.do("capture", held)
    simulator.script("capture", "refused")
    workers.run(3)
    answer = capture.again()
    payment = answer.json()
    assert (answer.status_code, payment["status"]) == (402, "canceled")
    assert (payment["capture"]["status"], payment["failure"]["code"]) == (
        "failed",
        "capture_failed",
    )

    simulator.prune_keys()
    simulator.release()
    workers.run()
    assert (charged(simulator), simulator.holds(), concerns()) == ([], [], [])
    assert events() == ["payment.authorized", "payment.capture_failed", "payment.canceled"]


@pytest.mark.parametrize("provider", ["stripe"])
def test_so_it_is_for_a_capture_that_went_again_under_a_new_key(shop, workers, stripe, held):
    stripe.script("capture", "error_completed_later")
    capture = shop.do("capture", held)
    while Operation.objects.get(kind="capture").stored_errors < 3:
        workers.run(0.25)
    stripe.script("capture", "refused")
    stripe.script("cancel", "request_dropped", times=None)
    workers.run()
    assert Operation.objects.filter(kind="capture", status="failed").count() == 2
    assert capture.again().status_code == 202

    stripe.release()
    workers.run()
    assert (capture.again().status_code, charged(stripe), concerns()) == (201, [10_000], [])


def test_a_capture_that_was_sent_once_keeps_its_hold_when_refused(shop, workers, simulator, held):
    simulator.script("capture", "refused")
    capture = shop.do("capture", held)
    workers.run()
    assert (capture.again().status_code, shop.read(held)["status"]) == (402, "authorized")
    assert len(simulator.holds()) == 1


def test_so_does_one_that_staff_close_on_the_providers_word(shop, workers, simulator, held):
    simulator.script("capture", "request_dropped", times=None)
    capture = shop.do("capture", held)
    workers.run(3)
    assert Operation.objects.get().send_count > 1
    close(held, happened=False)
    workers.run()
    assert (capture.again().status_code, shop.read(held)["status"]) == (402, "authorized")
    assert events()[-1] == "payment.capture_failed"


@pytest.mark.parametrize("action", ["capture", "cancel"])
def test_nothing_else_begins_while_a_capture_is_in_doubt(refused_repeat, shop, held, action):
    refused_repeat("capture")
    refusal = shop.do(action, held)
    assert (refusal.status_code, refusal.json()["code"]) == (409, "invalid_state")
    assert "A capture of this payment is already under way" in refusal.json()["detail"]


def test_staff_are_not_told_that_it_failed(refused_repeat, held):
    refused_repeat("capture")
    assert "not confirmed yet" in drive(held["id"], lambda call: call.kind == "capture")


def test_staff_hear_of_a_hold_that_stays_in_doubt(refused_repeat, workers, settings):
    refused_repeat("capture")
    workers.clock.shift(settings.ESCALATE_AFTER)
    workers.run(1)
    assert concerns() == ["unknown_outcome"]


@pytest.mark.parametrize("provider", ["adyen"])  # Stripe refuses no cancel of a hold.
@pytest.mark.parametrize("first_send_lands", [True, False])
def test_a_cancel_whose_repeat_was_refused_ends_with_the_hold(
    refused_repeat, shop, workers, simulator, held, first_send_lands
):
    cancel = refused_repeat("cancel", "request_delayed" if first_send_lands else "request_dropped")
    assert [cancel.again().status_code, shop.do("cancel", held).status_code] == [202, 202]
    assert shop.do("capture", held).status_code == 409

    simulator.release()
    simulator.heal()
    workers.run()
    answer = cancel.again()
    assert (answer.status_code, answer.json()["failure"]["code"]) == (201, "canceled")
    assert (simulator.holds(), events()) == ([], ["payment.authorized", "payment.canceled"])


def test_staff_hear_if_a_capture_that_they_closed_lands_after_all(shop, workers, simulator, held):
    simulator.script("capture", "request_delayed")
    shop.do("capture", held)
    simulator.script("capture", "request_dropped", times=None)
    workers.run(3)
    close(held, happened=False)
    simulator.release()
    workers.run()
    assert (charged(simulator), concerns()) == ([10_000], ["contradiction"])


@pytest.mark.parametrize("provider", ["adyen"])
def test_the_failure_of_the_first_send_is_no_answer_while_adyen_may_retry_it(
    refused_repeat, workers, adyen, held
):
    capture = refused_repeat("capture")
    adyen.release()
    adyen.fail_capture(held["provider_reference"])
    workers.post_webhook("adyen", adyen.take_webhooks()[-1])
    inbox.process_due()
    assert capture.again().status_code == 202

    workers.run(1)
    adyen.retry_capture(held["provider_reference"])
    workers.run(1)
    assert (capture.again().status_code, charged(adyen)) == (201, [10_000])


def test_nor_is_the_release_of_what_a_partial_capture_would_leave_over(refused_repeat, held):
    capture = refused_repeat("capture", amount=4_000)
    rest = facts.Released(payment_reference=held["provider_reference"], remainder_only=True)
    assert (tell(held, rest), capture.again().status_code) == (Result.EARLY, 202)


@pytest.mark.parametrize("provider", ["adyen"])
def test_a_refund_that_lands_under_a_forgotten_key_is_booked_and_shown_to_staff(
    shop, workers, adyen, held
):
    shop.do("capture", held)
    workers.run(0)
    adyen.script("refund", "request_delayed")
    shop.do("refunds", held, amount=4_000)
    adyen.script("refund", "refused")
    workers.run(3)
    adyen.prune_keys()
    adyen.release()
    workers.run()
    assert (shop.read(held)["amount_refunded"], concerns()) == (4_000, ["contradiction"])
