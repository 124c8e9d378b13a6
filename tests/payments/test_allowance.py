"""Polling stays within Stripe's rate limits, however much is due at once."""

from bisect import bisect_left
from datetime import timedelta
from functools import partial
from unittest.mock import Mock

from django.db import OperationalError
from django.utils import timezone

import config.settings
from payments import polling
from payments.models import Exchange, ProviderState
from tests.harness import at_once, charged


def test_polling_keeps_to_its_rate_across_workers(shop, workers, stripe, settings):
    stripe.script("authorize", "reply_lost", None)
    for number in range(12):
        shop.pay(reference=f"order-{number}")
    workers.clock.shift(timedelta(seconds=3))
    settings.POLLS_PER_SECOND = 1

    assert sum(map(len, at_once(*[lambda: polling.claim("stripe", 16)] * 3))) in (1, 2)
    workers.clock.shift(timedelta(seconds=1))
    assert len(polling.claim("stripe", 16)) == 1


def test_the_first_second_after_an_outage_stays_within_stripes_limit(
    shop, workers, stripe, settings
):
    stripe.script("authorize", "reply_lost", None)
    for number in range(26):
        shop.pay(reference=f"order-{number}")
    workers.clock.move_to(timezone.now() + timedelta(seconds=3), tick=False)
    settings.POLLS_PER_SECOND = config.settings.POLLS_PER_SECOND

    claimed = []
    for _ in range(3):
        claimed += polling.claim("stripe", 100)
        workers.clock.shift(timedelta(seconds=0.5))
    assert len(claimed) == 24


def test_each_page_of_a_lookup_takes_a_turn(shop, workers, stripe, settings):
    stripe.script("authorize", "request_dropped", None)
    for number in range(8):
        shop.pay(reference=f"order-{number}")
    for _ in range(250):  # Other people's, which make three pages to read before the search.
        stripe.plant_charge(100, capture=False)
    workers.clock.shift(timedelta(seconds=3))
    assert workers.poll() == 8  # The resends.
    workers.clock.shift(timedelta(seconds=6))
    settings.POLLS_PER_SECOND = config.settings.POLLS_PER_SECOND

    at_once(*(partial(polling.advance, "stripe", pk) for pk in polling.claim("stripe", 16)))
    reads = sorted(Exchange.objects.filter(method="GET").values_list("started_at", flat=True))
    assert len(reads) == len(stripe.requests("lookup")) == 8 * 4
    second = timedelta(seconds=1)
    assert max(bisect_left(reads, at + second) - before for before, at in enumerate(reads)) <= 25


def test_a_clock_that_ran_ahead_stops_polling_only_briefly(shop, workers, stripe):
    stripe.script("authorize", "reply_lost")
    payment = shop.pay().json()
    ProviderState.objects.create(provider="stripe", polled_until=timezone.now() + timedelta(days=1))
    workers.clock.shift(timedelta(seconds=3))
    assert workers.poll() == 0
    workers.clock.shift(timedelta(seconds=1))
    assert workers.poll() == 1
    assert shop.read(payment)["status"] == "captured"


def test_long_lookups_leave_the_allowance_for_other_payments_alone(shop, workers, stripe):
    stripe.script("authorize", "reply_lost")
    shop.pay()
    workers.clock.shift(timedelta(seconds=3))
    ProviderState.objects.create(provider="stripe", read_until=timezone.now() + timedelta(days=1))
    assert workers.poll() == 1
    assert charged(stripe) == [10_000]


def test_the_lookups_that_storefronts_start_take_turns_too(shop, workers, stripe, settings):
    stripe.script("capture", "request_dropped", None)
    answers = [shop.pay(reference=f"order-{number}") for number in range(3)]
    workers.clock.move_to(timezone.now() + timedelta(seconds=3), tick=False)
    settings.POLLS_PER_SECOND = 1
    settings.PROVIDER_TIMEOUT = timedelta(seconds=0.9)  # Too short to wait for the next turn.

    assert [answer.again().status_code for answer in answers] == [202] * 3
    assert len(stripe.requests("lookup")) == 1


def test_a_lookup_does_not_sleep_in_a_thread_that_new_payments_need(
    shop, workers, stripe, settings, monkeypatch
):
    stripe.script("capture", "request_dropped")
    answer = shop.pay()
    workers.clock.move_to(timezone.now() + timedelta(seconds=3), tick=False)
    queue_ends = timezone.now() + timedelta(seconds=0.5)
    ProviderState.objects.update_or_create(provider="stripe", defaults={"read_until": queue_ends})
    settings.WEB_THREADS = 3
    monkeypatch.setattr("payments.allowance.time.sleep", slept := Mock())

    assert answer.again().status_code == 202
    assert (slept.call_count, stripe.requests("lookup")) == (0, [])
    assert ProviderState.objects.get().read_until == queue_ends


def test_a_lookup_that_loses_the_database_keeps_its_reads(shop, workers, stripe, monkeypatch):
    stripe.script("authorize", "request_dropped", None)
    shop.pay()
    workers.run(0.3)
    real, turns = ProviderState.objects.get_or_create, iter([True, True, False])

    def failing_after_one_read(**lookup):
        if not next(turns):
            raise OperationalError
        return real(**lookup)

    monkeypatch.setattr(ProviderState.objects, "get_or_create", failing_after_one_read)
    workers.clock.shift(timedelta(seconds=6))
    assert workers.poll() == 1
    assert Exchange.objects.filter(method="GET").count() == len(stripe.requests("lookup")) == 1
