"""Adyen's endpoints for making a payment."""

import re
from base64 import b64encode
from functools import partial

from sandbox.simulators import faults
from sandbox.simulators.adyen import cards
from sandbox.simulators.adyen.account import AdyenAccount
from sandbox.simulators.adyen.errors import refusal
from sandbox.simulators.adyen.records import CardPayment
from sandbox.simulators.adyen.validation import require
from sandbox.simulators.cards import AFTERMATH_SECONDS, Behaviour, Card
from sandbox.simulators.provider import HOUR
from sandbox.simulators.wire import Json, Response, SimulatorError

# Stands for a card that some earlier system stored, for any shopper.
EARLIER_TOKEN = re.compile(r"8415[0-9]{12}")
TEST_NUMBER = re.compile(r"test_([0-9]{13,19})")
WALLETS = ("applepay", "googlepay", "paywithgoogle")
CHALLENGE_SECONDS = 12 * HOUR
TEST_ERRORS = {"NO_CONNECTION_AVAILABLE": "transient_error", "IOEXCEPTION_RECEIVED": "error_after"}


def token_of(given: Json) -> str:
    """The token that names the card's faults, with those that Adyen's own test field asks for."""
    token = str(given["paymentMethod"].get("storedPaymentMethodId", ""))
    asked = str(given.get("additionalData", {}).get("RequestedTestErrorResponseCode"))
    if asked in TEST_ERRORS:
        token += faults.TOKEN_SEPARATOR + TEST_ERRORS[asked]
    try:
        faults.spelled_in(token)
    except SimulatorError as error:
        raise refusal("800", f"Contract not found. {error}") from None
    return token


def _new_card(method: Json) -> Card:
    behaviour = cards.HOLDER_NAMES.get(str(method.get("holderName")), Behaviour.APPROVED)
    if method.get("type") in WALLETS or "srcScheme" in method:  # The latter is Click to Pay.
        return Card(behaviour, cards.GOOD_CARD.last4)
    if method.get("type", "scheme") != "scheme":
        raise refusal("905", "Payment details are not supported", 500, "configuration")
    match = TEST_NUMBER.fullmatch(str(method.get("encryptedCardNumber")))
    if not match:
        raise refusal("101", "Invalid card number")
    number = match[1]
    if number in cards.ENROLLED_NUMBERS and behaviour is Behaviour.APPROVED:
        behaviour = Behaviour.THREE_D_SECURE
    return Card(behaviour, number[-4:], "visa" if number.startswith("4") else "mc")


class Checkout:
    def __init__(self, account: AdyenAccount) -> None:
        self._account = account

    def card(self, given: Json) -> Card:
        method = given["paymentMethod"]
        stored = "storedPaymentMethodId" in method
        if stored or given.get("storePaymentMethod"):
            require(given, "shopperReference", "recurringProcessingModel")
        if not stored:
            return _new_card(method)
        name = faults.card_of(str(method["storedPaymentMethodId"]))
        if name in cards.CARDS:
            return cards.CARDS[name]
        if name in self._account.tokens_of.get(given["shopperReference"], []):
            return self._account.stored[name]
        if name not in self._account.stored and EARLIER_TOKEN.fullmatch(name):
            return cards.GOOD_CARD
        raise refusal("800", "Contract not found")

    def pay(self, given: Json, card: Card, token: str) -> Response:
        account = self._account
        manual = given.get("additionalData", {}).get("manualCapture") == "true"
        wishes = given.get("authenticationData", {}).get("threeDSRequestData") or {}
        payment = account.receive(
            given["amount"]["value"],
            given["amount"]["currency"],
            card,
            reference=given["reference"],
            order=given.get("merchantOrderReference"),
            token=token,
            return_url=given["returnUrl"],
            shopper=given.get("shopperReference"),
            store=given.get("storePaymentMethod", False),
            capture_after=None if manual else given.get("captureDelayHours", 0) * HOUR,
            native_challenge=wishes.get("nativeThreeDS") == "preferred" and "browserInfo" in given,
        )
        behaviour = Behaviour.DECLINED if account.refusing else card.behaviour
        shopper_absent = (
            given.get("shopperInteraction") == "ContAuth"
            and given.get("recurringProcessingModel") != "CardOnFile"
        )
        if decline := cards.DECLINES.get(behaviour):
            account.decline(payment, decline)
        elif behaviour is Behaviour.THREE_D_SECURE and shopper_absent:
            account.decline(payment, cards.AUTHENTICATION_REQUIRED)
        elif behaviour is Behaviour.THREE_D_SECURE:
            payment.status = "requires_action"
            return Response.json(self._challenge(payment))
        elif behaviour is Behaviour.PENDING:
            payment.status = "pending"
            account.later(AFTERMATH_SECONDS, partial(self._finish_pending, payment))
        else:
            account.authorize(payment)
        return Response.json(_result(payment))

    def _finish_pending(self, payment: CardPayment) -> None:
        if payment.status == "pending":
            self._account.authorize(payment)

    def _challenge(self, payment: CardPayment) -> Json:
        """Leaves out the pspReference, as Adyen may while an action is open."""
        url = self._account.challenge_url(payment)
        if not payment.native_challenge:
            action = {"type": "redirect", "method": "GET", "url": url}
            result = "RedirectShopper"
        else:
            opaque = b64encode(url.encode()).decode()
            action = {"type": "threeDS2", "subtype": "fingerprint"}
            action |= dict.fromkeys(["token", "paymentData", "authorisationToken"], opaque)
            result = "IdentifyShopper"
        return {"resultCode": result, "action": action | {"paymentMethodType": "scheme"}}

    def challenged(self, given: Json) -> tuple[CardPayment, bool]:
        details = given["details"]
        result = str(details.get("redirectResult") or details.get("threeDSResult"))
        if result not in self._account.challenges:
            raise refusal("14_018", "Invalid payload provided")
        return self._account.challenges[result]

    def submit_details(self, payment: CardPayment, passed: bool) -> Response:
        account = self._account
        if payment.status == "requires_action":
            if account.now() - payment.created > CHALLENGE_SECONDS:
                raise refusal("15_017", "The 3DS2 transaction is too old to be authorised")
            account.end_challenge(payment, passed and not account.refusing)
        return Response.json(_result(payment))

    def payment_methods(self, given: Json) -> Response:
        methods: Json = {
            "paymentMethods": [{"type": "scheme", "name": "Cards", "brands": ["visa", "mc"]}]
        }
        if tokens := self._account.tokens_of.get(given.get("shopperReference", "")):
            stored = {token: self._account.stored[token] for token in tokens}
            methods["storedPaymentMethods"] = [
                {"id": token, "type": "scheme", "brand": card.brand, "lastFour": card.last4}
                for token, card in stored.items()
            ]
        return Response.json(methods)


def _result(payment: CardPayment) -> Json:
    result = {
        "additionalData": payment.additional_data(),
        "merchantReference": payment.reference,
        "pspReference": payment.id,
    }
    if decline := payment.decline:
        reason = {"refusalReason": decline.reason, "refusalReasonCode": decline.code}
        return result | {"resultCode": decline.result} | reason
    return result | {
        "resultCode": "Received" if payment.status == "pending" else "Authorised",
        "amount": {"currency": payment.currency, "value": payment.amount},
        "paymentMethod": {"type": "scheme", "brand": payment.card.brand},
    }
