"""What every adapter must do, tried against its simulator and judged by the simulator's books."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from payments import providers
from payments.ids import new_id
from payments.money import Money
from payments.providers import facts as f
from payments.providers.protocol import BadWebhook, PaymentMethod, Purchase, Subject
from tests.harness import card
from tests.payments.providers.samples import CANCEL, CAPTURE, MONEY, REFUND, hear, kinds

LOST_ANSWERS = ["reply_lost", "reply_cut_off", "reply_garbled", "bad_gateway_after"]
LOST_REQUESTS = ["request_dropped", "bad_gateway_before"]


class Call:
    def __init__(self, adapter, request, subject):
        self.adapter, self.request, self.subject = adapter, request, subject
        self.key = str(uuid.uuid4())

    def send(self):
        return list(self.adapter.send(self.request, key=self.key, subject=self.subject).facts)


class Attempt:
    """One attempt at a payment, driven through the Provider protocol alone."""

    def __init__(self, name, simulator, behaviour):
        self.adapter, self.simulator = providers.named(name), simulator
        self.id = new_id("att")
        purchase = Purchase(
            attempt_id=self.id,
            order_reference="order-7",
            money=MONEY,
            method=PaymentMethod(**card(name, behaviour)),
            return_url="https://shop.invalid/back",
        )
        self.subject = Subject(attempt_id=self.id, money=MONEY, first_sent_at=datetime.now(UTC))
        request = self.adapter.prepare_authorization(purchase)
        self.authorization = Call(self.adapter, request, self.subject)

    def authorize(self):
        [fact] = self.authorization.send()
        self.subject = replace(self.subject, payment_reference=fact.payment_reference)
        return fact

    def operation(self, kind, amount=MONEY.amount, **fields):
        money = Money(amount, MONEY.currency)
        subject = replace(self.subject, kind=kind, operation_id=new_id("op"), money=money, **fields)
        return Call(self.adapter, self.adapter.prepare_operation(subject), subject)

    def news(self):
        """The facts in the webhooks sent since we last asked."""
        deliveries = self.simulator.take_webhooks()
        facts = [fact for delivery in deliveries for fact in hear(self.adapter, delivery)]
        assert not any(fact.objection for fact in facts)
        return facts

    @property
    def books(self):
        [entry] = self.simulator.books()
        return entry


def of(kind, facts):
    return [fact for fact in facts if isinstance(fact, kind)]


@pytest.fixture
def attempt(provider, simulator):
    # Only the events that we tell operators to enable.
    simulator.subscribe(list(providers.named(provider).webhook_events))
    return lambda behaviour="good": Attempt(provider, simulator, behaviour)


@pytest.fixture
def held(attempt):
    payment = attempt()
    payment.authorize()
    payment.news()
    return payment


@pytest.fixture
def captured(held):
    held.operation(CAPTURE).send()
    held.news()
    return held


def test_an_authorization_only_holds_and_its_webhook_agrees(attempt):
    payment = attempt()
    replied = payment.authorize()
    [heard] = payment.news()
    for fact in (replied, heard):
        assert (type(fact), fact.money, fact.objection) == (f.Authorized, MONEY, "")
        assert (fact.attempt_id, fact.payment_reference) == (payment.id, payment.books["id"])
    assert replied.card.brand == "visa"
    assert (payment.books["held"], payment.books["captured"]) == (4999, 0)


@pytest.mark.parametrize("fault", LOST_ANSWERS + LOST_REQUESTS)
def test_no_answer_is_unknown_and_a_resend_holds_once(attempt, simulator, fault):
    payment = attempt()
    simulator.script("authorize", fault)
    assert kinds([payment.authorize(), payment.authorize()]) == [f.Unknown, f.Authorized]
    assert payment.books["held"] == 4999


@pytest.mark.parametrize("fault", ["error_before", "error_after", "in_flight", "transient_error"])
def test_a_provider_s_own_trouble_is_never_taken_for_a_refusal_of_what_it_did(
    attempt, simulator, fault
):
    simulator.script("authorize", fault)
    fact = attempt().authorize()
    assert isinstance(fact, f.Unknown) or (fact.temporary and not simulator.books())


def test_a_stored_error_is_recognised(attempt, simulator):
    payment = attempt()
    simulator.script("authorize", "error_after")
    payment.authorize()
    assert payment.authorize().stored


@pytest.mark.parametrize("fault", ["rate_limited", "unauthorized"])
def test_a_request_that_was_turned_away_passes_later_under_the_same_key(attempt, simulator, fault):
    payment = attempt()
    simulator.script("authorize", fault)
    fact = payment.authorize()
    assert (type(fact), fact.temporary, simulator.books()) == (f.Refused, True, [])
    assert isinstance(payment.authorize(), f.Authorized)


def test_a_provider_that_is_down_is_never_reached(attempt, simulator):
    with simulator.down():
        assert isinstance(attempt().authorize(), f.NeverLeft)
    assert simulator.requests() == []


@pytest.mark.parametrize(
    ("behaviour", "code", "may_fail_over"),
    [
        ("soft_decline", f.FailureCode.PROCESSING_ERROR, True),
        ("hard_decline", f.FailureCode.CARD_DECLINED, False),
        ("no_funds", f.FailureCode.INSUFFICIENT_FUNDS, False),
        ("do_not_retry", f.FailureCode.CARD_DECLINED, False),
    ],
)
def test_a_decline_means_the_same_by_reply_and_by_webhook(attempt, behaviour, code, may_fail_over):
    payment = attempt(behaviour)
    facts = [payment.authorize(), *payment.news()]
    assert [(x.failure.code, x.may_fail_over) for x in facts] == [(code, may_fail_over)] * 2
    assert payment.books["held"] == 0


@pytest.mark.parametrize(("passed", "outcome"), [(True, f.Authorized), (False, f.Declined)])
def test_three_d_secure(attempt, simulator, passed, outcome):
    payment = attempt("3ds")
    assert payment.authorize().action.url.startswith(simulator.url)
    details = simulator.authenticate(payment.id, passed)
    step = payment.operation(f.OperationKind.CONTINUE, details=details)
    facts = (
        step.send()
        if step.request
        else payment.adapter.look_up(payment.subject, lambda: True).facts
    )
    assert (type(facts[0]), facts[0].attempt_id) == (outcome, payment.id)
    assert payment.books["held"] == (4999 if passed else 0)


@pytest.mark.parametrize("fault", LOST_ANSWERS + LOST_REQUESTS)
def test_a_capture_and_a_refund_sent_again_happen_once(held, simulator, fault):
    for kind, amount, outcome in [(CAPTURE, 3000, f.Captured), (REFUND, 1000, f.Refunded)]:
        call = held.operation(kind, amount)
        simulator.script(kind, fault)
        assert kinds(call.send()) == [f.Unknown]
        outcomes = of(outcome, call.send() + held.news())
        expected = (call.subject.operation_id, amount)
        assert {(fact.operation_id, fact.money.amount) for fact in outcomes} == {expected}
    assert (held.books["captured"], held.books["refunded"]) == (3000, 1000)


def test_a_cancel_releases_the_hold(held):
    assert of(f.Released, held.operation(CANCEL).send() + held.news())
    assert held.books["status"] == "canceled"


def test_a_cancel_that_comes_after_the_capture_releases_nothing(captured):
    facts = captured.operation(CANCEL).send() + captured.news()
    assert of(f.Captured | f.OperationFailed, facts)
    assert not of(f.Released, facts)


def test_a_refund_of_too_much_is_refused(captured):
    facts = captured.operation(REFUND, 5000).send() + captured.news()
    assert of(f.Refused | f.OperationFailed, facts)
    assert (of(f.Refunded, facts), captured.books["refunded"]) == ([], 0)


@pytest.mark.parametrize(("fault", "arrived"), [("reply_lost", True), ("request_dropped", False)])
def test_a_payment_whose_reference_we_never_got_can_be_run_to_ground(
    attempt, simulator, fault, arrived
):
    payment = attempt()
    simulator.script("authorize", fault)
    payment.authorize()
    payment.news()
    if payment.adapter.can_look_up:
        facts = payment.adapter.look_up(payment.subject, lambda: True).facts
    else:
        facts = payment.operation(CANCEL).send() + payment.news()
    assert bool(of(f.NoSuchPayment, facts)) is not arrived
    found = [fact.payment_reference for fact in of(f.Authorized | f.Released, facts)]
    assert found == [entry["id"] for entry in simulator.books()]


def test_an_expired_hold_is_announced(held, simulator):
    simulator.expire_hold(held.id)
    assert [fact.expired for fact in held.news()] == [True]


def test_a_dashboard_refund_and_its_later_failure_share_a_reference(captured, simulator):
    refund = simulator.dashboard_refund(captured.id, 700)
    [done, *_] = of(f.Refunded, captured.news())
    simulator.fail_refund(refund["id"])
    [failed, *_] = of(f.OperationFailed, captured.news())
    assert (done.operation_id, done.payment_reference) == ("", captured.books["id"])
    assert done.reference == failed.reference == refund["id"]
    assert (failed.reverses, failed.money.amount, failed.at >= done.at) == (True, 700, True)


@pytest.mark.parametrize("won", [True, False])
def test_a_dispute_opens_and_closes(captured, simulator, won):
    dispute = simulator.open_dispute(captured.id)
    opened = captured.news()[-1]
    simulator.close_dispute(dispute["id"], won)
    closed = captured.news()[-1]
    assert (opened.status, opened.funds_withdrawn) == (f.DisputeStatus.NEEDS_RESPONSE, True)
    assert closed.status == (f.DisputeStatus.WON if won else f.DisputeStatus.LOST)
    assert opened.reference == closed.reference == dispute["id"]


def test_a_forged_webhook_is_refused(held, simulator):
    simulator.forge_webhook(held.id)
    with pytest.raises(BadWebhook):
        held.news()


def test_credentials_are_checked_without_moving_money(provider, simulator):
    adapter = providers.named(provider)
    assert adapter.check_credentials() is None
    simulator.script("any", "unauthorized")
    assert "401" in adapter.check_credentials()
    assert simulator.books() == []


def test_the_manual_names_every_event_to_enable(provider, simulator, request):
    manual = (request.config.rootpath / "docs/providers.md").read_text()
    words = manual.replace("`", " ").split()
    assert [event for event in providers.named(provider).webhook_events if event not in words] == []
