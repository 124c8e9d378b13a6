import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from backoffice import paging, search
from payments.models import Attempt, Event, Operation, Payment
from tests.backoffice.desk import text_of
from tests.harness import card
from webhooks.models import WebhookEvent

MORNING = datetime(2026, 3, 2, 9, tzinfo=UTC)


def orders_in(response):
    return re.findall(r'<a href="/admin/payments/payment/pay_\w+/">([^<]+)</a>', response.text)


def follow_pages(desk, path, **query):
    response, pages = desk.get(path, **query), []
    while True:
        pages.append(orders_in(response))
        if not (link := re.search(r'rel="next" href="([^"]+)"', response.text)):
            return pages
        response = desk.get(path + html.unescape(link[1]))


@pytest.mark.django_db(transaction=True)
def test_one_box_finds_a_payment_by_anything_that_names_it(fay, shop, workers):
    paid = shop.pay(reference="ORD-77", amount=123_450, key="the-key").json()
    shop.pay(reference="yen", amount=1_234, currency="JPY")
    shop.do("refunds", paid, amount=100)
    workers.run(0)
    attempt = Attempt.objects.get(payment=paid["id"])
    refund = Operation.objects.get(kind="refund")
    for query in [
        *("ORD-77", " ord-77 ", "#ORD-77", "ORD-", "the-key", paid["id"]),
        *(attempt.id, attempt.provider_reference, attempt.charge_reference),
        *(refund.id, refund.provider_reference),
        Event.objects.filter(payment=paid["id"]).first().id,
        WebhookEvent.objects.filter(payment=paid["id"]).first().event_id,
        *("1234.5", "1,234.50", "1.234,50", "€1234,50", "1234.50 eur", "EUR 1234.50"),
    ]:
        assert orders_in(fay.get("search/", q=query)) == ["ORD-77"], query
    assert orders_in(fay.get("search/", q="1234")) == ["yen"]
    assert orders_in(fay.get("search/", q="•••• 4242")) == ["yen", "ORD-77"]
    for query in ["12.34", "1234.50 USD", "%", "' OR 1=1 --", "\0", "9" * 18, "9" * 999, "1..,"]:
        assert "Nothing matches" in fay.read("search/", q=query), query


@pytest.fixture
def many(shop):
    """120 payments, three at each instant, of which every fortieth is in yen."""
    Payment.objects.bulk_create(
        Payment(
            id=f"pay_{number:028x}",
            storefront=shop.storefront,
            reference=str(number),
            amount=1_000,
            currency="EUR" if number % 40 else "JPY",
            created_at=MORNING + timedelta(hours=number // 3),
        )
        for number in range(120)
    )


def test_pages_and_the_export_give_every_row_once(fay, many, monkeypatch):
    monkeypatch.setattr(paging, "EXPORT_BATCH_ROWS", 7)
    everything = [str(number) for number in reversed(range(120))]
    pages = follow_pages(fay, "payments/payment/")
    assert pages == [everything[:50], everything[50:100], everything[100:]]
    assert [row["Order"] for row in fay.export("payments/payment/")] == everything
    one_day = {"from": "2026-03-02", "to": "2026-03-02"}
    assert follow_pages(fay, "payments/payment/", **one_day) == [everything[-45:]]


def test_a_filter_without_an_index_reads_in_stretches_and_misses_nothing(fay, many, monkeypatch):
    monkeypatch.setattr(paging, "SCAN_ROWS", 25)
    pages = follow_pages(fay, "payments/payment/", currency="jpy")
    assert pages == [[], ["80"], [], ["40"], ["0"]]
    assert "The next page looks further" in fay.read("payments/payment/", currency="JPY")
    exported = fay.export("payments/payment/", currency="JPY")
    assert [(row["Order"], row["Amount"]) for row in exported] == [
        (n, "1000") for n in ("80", "40", "0")
    ]


def test_a_search_by_amount_says_when_it_stopped_short_and_how_to_go_on(fay, many, monkeypatch):
    assert orders_in(fay.get("search/", q="1000")) == ["80", "40", "0"]
    assert "Add its currency" not in fay.read("search/", q="1000")

    monkeypatch.setattr(search, "LATEST_OF_A_FIGURE", 60)
    assert orders_in(fay.get("search/", q="1000")) == ["80"]
    assert "Add its currency" in fay.read("search/", q="1000")
    assert orders_in(fay.get("search/", q="1000 JPY")) == ["80", "40", "0"]
    assert "There are more" in fay.read("search/", q="10.00")


def test_many_old_matches_in_one_currency_do_not_hide_a_new_one_in_another(fay, many, shop):
    Payment.objects.create(
        id="pay_new", storefront=shop.storefront, reference="new", amount=10_000, currency="KWD"
    )
    assert orders_in(fay.get("search/", q="10.00"))[0] == "new"


def test_webhooks_are_found_by_day_without_an_index_on_time(fay):
    WebhookEvent.objects.bulk_create(
        WebhookEvent(event_id=str(hour), received_at=MORNING + timedelta(hours=hour))
        for hour in range(0, 72, 3)
    )
    rows = fay.export("webhooks/webhookevent/", **{"from": "2026-03-03", "to": "2026-03-03"})
    assert [int(row["Event"]) for row in rows] == list(range(36, 14, -3))


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ({"from": "yesterday"}, 200, "From: Enter a valid date"),
        ({"currency": "EURO"}, 200, "Give a currency's code"),
        ({"status": "lost"}, 200, "Select a valid choice"),
        ({"after": "x", "row": "y"}, 400, "names no place in this list"),
        ({"after": "2026-01-01 00:00Z", "row": "\0"}, 400, "names no place in this list"),
    ],
)
def test_a_bad_filter_is_named_and_shows_no_rows(fay, many, query, status, cause):
    response = fay.get("payments/payment/", **query)
    assert (response.status_code, orders_in(response)) == (status, [])
    assert cause in text_of(response)


@pytest.mark.django_db(transaction=True)
def test_exports_have_signed_amounts_a_time_zone_and_no_live_formula(fay, shop, workers):
    references = ["=1+1", "+1", "-1", "@SUM(A1)", "a;=1+1", "order-1"]
    for reference in references:
        paid = shop.pay(reference=reference, amount=123_456).json()
    shop.do("refunds", paid, amount=456)

    rows = fay.export("payments/payment/")[::-1]
    assert [row["Order"] for row in rows] == [
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "a;'=1+1",
        "order-1",
    ]
    figures = [rows[-1][name] for name in ("Captured", "Refunded", "Net", "Currency")]
    assert figures == ["1234.56", "-4.56", "1230.00", "EUR"]
    assert rows[-1]["Created (UTC)"] == paid["created_at"][:19].replace("T", " ")
    assert [row["Amount"] for row in fay.export("payments/operation/")] == ["-4.56"]


@pytest.mark.django_db(transaction=True)
def test_disputes_come_in_the_order_of_their_deadlines(fay, shop, workers, stripe):
    for reference in ("soon", "won", "later"):
        shop.pay(reference=reference)
        stripe.open_dispute(reference)
        workers.run(0)
        stripe.set_clock_offset(86_400 * (2 + (reference == "won")))
        stripe.set_webhook_mode("hold")
    stripe.close_dispute("won", True)
    workers.run(0)
    assert orders_in(fay.get("payments/dispute/")) == ["soon", "later"]
    assert orders_in(fay.get("payments/dispute/", status="")) == ["soon", "won", "later"]


@pytest.mark.django_db(transaction=True)
def test_a_dispute_names_the_provider_that_has_it_not_the_one_that_won(fay, shop, workers, stripe):
    shop.pay(card("stripe", "soft_decline"), card("adyen"))
    stripe.approve_late("order-1")
    stripe.dashboard_capture("order-1")
    stripe.open_dispute("order-1")
    workers.run(1)
    assert Payment.objects.get().provider == "adyen"
    assert [row["Provider"] for row in fay.export("payments/dispute/")] == ["Stripe"]


@pytest.mark.django_db(transaction=True)
def test_the_evidence_file_tells_the_whole_story_and_stands_alone(
    fay, shop, workers, stripe, settings
):
    stripe.script("authorize", "reply_lost")
    payment = shop.pay(key="the-key").json()["id"]
    workers.run()
    fay.do("refund", payment, amount="5")

    response = fay.get(f"payments/payment/{payment}/evidence/")
    assert response["Content-Disposition"] == f'attachment; filename="evidence-{payment}.html"'
    story = text_of(response)
    told = [
        "the-key",
        "We asked Stripe to authorize",
        "Outcome unknown",
        "Payment captured",
        "fay: Refund",
    ]
    assert [story.index(part) for part in told] == sorted(story.index(part) for part in told)
    assert "Stripe sent payment_intent.succeeded" in story
    assert '"object": "payment_intent"' in story
    assert not re.search(r"<(script|link|img|a)\b", response.text)
    assert settings.PROVIDERS["stripe"]["OPTIONS"]["secret_key"] not in story
