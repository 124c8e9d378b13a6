import random
import time
from functools import partial

import pytest
from django.db import connection, transaction

from payments import store
from payments.models import Event, Storefront
from payments.standing import update
from tests.harness import Shop, at_once
from webhooks import feed
from webhooks.models import Delivery


def announce(payment_id, count=1):
    def add_news(case):
        case.news += [("payment.hold_expiring", None)] * count
        update(case)

    store.change(payment_id, add_news)


def read(shop, **query):
    page = shop.get("/v1/events", **query).json()
    return [event["id"] for event in page["results"]], page["has_more"]


def test_the_feed_is_current_with_no_worker_running(shop):
    payment = shop.pay().json()
    refund = shop.do("refunds", payment, amount=3000).json()
    events = shop.get("/v1/events/").json()["results"]
    assert [event["type"] for event in events] == [
        "payment.authorized",
        "payment.captured",
        "refund.succeeded",
    ]
    assert (events[1]["payment"], events[2]["refund"]) == (payment, refund)
    assert not Delivery.objects.exists()


def test_pages_follow_on_and_say_when_they_end(shop):
    assert read(shop) == ([], False)
    announce(shop.pay().json()["id"], 2)
    ids = list(Event.objects.order_by("serial").values_list("id", flat=True))
    assert read(shop, limit=2) == (ids[:2], True)
    assert read(shop, limit=2, after=ids[1]) == (ids[2:], False)
    assert read(shop, after=ids[3]) == ([], False)


def test_a_backlog_larger_than_one_publication_is_read_to_its_end(shop):
    announce(shop.pay().json()["id"], feed.BATCH + 50)
    seen, more = read(shop, limit=100)
    while more:
        page, more = read(shop, limit=100, after=seen[-1])
        seen += page
    assert seen == list(Event.objects.order_by("serial").values_list("id", flat=True))


def test_a_storefront_can_neither_see_nor_follow_anothers_events(shop):
    shop.pay()
    (theirs, *_), _ = read(shop)
    other = Shop("other")
    assert read(other) == ([], False)
    for after in (theirs, "evt_" + "0" * 28):
        answer = other.get("/v1/events", after=after)
        assert (answer.status_code, answer.json()["code"]) == (404, "not_found")


@pytest.mark.parametrize(
    "query", [{"after": "17"}, {"after": "evt_\0"}, {"limit": 0}, {"limit": 101}, {"since": 1}]
)
def test_a_bad_query_is_refused_by_name(shop, query):
    answer = shop.get("/v1/events", **query)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, *query)


def test_the_feed_needs_a_key_and_is_described(client):
    assert client.get("/v1/events").status_code == 401
    described = client.get("/openapi.json").json()["paths"]["/v1/events"]["get"]
    assert {parameter["name"] for parameter in described["parameters"]} == {"after", "limit"}


def test_an_event_that_commits_late_comes_after_the_cursor(shop):
    slow, quick = (shop.pay(reference=name).json()["id"] for name in ("slow", "quick"))
    with transaction.atomic():
        announce(slow)
        at_once(partial(announce, quick))
        [(seen, _)] = at_once(partial(read, shop))
    late = Event.objects.filter(payment=slow).latest("serial")
    assert late.serial < Event.objects.get(id=seen[-1]).serial
    assert read(shop, after=seen[-1]) == ([late.id], False)


def test_publishing_does_not_hold_up_a_payment(shop):
    shop.pay(reference="first")
    with transaction.atomic():
        feed.publish(shop.storefront.pk)
        [answer] = at_once(shop.pay)
    assert answer.status_code == 201


def test_readers_miss_no_event_while_twenty_writers_commit_out_of_order(shop, listener):
    Storefront.objects.update(webhook_url=listener.url)
    payments = [shop.pay(reference=f"order-{number}").json()["id"] for number in range(20)]
    writing = set(payments)

    def write(number):
        chance = random.Random(number)
        try:
            for _ in range(5):
                with transaction.atomic():
                    announce(payments[number])
                    time.sleep(chance.uniform(0, 0.05))
                connection.close()
        finally:
            writing.remove(payments[number])

    def follow():
        seen, _ = read(shop, limit=1)
        while True:
            last_round = not writing
            page, more = read(shop, limit=7, after=seen[-1])
            seen += page
            if last_round and not more:
                return seen

    def publish():
        while writing:
            feed.publish_all()

    first, second, *_ = at_once(follow, follow, publish, *(partial(write, n) for n in range(20)))
    by_serial = list(Event.objects.order_by("serial").values_list("id", flat=True))
    assert len(by_serial) == Delivery.objects.count() == 140
    assert first == second != by_serial
    assert sorted(first) == sorted(by_serial)
