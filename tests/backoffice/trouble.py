"""Ways of getting each kind of mismatch, by making the simulated providers misbehave."""

import csv
import io
from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from payments import crashes, door, interventions, store
from payments.models import Attempt, Source
from payments.providers import facts
from reconciliation import mismatches, reconciling
from reconciliation.models import Mismatch
from tests.harness import card
from webhooks import inbox
from webhooks.models import WebhookEvent

INCOMPLETE_FROM = reconciling.FLOOD_COUNT + 1


def stripe_report(order="order-1", other_cell="fee"):
    """An itemized balance report with one charge, and one more row."""
    now, text = f"{timezone.now():%F %T}", io.StringIO()
    columns = (
        "balance_transaction_id created_utc currency gross fee net reporting_category source_id "
        "payment_intent_id automatic_payout_id payment_metadata[order_reference]"
    )
    rows = [
        [
            "txn_1",
            now,
            "eur",
            "49.99",
            "1.00",
            "48.99",
            "charge",
            "ch_1",
            "pi_1",
            other_cell,
            order,
        ],
        ["txn_2", now, "eur", "-2.00", "0.00", "-2.00", other_cell, other_cell, "", other_cell, ""],
    ]
    csv.writer(text).writerows([columns.split(), *rows])
    return text.getvalue()


class Trouble:
    """Each method takes the order reference to use."""

    def __init__(self, shop, workers):
        self.shop, self.workers = shop, workers
        self.stripe, self.adyen = workers.simulators["stripe"], workers.simulators["adyen"]

    def pay(self, order, provider="stripe", behaviour="good", **fields):
        payment = self.shop.pay(card(provider, behaviour), reference=order, **fields).json()
        self.workers.run(0)
        return payment

    def queue(self):
        mismatches.take_in_concerns()
        return list(Mismatch.objects.filter(status="open").order_by("pk"))

    def reconcile(self):
        """Let the reports come, and the grace for late rows pass."""
        self.workers.clock.shift(timedelta(days=3))
        call_command("fetch_reports", "--json")
        call_command("reconcile", "--json")
        return self.queue()

    # Seen only in reports

    def missing_locally(self, order, amount=10_000):
        self.pay(order, behaviour="no_funds", amount=amount)
        self._plant(order, amount)

    def duplicate_charge(self, order, amount=10_000):
        self.pay(order, amount=amount)
        self._plant(order, amount)

    def missing_at_provider(self, order):
        self.pay(order)
        self.stripe.tamper(order, drop=True)

    def amount_differs(self, order):
        self.pay(order)
        self.stripe.tamper(order, amount=9_500)

    def incomplete_report(self, order):
        for number in range(INCOMPLETE_FROM):
            self.shop.pay(card("adyen"), reference=f"{order}-{number}")
        self.workers.run(0)
        for number in range(INCOMPLETE_FROM):
            self.adyen.tamper(f"{order}-{number}", drop=True)

    def _plant(self, order, amount):
        self.stripe.plant_charge(amount, order=order)
        self.stripe.take_webhooks()

    # Sent to staff as they happen

    def unknown_outcome(self, order):
        """The provider has carried out a refund, and we have heard nothing of it yet."""
        payment = self.pay(order, "adyen")
        self.adyen.script("refund", "reply_lost", None, order=order)
        self.shop.do("refunds", payment, amount=4_000)
        self._wait_for_escalation()

    def hold_not_released(self, order):
        self.shop.pay(card("stripe", "no_funds"), reference=order)
        self.stripe.script("cancel", "request_dropped", None, order=order)
        self.stripe.approve_late(order)
        self.workers.take_in_webhooks()
        self._wait_for_escalation()

    def capture_in_doubt(self, order, *, lands):
        """Adyen refuses its repeat and every void. If the first send lands, no webhook says so."""
        held = self.pay(order, "adyen", capture="manual")
        self.adyen.script("capture", "request_delayed" if lands else "request_dropped")
        capture = self.shop.do("capture", held, amount=4_000)
        self.adyen.script("capture", "refused")
        self.adyen.script("cancel", "refused", None)
        self.workers.run(3)
        self.adyen.prune_keys()
        self.adyen.release()
        lost = self.adyen.take_webhooks()
        self.workers.run(hours=1)
        return capture, lost

    def untrusted_news(self, order):
        payment = self.pay(order)
        attempt = Attempt.objects.get(payment=payment["id"])
        news = facts.Changed(attempt_id=attempt.id, objection="It is from another account.")
        store.change(payment["id"], lambda case: door.apply(case, "stripe", [news], Source.WEBHOOK))

    def late_capture(self, order):
        self.shop.pay(card("stripe", "no_funds"), reference=order)
        self.stripe.approve_late(order)
        self.stripe.dashboard_capture(order)
        self.workers.run(1)

    def capture_failed(self, order):
        self.pay(order, "adyen")
        self.workers.run(1)
        self.adyen.fail_capture(order)
        self.workers.run(0)

    def refund_failed(self, order):
        self.shop.do("refunds", self.pay(order), amount=3_000)
        self.workers.run(1)
        self.stripe.fail_refund(order)
        self.workers.run(0)

    def duplicate_refund(self, order):
        payment = self.pay(order, "adyen")
        self.adyen.script("refund", "reply_lost", order=order)
        self.shop.do("refunds", payment, amount=1_000)
        self.adyen.prune_keys("refund")
        self.workers.run(1, webhooks=False)
        self.workers.run(0)

    def refund_and_dispute(self, order):
        self.shop.do("refunds", self.pay(order), amount=3_000)
        self.stripe.open_dispute(order)
        self.workers.run(0)

    def contradiction(self, order):
        self.stripe.script("authorize", "reply_lost")
        payment = self.shop.pay(reference=order).json()["id"]
        store.change(payment, lambda c: interventions.close_unknown(c, c.lead.id, happened=False))
        self.workers.run(1)

    def processing_failed(self, order):
        WebhookEvent.objects.create(provider="retired", event_id=order, type=order, body=order)
        for _ in range(crashes.BEFORE_STAFF):
            inbox.process_due()
            self.workers.clock.shift(timedelta(seconds=20))

    def _wait_for_escalation(self):
        self.workers.run(1, webhooks=False)
        self.workers.clock.shift(settings.ESCALATE_AFTER)
        self.workers.run(0, webhooks=False)
