"""POST /v1/payments when nothing goes wrong at the provider."""

from functools import partial

import pytest

from payments.models import Payment
from tests.harness import Shop, at_once, card, charged, concerns, events, order


def test_a_card_is_authorized_then_captured(shop, stripe):
    response = shop.pay(metadata={"cart": [1, 2]})
    payment = response.json()

    assert response.status_code == 201
    assert payment == shop.read(payment)
    assert payment | {"id": 0, "created_at": 0, "captured_at": 0, "version": 0} == {
        "id": 0,
        "reference": "order-1",
        "status": "captured",
        "amount": 10_000,
        "currency": "EUR",
        "amount_captured": 10_000,
        "amount_refunded": 0,
        "amount_disputed": 0,
        "capture": {"mode": "automatic", "status": "succeeded"},
        "provider": "stripe",
        "provider_reference": stripe.charges()[0]["id"],
        "payment_method": {"brand": "visa", "last4": "4242", "token": None, "customer": None},
        "next_action": None,
        "failure": None,
        "livemode": False,
        "version": 0,
        "metadata": {"cart": [1, 2]},
        "created_at": 0,
        "captured_at": 0,
    }
    assert [request["kind"] for request in stripe.requests()] == ["authorize", "capture"]
    assert charged(stripe) == [10_000]


def test_a_plain_payment_leaves_two_events_and_no_work(shop, workers, simulator, provider):
    first = shop.pay(card(provider))
    workers.run()

    assert first.again().status_code == 201
    assert events() == ["payment.authorized", "payment.captured"]
    assert (Payment.objects.get().due_at, concerns()) == (None, [])
    assert len(simulator.requests()) == 2


def test_a_capture_that_is_only_queued_is_not_yet_paid(shop, workers):
    first = shop.pay(card("adyen"))

    assert (first.status_code, first["Retry-After"]) == (202, "1")
    assert (first.json()["status"], first.json()["capture"]["status"]) == ("authorized", "pending")
    assert first.again().status_code == 202


def test_a_final_answer_is_replayed_byte_for_byte_whatever_happens_later(shop, stripe):
    first = shop.pay()
    shop.do("refunds", first.json())
    second = first.again()

    assert (second.status_code, second.content) == (201, first.content)
    assert second["Idempotent-Replayed"] == "true"
    assert "Idempotent-Replayed" not in first
    assert charged(stripe) == [10_000]


def test_a_key_is_bound_to_meaning_not_spelling(shop):
    first = shop.pay(key="k")
    respelt = (
        b'{ "payment_methods":[{"token":"pm_card_visa", "provider":"stripe"}],\n'
        b'"capture":"automatic", "currency":"eur", "amount":10000, "reference":"order-1"}'
    )
    assert shop.post("/v1/payments/", respelt, "k").content == first.content


def test_a_key_cannot_be_used_for_another_request(shop, stripe):
    payment = shop.pay(key="k").json()

    for other in (shop.pay(key="k", amount=1), shop.do("refunds", payment, key="k")):
        assert (other.status_code, other.json()["code"]) == (422, "idempotency_key_reused")
    assert len(stripe.requests()) == 2


def test_a_new_key_for_a_paid_order_is_pointed_to_its_payment(shop, stripe):
    payment = shop.pay().json()
    same, other = shop.pay(), shop.pay(amount=9_000)

    assert (same.status_code, same["Content-Type"]) == (409, "application/problem+json")
    assert (same.json()["code"], same.json()["payment"]) == ("reference_in_use", payment["id"])
    assert (other.json()["code"], other.json()["payment"]) == ("reference_conflict", payment["id"])
    assert (same.again().content, same.again()["Idempotent-Replayed"]) == (same.content, "true")
    assert charged(stripe) == [10_000]


def test_a_refunded_order_cannot_be_paid_again(shop):
    shop.do("refunds", shop.pay().json())
    assert shop.pay().json()["code"] == "reference_in_use"


def test_after_a_decline_another_card_gets_a_new_provider_key(shop, workers, simulator, provider):
    declined = shop.pay(card(provider, "no_funds"))
    shop.pay(card(provider))
    workers.run()

    assert (declined.status_code, declined.json()["status"]) == (402, "failed")
    assert declined.json()["failure"]["code"] == "insufficient_funds"
    assert len({request["key"] for request in simulator.requests("authorize")}) == 2
    assert charged(simulator) == [10_000]


def test_a_thief_is_not_told_that_the_card_is_known_to_be_stolen(shop, provider):
    failure = shop.pay(card(provider, "hard_decline")).json()["failure"]
    assert failure == {
        "code": "card_declined",
        "message": "The card was declined.",
        "retryable": False,
    }


@pytest.mark.parametrize("keys", [["k"] * 12, [f"k{n}" for n in range(12)]], ids=["one", "many"])
def test_parallel_requests_for_one_order_charge_once(shop, stripe, keys):
    answers = at_once(*(partial(shop.pay, key=key) for key in keys))

    assert {answer.status_code for answer in answers} <= {201, 409}
    assert len({answer.content for answer in answers if answer.status_code == 201}) == 1
    assert len(stripe.books()) == 1
    assert charged(stripe) == [10_000]


def test_storefronts_share_neither_keys_nor_references_nor_payments(shop, stripe):
    other = Shop("other")
    ours, theirs = shop.pay(key="k").json(), other.pay(key="k").json()

    assert charged(stripe) == [10_000, 10_000]
    assert other.get("/v1/payments").json()["results"] == [theirs]
    assert other.get(f"/v1/payments/{ours['id']}").status_code == 404
    assert other.get(f"/v1/payments/{ours['id']}/refunds").status_code == 404
    for action in ("capture", "cancel", "refunds", "continue"):
        assert other.do(action, ours).json()["code"] == "not_found"


def test_lists_page_from_the_newest_and_filter(shop):
    for number in range(5):
        shop.pay(reference=f"order-{number}")
    shop.pay(card("stripe", "no_funds"), reference="order-5")

    page, seen = shop.get("/v1/payments", limit=2, status="captured").json(), []
    while page["next"]:
        seen += page["results"]
        page = shop.get(page["next"]).json()
    seen += page["results"]
    assert [payment["reference"][-1] for payment in seen] == ["4", "3", "2", "1", "0"]
    assert shop.get("/v1/payments", reference="order-3").json()["results"] == [seen[1]]


@pytest.mark.parametrize(
    ("currency", "amount", "at_stripe", "at_adyen"),
    [
        ("USD", 4999, 4999, 4999),
        ("JPY", 5000, 5000, 5000),
        ("KWD", 5120, 5120, 5120),
        ("KWD", 5124, None, 5124),
        ("ISK", 500, 50_000, 50_000),
        ("CLP", 5000, 5000, 500_000),
        ("IDR", 5_000_000, 5_000_000, 50_000),
        ("IDR", 5_000_050, 5_000_050, None),
        ("MGA", 500_000, 5000, 500_000),
        ("MGA", 500_050, None, 500_050),
        ("UGX", 5000, None, 5000),
    ],
)
def test_each_provider_gets_its_own_units_or_nothing(
    shop, workers, simulators, currency, amount, at_stripe, at_adyen
):
    for provider, expected in (("stripe", at_stripe), ("adyen", at_adyen)):
        body = order(card(provider), reference=provider, amount=amount, currency=currency)
        response = shop.post("/v1/payments", body)
        if expected is None:
            assert response.status_code == 400
            assert currency in response.json()["detail"]
            assert simulators[provider].requests() == []
            continue
        workers.run(0)
        shop.do("refunds", response.json())
        workers.run(0)
        [entry] = simulators[provider].books()
        assert (entry["captured"], entry["refunded"]) == (expected, expected)
        payment = shop.read(response.json())
        assert (payment["amount_captured"], payment["amount_refunded"]) == (amount, amount)
