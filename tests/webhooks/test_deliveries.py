import socket
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import connection
from django.utils import timezone
from standardwebhooks import Webhook

from payments.models import Concern, Storefront
from sandbox.stack.ports import LOOPBACK, http_url
from sandbox.stack.processes import wait_for
from tests.harness import Shop, at_once
from tests.webhooks.listener import Listener
from webhooks import deliveries, endpoints, feed, tasks
from webhooks.models import Delivery, DeliveryTry


@pytest.fixture
def shop(transactional_db, stripe, listener):
    """With one event to be delivered."""
    shop = Shop(webhook_url=listener.url)
    shop.pay(capture="manual", metadata={"note": "crème brûlée"})
    feed.publish_all()
    return shop


@pytest.fixture
def impatient(settings):
    settings.DELIVERY_TIMEOUT = timedelta(seconds=0.3)


def deliver():
    feed.publish_all()
    for storefront_id in deliveries.storefronts_due():
        for parcel in deliveries.claim(storefront_id, 1):
            deliveries.send(parcel)


def statuses():
    return list(Delivery.objects.order_by("pk").values_list("status", flat=True))


def test_a_delivery_is_the_feeds_event_signed_with_the_storefronts_secret(shop, listener, clock):
    deliver()
    clock.shift(60)
    deliver()
    [post] = listener.posts
    event = Webhook(shop.storefront.webhook_secret).verify(post.body, post.headers)
    assert shop.get("/v1/events").json()["results"] == [event]
    assert (listener.event_ids(), statuses()) == ([event["id"]], ["delivered"])
    made = DeliveryTry.objects.get()
    assert (made.url, made.status, made.reply_excerpt) == (listener.url, 200, "thanks")


def test_a_login_in_the_url_is_sent_but_not_logged(shop, listener):
    Storefront.objects.update(webhook_url=listener.url.replace("//", "//shop:hush@") + "?é=1#top")
    deliver()
    [post] = listener.posts
    assert (post.path, post.headers["Authorization"]) == ("/hook?%C3%A9=1", "Basic c2hvcDpodXNo")
    assert "hush" not in DeliveryTry.objects.get().url


def test_a_failing_endpoint_is_retried_for_three_days_and_then_staff_are_told(
    shop, listener, clock
):
    listener.status = 500
    while due_at := Delivery.objects.get().due_at:
        assert not Concern.objects.exists()
        clock.shift(due_at - timezone.now() + timedelta(milliseconds=1))
        deliver()
    times = list(DeliveryTry.objects.order_by("pk").values_list("started_at", flat=True))
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert waits[0] < timedelta(seconds=6) < waits[1] < waits[2]
    assert timedelta(hours=4) < max(waits) < timedelta(hours=6, minutes=1)
    assert abs(times[-1] - times[0] - timedelta(days=3)) < timedelta(minutes=1)
    assert statuses() == ["given_up"]
    assert Concern.objects.get().evidence == {"storefront": shop.storefront.pk}

    listener.status = 204
    assert deliveries.resend(Delivery.objects.all()) == 1
    deliver()
    assert statuses() == ["delivered"]
    assert len(set(listener.event_ids())) == 1


def test_a_dead_endpoint_is_logged_and_its_replacement_gets_the_retry(shop, listener, clock):
    with socket.socket() as nobody:
        nobody.bind((LOOPBACK, 0))
        Storefront.objects.update(webhook_url=http_url(nobody.getsockname()[1]))
        deliver()
    made = DeliveryTry.objects.get()
    assert (made.status, statuses()) == (None, ["pending"])
    assert "refused" in made.error
    Storefront.objects.update(webhook_url=listener.url)
    clock.shift(deliveries.FIRST_WAIT)
    deliver()
    assert statuses() == ["delivered"]


def test_a_url_that_cannot_be_used_is_a_logged_failure(shop, listener):
    Storefront.objects.update(webhook_url=listener.url.replace("http", "ftp"))
    deliver()
    assert "https://" in DeliveryTry.objects.get().error
    assert (statuses(), listener.posts) == (["pending"], [])


def test_deliveries_wait_while_a_storefront_has_no_url(shop):
    Storefront.objects.update(webhook_url="")
    assert deliveries.storefronts_due() == deliveries.claim(shop.storefront.pk, 1) == []


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(shop, listener, status):
    listener.status = status
    deliver()
    made = DeliveryTry.objects.get()
    assert (made.status, made.error) == (status, "Redirects are not followed.")
    assert ([post.path for post in listener.posts], statuses()) == (["/hook"], ["pending"])


@pytest.mark.parametrize("behaviour", ["hang", "drip"])
def test_a_slow_endpoint_is_cut_off_and_the_rest_of_the_parcel_is_handed_back(
    shop, listener, impatient, behaviour
):
    listener.behaviour = behaviour
    shop.pay(reference="order-2", capture="manual")
    deliver()
    made = DeliveryTry.objects.get()
    assert "timed out" in made.error
    assert 290 <= made.duration_ms < 3000
    listener.behaviour = "answer"
    deliver()
    assert statuses() == ["pending", "delivered"]


def test_an_endless_binary_reply_is_cut_short_and_its_status_counts(shop, listener):
    listener.behaviour, listener.reply = "flood", b"\0\xff<script>"
    deliver()
    excerpt = DeliveryTry.objects.get().reply_excerpt
    assert "<script>" in excerpt
    assert len(excerpt) <= endpoints.EXCERPT_LENGTH
    assert statuses() == ["delivered"]


def test_no_database_connection_is_held_during_the_call(shop, monkeypatch):
    held, post = [], endpoints.post

    def watched(*args, **kwargs):
        held.append(connection.connection)
        return post(*args, **kwargs)

    monkeypatch.setattr(endpoints, "post", watched)
    deliver()
    assert held == [None]


def test_a_parcel_takes_three_statements(shop, django_assert_num_queries):
    shop.pay(reference="order-2")
    feed.publish_all()
    with django_assert_num_queries(3):
        deliveries.send(*deliveries.claim(shop.storefront.pk, 1))
    assert statuses() == ["delivered"] * 3


def test_workers_side_by_side_send_each_event_once(shop, listener, monkeypatch):
    monkeypatch.setattr(deliveries, "PARCEL", 2)
    for number in range(2, 7):
        shop.pay(reference=f"order-{number}")
    feed.publish_all()
    at_once(*[deliver] * 8)
    assert len(listener.posts) == len(set(listener.event_ids())) == 11


def test_what_a_dead_worker_had_claimed_is_sent_when_its_lease_ends(shop, listener, clock):
    [parcel] = deliveries.claim(shop.storefront.pk, 1)
    deliver()
    assert listener.posts == []
    clock.shift(parcel.leased_until - timezone.now())
    deliver()
    assert statuses() == ["delivered"]

    deliveries.send(parcel)  # It was only frozen.
    assert (len(listener.posts), statuses()) == (1, ["delivered"])


def test_a_hanging_endpoint_delays_neither_payments_nor_other_storefronts(shop, listener):
    listener.behaviour = "hang"
    for number in range(2, 2 + deliveries.LANE_WIDTH):
        shop.pay(reference=f"order-{number}")
    tasks.deliver()
    assert wait_for(lambda: len(listener.posts) == deliveries.LANE_WIDTH, 5)

    healthy = Listener()
    try:
        assert Shop("other", webhook_url=healthy.url).pay().status_code == 201
        tasks.deliver()
        assert wait_for(lambda: statuses().count("delivered") == 2, 5)
        assert DeliveryTry.objects.count() == 2
    finally:
        healthy.close()
        listener.released.set()
    assert wait_for(lambda: not Delivery.objects.filter(status="pending", failures=0).exists(), 5)
