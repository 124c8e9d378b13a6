"""Each rule of the judge, against a true record with one thing falsified."""

import json
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import pytest

from sandbox.chaos.judge import Offence, judge
from sandbox.chaos.record import Record
from tests.harness import card
from tests.sandbox.chaos.witness import offences


def a_second_charge(record):
    record.books.append(record.books[0] | {"id": "pi_second", "refunds": [], "refunded": 0})


def a_charge_for_no_order(record):
    record.books.append(record.books[0] | {"order": None, "refunds": [], "refunded": 0})


def a_refund_paid_twice(record):
    record.books[0]["refunds"] *= 2


def a_refund_that_nobody_asked_for(record):
    record.books[0]["refunds"][0]["reference"] = None


def a_refund_beyond_the_capture(record):
    record.books[0]["refunded"] = 10_001


def paid_but_not_charged(record):
    record.books[0]["captured"] = 0


def charged_another_amount(record):
    record.books[0]["captured"] -= 1


def charged_more_than_was_asked(record):
    record.exchanges[0].request["amount"] = 100


def charged_in_another_currency_than_was_asked(record):
    record.exchanges[0].request["currency"] = "JPY"


def held_more_than_was_asked(record):
    record.books[0]["amount"] += 1


def a_201_with_too_little_captured(record):
    body = record.exchanges[0].body.replace(b'"amount_captured":10000', b'"amount_captured":1')
    record.exchanges[0] = replace(record.exchanges[0], body=body)


def captured_more_than_was_asked(record):
    asked = {"key": "other", "action": "capture", "request": {"amount": 7_000}}
    record.exchanges.append(replace(record.exchanges[0], **asked))


def refunded_more_than_was_asked(record):
    record.exchanges[1].request["amount"] = 1_500


def a_refund_answered_in_another_currency(record):
    body = record.exchanges[1].body.replace(b'"EUR"', b'"JPY"')
    record.exchanges[1] = replace(record.exchanges[1], body=body)


def told_not_charged(record):
    body = record.exchanges[0].body.replace(b'"status":"captured"', b'"status":"failed"')
    record.exchanges[0] = replace(record.exchanges[0], status=402, body=body)


def a_capture_refused_though_it_went_through(record):
    record.exchanges.append(replace(record.exchanges[0], key="other", action="capture", status=402))


def a_payment_that_vanished(record):
    record.payments.clear()
    record.books.clear()


def a_hold_that_nobody_wants(record):
    record.books.append(record.books[0] | {"id": "pi_second", "captured": 0, "held": 10_000})


def a_replay_with_other_bytes(record):
    record.exchanges.append(replace(record.exchanges[0], body=record.exchanges[0].body + b" "))


def an_open_answer_after_the_final_one(record):
    first = record.exchanges[0]
    record.exchanges.append(replace(first, status=202, sent_at=first.ended_at + 1))


def a_crash(record):
    record.exchanges.append(replace(record.exchanges[0], status=500, body=b""))


def a_201_for_an_open_payment(record):
    body = record.exchanges[0].body.replace(b'"status":"captured"', b'"status":"unknown"')
    record.exchanges[0] = replace(record.exchanges[0], body=body)


def an_event_never_delivered(record):
    record.delivered.pop()


def an_event_that_the_feed_skipped(record):
    record.events.pop(0)


def an_outcome_with_no_event(record):
    record.events.pop()
    record.delivered.pop()


def an_order_shipped_twice(record):
    captured = next(event for event in record.events if event["type"] == "payment.captured")
    record.events.append(captured | {"id": "evt_again"})
    record.delivered.append(record.events[-1])


def a_request_that_never_ends(record):
    record.exchanges.append(replace(record.exchanges[0], key="other", status=0, body=b""))


def a_late_request_still_on_its_way(record):
    record.backlog = {"delayed actions": 1, "undelivered webhooks": 0}


def a_clash_with_a_payment_that_does_not_exist(record):
    body = b'{"code":"reference_in_use","payment":"pay_none"}'
    record.exchanges.append(replace(record.exchanges[0], key="other", status=409, body=body))


def a_clash_with_a_refund_that_does_not_exist(record):
    problem = {"code": "reference_in_use", "payment": record.payments[0]["id"], "refund": "op_none"}
    body = json.dumps(problem).encode()
    record.exchanges.append(replace(record.exchanges[1], key="other", status=409, body=body))


def a_duplicate_charge_in_the_staff_queue(record):
    record.staff_queue.append((record.payments[0]["id"], "duplicate_charge"))


def a_forged_webhook_accepted(record):
    record.forgeries_accepted = 1


LIES = {
    Offence.DOUBLE_CHARGE: [a_second_charge],
    Offence.DOUBLE_REFUND: [
        a_refund_paid_twice,
        a_refund_that_nobody_asked_for,
        a_refund_beyond_the_capture,
    ],
    Offence.LOST: [
        a_charge_for_no_order,
        paid_but_not_charged,
        charged_another_amount,
        charged_more_than_was_asked,
        charged_in_another_currency_than_was_asked,
        held_more_than_was_asked,
        a_201_with_too_little_captured,
        captured_more_than_was_asked,
        refunded_more_than_was_asked,
        a_refund_answered_in_another_currency,
        told_not_charged,
        a_capture_refused_though_it_went_through,
        a_payment_that_vanished,
    ],
    Offence.HOLD_LEFT_OPEN: [a_hold_that_nobody_wants],
    Offence.ANSWER_CHANGED: [a_replay_with_other_bytes, an_open_answer_after_the_final_one],
    Offence.BAD_ANSWER: [
        a_crash,
        a_201_for_an_open_payment,
        a_clash_with_a_payment_that_does_not_exist,
        a_clash_with_a_refund_that_does_not_exist,
    ],
    Offence.UNTOLD: [
        an_event_never_delivered,
        an_event_that_the_feed_skipped,
        an_outcome_with_no_event,
        an_order_shipped_twice,
    ],
    Offence.STUCK: [a_request_that_never_ends, a_late_request_still_on_its_way],
    Offence.MISMATCH: [a_duplicate_charge_in_the_staff_queue],
    Offence.FORGERY_ACCEPTED: [a_forged_webhook_accepted],
}


def test_each_lie_is_caught_as_what_it_is(witness):
    witness.do("refunds", witness.pay().json(), amount=3_000)
    truth = witness.record()
    assert offences(truth) == set()
    assert set(LIES) == set(Offence) - {Offence.STAFF_NOT_TOLD}  # That one is below.
    for offence, lies in LIES.items():
        for lie in lies:
            lie(record := deepcopy(truth))
            assert offence in offences(record), lie.__name__


def test_a_true_clash_is_no_offence_and_only_money_that_moved_is_counted(witness):
    witness.pay(card("stripe", "hard_decline"))
    payment = witness.pay().json()
    answers = [witness.pay()]
    answers += [witness.do("refunds", payment, amount=10, reference="return-1") for _ in range(2)]
    assert [answer.status_code for answer in answers] == [409, 201, 409]
    verdict = judge(witness.record())
    assert (verdict.violations, verdict.paid, verdict.refunds_paid) == ([], 1, 1)


def test_mismatches_with_no_payment_count_one_by_one():
    kinds = ["missing_locally", "missing_locally", "missing_at_provider", "amount_differs"]
    staff_queue = [(None, kind) for kind in (*kinds, "untrusted_news")]
    verdict = judge(Record([], [], [], [], [], [], staff_queue))
    assert (verdict.orders_with(Offence.MISMATCH), len(verdict.unresolved)) == (4, 5)


@pytest.mark.parametrize(
    ("provider", "call"), [("stripe", "refund"), ("adyen", "refund"), ("adyen", "capture")]
)
def test_what_cannot_be_known_is_excused_once_staff_have_it(witness, clock, provider, call):
    method = card(provider)
    method["token"] += f"__{call}_error_before"
    payment = witness.pay(method, capture="manual").json()
    witness.do("capture", payment)
    witness.settle()
    witness.do("refunds", payment)
    witness.settle()
    assert offences(witness.record()) == {Offence.STAFF_NOT_TOLD}

    clock.shift(3600)
    witness.settle()
    verdict = judge(record := witness.record())
    assert (verdict.violations, len(verdict.unresolved)) == ([], 1)

    record.staff_queue = [(payment["id"], "hold_not_released")]
    assert offences(record) == {Offence.STAFF_NOT_TOLD}
    record.books[0]["silences"][0] |= {"call": "other", "reference": "op_other"}
    assert offences(record) == {Offence.STUCK}


@pytest.mark.parametrize("call", ["capture", "refund"])
@pytest.mark.parametrize(
    ("webhook", "offence"), [("dropped", Offence.STAFF_NOT_TOLD), ("delayed", Offence.STUCK)]
)
def test_a_refusal_is_unknowable_only_if_its_webhook_was_dropped(
    witness, adyen, call, webhook, offence
):
    adyen.script(call, "refused")
    adyen.script(call, f"webhook_{webhook}")
    payment = witness.pay(card("adyen")).json()
    witness.settle()
    witness.do("refunds", payment)
    assert offences(witness.record()) == {offence}


def test_a_stored_error_is_no_excuse_for_an_automatic_capture(witness, adyen):
    adyen.script("capture", "error_before")
    witness.pay(card("adyen"))
    assert offences(witness.record()) == {Offence.STUCK}


def test_the_staff_queue_is_no_excuse_for_what_could_be_known(witness, stripe, clock):
    payment = witness.pay().json()
    stripe.script("refund", "request_dropped", None)
    witness.do("refunds", payment)
    clock.shift(3600)
    witness.settle()
    record = witness.record()
    assert record.staff_queue

    (violation,) = judge(record).violations
    assert violation.offence is Offence.STUCK
    for part in ("order-1", "refunds [", "event payment.captured", '"captured":10000'):
        assert part in str(violation)


def test_the_judge_loads_nothing_of_the_service():
    script = "import sys, sandbox.chaos.judge; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sandbox.chaos.judge" in modules
    assert not {"payments", "webhooks", "reconciliation", "django"} & set(modules)
