"""A bare integration with each provider, so that one test can be played against both."""

import csv
import io
import json
from urllib.parse import urlencode

import requests

from sandbox.simulators import credentials
from sandbox.simulators.tokens import token

RETURN_URL = "http://127.0.0.1/return?cart=7"


class StripeMerchant:
    name = "stripe"
    replay_after_a_day = False

    def __init__(self, simulator):
        self.simulator = simulator

    def send(self, method, path, fields=None, key=None, timeout=5):
        headers = {"Authorization": f"Bearer {credentials.STRIPE_SECRET_KEY}"}
        return requests.request(
            method,
            f"{self.simulator.url}/v1/{path}",
            headers=headers | {"Idempotency-Key": key},
            timeout=timeout,
            **{"params" if method == "GET" else "data": urlencode(fields or {})},
        )

    def authorize(
        self, *card, key="key-1", order="order-1", amount=5000, currency="EUR", **options
    ):
        fields = {
            "amount": amount,
            "currency": currency.lower(),
            "confirm": "true",
            "capture_method": "manual",
            "payment_method": token(self.name, *card),
            "return_url": RETURN_URL,
            "metadata[chargeonce_attempt]": f"attempt-{key}",
            "metadata[chargeonce_order]": order,
        }
        return self.send("POST", "payment_intents", fields, key, **options)

    def capture(self, payment, amount=5000, key="capture-1"):
        fields = {"amount_to_capture": amount}
        return self.send("POST", f"payment_intents/{payment}/capture", fields, key)

    def refund(self, payment, amount, key):
        return self.send("POST", "refunds", {"payment_intent": payment, "amount": amount}, key)

    def challenge_url(self, reply):
        return reply["next_action"]["redirect_to_url"]["url"]

    def event_name(self, body):
        return json.loads(body)["type"]


class AdyenMerchant:
    name = "adyen"
    replay_after_a_day = True

    def __init__(self, simulator):
        self.simulator = simulator

    def send(self, path, fields, key=None, timeout=5):
        return requests.post(
            f"{self.simulator.url}/v72/{path}",
            json={"merchantAccount": credentials.ADYEN_MERCHANT_ACCOUNT} | fields,
            headers={"X-API-Key": credentials.ADYEN_API_KEY, "Idempotency-Key": key},
            timeout=timeout,
        )

    def authorize(
        self, *card, key="key-1", order="order-1", amount=5000, currency="EUR", **options
    ):
        fields = {
            "amount": {"value": amount, "currency": currency},
            "reference": f"attempt-{key}",
            "merchantOrderReference": order,
            "paymentMethod": {"type": "scheme", "storedPaymentMethodId": token(self.name, *card)},
            "shopperReference": "shopper-7",
            "recurringProcessingModel": "CardOnFile",
            "returnUrl": RETURN_URL,
            "additionalData": {"manualCapture": "true"},
        }
        return self.send("payments", fields, key, **options)

    def capture(self, payment, amount=5000, key="capture-1"):
        fields = {"amount": {"value": amount, "currency": "EUR"}, "reference": key}
        return self.send(f"payments/{payment}/captures", fields, key)

    def refund(self, payment, amount, key):
        fields = {"amount": {"value": amount, "currency": "EUR"}, "reference": key}
        return self.send(f"payments/{payment}/refunds", fields, key)

    def download(self, name, key=credentials.ADYEN_REPORT_API_KEY):
        folder = f"reports/download/MerchantAccount/{credentials.ADYEN_MERCHANT_ACCOUNT}"
        url = f"{self.simulator.url}/{folder}/{name}"
        return requests.get(url, headers={"X-API-Key": key}, timeout=5)

    def report(self, name):
        return list(csv.DictReader(io.StringIO(self.download(name).text)))

    def challenge_url(self, reply):
        return reply["action"]["url"]

    def event_name(self, body):
        return adyen_item(body)["eventCode"]


def adyen_item(body):
    return json.loads(body)["notificationItems"][0]["NotificationRequestItem"]
