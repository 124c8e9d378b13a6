import json
import logging

import pytest
from django.db import IntegrityError
from django.test import Client

from deployment.logs import JsonLines
from payments import health
from payments.models import Payment


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(JsonLines())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_every_line_of_a_request_has_its_id_and_its_payments(shop, stripe, lines):
    stripe.script("authorize", "reply_lost")
    response = shop.pay()
    shop.get("/v1/payments", reference="private")

    warning, paid, listed = lines()
    ids = {"request_id": response["X-Request-Id"], "payment": response.json()["id"]}
    assert ids.items() <= warning.items() & paid.items()
    assert (warning["provider"], paid["status"]) == ("stripe", 202)
    assert "payment" not in listed
    assert "private" not in str(listed)


def test_a_pause_is_not_logged_as_an_error(shop, lines):
    health.pause("stripe", reason="A drill", actor="test")
    shop.pay()
    assert [(line["level"], line["status"]) for line in lines()] == [("INFO", 503)]


def test_a_crash_outside_the_api_is_logged_with_its_traceback(lines, monkeypatch):
    monkeypatch.setattr("deployment.health.connection", None)
    assert Client(raise_request_exception=False).get("/healthz").status_code == 500
    [error] = [line for line in lines() if line["level"] == "ERROR"]
    assert "AttributeError" in error["exc_info"]


def test_secrets_and_line_breaks_do_not_get_into_a_line(shop, settings):
    secrets = [shop.api_key, settings.SECRET_KEY, "sk_test_simulator", "pi_1_secret_abc"]
    text = f"{secrets} 4111111111111111\n\ud800 redis://:hunter2@redis.internal"
    [line] = JsonLines().format(logging.makeLogRecord({"msg": text})).splitlines()
    assert json.loads(line)["message"] == (
        f"{['[masked]'] * 4} [card number]\n\\ud800 redis://[masked]@redis.internal"
    )


def test_a_refused_row_is_not_quoted(shop, lines):
    shop.pay(metadata={"email": "shopper@example.com"})
    with pytest.raises(IntegrityError, match="shopper@") as refusal:
        Payment.objects.update(amount_refunded=10_001)
    logging.getLogger("test").error("It failed.", exc_info=(None, refusal.value.__cause__, None))

    assert "payment_totals_add_up" in lines()[-1]["exc_info"]
    assert "shopper@" not in lines()[-1]["exc_info"]


def test_a_callers_request_id_is_used_only_if_it_is_plain(db):
    def echoed(given):
        return Client().get("/healthz", headers={"X-Request-Id": given})["X-Request-Id"]

    assert echoed("edge-17") == "edge-17"
    assert echoed("<b>").isalnum()
