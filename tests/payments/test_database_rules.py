"""Each rule holds in PostgreSQL itself, against code that goes round the application."""

import pytest
from django.db import DatabaseError, connection
from django.utils import timezone

from payments import store
from payments.ids import new_id
from payments.models import Attempt, Event, Exchange, IdempotencyKey, Operation, Payment, Source


def copy(row, **changes):
    values = type(row).objects.values().get(pk=row.pk) | {"id": new_id("x")} | changes
    return type(row).objects.create(**values)


def test_each_rule_stops_what_it_names(shop):
    shop.do("refunds", shop.pay().json(), amount=100, reference="return-1")
    payment, attempt = Payment.objects.get(), Attempt.objects.get()
    capture, refund = Operation.objects.order_by("created_at")
    copy(capture, status="unknown")
    copy(refund, status="pending")
    fresh = {"provider_reference": "", "won_at": None}

    breaches = {
        "key_unique_per_storefront": lambda: copy(IdempotencyKey.objects.first()),
        "one_live_payment_per_order": lambda: copy(payment),
        "payment_totals_add_up": lambda: Payment.objects.update(amount_refunded=10_001),
        "one_live_attempt_per_payment": lambda: copy(attempt, **fresh, status="pending"),
        "one_winner_per_payment": lambda: copy(
            attempt, **fresh | {"won_at": timezone.now()}, status="canceled"
        ),
        "one_attempt_per_provider_payment": lambda: copy(attempt, won_at=None, status="failed"),
        "captured_within_authorized": lambda: Attempt.objects.update(amount_captured=10_001),
        "refunded_and_reserved_within": lambda: Attempt.objects.update(amount_reserved=9_901),
        "one_open_capture_or_cancel": lambda: copy(capture, kind="cancel", status="pending"),
        "one_open_refund_per_reference": lambda: copy(refund, status="unknown"),
        '"captured" to "failed"': lambda: Payment.objects.update(status="failed"),
        '"authorized" to "pending"': lambda: Attempt.objects.update(status="pending"),
        '"succeeded" to "pending"': lambda: Operation.objects.update(status="pending"),
        "has moved on": lambda: Payment.objects.update(revision=1),
    }
    for rule, breach in breaches.items():
        with pytest.raises(DatabaseError, match=rule):
            breach()


def test_evidence_and_what_was_promised_never_change(shop):
    shop.pay()
    for model, change in [
        (Exchange, {"response_body": "{}"}),
        (Event, {"type": "payment.failed"}),
        (IdempotencyKey, {"answer": "{}"}),
        (Payment, {"amount": 20_000}),
        (Attempt, {"request": {}}),
        (Attempt, {"provider_reference": "pi_other"}),
        (Operation, {"amount": 1}),
    ]:
        with pytest.raises(DatabaseError, match="Cannot update"):
            model.objects.update(**change)
        with pytest.raises(DatabaseError, match="Cannot delete"), connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {model._meta.db_table}")


def test_an_outdated_copy_writes_nothing_at_all(shop):
    payment = shop.pay().json()
    outdated = store.load(payment["id"])
    shop.do("refunds", payment)

    outdated.note(Source.SYSTEM, "Decided on old news.")
    with pytest.raises(store.Outdated):
        store.commit([outdated])
    assert not Payment.objects.get().notes.exists()
