import io
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from backoffice.models import Heartbeat
from deployment import doctor, startup
from payments import mode, providers


def faults():
    return {check: fault for check, fault in doctor.examine() if fault}


@pytest.fixture
def healthy(shop):
    for process in Heartbeat.Process.values:
        Heartbeat.record(process)


def test_a_healthy_system_is_told_where_to_send_webhooks(healthy, settings):
    output = io.StringIO()
    call_command("doctor", stdout=output)
    assert f"{settings.PUBLIC_URL}/webhooks/adyen" in output.getvalue()
    assert "payment_intent.succeeded" in output.getvalue()


def test_each_fault_is_named(healthy, simulators, clock, monkeypatch):
    clock.shift(timedelta(minutes=5))
    Heartbeat.record("beat")
    simulators["stripe"].script("any", "unauthorized")
    simulators["adyen"].script("report", "unauthorized")
    monkeypatch.setenv("CELERY_BROKER_URL", "redis+socket:///dev/null/unused")
    call_command("pause", "adyen", reason="An incident", stdout=io.StringIO())

    assert faults().keys() == {"redis", "pauses", "worker", "stripe credentials", "adyen reports"}
    with pytest.raises(CommandError):
        call_command("doctor", stdout=io.StringIO())


@pytest.mark.parametrize("zone", ["Amsterdam", "Europe", "../UTC"])
def test_a_wrong_time_zone_is_named_and_stops_the_start(healthy, settings, monkeypatch, zone):
    monkeypatch.setitem(settings.PROVIDERS["adyen"]["OPTIONS"], "time_zone", zone)
    assert "ADYEN_TIME_ZONE" in faults()["adyen reports"]
    with pytest.raises(SystemExit, match="ADYEN_TIME_ZONE"):
        startup.refuse_if_unfit()


def test_a_pause_of_everything_still_takes_webhooks(shop, workers, stripe):
    stripe.script("authorize", "reply_lost")
    first = shop.pay()
    call_command("pause", reason="Restoring a backup", stdout=io.StringIO())
    workers.run(0)
    assert (shop.read(first.json())["status"], shop.pay(reference="b").status_code) == (
        "captured",
        503,
    )

    call_command("resume", stdout=io.StringIO())
    assert shop.pay(reference="b").status_code == 201


@pytest.mark.parametrize(("stored", "keys"), [("live", "test"), ("test", "live")])
def test_a_database_keeps_to_the_mode_of_its_payments(shop, stored, keys):
    def switch_to(name):
        for provider in providers.configured().values():
            provider.livemode = name == "live"

    switch_to(stored)
    mode.require_one_mode()
    shop.pay()
    mode.require_one_mode()

    switch_to(keys)
    with pytest.raises(ImproperlyConfigured, match=f"holds {stored} payments.* a {keys} key"):
        mode.require_one_mode()
