"""Bad input gets a 4xx that names the cause, reaches no provider, and leaves its key unused."""

import io

import orjson
import pytest
from django.test import Client
from stdnum import luhn

from payments.card_numbers import holds_card_number
from payments.models import Attempt, Exchange, IdempotencyKey, Payment
from tests.harness import card, order

PAN = "4111111111111111"
APP = {"accept_header": "*/*", "user_agent": "Shop/2"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def saved_in_drop_in(token, provider="adyen"):
    data = {"paymentMethod": {"type": "scheme", "storedPaymentMethodId": token}}
    return {"provider": provider, "data": data, "customer": "shopper-7"}


BAD = [
    (order(amount=49.99), "amount: Must be a whole number"),
    (order(amount=4999.0), "amount: Must be a whole number"),
    (order(amount="4999"), "amount: Must be a whole number"),
    (order(amount=True), "amount: Must be a whole number"),
    (order(amount=0), "amount: Ensure this value is greater"),
    (order(amount=-5), "amount: Ensure this value is greater"),
    (order(amount=2**63), "amount: Ensure this value is less"),
    (order(amount=None), "amount: This field may not be null"),
    (order(currency="EUX"), "currency: Not an ISO 4217"),
    (order(currency="XAU"), "currency: Not an ISO 4217"),
    (order(reference=""), "reference: This field may not be blank"),
    (order(reference=" "), "reference: This field may not be blank"),
    (order(reference=1042), "reference: Must be a string"),
    (order(reference="x" * 256), "reference: Ensure this field has no more than 255"),
    (order(reference="a\0b"), "reference: the NUL character"),
    (order(metadata={"a\0": 1}), "metadata: the NUL character"),
    (order(metadata=nested(20)), "metadata: nested more than 10"),
    (order(metadata={"a": 1e300}), "metadata: the number is too large"),
    (order(metadata={"a": "x" * 9000}), "metadata: Must be at most 8,000"),
    (order(ammount=1), "ammount: Unknown field"),
    (order(capture="later"), "capture: Must be automatic or manual"),
    (order(capture={}), "capture: Must be automatic or manual"),
    (order(off_session="yes"), "off_session: Must be true or false"),
    (order(return_url="javascript:alert(1)"), "return_url: Enter a valid URL"),
    (order(shopper={"email": "nobody"}), "shopper.email: Enter a valid"),
    (order(shopper={"ip": 7}), "shopper.ip: Enter a valid"),
    (order(shopper={"browser": {}}), "shopper.browser.user_agent: This field is required"),
    (order(shopper={"browser": APP | {"language": "nl"}}), "must also give color_depth"),
    (order(shopper={"browser": APP | {"color_depth": "24"}}), "color_depth: Must be a whole"),
    (order(shopper={"browser": APP | {"cookie": "a"}}), "browser.cookie: Unknown field"),
    (order(shopper={"browser": APP | {"user_agent": PAN}}), "user_agent: This looks like a card"),
    (order(payment_methods=[]), "payment_methods: Ensure this field has at least 1"),
    (order(*[card("stripe")] * 6), "payment_methods: Ensure this field has no more than 5"),
    (order("stripe"), "payment_methods[0]: Invalid data"),
    (order({"provider": "stripe"}), "payment_methods[0]: Give either token or data"),
    (order(card("stripe"), {"provider": "acme", "token": "t"}), "payment_methods[1]: provider"),
    (order(card("stripe", number=PAN)), "payment_methods[0].number: Unknown field"),
    (order(card("stripe", token=PAN)), "payment_methods[0]: token: This looks like a card"),
    (order(card("adyen", token=PAN)), "payment_methods[0]: token: This looks like a card"),
    (order(card("stripe", customer=PAN)), "payment_methods[0].customer: This looks like a card"),
    (order({"provider": "adyen", "data": {"number": PAN}}), "data: This looks like a card"),
    (order(saved_in_drop_in(PAN)), "storedPaymentMethodId: This looks like a card"),
    (order(card("stripe"), saved_in_drop_in(f"4415995487234108 {PAN}")), "This looks like a card"),
    (order(saved_in_drop_in(int(PAN))), "storedPaymentMethodId must be a string"),
    (order(saved_in_drop_in(PAN, "stripe")), "Stripe takes a token"),
    (order(metadata={"storedPaymentMethodId": PAN}), "metadata: This looks like a card"),
    (order(metadata={"note": "my card is 4111 1111 1111 1111"}), "metadata: This looks like"),
    (order(metadata={"n": int(PAN)}), "metadata: This looks like a card"),
    (order(**{PAN: 1}), "[card number]: Unknown field"),
    (b"[]", "must be a JSON object"),
    (b"{", "not valid JSON"),
    (b"\xff\xfe", "not valid JSON"),
    (b'{"reference": "\\ud800"}', "not valid JSON"),
    (b'{"amount": NaN}', "not valid JSON"),
    (b"[" * 50_000, "not valid JSON"),
]


def test_each_bad_body_is_named_and_leaves_no_trace(shop, simulators):
    for body, cause in BAD:
        response = shop.post("/v1/payments", body, "k")
        assert (response.status_code, response.json()["code"]) == (400, "invalid_request"), cause
        assert cause in response.json()["detail"]
        assert PAN not in response.text
    assert [simulator.requests() for simulator in simulators.values()] == [[], []]
    assert not IdempotencyKey.objects.exists()
    assert shop.pay(key="k").status_code == 201


def test_an_oversized_body_is_refused(shop):
    response = shop.pay(metadata={"a": "x" * 70_000})
    assert (response.status_code, response.json()["code"]) == (413, "body_too_large")


@pytest.mark.parametrize("key", ["", "k" * 256, "clé"])
def test_a_post_needs_a_usable_idempotency_key(shop, key):
    response = shop.pay(key=key)
    assert response.status_code == 400
    assert "Idempotency-Key" in response.json()["detail"]


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer co_wrong", "Basic YTpi", "Bearer é"])
def test_a_request_needs_a_storefronts_key(shop, header):
    response = Client().get("/v1/payments", headers={"Authorization": header})
    assert (response.status_code, response.json()["code"]) == (401, "unauthorized")


def test_bad_addresses_get_problems_too(shop):
    for path, status in [
        ("/v1/payments/pay_%00", 404),
        ("/v1/paymnets", 404),
        ("/v1/payments?refrence=order-1", 400),
        ("/v1/payments?reference=%00", 400),
        ("/v1/payments?before=x", 400),
        ("/v1/payments?limit=1000", 400),
        ("/v1/payments/x/capture", 405),
    ]:
        response = shop.get(path)
        assert (response.status_code, response.json()["status"]) == (status, status), path


def test_an_amount_that_is_not_read_never_means_all_of_it(shop, stripe):
    path = f"/v1/payments/{shop.pay().json()['id']}/refunds"
    assert shop.post(f"{path}?amount=100").status_code == 400
    assert shop.post(path, {"amount": None}).status_code == 400
    assert shop.post(path, {"amuont": 100}).status_code == 400

    headers = {"Authorization": f"Bearer {shop.api_key}", "Idempotency-Key": "k"}
    chunked = {"wsgi.input": io.BytesIO(orjson.dumps({"amount": 100}))}
    Client().generic("POST", path, headers=headers | {"Transfer-Encoding": "chunked"}, **chunked)
    assert stripe.books()[0]["refunded"] == 100


def test_an_order_reference_may_look_like_a_card_number(shop):
    url = f"https://shop.example/orders/{PAN}"
    assert shop.pay(reference=PAN, metadata={"order": PAN}, return_url=url).status_code == 201


@pytest.mark.parametrize("in_data", [False, True])
@pytest.mark.parametrize("token", ["8415995487234109", "4415995487234108"])
def test_a_token_at_adyen_may_pass_a_cards_checksum(shop, adyen, token, in_data):
    assert luhn.is_valid(token)
    shop.pay(saved_in_drop_in(token) if in_data else card("adyen", token=token))
    assert adyen.requests() != []
    stored = str([*Attempt.objects.values(), *Exchange.objects.values()])
    assert (token in stored) is not holds_card_number(token)


def test_hostile_text_stays_text(shop, stripe):
    text = "'); DROP TABLE payments_payment; -- %s {0} \\ \r\n<b>&a=b 🎉"
    payment = shop.pay(reference=text, metadata={text: text}).json()

    assert Payment.objects.values_list("reference", "metadata").get() == (text, {text: text})
    assert (payment["status"], stripe.books()[0]["order"]) == ("captured", text)


def test_a_storefront_over_its_rate_is_told_when_to_come_back(shop, settings):
    settings.REQUESTS_PER_MINUTE = 0
    response = shop.pay()
    assert (response.status_code, response.json()["code"]) == (429, "rate_limited")
    assert 1 <= int(response["Retry-After"]) <= 60


@pytest.mark.parametrize(
    ("text", "is_card"),
    [
        ("4242424242424242", True),
        ("5555-5555-5555-4444", True),
        ("3782 822463 10005", True),
        ("card 4242 4242 4242 4242 123", True),
        ("4242424242424241", False),
        ("8415995487234102", False),
        ("pm_14242424242424242x", False),
        ("1767225600000", False),
        ("4006381333932", False),
        ("32.4242424242424242", False),
    ],
)
def test_card_numbers_are_told_from_other_numbers(text, is_card):
    assert holds_card_number(text) is is_card
