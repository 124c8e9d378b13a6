"""Signed Stripe events, from the first request until the last is applied.

Each payment is a hold that was then captured in Stripe's dashboard, and gets two events: the
authorization, which both sides know already, and the capture, which changes it.

The plain latency is the client's wait, in which dj-stripe processes an event and we only store it.
The `processing` latency is the same on both sides: from storing an event to having processed it.
"""

import hmac
import itertools
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import urlencode

import orjson

from benchmarks import load, paying, stripe_objects
from benchmarks.arena import Arena, Peer, Service
from benchmarks.measuring import Figures, Result, expect, interleave, latency
from benchmarks.stripe_objects import Json
from sandbox.simulators.credentials import STRIPE_WEBHOOK_SECRET
from sandbox.stack import databases
from sandbox.stack.processes import wait_for

WARM_UP_PAYMENTS = 50
# The peer gets fewer payments a round, so that its rounds last about as long as ours.
PEER_SHARE = 0.25
DRAIN_SECONDS = 60

_OUR_DELAYS = """
    SELECT array_agg(extract(epoch FROM processed_at - received_at)::float)
    FROM webhooks_webhookevent WHERE received_at > %s
"""
_PEER_DELAYS = """
    SELECT array_agg(extract(epoch FROM updated - created)::float)
    FROM djstripe_webhookeventtrigger WHERE created > %s
"""
_PEER_STATUSES = """
    SELECT CASE WHEN valid AND processed AND event_id IS NOT NULL THEN 'processed' ELSE 'failed' END
    FROM djstripe_webhookeventtrigger
"""


@dataclass
class Receiver:
    service: Service
    path: str
    # Makes so many holds, known to the stub and to the service, and gives their ids at Stripe.
    hold: Callable[[int], list[str]]
    # Queries for whether events are waiting, and how many of the given payments are in each state.
    busy: str
    count: str
    held: str
    captured: str
    # A query for each stored event's status; that of one which changed a payment, and of the rest.
    statuses: str
    applied: str
    stale: str
    # A query for the seconds from stored to processed, of each event since a time.
    delays: str

    def stored(self) -> Counter[str]:
        with databases.connect(self.service.database_url) as database:
            return Counter(status for (status,) in database.execute(self.statuses))

    def expect_stored(self, before: Counter[str], *, applied: int, stale: int) -> None:
        wanted = Counter({self.applied: applied}) + Counter({self.stale: stale})
        expect("New events by status", self.stored() - before, wanted)


def run(arena: Arena, *, quick: bool) -> Result:
    rounds, payments = (2, 400) if quick else (5, 1600)
    ours, peer = chargeonce(arena), dj_stripe(arena)
    for receiver in (ours, peer):
        play(arena, receiver, WARM_UP_PAYMENTS)
    sides = {
        "ours": lambda: play(arena, ours, payments),
        "peer": lambda: play(arena, peer, int(payments * PEER_SHARE)),
    }
    figures = interleave(sides, rounds)
    service = ours.service
    size = service.value("SELECT pg_total_relation_size('webhooks_webhookevent')")
    events = service.value("SELECT count(*) FROM webhooks_webhookevent")
    figures["ours"]["bytes_stored"] = size // events
    return Result.of_sides("events a second", figures)


def chargeonce(arena: Arena) -> Receiver:
    service = arena.chargeonce(arena.stack())

    def hold(count: int) -> list[str]:
        orders = itertools.islice(paying.Orders(service, capture="manual"), count)
        with service.turn():
            done = load.send_all(service.port, orders, status=201, clients=paying.CLIENTS)
        return [orjson.loads(body)["provider_reference"] for body in done.bodies]

    return Receiver(
        service,
        "/webhooks/stripe",
        hold,
        busy="SELECT min(due_at) IS NOT NULL FROM webhooks_webhookevent",
        count="SELECT count(*) FROM payments_payment "
        "WHERE provider_reference = ANY(%s) AND status = %s",
        held="authorized",
        captured="captured",
        statuses="SELECT status FROM webhooks_webhookevent",
        applied="applied",
        stale="stale",
        delays=_OUR_DELAYS,
    )


def dj_stripe(arena: Arena) -> Receiver:
    env = {"DJANGO_SETTINGS_MODULE": "mirror", "STRIPE_WEBHOOK_SECRET": STRIPE_WEBHOOK_SECRET}
    service: Peer = arena.peer("mirror", env)
    form = urlencode({"amount": 4999, "currency": "eur", "description": "order"}).encode()

    def hold(count: int) -> list[str]:
        intents = _ask_stub(arena, "POST", ["/v1/payment_intents"] * count, form)
        service.manage("sync", given=orjson.dumps(intents).decode())
        return [intent["id"] for intent in intents]

    endpoint = service.value("SELECT djstripe_uuid FROM djstripe_webhookendpoint")
    return Receiver(
        service,
        f"/stripe/webhook/{endpoint}/",
        hold,
        busy="SELECT EXISTS (SELECT FROM djstripe_webhookeventtrigger WHERE NOT processed)",
        count="SELECT count(*) FROM djstripe_paymentintent "
        "WHERE id = ANY(%s) AND stripe_data->>'status' = %s",
        held="requires_capture",
        captured="succeeded",
        statuses=_PEER_STATUSES,
        applied="processed",
        stale="processed",
        delays=_PEER_DELAYS,
    )


def play(arena: Arena, receiver: Receiver, payments: int) -> Figures:
    service, ids = receiver.service, receiver.hold(payments)
    messages = [_signed(receiver.path, event) for event in capture_in_dashboard(arena, ids)]
    expect("Holds", service.value(receiver.count, ids, receiver.held), payments)
    before, since = receiver.stored(), service.value("SELECT now()")
    with databases.connect(service.database_url) as watcher, service.turn() as cpu:
        started = time.monotonic()
        done = load.send_all(service.port, iter(messages), status=200, clients=paying.CLIENTS)
        drained = wait_for(
            lambda: watcher.execute(receiver.busy).fetchone() == (False,), DRAIN_SECONDS
        )
        done.rate = len(messages) / (time.monotonic() - started)
        figures = done.figures() | cpu.per(len(messages))
    expect("Every event processed", drained, True)
    expect("Payments captured", service.value(receiver.count, ids, receiver.captured), payments)
    receiver.expect_stored(before, applied=payments, stale=payments)
    delays = latency(service.value(receiver.delays, since))
    return figures | {f"processing_{name}": ms for name, ms in delays.items()}


def capture_in_dashboard(arena: Arena, ids: list[str]) -> list[Json]:
    held = _ask_stub(arena, "GET", (f"/v1/payment_intents/{each}" for each in ids))
    captured = _ask_stub(arena, "POST", (f"/v1/payment_intents/{each}/capture" for each in ids))
    # Apart, so that no side gains from handling both of a payment's events at once.
    return [
        *(stripe_objects.event("payment_intent.amount_capturable_updated", 0, i) for i in held),
        *(stripe_objects.event("payment_intent.succeeded", 1, i) for i in captured),
    ]


def _ask_stub(arena: Arena, method: str, paths: Iterable[str], body: bytes = b"") -> list[Json]:
    messages = (
        load.request(method, path, body, {"Idempotency-Key": secrets.token_hex()}) for path in paths
    )
    done = load.send_all(arena.stub_port, messages, status=200, clients=1)
    return [orjson.loads(answer) for answer in done.bodies]


def _signed(path: str, event: Json) -> bytes:
    body, now = orjson.dumps(event, option=orjson.OPT_INDENT_2), int(time.time())
    digest = hmac.digest(STRIPE_WEBHOOK_SECRET.encode(), b"%d.%b" % (now, body), "sha256")
    return load.request("POST", path, body, {"Stripe-Signature": f"t={now},v1={digest.hex()}"})
