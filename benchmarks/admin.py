"""Times every page, filter and search of the back office as the tables grow.

    python -m benchmarks.admin 100000 1000000

Pages are rendered in this process against the local stack's PostgreSQL, so a figure is the server's
time for one request.
"""

import argparse
import json
import statistics
import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import django
from django.db import connection
from django.utils import timezone

from sandbox.stack import Stack, environment

if TYPE_CHECKING:
    from django.test import Client

ROUNDS = 7
LIMIT_MS = 300


class Timing(NamedTuple):
    median_ms: float
    slowest_ms: float
    queries: int


def pages(payments: int) -> dict[str, str]:
    """By name, for a database that `seed` has filled."""
    from payments.models import Payment
    from reconciliation.models import Mismatch, Payout, Report

    middle = Payment.objects.filter(status="captured", reference__gte=f"order-{payments // 2}")
    payment = middle.order_by("reference")[0]
    mismatches = list(Mismatch.objects.filter(status="open").values_list("pk", flat=True)[:10])
    day = timezone.now().date() - timedelta(days=45)
    on_day, listed = f"from={day}&to={day}", "payments/payment/?"
    searches = {
        "reference": payment.reference,
        "start of a reference": "order-",
        "provider's id": payment.provider_reference,
        "key": payment.reference.replace("order", "key"),
        "amount": "5.00",
        "last four": "4242",
        "nothing": "no-such-thing",
    }
    lists = [
        *("payments/payment", "payments/operation", "payments/dispute", "payments/storefront"),
        *("webhooks/webhookevent", "webhooks/delivery", "backoffice/auditentry"),
        *("reconciliation/mismatch", "reconciliation/report", "reconciliation/reportrow"),
        *("reconciliation/payout", "backoffice/decision", "payments/providerstate", "auth/user"),
    ]
    return {
        "home": "",
        **{path: f"{path}/" for path in lists},
        **{f"search: {name}": f"search/?q={query}" for name, query in searches.items()},
        "payments: deep page": f"{listed}after={day}T00:00Z&row=pay",
        "payments: one day": f"{listed}{on_day}",
        "payments: refunded": f"{listed}status=refunded",
        "payments: in doubt": f"{listed}status=in_doubt",
        "payments: rare currency": f"{listed}currency=JPY&provider=adyen&status=captured",
        "payments: absent currency": f"{listed}currency=CHF",
        "refunds: failed": "payments/operation/?status=failed",
        "disputes: all": "payments/dispute/?status=",
        "webhooks: one day": f"webhooks/webhookevent/?{on_day}",
        "webhooks: parked": "webhooks/webhookevent/?queue=parked",
        "webhooks: absent status": "webhooks/webhookevent/?status=doubted",
        "deliveries: pending": "webhooks/delivery/?status=pending",
        "mismatches: all": "reconciliation/mismatch/?status=",
        "rows: unverified": "reconciliation/reportrow/?finding=unverified",
        "rows: one day": f"reconciliation/reportrow/?provider=adyen&{on_day}",
        "payment": f"payments/payment/{payment.pk}/",
        "evidence": f"payments/payment/{payment.pk}/evidence/",
        "refund form": f"act/refund/?id={payment.pk}",
        "mismatch": f"reconciliation/mismatch/{mismatches[0]}/",
        "bulk preview": "act/write-off/?" + "&".join(f"id={pk}" for pk in mismatches),
        "report": f"reconciliation/report/{Report.objects.earliest('pk').pk}/",
        "payout": f"reconciliation/payout/{Payout.objects.latest('paid_at').pk}/",
        "month end": f"month/?month={day:%Y-%m}",
        "day": f"day/stripe/{day}/",
    }


def measure(payments: int) -> dict[str, Timing]:
    """Needs Django set up on a seeded database of the local stack."""
    from django.test import Client

    from backoffice import staff

    login = staff.sandbox_logins()[0]
    client = Client(SERVER_NAME="localhost")
    client.post("/admin/login/", {"username": login.username, "password": login.password})
    return {name: _time(client, f"/admin/{path}") for name, path in pages(payments).items()}


def _time(client: "Client", url: str) -> Timing:
    statements: list[str] = []

    def counted(execute: Any, sql: str, *rest: Any) -> Any:
        statements.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(counted):  # This round also compiles the templates.
        if (status := client.get(url).status_code) != 200:
            raise RuntimeError(f"{url} answered {status}.")
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        client.get(url)
        times.append(round((time.perf_counter() - start) * 1000, 1))
    return Timing(statistics.median(times), max(times), len(statements))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the back office's pages.")
    parser.add_argument("payments", type=int, nargs="+", help="Sizes, each 20,000 or more.")
    sizes = parser.parse_args().payments
    with Stack() as stack:
        environment.adopt(stack.env)
        django.setup()
        from django.core.management import call_command

        from benchmarks.seed import seed

        results = {}
        for size in sizes:
            call_command("flush", "--no-input")
            started = time.monotonic()
            seed(size)
            print(f"Seeded {size:,} payments in {time.monotonic() - started:.0f} s.", flush=True)
            results[size] = measure(size)
        connection.close_pool()  # type: ignore[attr-defined]
    for name in results[sizes[0]]:
        timings = (results[size][name] for size in sizes)
        print(
            f"{name:28}",
            *("{:7.1f} ms (at worst {:5.0f}) {:3} queries".format(*t) for t in timings),
        )
    slowest = {size: max(each.median_ms for each in results[size].values()) for size in sizes}
    print(json.dumps({"slowest_median_ms": slowest}))
    sys.exit(max(slowest.values()) > LIMIT_MS)


if __name__ == "__main__":
    main()
