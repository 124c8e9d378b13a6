import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from payments.models import Storefront
from reconciliation import mismatches
from tests.harness import Shop, card
from webhooks import deliveries, feed


def scrape(token="second"):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {token}"})


def scraped():
    families = text_string_to_metric_families(scrape().text)
    return {
        (sample.name.removeprefix("chargeonce_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.parametrize(("tokens", "given"), [([], ""), ([""], ""), (["first"], "é")])
def test_metrics_are_closed_without_the_token(db, settings, tokens, given):
    settings.METRICS_TOKENS = tokens
    assert scrape(given).status_code == 401


def test_metrics_show_what_the_example_alerts_look_for(shop, workers, stripe, settings):
    settings.METRICS_TOKENS = ["first", "second"]
    shop.pay(card("stripe", "no_funds"), reference="late")
    stripe.approve_late("late")
    stripe.dashboard_capture("late")
    workers.run(0)
    mismatches.take_in_concerns()
    stripe.script("authorize", "reply_lost")
    shop.pay()
    workers.clock.shift(timedelta(minutes=2))

    figures = scraped()
    assert figures["unknown_outcomes", "authorization"] == 1
    assert 120 <= figures["oldest_unknown_seconds", "authorization"] < 150
    assert 110 <= figures["backlog_age_seconds", "payments"] < 150
    assert figures["provider_calls", "no_answer", "stripe"] == 1
    assert figures["provider_latency_seconds", "stripe", "0.99"] < 10
    assert figures["open_mismatches", "late_capture"] == 1

    rules = (Path(__file__).parents[2] / "docs/alerts.yml").read_text()
    assert set(re.findall(r"chargeonce_(\w+)", rules)) <= {name for name, *_ in figures}


def test_a_failing_endpoint_shows_until_its_url_is_removed(workers, settings):
    settings.METRICS_TOKENS = ["second"]
    shop = Shop(webhook_url=settings.PUBLIC_URL)  # Which refuses connections.
    shop.pay()
    feed.publish_all()
    workers.clock.shift(timedelta(hours=2))
    for parcel in deliveries.claim(shop.storefront.pk, 1):
        deliveries.send(parcel)
    assert scraped()["backlog_age_seconds", "deliveries"] == 0
    assert 7200 <= scraped()["oldest_undelivered_seconds",] < 7230

    Storefront.objects.update(webhook_url="")
    workers.clock.shift(timedelta(hours=2))
    assert scraped()["backlog_age_seconds", "deliveries"] == 0
    assert scraped()["oldest_undelivered_seconds",] == 0


def test_a_refused_key_is_not_counted_with_declines(shop, stripe, settings):
    settings.METRICS_TOKENS = ["second"]
    shop.pay(card("stripe", "no_funds"))
    stripe.script("authorize", "unauthorized")
    shop.pay()
    figures = scraped()
    assert figures["provider_calls", "401", "stripe"] == 1
    assert figures["provider_calls", "402", "stripe"] == 1
