from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from payments import crashes, door, polling, providers, store
from payments.models import Concern, Payment, Source
from payments.money import Money
from payments.providers.facts import Captured
from tests.harness import at_once, concerns, events
from webhooks import inbox, processing, tasks
from webhooks.models import WebhookEvent

AUTHORIZED, CAPTURED = "payment_intent.amount_capturable_updated", "payment_intent.succeeded"
REFUNDED = "refund.created"


@pytest.fixture
def arrive(stripe, workers):
    """Posts the webhooks of the given types that Stripe has made so far, in that order."""
    held = []

    def post(*types):
        held.extend(stripe.take_webhooks())
        for type in types:
            for webhook in [hook for hook in held if f'"{type}"'.encode() in hook[0]]:
                assert workers.post_webhook("stripe", webhook).status_code == 200

    return post


@pytest.fixture
def refunded_unseen(shop, stripe):
    """A hold that was captured and partly refunded in the dashboard."""
    payment = shop.pay(capture="manual").json()
    stripe.dashboard_capture("order-1")
    stripe.dashboard_refund("order-1", 3000)
    return payment


def refund_in_dashboard(shop, stripe, count):
    for number in range(count):
        shop.pay(reference=f"order-{number}")
        stripe.dashboard_refund(f"order-{number}", 3000)


def statuses(type=REFUNDED):
    return list(
        WebhookEvent.objects.filter(type=type).order_by("pk").values_list("status", flat=True)
    )


def refunded():
    return list(Payment.objects.order_by("reference").values_list("amount_refunded", flat=True))


def test_an_event_is_marked_with_its_payment_and_what_we_made_of_it(shop, stripe, arrive):
    refund_in_dashboard(shop, stripe, 1)
    calls = stripe.stats()["calls"]
    arrive("payment_intent.created", AUTHORIZED, REFUNDED)
    assert inbox.process_due() == 3
    paid = Payment.objects.get().id
    assert list(
        WebhookEvent.objects.order_by("pk").values_list("status", "payment", "outcome")
    ) == [
        ("ignored", None, "Nothing in it that we act on."),
        ("stale", paid, "Authorized, as we knew."),
        ("applied", paid, "Refunded 30.00 EUR."),
    ]
    assert stripe.stats()["calls"] == calls


def test_workers_side_by_side_apply_each_event_once(shop, stripe, arrive, monkeypatch):
    monkeypatch.setattr(inbox, "BATCH", 3)
    refund_in_dashboard(shop, stripe, 10)
    arrive(REFUNDED, CAPTURED, AUTHORIZED)
    assert sum(at_once(*[inbox.process_due] * 4)) == 30
    assert refunded() == [3000] * 10
    assert events().count("refund.succeeded") == 10


def test_an_event_that_another_worker_holds_is_passed_over(shop, stripe, arrive):
    refund_in_dashboard(shop, stripe, 2)
    arrive(REFUNDED)
    with transaction.atomic():
        WebhookEvent.objects.select_for_update().order_by("pk").first()
        assert at_once(inbox.process_due) == [1]
    assert refunded() == [0, 3000]


@pytest.mark.parametrize("same_batch", [True, False])
def test_early_news_is_applied_as_soon_as_what_it_waits_for(refunded_unseen, arrive, same_batch):
    arrive(REFUNDED)
    if not same_batch:
        inbox.process_due()
        assert (statuses(), refunded()) == (["early"], [0])
    arrive(CAPTURED)
    assert inbox.process_due() == 2
    assert (statuses(), refunded()) == (["applied"], [3000])


def test_early_news_is_tried_again_ever_more_slowly(refunded_unseen, arrive, clock):
    arrive(REFUNDED)
    waits = []
    for _ in range(16):
        assert inbox.process_due() == 1
        waits.append(WebhookEvent.objects.get().due_at - timezone.now())
        clock.shift(waits[-1])
    assert waits[0] < timedelta(seconds=1) < waits[3] < waits[4]
    assert timedelta(minutes=59) < waits[-1] <= timedelta(hours=1)


def test_time_in_a_backlog_does_not_count_against_early_news(refunded_unseen, arrive, clock):
    arrive(REFUNDED)
    clock.shift(timedelta(days=1))
    inbox.process_due()
    assert WebhookEvent.objects.get().due_at < timezone.now() + timedelta(seconds=1)
    assert concerns() == []


def test_news_that_never_fits_goes_to_staff_once_and_can_still_apply(
    refunded_unseen, arrive, clock, settings
):
    arrive(REFUNDED)
    inbox.process_due()
    assert concerns() == []
    for _ in range(2):
        clock.shift(max(settings.ESCALATE_AFTER, processing.LONGEST_WAIT) + timedelta(seconds=1))
        inbox.process_due()
    concern = Concern.objects.get()
    assert (concern.payment_id, concern.amount) == (refunded_unseen["id"], 3000)

    reference = refunded_unseen["provider_reference"]
    row = Captured(payment_reference=reference, money=Money(10_000, "EUR"))
    store.change(refunded_unseen["id"], lambda c: door.apply(c, "stripe", [row], Source.REPORT))
    clock.shift(processing.LONGEST_WAIT)
    inbox.process_due()
    assert (statuses(), refunded()) == (["applied"], [3000])


def test_the_task_wakes_polling_when_an_event_leaves_a_step_due(
    refunded_unseen, arrive, monkeypatch
):
    woken = []
    monkeypatch.setattr(polling.lane("stripe"), "wake", lambda: woken.append("stripe"))
    arrive(AUTHORIZED)
    tasks.process_inbox()
    assert woken == []
    arrive(REFUNDED)
    tasks.process_inbox()
    assert woken == ["stripe"]


def lose_the_reply(shop, stripe):
    stripe.script("authorize", "reply_lost")
    assert shop.pay(capture="manual").json()["status"] == "unknown"


def refund_a_stranger(stripe):
    stripe.dashboard_refund(stripe.plant_charge(500)["id"])


def test_another_systems_event_is_acknowledged_and_left_alone(stripe, arrive):
    refund_a_stranger(stripe)
    arrive(REFUNDED)
    assert inbox.process_due() == 1
    assert list(WebhookEvent.objects.values_list("status", "due_at")) == [("foreign", None)]
    assert concerns() == []


@pytest.mark.parametrize("learnt_by", ["webhook", "polling"])
def test_a_refund_is_kept_until_we_learn_the_reference_of_its_payment(
    shop, stripe, arrive, workers, learnt_by
):
    lose_the_reply(shop, stripe)
    stripe.dashboard_capture("order-1")
    stripe.dashboard_refund("order-1", 3000)
    arrive(REFUNDED)
    inbox.process_due()
    assert statuses() == ["unmatched"]
    if learnt_by == "polling":
        workers.run(seconds=60, webhooks=False)
        inbox.process_due()
        assert WebhookEvent.objects.get().payment is not None
    arrive(CAPTURED)
    inbox.process_due()
    assert refunded() == [3000]


def test_a_reference_learnt_while_an_event_is_being_located_does_not_lose_it(
    shop, stripe, arrive, workers, monkeypatch
):
    lose_the_reply(shop, stripe)
    stripe.dashboard_capture("order-1")
    stripe.dashboard_refund("order-1", 3000)
    arrive(REFUNDED)
    locate = processing.matching.locate

    def locate_just_too_soon(*args):
        found = locate(*args)
        monkeypatch.setattr(processing.matching, "locate", locate)
        at_once(lambda: workers.run(webhooks=False))
        return found

    monkeypatch.setattr(processing.matching, "locate", locate_just_too_soon)
    next(inbox.batches())
    assert Payment.objects.get().provider_reference
    assert statuses() == ["unmatched"]


def test_only_an_attempt_older_than_an_event_keeps_it_waiting(shop, stripe, arrive, workers):
    refund_a_stranger(stripe)
    arrive(REFUNDED)
    lose_the_reply(shop, stripe)
    refund_a_stranger(stripe)
    arrive(REFUNDED)
    inbox.process_due()
    assert statuses() == ["foreign", "unmatched"]
    workers.run(seconds=60, webhooks=False)
    inbox.process_due()
    assert statuses() == ["foreign", "foreign"]


@pytest.fixture(params=["python", "sql"])
def poison(request, shop, stripe, arrive, monkeypatch):
    """The second of three refunds fails to be processed, until the list is emptied."""
    refund_in_dashboard(shop, stripe, 3)
    arrive(REFUNDED)
    bodies = [WebhookEvent.objects.order_by("pk")[1].body]
    provider = providers.named("stripe")
    read = provider.read_webhook

    def read_or_fail(body):
        if body in bodies and request.param == "sql":
            connection.cursor().execute("SELECT 1 / 0")
        elif body in bodies:
            raise KeyError("amount")
        return read(body)

    monkeypatch.setattr(provider, "read_webhook", read_or_fail)
    return bodies


def test_a_poison_event_blocks_no_other_and_is_parked_until_retried(poison, clock):
    assert inbox.process_due() == 3
    assert (statuses(), refunded()) == (["applied", "failing", "applied"], [3000, 0, 3000])
    assert concerns() == []

    for _ in range(crashes.BEFORE_STAFF - 1):
        clock.shift(60)
        assert inbox.process_due() == 1
    clock.shift(timedelta(days=1))
    assert (inbox.process_due(), concerns()) == (0, ["processing_failed"])

    poison.clear()
    inbox.retry(WebhookEvent.objects.get(status="parked"))
    assert (inbox.process_due(), refunded()) == (1, [3000] * 3)


def test_losing_the_database_mid_batch_counts_against_no_event(shop, stripe, arrive, monkeypatch):
    refund_in_dashboard(shop, stripe, 2)
    arrive(REFUNDED)
    commit = store.commit

    def commit_and_lose_the_connection(cases):
        commit(cases)
        connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", commit_and_lose_the_connection)
        with pytest.raises(OperationalError):
            inbox.process_due()
    assert (statuses(), refunded()) == (["received"] * 2, [0, 0])
    assert (inbox.process_due(), refunded()) == (2, [3000] * 2)
