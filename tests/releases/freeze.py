"""Run once for each release, and commit the file it writes: `bin/test tests/releases/freeze.py`."""

import gzip
import json
import tomllib
from pathlib import Path

from django.core.management import call_command

from backoffice.models import Role
from reconciliation.models import Mismatch
from tests.backoffice.desk import Desk
from tests.backoffice.trouble import Trouble
from tests.backups import dump
from tests.harness import Shop, card, order
from tests.releases.test_stored_data import FOLDER, row_counts, what_the_storefront_sees


def test_freeze(workers, stripe):
    shop = Shop(webhook_url="https://shop.example/events")
    trouble = Trouble(shop, workers)
    request = {"key": "first", "body": order(reference="first", metadata={"cart": ["é", 2]})}
    request["answer"] = shop.post("/v1/payments", request["body"], request["key"]).text
    shop.pay(card("stripe", "soft_decline"), card("adyen"), reference="failed-over")
    for kind in ("refund_and_dispute", "late_capture", "amount_differs"):
        getattr(trouble, kind)(kind)
    stripe.pay_out()
    trouble.reconcile()
    Desk("finance", Role.FINANCE).do("write-off", Mismatch.objects.get(kind="amount_differs").pk)
    trouble.unknown_outcome("unknown_outcome")
    call_command("pause", "adyen", reason="An incident")

    frozen = {
        "api_key": shop.api_key,
        "request": request,
        "seen": what_the_storefront_sees(shop),
        "rows": row_counts(),
        "sql": dump(),
    }
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    path = FOLDER / f"{project['project']['version']}.json.gz"
    assert not path.exists(), "A release's database is never written again."
    path.write_bytes(gzip.compress(json.dumps(frozen).encode(), mtime=0))
