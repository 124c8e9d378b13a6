"""Whatever is typed into an address or a form gets an answer, never an error page."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from backoffice import cells
from backoffice.models import Decision
from backoffice.urls import site
from payments.models import Storefront
from tests.backoffice.desk import hidden_fields, refunded, text_of
from tests.backoffice.trouble import stripe_report

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("place", ["2026-01-01 00:00+23:00", "0001-01-01 00:00+01:00", "9" * 30])
def test_no_place_in_a_list_is_an_error(ada, place):
    for model in site._registry:
        assert ada.get(cells.list_url(model), after=place, row="9" * 30).status_code in (200, 400)


def test_the_first_and_last_day_of_the_calendar_are_dates_like_any_other(ada):
    for model in site._registry:
        ada.read(cells.list_url(model), **{"from": "0001-01-01", "to": "9999-12-31"})


@pytest.mark.parametrize("sequence", ["-1", "7", "9" * 30])
def test_a_damaged_preview_neither_acts_nor_blocks_the_payment(fay, stripe, payment, sequence):
    page = fay.preview("refund", payment, amount="10")
    [ticket] = hidden_fields(page)["ticket"]
    assert "nothing was done" in page.confirm(ticket=ticket.replace(" 0 ", f" {sequence} "))
    page.confirm()
    assert refunded(stripe) == [1_000]


@pytest.mark.parametrize(
    "said",
    [
        {"time_zone": "Europe"},
        {"time_zone": "../UTC"},
        {"first_day": "0001-01-01", "last_day": "0001-01-02"},
        {"first_day": "9999-12-30", "last_day": "9999-12-31"},
        {"first_day": "2026-03-02", "last_day": "2026-03-01"},
    ],
)
def test_an_upload_with_an_impossible_zone_or_days_is_refused(fay, said):
    file = SimpleUploadedFile("report.csv", stripe_report().encode())
    form = {"provider": "stripe", "file": file, "import": ""} | said
    assert 'class="note bad"' in fay.client.post("/admin/reconciliation/report/upload/", form).text


def test_a_webhook_url_must_be_one_that_we_can_post_to(ada, shop):
    page = ada.preview("webhook-url", shop.storefront.pk, url="ftp://localhost/hook")
    assert "Enter a valid URL" in text_of(page)


def test_the_password_in_a_webhook_url_is_not_kept_on_record(ada, shop):
    ada.do("webhook-url", shop.storefront.pk, url="https://shop:opensesame@localhost/hook")
    assert "opensesame" in Storefront.objects.get().webhook_url
    assert "opensesame" not in str(list(Decision.objects.values()))


def test_a_card_number_in_a_confirmation_is_not_kept(trouble, fay):
    trouble.unknown_outcome("order-1")
    [mismatch] = trouble.queue()
    page = fay.do("close-unknown", mismatch.pk, outcome="no", confirmation="4242 4242 4242 4242")
    assert "leave out the card number" in page
    assert not Decision.objects.exists()
