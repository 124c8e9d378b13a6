"""A fact that cannot be true is kept, pays nothing and goes to staff; staff can end an unknown."""

import pytest
from django.db import IntegrityError

from payments import door, interventions, orchestrator, refusals, store
from payments.models import Attempt, Concern, Operation
from payments.money import Money
from payments.providers import facts
from tests.harness import card, charged, concerns, events, tell


def close(payment, row, **word):
    store.change(payment["id"], lambda case: interventions.close_unknown(case, row.id, **word))


@pytest.mark.parametrize(
    ("money", "objection", "kind"),
    [
        (Money(9_999, "EUR"), "", "amount_differs"),
        (Money(10_000, "USD"), "", "amount_differs"),
        (Money(10_000, "EUR"), "It is from live mode.", "untrusted_news"),
    ],
)
def test_news_of_other_money_pays_nothing(shop, workers, stripe, money, objection, kind):
    stripe.script("authorize", "request_dropped")
    payment = shop.pay().json()
    about = {"attempt_id": Attempt.objects.get().id, "payment_reference": "pi_other"}
    news = (
        facts.Authorized(money=money, objection=objection, **about),
        facts.Captured(money=money, **about),
    )

    assert [tell(payment, *news), tell(payment, *news)] == [door.Result.DOUBTED] * 2
    assert (shop.read(payment), concerns()) == (payment, [kind])
    assert Concern.objects.get().evidence["money"]["amount"] == money.amount
    workers.run()
    assert (shop.read(payment)["status"], charged(stripe)) == ("captured", [10_000])


def test_a_refund_beyond_the_capture_is_not_booked(shop):
    payment = shop.pay().json()
    shop.do("refunds", payment, amount=6_000)
    extra = facts.Refunded(
        payment_reference=payment["provider_reference"], reference="re_2", money=Money(6_000, "EUR")
    )
    tell(payment, extra)
    assert (shop.read(payment)["amount_refunded"], concerns()) == (6_000, ["amount_differs"])


def test_a_refund_that_the_provider_paid_twice_is_booked_and_flagged(shop, workers, adyen):
    payment = shop.pay(card("adyen")).json()
    workers.run(0)
    adyen.script("refund", "reply_lost")
    shop.do("refunds", payment, amount=1_000)
    adyen.prune_keys()
    workers.run(1, webhooks=False)
    workers.run()

    assert shop.read(payment)["amount_refunded"] == adyen.books()[0]["refunded"] == 2_000
    assert concerns() == ["duplicate_refund"]


def test_a_refund_closed_as_failed_still_counts_if_it_was_paid(shop, workers, simulator, paid):
    simulator.script("refund", "error_completed_later")
    refund = shop.do("refunds", paid)
    close(paid, Operation.objects.get(kind="refund"), happened=False)
    assert refund.again().status_code == 402

    simulator.release()
    workers.run()
    assert (shop.read(paid)["status"], concerns()) == ("refunded", ["contradiction"])


def test_a_refund_closed_as_paid_is_undone_by_the_providers_refusal(shop, workers, adyen):
    payment = shop.pay(card("adyen")).json()
    workers.run(0)
    adyen.script("refund", "refused")
    shop.do("refunds", payment)
    close(payment, Operation.objects.get(kind="refund"), happened=True)
    assert shop.read(payment)["status"] == "refunded"

    workers.run()
    assert (shop.read(payment)["status"], concerns()) == ("captured", ["refund_failed"])


def test_an_attempt_closed_as_not_charged_is_voided_if_it_was(shop, workers, simulator, provider):
    simulator.script("authorize", "reply_lost")
    first = shop.pay(card(provider))
    close(first.json(), Attempt.objects.get(), happened=False)
    workers.run()

    assert (first.again().status_code, simulator.holds(), charged(simulator)) == (402, [], [])
    assert concerns() == ["contradiction"]


def test_an_attempt_closed_as_authorized_goes_on_to_capture(shop, workers, stripe):
    stripe.script("authorize", "reply_lost")
    payment, attempt = shop.pay().json(), Attempt.objects.get()
    with pytest.raises(refusals.InvalidRequest):
        close(payment, attempt, happened=True)
    close(payment, attempt, happened=True, reference=stripe.books()[0]["id"])
    with pytest.raises(refusals.InvalidState):
        close(payment, attempt, happened=False)

    workers.run(webhooks=False)
    assert (shop.read(payment)["status"], charged(stripe)) == ("captured", [10_000])


def test_asking_again_finds_what_no_webhook_told(shop, stripe):
    payment = shop.pay().json()
    stripe.dashboard_refund("order-1", 2_500)
    orchestrator.drive(payment["id"], interventions.ask_again)
    assert shop.read(payment)["amount_refunded"] == 2_500


@pytest.mark.parametrize("fulfil", [True, False])
def test_a_stray_charge_is_adopted_once(shop, workers, simulator, provider, fulfil):
    stray = simulator.plant_charge(5_000, order="order-9")

    def adopt():
        case = interventions.adopt_charge(
            storefront_id=shop.storefront.pk,
            reference="order-9",
            provider=provider,
            payment_reference=stray["id"],
            money=Money(5_000, "EUR"),
            fulfil=fulfil,
        )
        store.commit([case])

    adopt()
    with pytest.raises(IntegrityError):
        adopt()
    workers.run()
    assert simulator.books()[0]["refunded"] == (0 if fulfil else 5_000)
    assert (events(), concerns()) == (["payment.authorized", "payment.captured"] * fulfil, [])
