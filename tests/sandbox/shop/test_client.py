"""The client against answers that a healthy ChargeOnce would not give on request."""

import pytest
import requests
import responses

from sandbox.shop import client
from sandbox.shop.client import ChargeOnce, Refused, Undecided

URL = "http://127.0.0.1/v1/payments"


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(client.time, "sleep", waits.append)
    return waits


@pytest.fixture
def api():
    with responses.RequestsMock() as mock:
        yield mock


def pay(**options):
    return ChargeOnce("http://127.0.0.1", "co_key", **options).pay("key-1", reference="order-1")


def test_it_repeats_the_same_request_until_the_answer_is_final(api, waits):
    api.post(URL, body=requests.ConnectionError())
    api.post(URL, body=requests.ReadTimeout())
    api.post(URL, status=502, body="<html>Bad Gateway</html>")
    api.post(URL, status=429, json={"code": "rate_limited"}, headers={"Retry-After": "7"})
    api.post(URL, status=409, json={"code": "request_in_progress"})
    api.post(URL, status=202, json={"status": "unknown", "next_action": None})
    api.post(URL, status=201, json={"status": "captured"})

    assert pay() == {"status": "captured"}
    assert waits == [1, 1, 1, 7, 1, 1]
    sent = {(call.request.headers["Idempotency-Key"], call.request.body) for call in api.calls}
    assert sent == {("key-1", b'{"reference": "order-1"}')}


def test_running_out_of_patience_is_not_reported_as_a_failed_payment(api):
    api.post(URL, status=202, json={"status": "unknown", "next_action": None})
    with pytest.raises(Undecided):
        pay(patience_seconds=0)


def test_a_payment_for_another_amount_is_never_returned_as_this_orders(api):
    problem = {"code": "reference_conflict", "detail": "Another amount.", "payment": "pay_1"}
    api.post(URL, status=409, json=problem)
    with pytest.raises(Refused, match="reference_conflict"):
        pay()


def test_it_follows_the_feed_across_pages(api):
    events = "http://127.0.0.1/v1/events?limit=100"
    api.get(f"{events}&after=a", json={"results": [{"id": "b"}], "has_more": True})
    api.get(f"{events}&after=b", json={"results": [{"id": "c"}], "has_more": False})
    assert [event["id"] for event in ChargeOnce("http://127.0.0.1", "k").events("a")] == ["b", "c"]
