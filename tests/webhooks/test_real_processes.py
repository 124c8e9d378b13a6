"""Web servers, Celery workers and Redis as they run in production, and fail there."""

import time
import uuid

import psycopg
import pytest
import requests
from celery import Celery

from sandbox.stack.processes import wait_for
from tests.harness import order

pytestmark = pytest.mark.stack(
    env={"PROVIDER_TIMEOUT_SECONDS": "1", "DELIVERY_TIMEOUT_SECONDS": "1", "WEB_CONCURRENCY": "1"}
)
TASKS = ("webhooks.tasks.process_inbox", "webhooks.tasks.deliver", "payments.tasks.poll")
# For a process to start on a busy machine.
PATIENCE = 40


class Service:
    def __init__(self, stack, listener):
        self.stack, self.stripe = stack, stack.simulators["stripe"]
        web = stack.start_web(wait=False)
        created = stack.manage("create_storefront", "shop", "--webhook-url", listener.url)
        self.key = created.stdout.split()[-1]
        web.wait_until_ready()

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.key}", "Idempotency-Key": str(uuid.uuid4())}
        return requests.request(
            method, self.stack.url + path, json=body, headers=headers, timeout=9
        )

    def pay(self, reference):
        answer = self.call("POST", "/v1/payments", order(reference=reference))
        assert answer.status_code == 201
        return answer.json()["id"]

    def events(self, prefix=""):
        feed = self.call("GET", "/v1/events?limit=100").json()["results"]
        return [event for event in feed if event["type"].startswith(prefix)]

    def refunds(self):
        return sorted((e["payment"]["reference"], e["type"]) for e in self.events("refund."))

    def database(self):
        return psycopg.connect(self.stack.env["DATABASE_URL"])

    def count(self, rows):
        with self.database() as database:
            return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    def has_all_webhooks(self):
        return not self.stripe.stats()["webhooks"]["pending"]

    def is_at_rest(self):
        return self.has_all_webhooks() and not any(
            self.count(rows)
            for rows in (
                "webhooks_webhookevent WHERE due_at IS NOT NULL",
                "payments_operation WHERE status <> 'succeeded'",
                "payments_event WHERE position IS NULL",
                "webhooks_delivery WHERE status <> 'delivered'",
            )
        )


@pytest.fixture
def service(stack, listener):
    return Service(stack, listener)


def test_without_redis_all_is_accepted_at_once_and_processed_when_it_returns(
    stack, service, listener
):
    stack.start_worker()
    beat = stack.start_beat()
    service.pay("before")
    assert wait_for(service.is_at_rest, PATIENCE)

    for reference, fail in (("frozen", stack.redis.pause), ("stopped", stack.redis.kill)):
        fail()
        started = time.monotonic()
        service.pay(reference)
        service.stripe.dashboard_refund(reference, 3000)
        assert wait_for(service.has_all_webhooks, PATIENCE)
        assert time.monotonic() - started < 3
    time.sleep(1)
    assert service.stripe.stats()["webhooks"]["retried"] == 0
    assert (len(service.events("payment.captured")), service.refunds()) == (3, [])

    stack.redis.start()
    assert wait_for(service.is_at_rest, 10)
    assert service.refunds() == [("frozen", "refund.succeeded"), ("stopped", "refund.succeeded")]
    assert set(listener.event_ids()) == {event["id"] for event in service.events()}
    assert "Traceback" not in beat.log.read_text()


def test_two_workers_given_every_task_three_times_have_one_effect_each(stack, service, listener):
    stack.start_worker()
    stack.start_worker()
    orders = [f"order-{number}" for number in range(8)]
    with Celery(broker=stack.redis.url, set_as_current=False, fixups=[]) as broker:
        broker.conf.task_default_queue = broker.conf.control_exchange = "chargeonce"
        assert wait_for(lambda: len(broker.control.ping(timeout=0.3, limit=2)) == 2, PATIENCE)

        def sweep_thrice():
            for task in TASKS:
                task_id = str(uuid.uuid4())
                for _ in range(3):
                    broker.send_task(task, task_id=task_id)
            return service.is_at_rest()

        service.stripe.script("refund", "request_dropped", times=len(orders))
        for reference in orders:
            refunds = f"/v1/payments/{service.pay(reference)}/refunds"
            service.call("POST", refunds, {"amount": 1000})
        for reference in orders:
            service.stripe.dashboard_refund(reference, 3000)
        assert wait_for(sweep_thrice, PATIENCE)

    assert [entry["refunded"] for entry in service.stripe.charges()] == [4000] * len(orders)
    assert service.refunds() == sorted([(name, "refund.succeeded") for name in orders] * 2)
    assert sorted(listener.event_ids()) == sorted(event["id"] for event in service.events())


def test_a_sweep_finishes_once_what_a_killed_worker_was_in_the_middle_of(stack, service, listener):
    stripe = service.stripe
    stripe.subscribe([])
    ours, _ = service.pay("ours"), service.pay("dashboard")
    stripe.script("refund", "request_dropped")
    stripe.script("refund", "reply_hangs", times=None)
    stripe.script("lookup", "request_dropped", times=None)
    stripe.subscribe(["refund.created"])
    stripe.dashboard_refund("dashboard", 3000)
    stripe.subscribe([])
    assert service.call("POST", f"/v1/payments/{ours}/refunds", {"amount": 1000}).status_code == 202
    assert wait_for(service.has_all_webhooks, PATIENCE)
    listener.behaviour = "hang"

    with service.database() as blocker:
        # The worker gets as far as writing the refund, and stops short of marking its webhook.
        blocker.execute("LOCK webhooks_webhookevent IN SHARE MODE")
        worker = stack.start_worker(env={"PROVIDER_TIMEOUT_SECONDS": "2"})
        stack.start_beat()
        waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
        assert wait_for(lambda: service.count(waiting), PATIENCE)
        assert wait_for(lambda: stripe.charges("ours")[0]["refunded"] and listener.posts, PATIENCE)
        worker.kill()
    stack.redis.flush()
    assert service.refunds() == []

    stripe.heal()
    listener.behaviour = "answer"
    stack.start_worker()
    assert wait_for(service.is_at_rest, PATIENCE)
    assert [entry["refunded"] for entry in stripe.charges()] == [1000, 3000]
    assert service.refunds() == [("dashboard", "refund.succeeded"), ("ours", "refund.succeeded")]
    assert set(listener.event_ids()) == {event["id"] for event in service.events()}
