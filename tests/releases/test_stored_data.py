"""A database written by each release opens, whole, in this one. `freeze.py` makes the files."""

import gzip
import json
from pathlib import Path

import pytest
from django.apps import apps

from payments import agenda, store
from payments.models import Payment
from tests.backups import restored

FOLDER = Path(__file__).parent
OUR_APPS = ("payments", "webhooks", "reconciliation", "backoffice")


def row_counts():
    """Reads every column of every row, which fails if a migration is missing."""
    models = [model for app in OUR_APPS for model in apps.get_app_config(app).get_models()]
    return {model._meta.label: len(model.objects.all()) for model in models}


def what_the_storefront_sees(shop):
    payments = shop.get("/v1/payments").json()["results"]
    refunds = [refund for payment in payments for refund in shop.refunds(payment)]
    return [*payments, *refunds, *shop.get("/v1/events").json()["results"]]


@pytest.mark.parametrize("release", ["1.0.0"])
def test_a_released_database_opens_whole(shop, stripe, release):
    frozen = json.loads(gzip.decompress((FOLDER / f"{release}.json.gz").read_bytes()))
    with restored(frozen["sql"]):
        assert row_counts().items() >= frozen["rows"].items()
        shop.api_key = frozen["api_key"]
        for then, now in zip(frozen["seen"], what_the_storefront_sees(shop), strict=True):
            assert {name: now[name] for name in then} == then

        request = frozen["request"]
        assert shop.post("/v1/payments", request["body"], request["key"]).text == request["answer"]
        assert stripe.requests() == []
        unfinished = Payment.objects.get(reference="unknown_outcome")
        assert list(agenda.steps(store.load(unfinished.pk))) != []
        assert shop.pay(reference="after-the-upgrade").status_code == 201
