import csv
from decimal import Decimal
from functools import partial

import pytest
from django.utils import timezone

from backoffice.models import Decision
from payments import door, store
from payments.models import Event, Payment, Source
from payments.providers import facts
from reconciliation.models import Mismatch, Payout
from tests.backoffice.desk import hidden_fields, refunded, text_of
from tests.harness import at_once, events

pytestmark = pytest.mark.django_db(transaction=True)


def test_both_sides_are_shown_with_the_difference_marked(trouble, fay):
    trouble.amount_differs("order-1")
    [mismatch] = trouble.reconcile()
    page = fay.read(f"reconciliation/mismatch/{mismatch.pk}/")
    assert "Amount differs 100.00 EUR 95.00 EUR" in page
    at = mismatch.row.occurred_at
    assert "Time (UTC)" in page
    assert f"{at.day} {at:%b %Y, %H:%M}" in page
    assert f"Likely cause: {mismatch.cause}" in page
    assert "Open mismatches 1 5.00 EUR at stake" in fay.read("")
    assert "report lists charge: 95.00 EUR" in fay.read(f"payments/payment/{mismatch.payment_id}/")


def test_two_people_refunding_one_stray_charge_refund_it_once(trouble, fay, finn, stripe):
    trouble.missing_locally("order-1")
    [mismatch] = trouble.reconcile()
    assert "Missing from our books" in fay.read("search/", q=mismatch.row.payment_reference)
    at_once(*(desk.preview("refund-charge", mismatch.pk).confirm for desk in (fay, finn, fay)))
    trouble.workers.run(1)
    assert refunded(stripe) == [10_000]
    assert not Event.objects.filter(type="payment.captured").exists()
    assert trouble.reconcile() == []


def test_the_limit_holds_for_a_refund_from_the_queue(trouble, fay, finn, stripe):
    trouble.duplicate_charge("order-1", amount=50_001)
    [mismatch] = trouble.reconcile()
    fay.do("refund-charge", mismatch.pk)
    assert (refunded(stripe), trouble.queue()) == ([], [mismatch])
    assert "The provider has confirmed the refund" in finn.review()
    assert (refunded(stripe), trouble.queue()) == ([50_001], [])


def test_a_stray_charge_whose_refund_is_unknown_is_not_called_done_with(trouble, fay, stripe):
    trouble.missing_locally("order-1")
    [mismatch] = trouble.reconcile()
    stripe.script("refund", "reply_lost")
    assert "The refund is not confirmed yet" in fay.do("refund-charge", mismatch.pk)


def test_small_refunds_in_bulk_count_together(trouble, fay, finn, stripe):
    for order in "abc":
        trouble.duplicate_charge(order, amount=20_000)
    trouble.amount_differs("d")
    page = fay.preview("refund-charge", *(mismatch.pk for mismatch in trouble.reconcile()))
    assert text_of(page).count("of 200.00 EUR in full") == 3
    assert text_of(page).count("Left out") == 1
    assert "3 requests await approval" in page.confirm()
    page.confirm()
    trouble.workers.run(1)
    assert (refunded(stripe), Decision.objects.count()) == ([], 3)

    finn.review()
    trouble.workers.run(1)
    assert refunded(stripe) == [20_000] * 3
    assert [mismatch.kind for mismatch in trouble.queue()] == ["amount_differs"]


def test_a_charge_is_not_adopted_for_an_order_that_is_paid(trouble, fay, finn, shop):
    trouble.missing_locally("order-1")
    [mismatch] = trouble.reconcile()
    answers = {"storefront": shop.storefront.pk, "reference": "order-1"}
    fay.do("adopt", mismatch.pk, **answers)
    trouble.pay("order-1")
    assert "already has a payment that is captured" in finn.review()
    assert (Payment.objects.count(), trouble.queue()) == (2, [mismatch])


def test_a_charge_that_has_gone_back_is_neither_adopted_nor_refunded(trouble, fay, shop, stripe):
    trouble.missing_locally("order-1")
    stripe.dashboard_refund("order-1")
    stripe.take_webhooks()
    mismatch = next(each for each in trouble.reconcile() if each.row.kind == "capture")
    adopting = fay.preview("adopt", mismatch.pk, storefront=shop.storefront.pk, reference="order-1")
    for page in (adopting, fay.preview("refund-charge", mismatch.pk)):
        assert "has gone back" in text_of(page)
        assert "ticket" not in hidden_fields(page)


def test_a_large_loss_takes_two_people_under_either_name(trouble, fay, settings):
    trouble.late_capture("order-1")
    [mismatch] = trouble.queue()
    settings.APPROVAL_ABOVE = {"": mismatch.money.major - 1}
    for action in ("write-off", "settled"):
        assert "Ask for approval" in text_of(fay.preview(action, mismatch.pk))


def test_an_unknown_cannot_be_hidden_and_closes_by_itself_once_known(trouble, fay, finn, adyen):
    trouble.unknown_outcome("order-1")
    [mismatch] = trouble.queue()
    assert "does not apply" in text_of(fay.preview("settled", mismatch.pk))
    unnamed = fay.preview("close-unknown", mismatch.pk, outcome="yes", confirmation="Ticket 7")
    assert "Give the provider's id for the refund" in text_of(unnamed)

    fay.do("close-unknown", mismatch.pk, outcome="no", confirmation="Ticket 7")
    adyen.heal()
    trouble.workers.run(1)
    assert mismatch not in trouble.queue()
    assert "no longer does" in finn.review()


@pytest.mark.parametrize(
    ("outcome", "answer", "captured", "event"),
    [("yes", 201, 4_000, "payment.captured"), ("no", 402, 0, "payment.capture_failed")],
)
def test_staff_end_the_doubt_about_a_capture(
    trouble, fay, finn, shop, outcome, answer, captured, event
):
    capture, lost_webhooks = trouble.capture_in_doubt("order-1", lands=outcome == "yes")
    [mismatch] = trouble.queue()
    assert (mismatch.kind, capture.again().status_code) == ("hold_not_released", 202)
    assert "does not apply" in text_of(fay.preview("settled", mismatch.pk))

    fay.do("close-unknown", mismatch.pk, outcome=outcome, confirmation="Ticket 7")
    finn.review()
    assert capture.again().status_code == answer

    for webhook in lost_webhooks:
        trouble.workers.post_webhook("adyen", webhook)
    trouble.workers.run(1)
    assert (shop.read(capture.json())["amount_captured"], trouble.queue()) == (captured, [])
    assert events() == ["payment.authorized", event]


def test_a_second_doubt_about_one_hold_reaches_staff_too(trouble, fay, finn, shop, adyen):
    first, _ = trouble.capture_in_doubt("order-1", lands=False)
    fay.do("close-unknown", trouble.queue()[0].pk, outcome="no", confirmation="Ticket 7")
    finn.review()
    adyen.script("capture", "request_dropped")
    second = shop.do("capture", first.json())
    adyen.script("capture", "refused")
    trouble.workers.run(hours=2)
    assert second.again().status_code == 202
    assert [mismatch.kind for mismatch in trouble.queue()] == ["hold_not_released"]


def test_a_hold_that_turns_out_captured_leaves_the_queue(trouble):
    _, [captured] = trouble.capture_in_doubt("order-1", lands=True)
    assert len(trouble.queue()) == 1
    trouble.workers.post_webhook("adyen", captured)
    trouble.workers.run(0)
    assert trouble.queue() == []


def test_a_failed_refund_is_not_sent_again_if_the_storefront_has(trouble, fay, shop, stripe):
    trouble.refund_failed("order-1")
    [mismatch] = trouble.queue()
    shop.do("refunds", {"id": mismatch.payment_id}, amount=3_000)
    assert "Another refund has been made since" in fay.do("refund-again", mismatch.pk)
    assert refunded(stripe) == [3_000]


def test_a_refund_that_was_paid_twice_is_not_sent_again_when_the_extra_fails(trouble, fay):
    trouble.duplicate_refund("order-1")
    [twice] = trouble.queue()
    failed = facts.OperationFailed(
        operation_id=twice.operation_id,
        kind=facts.REFUND,
        failure=facts.Failure(facts.FailureCode.PROVIDER_REFUSED),
        reverses=True,
    )
    store.change(twice.payment_id, lambda c: door.apply(c, "adyen", [failed], Source.WEBHOOK))
    mismatch = trouble.queue()[-1]
    assert mismatch.kind == "refund_failed"
    page = fay.preview("refund-again", mismatch.pk)
    assert "ticket" not in hidden_fields(page)
    assert "the provider's repeat of another" in text_of(page)


def test_staff_cannot_refund_while_a_reported_refund_is_not_in_our_books(trouble, fay, stripe):
    trouble.refund_failed("order-1")
    stripe.dashboard_refund("order-1", 3_000)
    stripe.take_webhooks()
    found = {mismatch.kind: mismatch for mismatch in trouble.reconcile()}
    failed = found["refund_failed"]
    pages = fay.do("refund-again", failed.pk), fay.do("refund", failed.payment_id, amount="30")
    assert refunded(stripe) == [3_000]
    assert all(f"mismatch {found['missing_locally'].pk} first" in page for page in pages)


def test_a_late_capture_whose_refund_failed_can_be_given_back(trouble, fay, stripe):
    trouble.late_capture("order-1")
    stripe.fail_refund("order-1")
    trouble.workers.run(1)
    assert refunded(stripe) == []
    fay.do("give-back", Payment.objects.get().pk)
    assert refunded(stripe) == [10_000]


def test_a_note_on_an_old_page_keeps_the_new_owner(trouble, fay, finn):
    trouble.untrusted_news("order-1")
    url = f"/admin/reconciliation/mismatch/{trouble.queue()[0].pk}/"
    save = partial(fay.client.post, url, follow=True)
    save({"owner": finn.user.pk, "initial-owner": ""})
    page = text_of(save({"owner": "", "initial-owner": "", "note": "Asked Stripe."}))
    assert Mismatch.objects.get().owner == finn.user
    assert "fay: Note Asked Stripe." in page


def test_a_row_is_linked_from_its_own_side_too(trouble, fay):
    trouble.missing_at_provider("order-1")
    trouble.missing_locally("order-2")
    found = {mismatch.kind: mismatch for mismatch in trouble.reconcile()}
    stray, absent = found["missing_locally"], found["missing_at_provider"]
    assert "Our capture of 100.00 EUR for order-1" in text_of(fay.preview("link", stray.pk))
    fay.do("link", stray.pk, pair=f"{stray.row_id} {absent.operation_id}")
    assert trouble.reconcile() == []


@pytest.mark.parametrize(("ours", "theirs"), [(90_000, 100), (100, 90_000)])
def test_the_limit_holds_for_both_sides_of_a_link(trouble, fay, stripe, ours, theirs):
    trouble.pay("order-1", amount=ours)
    stripe.tamper("order-1", drop=True)
    trouble.missing_locally("order-2", amount=theirs)
    found = {mismatch.kind: mismatch for mismatch in trouble.reconcile()}
    stray, absent = found["missing_locally"], found["missing_at_provider"]
    for side in (stray, absent):
        page = fay.preview("link", side.pk, pair=f"{stray.row_id} {absent.operation_id}")
        assert "900.00 EUR, above the limit" in text_of(page)


def test_a_refund_that_only_a_report_shows_is_entered_in_our_books(trouble, fay, finn, stripe):
    payment = trouble.pay("order-1")
    stripe.dashboard_refund("order-1", 2_500)
    stripe.take_webhooks()
    [mismatch] = trouble.reconcile()
    fay.do("book", mismatch.pk)
    finn.review()
    assert (trouble.shop.read(payment)["amount_refunded"], refunded(stripe)) == (2_500, [2_500])
    assert trouble.reconcile() == []


def test_month_end_and_the_payout_agree_with_the_provider(trouble, fay, shop, stripe):
    month = f"{timezone.now():%Y-%m}"
    shop.do("refunds", trouble.pay("order-1"), amount=2_000)
    [payout] = stripe.pay_out()
    trouble.pay("order-2", amount=5_000)
    trouble.reconcile()

    sheet = fay.get("month/", month=month, export="").getvalue().decode("utf-8-sig")
    [line] = csv.DictReader(sheet.splitlines())
    assert (line["Charges"], line["Refunds"]) == ("150.00", "-20.00")
    assert Decimal(line["Payouts"]) * 100 == -payout["amount"]
    parts = ("Charges", "Refunds", "Disputes", "Fees", "Reserves", "Adjustments", "Payouts")
    assert sum(Decimal(line[part]) for part in parts) == Decimal(line["In transit"]) > 0
    page = fay.read(f"reconciliation/payout/{Payout.objects.get().pk}/")
    assert "Charges 100.00 EUR Refunds -20.00 EUR" in page
    assert "Unexplained 0.00 EUR" in page
