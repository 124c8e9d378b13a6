"""The runbook's steps for restoring a backup."""

from django.core.management import call_command

from backoffice.models import Role
from reconciliation.models import Mismatch
from tests.backoffice.desk import Desk
from tests.backups import dump, restored
from tests.harness import charged


def catch_up():
    call_command("fetch_reports", "--to", "today", "--json")
    call_command("reconcile", "--to", "today", "--json")


def test_a_request_repeated_after_a_restore_is_not_charged_again(shop, workers, stripe):
    remembered = shop.pay(reference="remembered")
    stripe.script("authorize", "reply_lost")
    still_open = shop.pay(reference="open")
    backup = dump()
    workers.run()
    forgotten = shop.pay(reference="forgotten")
    shop.do("refunds", forgotten.json(), amount=2_500)
    stripe.take_webhooks()

    with restored(backup):
        call_command("pause", reason="Restoring a backup")
        assert forgotten.again().json()["code"] == "paused"
        workers.run()
        catch_up()
        stray = Mismatch.objects.get(status="open", row__kind="capture")
        answers = {"storefront": shop.storefront.pk, "reference": stray.row.order_reference}
        Desk("fay", Role.FINANCE).do("adopt", stray.pk, **answers)
        Desk("finn", Role.FINANCE).review()
        workers.run()
        catch_up()
        call_command("resume")

        assert remembered.again().content == remembered.content
        assert still_open.again().status_code == 201
        refusal = forgotten.again().json()
        assert refusal["code"] == "reference_in_use"
        assert shop.read({"id": refusal["payment"]})["amount_refunded"] == 2_500
        assert not Mismatch.objects.filter(status="open").exists()
    assert charged(stripe) == [10_000] * 3


def test_without_those_steps_it_would_be(shop, stripe):
    backup = dump()
    forgotten = shop.pay()
    with restored(backup):
        forgotten.again()
    assert charged(stripe) == [10_000] * 2
