"""Hypothesis interleaves requests, faults, deaths, webhooks, polls and time, and shrinks what
fails. At the end of each history, all is healed and the chaos run's judge has its say.

To search further than CI does: HISTORIES=2000 bin/test tests/exploration -k history --timeout=0
"""

import os
from contextlib import nullcontext
from datetime import timedelta

from django.test import TransactionTestCase
from hypothesis import HealthCheck, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from payments import health
from sandbox.chaos.judge import Offence, judge
from sandbox.simulators.wire import SimulatorError
from tests.harness import card
from tests.payments.test_crashes import dying_at
from tests.sandbox.chaos.witness import Witness
from webhooks import inbox

ORDER = "order-1"
PROVIDERS = ["stripe", "adyen"]
FAULTS = [
    "reply_lost",
    "request_dropped",
    "request_delayed",
    "reply_garbled",
    "error_after",
    "error_completed_later",
    "in_flight",
    "rate_limited",
]
# Whether a request dies, and at which of its commits and sends.
deaths = st.sampled_from([None] * 12 + list(range(8)))
faults = st.sampled_from([None] * 4 + FAULTS)
numbers = st.integers(0, 5)
# Less than a lease; past one; past the time to land; past the shopper's wait.
WAITS = [timedelta(seconds=seconds) for seconds in (3, 21, 35, 31 * 60)]
# Past the time for which Stripe, and then Adyen, keeps a key.
OUTAGES = [timedelta(hours=25), timedelta(days=8)]
purchases = {
    "route": st.lists(st.sampled_from(PROVIDERS), min_size=1, max_size=2, unique=True),
    "behaviour": st.sampled_from(["good", "good", "good", "soft_decline", "3ds"]),
    "capture": st.sampled_from(["automatic", "automatic", "manual"]),
    "fault": st.sampled_from([None] * 4 + FAULTS + ["error_before"]),
    "death": deaths,
}


class Histories(RuleBasedStateMachine):
    def __init__(self, workers, monkeypatch):
        super().__init__()
        TransactionTestCase()._fixture_teardown()
        health._silences.clear()
        health._conditions_at.cache_clear()
        self.workers, self.simulators = workers, workers.simulators
        for simulator in self.simulators.values():
            simulator.reset()
        self.shop = Witness(workers, monkeypatch)
        self.late_webhooks, self.had_outage = [], False

    def send(self, request, provider, call="any", fault=None, death=None):
        if fault:
            self.simulators[provider].script(call, fault)
        with nullcontext() if death is None else dying_at(death, provider):
            request()

    def act(self, action, call, fault, death, **body):
        if payments := self.shop.payments():
            payment = payments[-1]
            request = lambda: self.shop.do(action, payment, **body)  # noqa: E731
            self.send(request, payment["provider"], call, fault, death)

    @initialize(**purchases)
    def begin(self, **purchase):
        self.pay(**purchase)

    @rule(**purchases)
    def pay(self, route, behaviour, capture, fault, death):
        methods = [card(route[0], behaviour), *map(card, route[1:])]
        fields = {"capture": capture, "return_url": "https://shop.example/thanks"}
        self.send(lambda: self.shop.pay(*methods, **fields), route[0], "authorize", fault, death)

    @rule(number=numbers, death=deaths)
    def repeat_a_request(self, number, death):
        requests = list(self.shop.requests.values())
        self.send(requests[-1 - number % len(requests)], "stripe", death=death)

    @rule(amount=st.sampled_from([10_000, 7_000]), fault=faults, death=deaths)
    def capture(self, amount, fault, death):
        self.act("capture", "capture", fault, death, amount=amount)

    @rule(fault=st.one_of(faults, st.just("error_before")), death=deaths)
    def cancel(self, fault, death):
        self.act("cancel", "cancel", fault, death)

    @rule(amount=st.sampled_from([3_000, 6_000]), named=st.booleans(), fault=faults, death=deaths)
    def refund(self, amount, named, fault, death):
        name = {"reference": "return-1"} if named else {}
        self.act("refunds", "refund", fault, death, amount=amount, **name)

    @rule(passed=st.booleans(), fault=faults, death=deaths)
    def authenticate(self, passed, fault, death):
        for payment in self.shop.payments()[-1:]:
            try:
                details = self.simulators[payment["provider"]].authenticate(ORDER, passed)
            except SimulatorError:
                return  # No challenge is open.
            self.act("continue", "continue", fault, death, details=details)

    @rule(
        provider=st.sampled_from(PROVIDERS),
        call=st.sampled_from(["authorize", "capture", "cancel", "refund", "lookup"]),
        fault=st.sampled_from(FAULTS),
        times=st.integers(1, 4),
    )
    def trouble_lies_ahead(self, provider, call, fault, times):
        self.simulators[provider].script(call, fault, times)

    @rule()
    def what_was_delayed_lands(self):
        for simulator in self.simulators.values():
            simulator.release()

    @rule()
    def authorization_keys_are_forgotten(self):
        for simulator in self.simulators.values():
            simulator.prune_keys("authorize")

    @rule(picks=st.none() | st.lists(numbers, max_size=6))
    def webhooks_arrive(self, picks):
        """Stripe's others are lost. Adyen's come later, as there would be no other way to learn."""
        self.late_webhooks += [("adyen", each) for each in self.simulators["adyen"].take_webhooks()]
        stripes = [("stripe", each) for each in self.simulators["stripe"].take_webhooks()]
        if waiting := stripes + self.late_webhooks[::-1]:
            for pick in range(len(waiting)) if picks is None else picks:
                self.workers.post_webhook(*waiting[pick % len(waiting)])
                inbox.process_due()

    @rule(wait=st.sampled_from(WAITS), polls=st.integers(0, 3))
    def time_passes(self, wait, polls):
        self.workers.clock.shift(wait)
        for _ in range(polls):
            self.workers.poll()

    @precondition(lambda self: not self.had_outage)
    @rule(outage=st.sampled_from(OUTAGES))
    def the_service_is_down_until_keys_expire(self, outage):
        self.had_outage = True
        self.what_was_delayed_lands()
        self.workers.clock.shift(outage)

    @invariant()
    def the_order_is_charged_at_most_once(self):
        assert sum(len(simulator.charges()) for simulator in self.simulators.values()) <= 1

    def teardown(self):
        for simulator in self.simulators.values():
            simulator.heal()
        for webhook in self.late_webhooks:
            self.workers.post_webhook(*webhook)
        for wait in (timedelta(), timedelta(hours=25)):
            self.workers.clock.shift(wait)
            self.shop.settle()
            for payment in self.shop.payments():
                if payment["status"] == "authorized":
                    self.shop.do("cancel", payment)
            self.shop.settle()
        violations = [v for v in judge(self.shop.record()).violations if not self.is_excused(v)]
        for violation in violations[:1]:
            note(str(violation))
        assert [violation.text for violation in violations] == []

    def is_excused(self, violation):
        """What may no longer be resent is left to staff. Had it moved money, that would be lost."""
        is_with_staff = "unknown_outcome" in violation.dossier.staff_queue
        return self.had_outage and violation.offence is Offence.STUCK and is_with_staff


def test_no_history_breaks_a_promise(workers, monkeypatch):
    search = settings(
        max_examples=int(os.environ.get("HISTORIES", 30)),
        stateful_step_count=12,
        derandomize="HISTORIES" not in os.environ,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Histories(workers, monkeypatch), settings=search)
