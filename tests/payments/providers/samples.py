"""Adapters aimed at an address that only `responses` answers, and what each provider might say."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime, timedelta

import responses

from payments.money import Money
from payments.providers.adyen import Adyen
from payments.providers.facts import OperationKind
from payments.providers.protocol import PaymentMethod, Purchase, Subject
from payments.providers.stripe import Stripe

BASE = "https://provider.invalid"
ATTEMPT, OPERATION = f"att_{1:028x}", f"op_{2:028x}"
MONEY = Money(4999, "EUR")
CREATED = 1_800_000_000
CREATED_AT = datetime.fromtimestamp(CREATED, UTC)
CLIENT_SECRET = "pi_1_secret_Zq81mVb0"
HMAC_KEY = "A1B2" * 16
CAPTURE, CANCEL, REFUND = OperationKind.CAPTURE, OperationKind.CANCEL, OperationKind.REFUND


def new_stripe(**options):
    defaults = {"secret_key": "sk_test_4ccess", "webhook_secrets": ["whsec_a"], "api_base": BASE}
    return Stripe(timeout=timedelta(seconds=5), **defaults | options)


def new_adyen(**options):
    defaults = {
        "api_key": "AQE-4ccess-key",
        "merchant_account": "Shop",
        "hmac_keys": [HMAC_KEY],
        "webhook_user": "hook",
        "webhook_passwords": ["open"],
        "api_base": f"{BASE}/v72",
    }
    return Adyen(timeout=timedelta(seconds=5), **defaults | options)


STRIPE, ADYEN = new_stripe(), new_adyen()


def purchase(token="pm_1", *, data=None, customer="", save=False, **fields):
    method = PaymentMethod(
        provider="any", token="" if data else token, data=data, customer=customer, save=save
    )
    defaults = {"attempt_id": ATTEMPT, "order_reference": "order-7", "money": MONEY}
    return Purchase(method=method, **defaults | fields)


def subject(kind=None, reference="", **fields):
    defaults = {"attempt_id": ATTEMPT, "order_reference": "order-7", "money": MONEY}
    defaults |= {"first_sent_at": datetime.now(UTC), "operation_id": OPERATION if kind else ""}
    return Subject(kind=kind, payment_reference=reference, **defaults | fields)


def answer(adapter, body, status=200, headers=None, *, kind=None):
    """The adapter's reply when the provider answers an authorization, or an operation, so."""
    reference = {"stripe": "pi_1", "adyen": "PSP1"}[adapter.name] if kind else ""
    about = subject(kind, reference, details={"redirectResult": "Ab02"})
    request = (
        adapter.prepare_operation(about) if kind else adapter.prepare_authorization(purchase())
    )
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    with responses.RequestsMock() as provider:
        provider.post(request.url, body=content, status=status, headers=headers)
        return adapter.send(request, key="key-1", subject=about)


def kinds(facts):
    return [type(fact) for fact in facts]


# Stripe


def charge(**fields):
    card = {"brand": "visa", "last4": "4242", "capture_before": CREATED + 600_000}
    return {"id": "ch_1", "payment_method_details": {"card": card}} | fields


def intent(status="requires_capture", **fields):
    return {
        "id": "pi_1",
        "status": status,
        "amount": 4999,
        "amount_capturable": 4999 if status == "requires_capture" else 0,
        "amount_received": 4999 if status == "succeeded" else 0,
        "currency": "eur",
        "client_secret": CLIENT_SECRET,
        "livemode": False,
        "latest_charge": charge(),
        "metadata": {"chargeonce_attempt": ATTEMPT},
    } | fields


def refund(status="succeeded", **fields):
    return {
        "id": "re_1",
        "status": status,
        "amount": 1000,
        "currency": "eur",
        "created": CREATED,
        "payment_intent": "pi_1",
        "metadata": {"chargeonce_attempt": ATTEMPT, "chargeonce_operation": OPERATION},
    } | fields


def dispute(status="needs_response", **fields):
    return {
        "id": "dp_1",
        "status": status,
        "amount": 4999,
        "currency": "eur",
        "payment_intent": "pi_1",
        "reason": "fraudulent",
        "evidence_details": {"due_by": CREATED + 86_400},
        "balance_transactions": [],
    } | fields


def error(code="", **fields):
    return {"error": {"type": "invalid_request_error", "code": code, "message": "No."} | fields}


def decline(decline_code, **fields):
    declined = intent("requires_payment_method", latest_charge="ch_1")
    defaults = {"type": "card_error", "decline_code": decline_code, "payment_intent": declined}
    return error("card_declined", **defaults | fields)


def event(kind, about, **fields):
    envelope = {"id": "evt_1", "type": kind, "created": CREATED + 60, "livemode": False}
    return envelope | {"data": {"object": about}} | fields


def stripe_delivery(body, secret="whsec_a", age=0):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    sent = int(time.time()) - age
    signature = hmac.new(secret.encode(), b"%d.%b" % (sent, body), "sha256").hexdigest()
    return body, {"Stripe-Signature": f"t={sent},v1={signature}"}


# Adyen


def result(code="Authorised", **fields):
    amount = {"value": 4999, "currency": "EUR"}
    ids = {"pspReference": "PSP1", "merchantReference": ATTEMPT}
    return {"resultCode": code, "amount": amount} | ids | fields


def received(**fields):
    return {
        "status": "received",
        "pspReference": "MOD1",
        "paymentPspReference": "PSP1",
        "merchantAccount": "Shop",
        "reference": OPERATION,
        "amount": {"value": 4999, "currency": "EUR"},
    } | fields


def item(code="AUTHORISATION", success="true", *, key=HMAC_KEY, **fields):
    if code in ("AUTHORISATION", "EXPIRE", "OFFER_CLOSED"):
        ids = {"pspReference": "PSP1", "merchantReference": ATTEMPT}
    else:
        ids = {"pspReference": "MOD1", "originalReference": "PSP1", "merchantReference": OPERATION}
    entry = {
        "eventCode": code,
        "success": success,
        "eventDate": "2027-01-15T09:00:00+01:00",
        "merchantAccountCode": "Shop",
        "amount": {"value": 4999, "currency": "EUR"},
        **ids,
        **fields,
    }
    signed = (
        f"{entry['pspReference']}:{entry.get('originalReference') or ''}:"
        f"{entry['merchantAccountCode']}:{entry['merchantReference'] or ''}:"
        f"{entry['amount']['value']}:{entry['amount']['currency']}:{code}:{success}"
    )
    signature = base64.b64encode(hmac.digest(bytes.fromhex(key), signed.encode(), "sha256"))
    extra = entry.get("additionalData", {}) | {"hmacSignature": signature.decode()}
    return entry | {"additionalData": extra}


def envelope(*items, live="false"):
    return {"live": live, "notificationItems": [{"NotificationRequestItem": i} for i in items]}


def adyen_delivery(body, login="hook:open"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return body, {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}


def hear(adapter, delivery):
    """The facts of a delivery, read from what would be stored."""
    return [f for n in adapter.verify_webhook(*delivery) for f in adapter.read_webhook(n.body)]
