import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from backoffice import digest, tasks, totals
from backoffice.models import AuditEntry, Decision, Heartbeat, Role
from payments import storefronts
from payments.models import ApiKey, Storefront
from tests.backoffice.desk import Desk, text_of
from tests.harness import card, charged
from webhooks import feed, inbox
from webhooks.models import Delivery, WebhookEvent

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_paused_provider_takes_no_payment_until_it_is_resumed(ada, shop, stripe):
    ada.do("pause", "stripe")
    assert (shop.pay().status_code, charged(stripe)) == (503, [])
    assert "Paused: Stripe" in ada.read("")
    ada.do("resume", "stripe")
    assert (shop.pay().status_code, charged(stripe)) == (201, [10_000])


def test_pausing_from_the_command_line_is_on_record_too(fay):
    call_command("pause", "--reason", "Restoring a backup")
    call_command("resume")
    log = fay.read("backoffice/auditentry/")
    assert "command line Pause" in log
    assert "Paused all: Restoring a backup" in log
    assert "command line Resume" in log


def test_a_storefronts_keys_are_shown_once_and_can_be_rotated_and_revoked(ada):
    added = ada.client.post("/admin/payments/storefront/add/", {"name": "Outlet"})
    outlet, first = Storefront.objects.get(), re.search(r"co_\S{43}", text_of(added))[0]
    second = re.search(r"co_\S{43}", ada.do("rotate-key", outlet.pk))[0]
    assert [storefronts.authenticate(key) for key in (first, second)] == [outlet.pk] * 2

    ada.do("revoke-key", outlet.pk, key=ApiKey.objects.earliest("pk").pk)
    assert [storefronts.authenticate(key) for key in (first, second)] == [None, outlet.pk]
    secret = re.search(r"whsec_\S+", ada.do("rotate-secret", outlet.pk))[0]
    assert Storefront.objects.get().webhook_secret == secret != outlet.webhook_secret
    kept = f"{[*AuditEntry.objects.values(), *Decision.objects.values()]}"
    kept += ada.read(f"payments/storefront/{outlet.pk}/")
    assert not any(each in kept for each in (first, second, secret))
    again = ada.client.post("/admin/payments/storefront/add/", {"name": "Outlet"})
    assert "already exists" in text_of(again)


def test_a_parked_webhook_is_processed_again(fay, shop, workers, stripe, payment):
    stripe.take_webhooks()
    stripe.dashboard_refund("order-1", 2_500)
    for delivery in stripe.take_webhooks():
        workers.post_webhook("stripe", delivery)
    WebhookEvent.objects.update(status="parked", due_at=None)
    assert "parked" in fay.read("")

    fay.do("retry-webhook", *WebhookEvent.objects.values_list("pk", flat=True))
    inbox.process_due()
    assert shop.read({"id": payment})["amount_refunded"] == 2_500


def test_deliveries_are_sent_again_one_by_one_or_all_together(ada, shop, settings):
    ada.do("webhook-url", shop.storefront.pk, url=f"{settings.PUBLIC_URL}/hook")
    shop.pay()
    feed.publish_all()
    Delivery.objects.update(status="given_up", due_at=None)
    pending = Delivery.objects.filter(status="pending", due_at__lte=timezone.now() + timedelta(1))

    ada.do("resend", Delivery.objects.first().pk)
    assert pending.count() == 1
    ada.do("resend-given-up", shop.storefront.pk)
    assert pending.count() == Delivery.objects.count() == 2


def test_the_home_page_says_when_workers_and_beat_last_ran(fay, clock):
    assert "Workers never ran" in fay.read("")
    tasks.heartbeat()
    clock.shift(timedelta(minutes=3))
    Heartbeat.record("beat")
    home = fay.read("")
    assert "Workers: last ran 3 minutes ago . Nothing is followed up" in home
    assert re.search(r"Beat last ran \d seconds? ago Times", home)


def test_the_charts_add_up_the_days_and_catch_up_with_late_captures(fay, shop, clock):
    clock.move_to(timezone.now().replace(hour=1))
    shop.pay(reference="a")
    shop.pay(card("stripe", "no_funds"), reference="b")
    shop.pay(reference="c", amount=700, currency="JPY")
    hold = shop.pay(reference="d", capture="manual").json()
    clock.shift(timedelta(days=1))
    fay.client = fay.new_tab()
    totals.refresh()
    assert "100.00 EUR" in fay.read("")
    assert "75.0%" in fay.read("")
    assert "700 JPY" in fay.read("", currency="JPY")

    shop.do("capture", hold)
    for _ in range(totals.DAYS):
        totals.refresh()
    assert "200.00 EUR" in fay.read("")


def test_the_digest_goes_once_a_day_and_only_when_needed(fay, stripe, payment, workers, mailoutbox):
    Desk("val", Role.VIEWER)
    workers.clock.move_to(timezone.now().replace(hour=8))
    digest.send_if_due()
    stripe.open_dispute("order-1")
    workers.run(0)
    workers.clock.shift(timedelta(hours=20))
    digest.send_if_due()
    assert mailoutbox == []

    workers.clock.shift(timedelta(hours=4))
    digest.send_if_due()
    digest.send_if_due()
    [mail] = mailoutbox
    assert mail.to == ["fay@example.com"]
    assert "Disputes to answer: 1" in mail.body
    assert "/admin/payments/dispute/?status=needs_response" in mail.body
