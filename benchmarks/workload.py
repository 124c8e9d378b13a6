"""What `growth` times. Each job is prepared off the clock, on other rows each time, and checks
its own result."""

import io
import itertools
import random
import re
import secrets
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import orjson
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from backoffice import staff
from benchmarks import admin, backlog, stripe_report, webhooks
from benchmarks.arena import Arena
from benchmarks.measuring import WrongResult, expect
from benchmarks.paying import STRIPE_CARD
from benchmarks.seed import seed
from payments import polling
from payments.models import Event, Payment
from webhooks import deliveries, feed, inbox

Job = Callable[[], object]

PAGE = 50
# Nightly runs take the days before this one, which are past their grace period.
FIRST_NIGHT = timedelta(days=4)

_FORGET_DAY = """
    DELETE FROM reconciliation_reportrow
    WHERE provider = 'stripe' AND occurred_at >= %(day)s::date AND occurred_at < %(day)s::date + 1
"""


class Workload:
    def __init__(self, payments: int, days: int, arena: Arena) -> None:
        api_key = seed(payments, days=days)
        self._payments, self._arena, self._report = payments, arena, arena.folder / "day.csv"
        self._chance, self._nights = random.Random(0), itertools.count()
        self._shop = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {api_key}"})
        self._staff, login = Client(SERVER_NAME="localhost"), staff.sandbox_logins()[0]
        self._staff.post("/admin/login/", {"username": login.username, "password": login.password})
        self._pages = admin.pages(payments)

    def jobs(self) -> dict[str, Callable[[], Job]]:
        return {
            "create": self._create,
            "replay": self._replay,
            "get": self._get,
            "list": lambda: partial(self._list, "/v1/payments", PAGE, before=self._any().pk),
            "list by reference": lambda: partial(
                self._list, "/v1/payments", 1, reference=self._any().reference
            ),
            "list by status": lambda: partial(self._list, "/v1/payments", PAGE, status="canceled"),
            "refund": self._refund,
            "feed": self._feed,
            "poll sweep": self._poll,
            "idle sweeps": lambda: _idle_sweeps,
            "nightly run": self._night,
            **{f"admin {name}": partial(self._page, page) for name, page in self._pages.items()},
        }

    def _any(self) -> Payment:
        """A captured, undisputed payment in euros at Stripe, from anywhere in the history."""
        plain = Payment.objects.filter(
            status="captured", provider="stripe", currency="EUR", amount_disputed=0
        )
        while True:
            number = self._chance.randrange(2 * PAGE, self._payments - 2 * PAGE)
            for payment in plain.filter(reference=f"order-{number}"):
                return payment

    def _post(self, path: str, body: dict[str, Any], key: str, *, replayed: bool = False) -> Any:
        answer = self._shop.post(path, body, "application/json", headers={"Idempotency-Key": key})
        expect(path, (answer.status_code, "Idempotent-Replayed" in answer), (201, replayed))
        return answer

    def _create(self, **fields: str) -> partial[Any]:
        key = secrets.token_hex()
        order = {"reference": key, "amount": 4999, "currency": "EUR", **fields}
        return partial(self._post, "/v1/payments", order | {"payment_methods": [STRIPE_CARD]}, key)

    def _replay(self) -> Job:
        (create := self._create())()
        return partial(create, replayed=True)

    def _refund(self) -> Job:
        path = f"/v1/payments/{self._any().pk}/refunds"
        return partial(self._post, path, {"amount": 1}, secrets.token_hex())

    def _get(self) -> Job:
        pk = self._any().pk
        return lambda: expect("Payment", self._shop.get(f"/v1/payments/{pk}").json()["id"], pk)

    def _list(self, path: str, count: int, **query: str) -> None:
        answer = self._shop.get(path, {"limit": str(PAGE), **query})
        expect(f"Results of {path}", len(answer.json()["results"]), count)

    def _feed(self) -> Job:
        event = Event.objects.filter(payment=self._any()).earliest("serial")
        return partial(self._list, "/v1/events", PAGE, after=event.id)

    def _poll(self) -> Job:
        """Open holds that are owed a lookup, from which we learn that Stripe has captured them."""
        holds = [self._create(capture="manual")().json() for _ in range(polling.LANE_WIDTH)]
        references = [hold["provider_reference"] for hold in holds]
        webhooks.capture_in_dashboard(self._arena, references)
        with connection.cursor() as cursor:
            cursor.execute(backlog.OWE_LOOKUPS, [references])
        captured = Payment.objects.filter(pk__in=[hold["id"] for hold in holds], status="captured")

        def sweep() -> None:
            for payment_id in polling.claim("stripe", polling.LANE_WIDTH):
                polling.advance("stripe", payment_id)
            expect("Payments found captured", captured.count(), len(holds))

        return sweep

    def _night(self) -> Job:
        """Import one day's report, in place of its seeded rows, and reconcile that day."""
        day = timezone.now().date() - FIRST_NIGHT - timedelta(days=next(self._nights))
        connection.ensure_connection()
        rows = stripe_report.write(
            connection.connection, self._report, day, day, faults_before=day
        ).rows
        with connection.cursor() as cursor:
            cursor.execute(_FORGET_DAY, {"day": day})
        period = ["--from", str(day), "--to", str(day), "--json"]

        def night() -> None:
            output = io.StringIO()
            call_command("import_report", "stripe", self._report, *period, stdout=output)
            call_command("reconcile", "--provider", "stripe", *period, stdout=output)
            matched = orjson.loads(output.getvalue().splitlines()[-1])["matched"]
            expect(f"Rows matched on {day}", matched, rows)

        return night

    def _page(self, page: admin.Page) -> Job:
        def visit() -> None:
            answer = self._staff.get(f"/admin/{page.path}")
            expect(page.path, answer.status_code, 200)
            if not re.search(page.shows, answer.text):
                raise WrongResult(f"/admin/{page.path} does not show {page.shows!r}.")

        return visit


def _idle_sweeps() -> None:
    """What beat has the workers do twice a second."""
    expect("Payments due", polling.claim("adyen", polling.LANE_WIDTH), [])
    expect("Webhooks due", inbox.process_due(), 0)
    feed.publish_all()
    expect("Deliveries due", list(deliveries.storefronts_due()), [])
