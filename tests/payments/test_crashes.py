"""A request dies at each commit and each provider call in turn. Every time, there is one effect."""

import itertools
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest
from django.db import connection

from payments import polling, providers, store
from payments.lanes import Lane
from payments.models import Payment
from tests.harness import at_once, card, charged, concerns


class Killed(BaseException):
    """Like SIGKILL, this gets past every `except Exception`."""


@contextmanager
def dying_at(moment, provider):
    """The moments are those before and after every write and every send, in order."""
    moments, died = itertools.count(), []

    def mortal(step, *args, **kwargs):
        if next(moments) == moment:
            died.append(moment)
            raise Killed
        result = step(*args, **kwargs)
        if next(moments) == moment:
            died.append(moment)
            raise Killed
        return result

    def write(execute, sql, *args):
        reads = sql.startswith("SELECT") and "payments_write" not in sql
        return execute(sql, *args) if reads else mortal(execute, sql, *args)

    adapter = providers.named(provider)
    send = adapter.send
    with pytest.MonkeyPatch.context() as patch, connection.execute_wrapper(write), suppress(Killed):
        patch.setattr(adapter, "send", lambda *args, **kwargs: mortal(send, *args, **kwargs))
        yield died


def final(request, workers):
    for _ in range(3):
        if (answer := request()).status_code not in (202, 409):
            return answer
        workers.run()
    raise AssertionError(answer.text)


@pytest.mark.parametrize("left_alone", [True, False], ids=["workers first", "retry first"])
def test_a_payment_killed_anywhere_is_charged_once(shop, workers, simulator, provider, left_alone):
    for moment in itertools.count():
        name = f"order-{moment}"

        def pay(key=name, name=name):
            return shop.pay(card(provider), reference=name, key=key)

        with dying_at(moment, provider) as died:
            pay()
        if not died:
            break
        if left_alone:
            workers.run(webhooks=provider == "adyen")
            assert not Payment.objects.exclude(status="captured").exists()
        payment = final(pay, workers).json()

        assert payment["status"] == "captured"
        assert [entry["captured"] for entry in simulator.books(name)] == [10_000]
        assert pay(key=f"new-{name}").json()["payment"] == payment["id"]
    assert moment == 12  # Four writes and two sends.
    assert concerns() == []


def test_a_refund_killed_anywhere_is_paid_once(shop, workers, simulator, provider, paid):
    for moment in itertools.count():

        def refund(key=f"refund-{moment}"):
            return shop.do("refunds", paid, key, amount=100)

        with dying_at(moment, provider) as died:
            refund()
        assert final(refund, workers).status_code == 201
        assert simulator.books()[0]["refunded"] == 100 * (moment + 1)
        if not died:
            break
    assert moment == 8
    assert shop.read(paid)["amount_refunded"] == 900


def test_the_same_key_is_in_progress_only_while_its_request_can_be(shop, stripe, clock):
    with dying_at(2, "stripe"):
        shop.pay(key="k")
    waiting = shop.pay(key="k")
    assert (waiting.json()["code"], waiting["Retry-After"]) == ("request_in_progress", "1")

    clock.shift(timedelta(seconds=21))
    assert (shop.pay(key="k").status_code, charged(stripe)) == (201, [10_000])


def test_a_process_that_was_frozen_past_its_lease_does_not_send(shop, stripe, clock, monkeypatch):
    commit = store.commit

    def commit_then_freeze(cases):
        commit(cases)
        clock.shift(timedelta(days=2))

    monkeypatch.setattr(store, "commit", commit_then_freeze)
    assert shop.pay().status_code == 402
    assert stripe.requests() == []


def test_no_connection_is_held_during_a_call(shop, stripe, monkeypatch):
    adapter, held = providers.named("stripe"), []
    send = adapter.send

    def spy(*args, **kwargs):
        held.append(connection.connection)
        return send(*args, **kwargs)

    monkeypatch.setattr(adapter, "send", spy)
    shop.do("refunds", shop.pay().json())
    assert held == [None, None, None]


def test_workers_that_take_the_same_payment_send_once(shop, workers, stripe):
    stripe.script("authorize", "request_dropped")
    payment = shop.pay().json()
    workers.clock.shift(timedelta(seconds=3))
    at_once(*[lambda: polling.advance("stripe", payment["id"])] * 6)

    assert [request["kind"] for request in stripe.requests()] == ["authorize"] * 2 + ["capture"]


def test_a_payment_that_keeps_crashing_goes_to_staff_and_blocks_no_other(
    shop, workers, stripe, monkeypatch
):
    stripe.script("authorize", "reply_lost", 2)
    poisoned, healthy = shop.pay(reference="poisoned").json(), shop.pay(reference="healthy").json()
    adapter = providers.named("stripe")

    def poison(call):
        def crash(*args, **kwargs):
            if kwargs.get("subject", args[0]).order_reference == "poisoned":
                raise KeyError("a bug")
            return call(*args, **kwargs)

        return crash

    with monkeypatch.context() as patch:
        patch.setattr(adapter, "send", poison(adapter.send))
        patch.setattr(adapter, "look_up", poison(adapter.look_up))
        workers.run(minutes=10, webhooks=False)
    assert (shop.read(healthy)["status"], concerns()) == ("captured", ["processing_failed"])

    workers.run(minutes=20, webhooks=False)
    assert shop.read(poisoned)["status"] == "captured"


def test_a_lane_keeps_to_its_width_and_drains_its_backlog():
    backlog, running, peak, done = list(range(20)), set(), [], threading.Semaphore(0)
    gate = threading.Event()

    def work(job):
        running.add(job)
        gate.wait()
        peak.append(len(running))
        running.remove(job)
        done.release()

    lane = Lane("test", width=3, claim=lambda n: [backlog.pop() for _ in backlog[:n]], work=work)
    lane.wake()
    lane.wake()
    gate.set()
    assert all(done.acquire(timeout=10) for _ in range(20))
    assert max(peak) <= 3
