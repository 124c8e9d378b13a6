"""Runs ChargeOnce and its simulated providers at a time in the past.

This process stands in for the web server and the workers, and calls what they would call.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import orjson
import time_machine
from django.db.models import Min
from django.utils import timezone
from requests.structures import CaseInsensitiveDict

from payments import actions, answers, idempotency, polling, providers
from payments.case import Case
from payments.models import IdempotencyKey, Operation, Payment
from payments.money import Money
from payments.providers.protocol import PaymentMethod
from payments.routing import Checkout
from sandbox.simulators.remote import Remote
from webhooks import inbox

# Workers come round about this often, and polling is rationed by the second.
SWEEP = timedelta(seconds=1)


class Past:
    def __init__(self, simulators: Mapping[str, Remote], move_to: Callable[[datetime], None]):
        self.simulators = simulators
        self._move_to = move_to

    def wait_until(self, moment: datetime) -> None:
        """Let time pass, doing all that falls due on the way."""
        while True:
            self._take_in_webhooks()
            due = Payment.objects.aggregate(at=Min("due_at"))["at"]
            if due is None or due > moment:
                break
            self._set_clocks(max(due, timezone.now()) + SWEEP)
            for provider in self.simulators:
                for payment_id in polling.claim(provider, polling.LANE_WIDTH):
                    polling.advance(provider, payment_id)
        self._set_clocks(max(moment, timezone.now()))

    def pay(
        self, storefront_id: int, order: str, money: Money, *cards: dict[str, Any], **more: Any
    ) -> None:
        """A shopper who is asked for 3-D Secure passes it."""
        methods = [PaymentMethod(**card) for card in cards]
        checkout = Checkout(reference=order, money=money, methods=methods, **more)
        key = _key(storefront_id, f"{order}:{methods[0].token}", "/v1/payments")
        payment = orjson.loads(answers.pay(key, checkout).body)
        if payment["next_action"]:
            details = self.simulators[payment["provider"]].authenticate(order)
            self.ask(order, actions.continue_authentication, details=details)

    def ask(self, order: str, action: Callable[..., Operation | None], **fields: Any) -> None:
        payment = Payment.objects.filter(reference=order).latest("pk")
        key = _key(payment.storefront_id, f"{order}:{action.__name__}", payment.id)
        decide: Callable[[Case], Operation | None] = partial(action, **fields)
        answers.operate(key, payment, decide, answers.operation_answer)

    def _take_in_webhooks(self) -> None:
        for name, simulator in self.simulators.items():
            verify = providers.named(name).verify_webhook
            for body, headers in simulator.take_webhooks():
                with time_machine.travel(_real_time()):  # The simulators sign with it.
                    notifications = verify(body, CaseInsensitiveDict(headers))
                inbox.receive(name, notifications)
        inbox.process_due()

    def _set_clocks(self, moment: datetime) -> None:
        offset = moment.timestamp() - _real_time()
        self._move_to(moment)
        for simulator in self.simulators.values():
            simulator.set_clock_offset(offset)


@contextmanager
def going_back(simulators: Mapping[str, Remote], moment: datetime) -> Iterator[Past]:
    try:
        with time_machine.travel(moment) as traveller:
            past = Past(simulators, traveller.move_to)
            for simulator in simulators.values():
                simulator.set_webhook_mode("hold")
            past.wait_until(moment)
            yield past
    finally:
        for simulator in simulators.values():
            simulator.set_clock_offset(0)
            simulator.set_webhook_mode("deliver")


def _real_time() -> float:
    return time_machine.escape_hatch.time.time()


def _key(storefront_id: int, name: str, path: str) -> IdempotencyKey:
    return idempotency.new_key(storefront_id, name, path, meaning=name)
