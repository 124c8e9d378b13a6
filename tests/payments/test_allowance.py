"""Polling stays within Stripe's rate limits, however much is due at once."""

from bisect import bisect_left
from datetime import timedelta
from functools import partial

from django.utils import timezone

import config.settings
from payments import polling
from payments.models import Exchange, ProviderState
from tests.harness import at_once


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
    workers.clock.shift(timedelta(seconds=21))
    assert workers.poll() == 1
    assert shop.read(payment)["status"] == "captured"
