from datetime import UTC, datetime

import pytest
import responses

from payments.ids import new_id
from payments.providers import facts as f
from payments.providers.stripe.lookup import MOST_PAGES
from tests.payments.providers.samples import (
    ATTEMPT,
    BASE,
    CREATED,
    CREATED_AT,
    OPERATION,
    REFUND,
    STRIPE,
    charge,
    dispute,
    error,
    intent,
    kinds,
    refund,
    subject,
)

STRANGER = intent(id="pi_9", metadata={"chargeonce_attempt": new_id("att")}, description="Mrs Roe")


@pytest.fixture
def serve():
    with responses.RequestsMock() as stripe:
        yield lambda path, body, status=200: stripe.get(
            f"{BASE}/v1/{path}", json=body, status=status
        )


def look_up(about):
    return STRIPE.look_up(about, lambda: True)


def page(*items, has_more=False):
    return {"data": list(items), "has_more": has_more}


def test_a_hold_is_untouched_as_of_before_we_asked(serve):
    serve("payment_intents/pi_1", intent())
    reply = look_up(subject(reference="pi_1"))
    assert kinds(reply.facts) == [f.Authorized, f.Untouched]
    assert reply.facts[1].at <= reply.transcripts[0].started_at


def test_a_capture_brings_its_refunds_failures_first_and_its_disputes(serve):
    troubled = charge(amount_refunded=1000, disputed=True)
    serve("payment_intents/pi_1", intent("succeeded", latest_charge=troubled))
    serve("refunds", page(refund("failed", id="re_2"), refund(metadata={})))
    serve("disputes", page(dispute()))
    facts = look_up(subject(reference="pi_1")).facts
    assert kinds(facts) == [f.Authorized, f.Captured, f.OperationFailed, f.Refunded, f.Disputed]
    assert [fact.operation_id for fact in facts[2:4]] == [OPERATION, ""]
    assert {fact.attempt_id for fact in facts} == {ATTEMPT}


def test_a_stored_id_that_stripe_does_not_know_is_unknown(serve):
    serve("payment_intents/pi_1", error("resource_missing"), 404)
    assert kinds(look_up(subject(reference="pi_1")).facts) == [f.Unknown]


def test_a_lost_intent_is_found_on_a_later_page_and_strangers_stay_out_of_the_evidence(serve):
    serve("payment_intents", page(STRANGER, has_more=True))
    second = serve("payment_intents", page(intent("processing"), STRANGER))
    serve("payment_intents/pi_1", intent())
    reply = look_up(subject(first_sent_at=CREATED_AT))
    assert kinds(reply.facts) == [f.Authorized, f.Untouched]
    query = second.calls[0].request.params
    assert query["starting_after"] == "pi_9"
    assert int(query["created[gte]"]) <= CREATED - 30 < CREATED + 30 <= int(query["created[lte]"])
    assert "Mrs Roe" not in repr(reply.transcripts)
    assert ATTEMPT in reply.transcripts[1].response_body


def test_after_a_resend_every_intent_with_the_attempt_s_id_is_reported(serve):
    serve("payment_intents/pi_1", intent("canceled"))
    serve("payment_intents", page(intent(id="pi_2"), intent()))
    serve("payment_intents/pi_2", intent(id="pi_2"))
    facts = look_up(subject(reference="pi_1", resent=True)).facts
    assert [(type(fact), fact.payment_reference, fact.objection) for fact in facts] == [
        (f.Released, "pi_1", ""),
        (f.Authorized, "pi_2", ""),
        (f.Untouched, "pi_2", ""),
    ]


@pytest.mark.parametrize(("search", "status"), [(page(), 200), (error(), 400)])
def test_a_whole_listing_without_it_proves_absence_whatever_search_does(serve, search, status):
    serve("payment_intents", page(STRANGER))
    serve("payment_intents/search", search, status)
    before = datetime.now(UTC)
    reply = look_up(subject())
    assert kinds(reply.facts) == [f.NoSuchPayment]
    assert before <= reply.facts[0].at <= reply.transcripts[0].started_at


@pytest.mark.parametrize(
    ("listing", "status"),
    [
        (page(STRANGER, has_more=True), 200),
        (page(has_more=True), 200),
        ({"has_more": False}, 200),
        ({"data": []}, 200),
        (page(None), 200),
        (error(), 500),
    ],
)
def test_a_listing_that_does_not_end_proves_nothing(serve, listing, status):
    pages = serve("payment_intents", listing, status)
    serve("payment_intents/search", page())
    assert kinds(look_up(subject()).facts) == [f.Unknown]
    assert pages.call_count <= MOST_PAGES


def test_search_finds_what_the_listing_could_not_and_it_is_then_read_afresh(serve):
    serve("payment_intents", error(), 500)
    serve("payment_intents/search", page(intent()))
    serve("payment_intents/pi_1", intent("canceled"))
    assert kinds(look_up(subject()).facts) == [f.Released]


def test_a_refund_is_read_by_its_reference_or_found_by_our_id(serve):
    serve("refunds/re_1", refund("pending"))
    serve("refunds", page(refund(id="re_2", metadata={}), refund()))
    [pending] = look_up(subject(REFUND, "pi_1", operation_reference="re_1")).facts
    [found] = look_up(subject(REFUND, "pi_1")).facts
    assert kinds([pending, found]) == [f.Acknowledged, f.Refunded]
    assert (found.reference, found.operation_id) == ("re_1", OPERATION)


def test_a_refund_that_is_not_listed_is_still_unknown(serve):
    serve("refunds", page(refund(metadata={})))
    assert kinds(look_up(subject(REFUND, "pi_1")).facts) == [f.Unknown]
