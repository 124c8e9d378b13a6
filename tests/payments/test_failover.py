"""Every outcome at the first provider against the second, judged by both providers' books."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import timedelta

import pytest

from payments import calls, health, providers, room
from payments.models import Attempt, Note, Pause
from payments.providers.facts import Declined, Failure, FailureCode
from tests.harness import card, charged, concerns, tell

# Each outcome: the card, the fault, whether the next provider is tried, whether it ends charged.
OUTCOMES = {
    "approved": ("good", None, False, True),
    "unreachable": ("good", "down", True, False),
    "soft decline": ("soft_decline", None, True, False),
    "hard decline": ("hard_decline", None, False, False),
    "no funds": ("no_funds", None, False, False),
    "do not retry": ("do_not_retry", None, False, False),
    "3-D Secure": ("3ds", None, False, False),
    "rate limited": ("good", "rate_limited", False, None),
    "bad credentials": ("good", "unauthorized", False, False),
    "request lost": ("good", "request_dropped", False, True),
    "reply lost": ("good", "reply_lost", False, True),
    "decline lost": ("soft_decline", "reply_lost", False, False),
    "502 after": ("good", "bad_gateway_after", False, True),
    "500 before": ("good", "error_before", False, False),
    "500 after": ("good", "error_after", False, True),
}


@pytest.fixture
def other(provider):
    return "adyen" if provider == "stripe" else "stripe"


@pytest.mark.parametrize("at_first", OUTCOMES)
def test_every_outcome_against_every_other(
    shop, workers, simulators, provider, other, at_first, monkeypatch
):
    monkeypatch.setattr(health, "SILENCES_TO_AVOID", 1000)
    first, second = simulators[provider], simulators[other]
    first_card, first_fault, moves_on, first_charges = OUTCOMES[at_first]
    # What would happen at the second provider makes no difference unless it is called.
    answers = {}
    for at_second in OUTCOMES if moves_on else ["approved"]:
        second_card, second_fault, _, _ = OUTCOMES[at_second]
        with ExitStack() as faults:
            faults.enter_context(suffering(first, first_fault, at_second))
            faults.enter_context(suffering(second, second_fault, at_second))
            methods = card(provider, first_card), card(other, second_card)
            answers[at_second] = shop.pay(*methods, reference=at_second)
    workers.run(12)

    for at_second, answer in answers.items():
        books = len(first.charges(at_second)), len(second.charges(at_second))
        expected = OUTCOMES[at_second][3] if moves_on else first_charges
        assert sum(books) <= 1
        assert expected is None or books == ((0, expected) if moves_on else (expected, 0))
        assert (answer.again().status_code == 201) == bool(sum(books))
    assert moves_on or second.requests() == []
    assert (first.holds(), second.holds(), concerns()) == ([], [], [])


def suffering(simulator, fault, order):
    if fault == "down":
        return simulator.down()
    if fault:
        simulator.script("authorize", fault, order=order)
    return nullcontext()


def test_the_second_is_never_called_while_the_first_is_unknown(
    shop, workers, simulators, provider, other
):
    simulators[provider].script("any", "reply_lost", None)
    first = shop.pay(card(provider), card(other))
    for _ in range(8):
        workers.run(3, webhooks=False)
        assert first.again().json()["status"] == "unknown"
    assert simulators[other].requests() == []


def test_a_late_approval_after_the_second_has_won_is_voided(
    shop, workers, simulators, provider, other
):
    payment = shop.pay(card(provider, "soft_decline"), card(other)).json()
    simulators[provider].approve_late("order-1")
    workers.run()

    assert (charged(simulators[provider]), simulators[provider].holds()) == ([], [])
    assert (charged(simulators[other]), shop.read(payment)["provider"]) == ([10_000], other)
    assert Note.objects.get().text.startswith(f"Moved on from {provider}, which took no money")


def test_a_provider_that_cannot_take_the_amount_is_passed_over(shop, stripe):
    payment = shop.pay(card("stripe"), card("adyen"), currency="UGX").json()
    assert (payment["provider"], stripe.requests()) == ("adyen", [])
    assert "UGX" in Note.objects.get().text


def test_a_paused_provider_gets_no_new_payments_but_finishes_its_own(shop, workers, stripe):
    stripe.script("authorize", "reply_lost")
    open_before = shop.pay(reference="before")
    health.pause("stripe", reason="An incident", actor="finance")

    assert shop.pay(card("stripe"), card("adyen")).json()["provider"] == "adyen"
    refused = shop.pay(reference="only-stripe")
    assert (refused.status_code, refused.json()["code"]) == (503, "paused")
    workers.run()
    assert open_before.again().status_code == 201

    health.resume("stripe")
    assert refused.again().status_code == 201


def test_pausing_everything_stops_new_requests_but_not_replays(shop, stripe):
    first = shop.pay()
    health.pause(Pause.EVERYTHING, reason="Restoring a backup", actor="operations")

    assert shop.pay(reference="order-2").json()["code"] == "paused"
    assert shop.do("refunds", first.json()).json()["code"] == "paused"
    assert (first.again().content, len(stripe.requests())) == (first.content, 2)


def test_a_silent_provider_is_passed_over_only_where_there_is_a_choice(shop, stripe, clock):
    both = card("stripe"), card("adyen")
    stripe.script("authorize", "request_dropped", 6)
    chosen = [shop.pay(*both, reference=f"order-{n}").json()["provider"] for n in range(7)]
    assert chosen == ["stripe"] * 5 + ["adyen"] * 2
    assert shop.pay(reference="no-choice").json()["provider"] == "stripe"

    clock.shift(timedelta(minutes=2))
    assert shop.pay(*both, reference="recovered").json()["provider"] == "stripe"


@contextmanager
def another_thread_asks_for_room(provider):
    with ThreadPoolExecutor(1) as thread:
        scope = room.giving_back()
        thread.submit(scope.__enter__)
        try:
            yield thread.submit(room.take, provider).result()
        finally:
            thread.submit(scope.__exit__, None, None, None)


def test_a_payment_that_was_let_in_keeps_its_room_until_it_is_done(
    shop, stripe, settings, monkeypatch
):
    settings.WEB_THREADS = 3
    make, others_got_in = calls.make, []

    def make_in_a_crowd(call):
        with another_thread_asks_for_room("stripe") as got_in:
            others_got_in.append(got_in)
            return make(call)

    monkeypatch.setattr(calls, "make", make_in_a_crowd)
    assert (shop.pay().status_code, charged(stripe)) == (201, [10_000])
    assert others_got_in == [False, False]
    with another_thread_asks_for_room("stripe") as got_in:
        assert got_in


def test_a_provider_cannot_take_more_than_its_share_of_threads(shop, settings):
    settings.WEB_THREADS = 3
    with another_thread_asks_for_room("stripe"):
        busy = shop.pay()
        assert (busy.status_code, busy.json()["code"]) == (429, "provider_busy")
        assert not Attempt.objects.exists()
        assert shop.pay(card("stripe"), card("adyen"), reference="b").json()["provider"] == "adyen"
    assert busy.again().status_code == 201


@pytest.mark.parametrize(
    ("behaviour", "webhook_allows", "charges"),
    [("do_not_retry", True, []), ("soft_decline", False, [10_000])],
)
def test_the_reply_decides_on_failover_even_if_a_vaguer_webhook_comes_first(
    shop, stripe, monkeypatch, behaviour, webhook_allows, charges
):
    adapter = providers.named("adyen")
    send = adapter.send

    def send_and_be_overtaken(*args, subject, **kwargs):
        failure = Failure(FailureCode.CARD_DECLINED)
        vague = Declined(
            attempt_id=subject.attempt_id, failure=failure, may_fail_over=webhook_allows
        )
        tell({"id": Attempt.objects.get().payment_id, "provider": "adyen"}, vague)
        return send(*args, subject=subject, **kwargs)

    monkeypatch.setattr(adapter, "send", send_and_be_overtaken)
    shop.pay(card("adyen", behaviour), card("stripe"))
    assert charged(stripe) == charges
