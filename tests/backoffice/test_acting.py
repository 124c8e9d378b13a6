from decimal import Decimal
from functools import partial

import pytest
from django.db import DatabaseError, transaction

from backoffice import configuration
from backoffice.models import AuditEntry, Decision
from payments.models import Note
from tests.backoffice.desk import refunded, text_of
from tests.harness import at_once, card, charged, events

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def large(shop, workers):
    return shop.pay(amount=90_000).json()["id"]


def test_a_refund_is_previewed_then_made_and_put_on_record(fay, workers, simulator, paid):
    page = fay.preview("refund", paid["id"], amount="30.5")
    assert "Refund 30.50 EUR to the shopper" in text_of(page)
    assert "69.50 EUR will be left" in text_of(page)
    assert "This field is required" in page.confirm(reason=" ")
    assert refunded(simulator) == []

    page.confirm(reason="One of two cups arrived broken.")
    workers.run(0)
    assert (refunded(simulator), events()[-1]) == ([3_050], "refund.succeeded")
    assert Note.objects.get(source="staff").actor == "fay"
    timeline = fay.read(f"payments/payment/{paid['id']}/")
    assert timeline.count("One of two cups arrived broken.") == 1


@pytest.mark.parametrize(
    ("amount", "cause"),
    [
        ("100.01", "100.00 EUR is left to refund"),
        ("0", "greater than or equal to 0.01"),
        ("-5", "greater than or equal to 0.01"),
        ("1.005", "no more than 2 decimal places"),
        ("1,50", "Write the amount like this: 100.00"),
        ("NaN", "Write the amount like this"),
        ("1e99", "no more than 18 digits"),
    ],
)
def test_a_bad_amount_is_named_and_offers_no_confirmation(fay, stripe, payment, amount, cause):
    page = fay.preview("refund", payment, amount=amount)
    assert cause in text_of(page)
    page.confirm()
    assert refunded(stripe) == []


def test_an_amount_changed_after_the_preview_is_previewed_again(fay, stripe, payment):
    page = fay.preview("refund", payment, amount="10").confirm(amount="90")
    assert "nothing was done" in page
    assert "Refund 90.00 EUR" in page
    assert refunded(stripe) == []


def test_a_refund_by_the_storefront_since_the_preview_stops_ours(fay, shop, stripe, payment):
    page = fay.preview("refund", payment, amount="10")
    shop.do("refunds", {"id": payment}, amount=1_000)
    assert "10.00 EUR was refunded before" in page.confirm()
    assert refunded(stripe) == [1_000]


def test_a_double_click_refunds_once_and_both_clicks_say_so(fay, stripe, payment):
    page = fay.preview("refund", payment, amount="10")
    answers = at_once(*(partial(page.confirm, fay.new_tab()) for _ in range(3)))
    assert all("Done: Refund 10.00 EUR" in answer for answer in [*answers, page.confirm()])
    assert refunded(stripe) == [1_000]
    assert AuditEntry.objects.filter(action="Refund").count() == 1


def test_two_people_at_once_refund_once(fay, finn, stripe, payment):
    pages = [desk.preview("refund", payment, amount="10") for desk in (fay, finn)]
    answers = at_once(*(page.confirm for page in pages))
    assert sorted("got here first" in answer for answer in answers) == [False, True]
    assert refunded(stripe) == [1_000]


def test_a_refund_whose_reply_is_lost_is_followed_up_not_repeated(fay, workers, stripe, payment):
    stripe.script("refund", "reply_lost")
    assert "do not repeat it" in fay.do("refund", payment, amount="100")
    assert "0.00 EUR is left" in text_of(fay.preview("refund", payment, amount="100"))
    workers.run()
    assert refunded(stripe) == [10_000]


def test_capture_and_cancel_reach_the_provider(fay, shop, workers, simulator, provider):
    first, second = (
        shop.pay(card(provider), reference=name, capture="manual").json() for name in "ab"
    )
    fay.do("capture", first["id"], amount="60")
    fay.do("cancel", second["id"])
    workers.run()
    assert (charged(simulator), simulator.holds()) == ([6_000], [])
    assert [shop.read(each)["status"] for each in (first, second)] == ["captured", "canceled"]


def test_a_large_refund_waits_for_a_different_person(fay, finn, stripe, large):
    assert "awaits approval" in fay.do("refund", large, amount="500.01")
    assert "someone else must approve" in fay.review()
    assert refunded(stripe) == []

    assert "The provider has confirmed the refund" in finn.review()
    assert refunded(stripe) == [50_001]
    assert Note.objects.get(source="staff").actor == "fay, approved by finn"


def test_two_approvers_at_once_refund_once(fay, finn, ada, stripe, shop):
    fay.do("refund", shop.pay(amount=200_000).json()["id"], amount="600")
    at_once(finn.review, ada.review)
    assert refunded(stripe) == [60_000]


def test_splitting_a_refund_does_not_avoid_approval(fay, finn, stripe, large):
    fay.do("refund", large, amount="300")
    fay.do("refund", large, amount="200")
    assert "awaits approval" in finn.do("refund", large, amount="0.01")
    assert refunded(stripe) == [30_000, 20_000]


@pytest.mark.parametrize(
    ("currency", "limit", "most", "too_much"),
    [
        ("JPY", ["500"], "500", "501"),
        ("JPY", ["1", "jpy=75000"], "75000", "75001"),
        ("KWD", ["150"], "150", "150.010"),
    ],
)
def test_the_limit_is_in_major_units(fay, shop, settings, currency, limit, most, too_much):
    settings.APPROVAL_ABOVE = configuration.limits(limit)
    payment = shop.pay(amount=900_000, currency=currency).json()["id"]
    assert "Confirm" in text_of(fay.preview("refund", payment, amount=most))
    assert "Ask for approval" in text_of(fay.preview("refund", payment, amount=too_much))


@pytest.mark.parametrize("entries", [[], ["EUR=5"], ["1", "000"], ["5", "EUX=1"], ["-1"], ["off"]])
def test_a_limit_that_cannot_be_read_stops_the_start(entries):
    with pytest.raises(ValueError, match="APPROVAL_ABOVE"):
        configuration.limits(entries)
    assert configuration.limits(["0"]) == {"": Decimal(0)}


def test_a_rejected_request_does_nothing_and_stays_rejected(fay, finn, ada, stripe, large):
    fay.do("refund", large, amount="900")
    assert "already awaits approval" in finn.do("refund", large, amount="900")
    finn.review("reject")
    url = f"/admin/backoffice/decision/{(pk := Decision.objects.get().pk)}/"
    late = ada.client.post(url, {"decision": pk, "approve": "", "reason": "Yes"}, follow=True)
    assert "finn has already dealt with this" in text_of(late)
    assert refunded(stripe) == []


def test_an_approval_holds_only_for_what_was_asked(fay, finn, shop, stripe, large):
    fay.do("refund", large, amount="600")
    shop.do("refunds", {"id": large}, amount=100)
    assert "Things have changed" in finn.review()
    assert refunded(stripe) == [100]


def test_a_request_lapses_with_its_authors_role(fay, ada, stripe, large):
    fay.do("refund", large, amount="600")
    asked = Decision.objects.get()
    ada.do("role", fay.user.pk, role="0")
    assert "fay may no longer ask for this" in ada.review(decision=asked)
    assert refunded(stripe) == []


def test_the_database_guards_the_audit_log_and_the_second_person(fay, large):
    fay.do("refund", large, amount="600")
    for change in (
        partial(AuditEntry.objects.update, reason=""),
        AuditEntry.objects.all().delete,
        partial(Decision.objects.update, status="done"),
        partial(Decision.objects.update, status="done", reviewed_by=fay.user),
    ):
        with pytest.raises(DatabaseError), transaction.atomic():
            change()


def test_a_card_number_in_a_reason_is_not_kept(fay, payment):
    fay.preview("refund", payment, amount="1").confirm(reason="Card 4242 4242 4242 4242 is lost")
    assert Decision.objects.get().reason == "Card [card number] is lost"
