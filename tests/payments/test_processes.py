"""The same promises with real web servers, workers and signals."""

import time
from functools import partial

import pytest
import requests

from tests.harness import at_once, card, charged, order

pytestmark = pytest.mark.stack(
    env={"PROVIDER_TIMEOUT_SECONDS": "2", "WEB_CONCURRENCY": "1", "WEB_THREADS": "60"}
)


@pytest.fixture
def post(stack):
    api_key = stack.manage("create_storefront", "shop").stdout.splitlines()[-1]

    def post(url, key, body):
        headers = {"Authorization": f"Bearer {api_key}", "Idempotency-Key": key}
        return requests.post(f"{url}/v1/payments", json=body, headers=headers, timeout=30)

    return post


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_fifty_requests_across_two_web_processes_charge_once(stack, post):
    urls, stripe = [stack.start_web().url for _ in range(2)], stack.simulators["stripe"]
    stripe.set_latency(0.05)
    for name, keys in (("one-key", ["k"] * 50), ("fifty-keys", [f"k{n}" for n in range(50)])):
        body = order(reference=name)
        answers = at_once(*(partial(post, urls[n % 2], key, body) for n, key in enumerate(keys)))

        assert [entry["captured"] for entry in stripe.books(name)] == [10_000]
        assert {answer.status_code for answer in answers} == {201, 409}
        assert len({answer.content for answer in answers if answer.status_code == 201}) == 1
    codes = [answer.json().get("code") for answer in answers]
    assert codes.count("reference_in_use") == 49


def test_a_worker_finishes_what_a_killed_web_process_began(stack, post):
    web, stripe = stack.start_web(), stack.simulators["stripe"]
    stripe.set_webhook_mode("discard")
    stripe.script("authorize", "reply_hangs")

    def pay_and_be_cut_off():
        with pytest.raises(requests.ConnectionError):
            post(web.url, "k", order())

    at_once(pay_and_be_cut_off, lambda: (until(stripe.holds), web.kill()))
    stack.start_worker()
    stack.start_beat()
    assert until(lambda: charged(stripe)) == [10_000]

    url = stack.start_web().url
    payment = until(
        lambda: (answer := post(url, "k", order())).status_code == 201 and answer.json()
    )
    assert post(url, "new", order()).json()["payment"] == payment["id"]


@pytest.mark.stack(
    env={"PROVIDER_TIMEOUT_SECONDS": "60", "WEB_CONCURRENCY": "1", "WEB_THREADS": "12"}
)
def test_a_hung_provider_leaves_room_for_the_other_and_for_the_health_check(stack, post):
    url, stripe, adyen = stack.start_web().url, *map(stack.simulators.get, ("stripe", "adyen"))
    adyen.script("any", "request_hangs", None)
    answers = []

    def pay_at_adyen(name):
        answers.append(post(url, name, order(card("adyen"), reference=name)).status_code)

    def pay_at_stripe_meanwhile():
        try:
            until(lambda: len(answers) == 26)
            assert len(adyen.requests()) == 4
            assert post(url, "k", order()).status_code == 201
            assert requests.get(f"{url}/healthz", timeout=30).status_code == 200
        finally:
            adyen.heal()

    at_once(pay_at_stripe_meanwhile, *(partial(pay_at_adyen, f"hung-{n}") for n in range(30)))
    assert charged(stripe) == [10_000]
