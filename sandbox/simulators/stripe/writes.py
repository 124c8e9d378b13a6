"""Stripe's POST endpoints: what each refuses, and what it does otherwise."""

from sandbox.simulators import faults
from sandbox.simulators.books import Status
from sandbox.simulators.cards import Behaviour
from sandbox.simulators.stripe import amounts, cards
from sandbox.simulators.stripe.account import StripeAccount
from sandbox.simulators.stripe.errors import missing, refusal
from sandbox.simulators.stripe.records import Intent, Method
from sandbox.simulators.wire import Json

ONLY_WITH_CONFIRM = ("return_url", "off_session", "error_on_requires_action")
NOT_WITH_AUTOMATIC_METHODS = ("confirmation_method", "allowed_payment_method_types")
SETTINGS = (
    "capture_method",
    "confirmation_method",
    "customer",
    "description",
    "setup_future_usage",
)


def check_combination(given: Json) -> None:
    """Refuse parameters of a create that are each valid, but not together."""
    for name in ONLY_WITH_CONFIRM:
        if name in given and not given.get("confirm"):
            raise refusal(f"{name} can be passed only when confirm is true.", param=name)
    for name in NOT_WITH_AUTOMATIC_METHODS:
        if name in given and "automatic_payment_methods" in given:
            raise refusal(f"Pass only one of automatic_payment_methods and {name}.", param=name)


def with_confirmation_token(given: Json) -> Json:
    """Add what a ConfirmationToken holds: `ctoken_card_visa` is one made from `pm_card_visa`."""
    if "confirmation_token" not in given:
        return given
    method = "pm_" + given["confirmation_token"].removeprefix("ctoken_")
    if faults.card_of(method) not in cards.CARDS:
        raise missing("confirmation token", given["confirmation_token"], "confirmation_token")
    # The request's own values take precedence.
    return {"payment_method": method, "use_stripe_sdk": True} | given


class Writes:
    def __init__(self, account: StripeAccount) -> None:
        self._account = account

    def create_customer(self, given: Json) -> Json:
        return self._account.add_customer(self._account.new_id("cus"), given)

    def create_intent(self, given: Json) -> Json:
        account, currency = self._account, given["currency"].upper()
        amounts.check_charge(given["amount"], currency)
        customer = given.get("customer")
        if customer and customer not in account.customers:
            raise missing("customer", customer, "customer")
        method = self._method(given, customer)
        may_redirect = (
            "allowed_payment_method_types" not in given
            and given.get("automatic_payment_methods", {}).get("allow_redirects") != "never"
        )
        if given.get("confirm"):
            _check_confirm(given, method, may_redirect)
        intent = account.create(
            given["amount"],
            currency,
            given.get("metadata", {}),
            method=method,
            token=given.get("payment_method", ""),
            may_redirect=may_redirect,
            **{name: given[name] for name in SETTINGS if name in given},
        )
        return self._attempt(intent, given) if given.get("confirm") else account.show.intent(intent)

    def confirm(self, given: Json, intent_id: str) -> Json:
        intent = self._intent(intent_id, "confirm", "incomplete", "declined", "requires_action")
        method = self._method(given, intent.customer, intent.method)
        if not intent.authenticated or method:
            usable = method or (None if intent.decline else intent.method)
            _check_confirm(given, usable, intent.may_redirect)
        if method and method is not intent.method:
            intent.method, intent.token, intent.authenticated = (
                method,
                given["payment_method"],
                False,
            )
        intent.capture_method = given.get("capture_method", intent.capture_method)
        intent.setup_future_usage = given.get("setup_future_usage", intent.setup_future_usage)
        return self._attempt(intent, given)

    def _method(
        self, given: Json, customer: str | None, own: Method | None = None
    ) -> Method | None:
        if "payment_method" not in given:
            return None
        name = faults.card_of(given["payment_method"])
        if name in cards.CARDS:
            return self._account.add_method(cards.CARDS[name])
        method = self._account.methods.get(name)
        if method is None:
            raise missing("PaymentMethod", name, "payment_method")
        if method is not own and (method.customer is None or method.customer != customer):
            message = "A PaymentMethod can be used again only with the Customer it is attached to."
            raise refusal(message, param="payment_method")
        return method

    def _attempt(self, intent: Intent, given: Json) -> Json:
        account = self._account
        intent.card = intent.method.card if intent.method else intent.card
        intent.return_url = None if given.get("use_stripe_sdk") else given.get("return_url")
        intent.decline = None
        behaviour = Behaviour.DECLINED if account.refusing else intent.card.behaviour
        challenged = behaviour is Behaviour.THREE_D_SECURE and not intent.authenticated
        decline = cards.DECLINES.get(behaviour)
        if challenged and given.get("off_session"):
            decline = cards.AUTHENTICATION_REQUIRED
        elif challenged and given.get("error_on_requires_action"):
            decline = cards.AUTHENTICATION_NOT_HANDLED
        if decline:
            account.decline(intent, decline)
            error = account.show.payment_error(intent, decline)
            raise refusal(status=402, payment_intent=account.show.intent(intent), **error)
        if challenged:
            account.challenge(intent)
        elif behaviour is Behaviour.PENDING:
            account.process(intent)
        else:
            account.authorize(intent)
        return account.show.intent(intent)

    def capture(self, given: Json, intent_id: str) -> Json:
        account = self._account
        intent = self._intent(intent_id, "capture", "authorized")
        amount = given.get("amount_to_capture", intent.held)
        amounts.check_step(amount, intent.currency)
        if amount > intent.held:
            message = "The amount to capture is greater than the amount capturable."
            raise refusal(message, code="amount_too_large", param="amount_to_capture")
        if account.refusing:
            raise refusal(
                "The capture was declined.",
                402,
                type="card_error",
                code="card_declined",
                decline_code="generic_decline",
                payment_intent=account.show.intent(intent),
            )
        account.annotate(intent, given.get("metadata", {}))
        account.capture(intent, amount)
        return account.show.intent(intent)

    def cancel(self, given: Json, intent_id: str) -> Json:
        open_statuses: list[Status] = ["incomplete", "declined", "requires_action", "authorized"]
        intent = self._intent(intent_id, "cancel", *open_statuses)
        self._account.cancel(intent, given.get("cancellation_reason"))
        return self._account.show.intent(intent)

    def _intent(self, intent_id: str, verb: str, *statuses: Status) -> Intent:
        intent = self._account.books.payments.by_id.get(intent_id)
        if intent is None:
            raise missing("payment_intent", intent_id)
        if intent.status not in statuses:
            too_late = verb == "capture" and intent.status == "expired"
            raise refusal(
                f"You cannot {verb} this PaymentIntent: its status is {intent.stripe_status}.",
                code="charge_expired_for_capture"
                if too_late
                else "payment_intent_unexpected_state",
                payment_intent=self._account.show.intent(intent),
            )
        return intent

    def refund(self, given: Json) -> Json:
        account = self._account
        intent = named_intent(account, given)
        if intent is None:
            raise refusal("Pass either payment_intent or charge.", code="parameter_missing")
        if not intent.captured:
            raise refusal("This PaymentIntent has no captured charge to refund.")
        if intent.charged_back:
            raise refusal("This charge has been charged back.", code="charge_disputed")
        rest = intent.refundable
        if not rest:
            raise refusal("This charge has already been refunded.", code="charge_already_refunded")
        amount = given.get("amount", rest)
        amounts.check_step(amount, intent.currency)
        if amount > rest:
            raise refusal("The refund is greater than the unrefunded amount.", param="amount")
        if account.refusing:
            raise refusal("The refund was declined.", 402, type="card_error", code="card_declined")
        refund = account.refund(intent, amount, given.get("metadata"), given.get("reason"))
        return account.show.refund(refund)


def named_intent(account: StripeAccount, given: Json) -> Intent | None:
    """The intent that a `payment_intent` or `charge` parameter leads to."""
    intent_id = given.get("payment_intent")
    if "charge" in given:
        if given["charge"] not in account.charges.by_id:
            raise missing("charge", given["charge"], "charge")
        intent_id = account.charges.by_id[given["charge"]].payment_id
    if intent_id is None:
        return None
    if intent_id not in account.books.payments.by_id:
        raise missing("payment_intent", intent_id, "payment_intent")
    return account.books.payments.by_id[intent_id]


def _check_confirm(given: Json, method: Method | None, may_redirect: bool) -> None:
    if method is None:
        message = "You cannot confirm this PaymentIntent because it has no payment method."
        raise refusal(message, code="payment_intent_unexpected_state")
    if may_redirect and not (given.get("return_url") or given.get("off_session")):
        message = "Payment methods enabled in your Dashboard may redirect, so pass a return_url."
        raise refusal(message, param="return_url")
