"""Decides whether the promises were kept. The providers' books are the truth about money.

It shares no code with the service, so that it cannot share its mistakes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import chain

from sandbox.chaos.record import Document, Dossier, Exchange, Record, time_of
from sandbox.simulators.books import Entry

PAID, NOT_CHARGED = ("captured", "refunded"), ("failed", "canceled")
OPEN = ("pending", "unknown")
# Apart from these, every status and code is a fault in the service.
EXPECTED_STATUSES = (0, 201, 202, 402, 429, 503)
EXPECTED_CODES = ("request_in_progress", "reference_in_use", "invalid_state", "amount_too_large")
# A token that holds one of these makes the provider store a 500 for that call, and do nothing.
STORED_ERROR = {"capture": "capture_error_before", "refund": "refund_error_before"}


class Offence(StrEnum):
    DOUBLE_CHARGE = auto()
    DOUBLE_REFUND = auto()
    LOST = auto()
    HOLD_LEFT_OPEN = auto()
    ANSWER_CHANGED = auto()
    BAD_ANSWER = auto()
    UNTOLD = auto()
    STUCK = auto()
    STAFF_NOT_TOLD = auto()


@dataclass(frozen=True)
class Violation:
    offence: Offence
    text: str
    dossier: Dossier

    def __str__(self) -> str:
        heading = f"{self.offence} in {self.dossier.order or 'no order'}: {self.text}"
        return "\n    ".join([heading, *self.dossier.history()])


@dataclass(frozen=True)
class Verdict:
    violations: list[Violation]
    # Orders that need a person, or that did not end.
    unresolved: list[Dossier]

    def orders_with(self, offence: Offence) -> int:
        return len({found.dossier.order for found in self.violations if found.offence is offence})


def judge(record: Record) -> Verdict:
    dossiers = record.dossiers()
    violations = [
        Violation(offence, text, dossier)
        for dossier in dossiers
        for offence, rule in RULES
        for text in rule(dossier)
    ]
    return Verdict(violations, [d for d in dossiers if d.staff_queue or any(_still_open(d))])


def _charged_once(dossier: Dossier) -> Iterator[str]:
    charges = [entry for entry in dossier.books if entry["captured"]]
    if len(charges) > 1:
        yield f"the providers made {len(charges)} charges"
    for entry in charges:
        if entry["captured"] > entry["amount"]:
            yield f"{entry['id']} was captured for more than its amount"


def _refunded_once(dossier: Dossier) -> Iterator[str]:
    """A storefront names each refund that it wants: by a reference, or else by its key."""
    names = {
        exchange.document["id"]: exchange.request.get("reference", exchange.key)
        for exchange in dossier.exchanges
        if exchange.action == "refunds" and "id" in exchange.document
    }
    paid = [r for entry in dossier.books for r in entry["refunds"] if r["status"] != "failed"]
    for name, times in Counter(names.get(refund["reference"]) for refund in paid).items():
        if name is None:
            yield "the provider paid a refund that no storefront was told of"
        elif times > 1:
            yield f"the refund {name} was paid {times} times"


def _refunds_within_capture(dossier: Dossier) -> Iterator[str]:
    """Also at each moment in between: only luck makes a provider refuse the excess."""
    captured = sum(entry["captured"] for entry in dossier.books)
    if sum(entry["refunded"] for entry in dossier.books) > captured:
        yield "the provider refunded more than it captured"
    changes = [(time_of(refund), refund["amount"]) for refund in dossier.refunds]
    failures = {e["refund"]["id"]: e for e in dossier.events if e["type"] == "refund.failed"}
    changes += [(time_of(event), -event["refund"]["amount"]) for event in failures.values()]
    promised = 0
    for _, amount in sorted(changes):
        promised += amount
        if promised > captured:
            yield f"refunds of {promised} were accepted on a capture of {captured}"


def _told_the_truth(dossier: Dossier) -> Iterator[str]:
    final = {document["id"]: document for document in (*dossier.payments, *dossier.refunds)}
    for told in _everything_told(dossier):
        said, now = told["status"], final.get(told["id"], {}).get("status")
        if now is None:
            yield f"{told['id']} has vanished"
        elif said in (*PAID, *NOT_CHARGED, "succeeded") and now not in (
            PAID if said == "captured" else (said,)
        ):
            yield f"the storefront was told that {told['id']} is {said}, and now it is {now}"
        elif said == "authorized" and not (
            (entry := _entry_of(dossier, told)) and entry["authorized"] == told["amount"]
        ):
            yield f"the storefront was told of a hold for {told['id']} that the provider never had"


def _refused_captures_took_nothing(dossier: Dossier) -> Iterator[str]:
    answers = [exchange for exchange in dossier.exchanges if exchange.action == "capture"]
    granted = {answer.document["id"] for answer in answers if answer.status == 201}
    refused = {answer.document["id"] for answer in answers if answer.status == 402}
    for payment in dossier.payments:
        entry = _entry_of(dossier, payment)
        if payment["id"] in refused - granted and entry and entry["captured"]:
            yield f"the storefront was refused the capture of {payment['id']}, which went through"


def _books_agree(dossier: Dossier) -> Iterator[str]:
    paid = [payment for payment in dossier.payments if payment["status"] in PAID]
    ours = {
        p["provider_reference"]: (p["currency"], p["amount_captured"], p["amount_refunded"])
        for p in paid
    }
    theirs = {
        entry["id"]: (entry["currency"], entry["captured"], entry["refunded"])
        for entry in dossier.books
        if entry["captured"]
    }
    if ours != theirs or len(ours) != len(paid):
        yield f"captured and refunded: the API says {ours}, the providers say {theirs}"
    refunded = {r["id"]: r["amount"] for r in dossier.refunds if r["status"] == "succeeded"}
    repaid = {
        refund["reference"]: refund["amount"]
        for entry in dossier.books
        for refund in entry["refunds"]
        if refund["status"] == "succeeded"
    }
    if refunded != repaid:
        yield f"refunds: the API says {refunded}, the providers say {repaid}"


def _holds_released(dossier: Dossier) -> Iterator[str]:
    wanted = {p["provider_reference"] for p in dossier.payments if p["status"] == "authorized"}
    for entry in dossier.books:
        if entry["held"] and entry["id"] not in wanted:
            yield f"{entry['id']} still holds {entry['held']}"


def _answers_stand(dossier: Dossier) -> Iterator[str]:
    by_key: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in dossier.exchanges:
        by_key[exchange.key].append(exchange)
    for key, exchanges in by_key.items():
        finals = [exchange for exchange in exchanges if exchange.is_final]
        since = min((final.ended_at for final in finals), default=float("inf"))
        later = [e for e in exchanges if e.sent_at > since and e.status in (202, 409)]
        if len({(exchange.status, exchange.body) for exchange in finals + later}) > 1:
            yield f"the key {key} got another answer after its final one"


def _answers_make_sense(dossier: Dossier) -> Iterator[str]:
    for exchange in dossier.exchanges:
        status, document = exchange.status, exchange.document
        if status not in EXPECTED_STATUSES and document.get("code") not in EXPECTED_CODES:
            yield f"{exchange.action} was answered {status} {document.get('detail', '')}"
        elif status in (201, 402) and (document["status"] in _done(exchange)) != (status == 201):
            yield f"{exchange.action} was answered {status}, yet it is {document['status']}"
        elif status == 402 and exchange.action == "pay" and document["status"] not in NOT_CHARGED:
            yield f"a payment that is {document['status']} was answered 402"


def _done(exchange: Exchange) -> tuple[str, ...]:
    """The statuses that go with a 201."""
    if exchange.action in ("pay", "continue"):
        is_manual = exchange.document["capture"]["mode"] == "manual"
        return (*PAID, "authorized") if is_manual else PAID
    return {"capture": PAID, "cancel": ("canceled",), "refunds": ("succeeded",)}[exchange.action]


def _outcomes_announced(dossier: Dossier) -> Iterator[str]:
    news = Counter((e["type"], (e.get("refund") or e["payment"])["id"]) for e in dossier.events)
    outcomes = [(f"refund.{r['status']}", r["id"]) for r in dossier.refunds]
    outcomes += [(f"payment.{p['status']}", p["id"]) for p in dossier.payments]
    outcomes += [("payment.captured", p["id"]) for p in dossier.payments if p["status"] in PAID]
    for type, about in dict.fromkeys(outcomes):
        if not type.endswith(OPEN) and news[type, about] != 1:
            yield f"the feed has {news[type, about]} {type} events for {about}"
    in_feed = {event["id"]: event for event in dossier.events}
    for event in dossier.delivered:
        if in_feed.get(event["id"]) != event:
            yield f"{event['id']} was delivered, but the feed skipped it or has it otherwise"
    for event_id in in_feed.keys() - {event["id"] for event in dossier.delivered}:
        yield f"{event_id} was never delivered"


def _ended_if_knowable(dossier: Dossier) -> Iterator[str]:
    for document in _still_open(dossier):
        if not _is_unknowable(dossier, document):
            yield f"{document['id']} is still {document['status']}, though it could be known"
    answered = {exchange.key for exchange in dossier.exchanges if exchange.is_final}
    if not any(_still_open(dossier)):
        for key in {exchange.key for exchange in dossier.exchanges} - answered:
            yield f"the key {key} never got a final answer"


def _unknowable_is_with_staff(dossier: Dossier) -> Iterator[str]:
    for document in _still_open(dossier):
        if _is_unknowable(dossier, document) and not dossier.staff_queue:
            yield f"{document['id']} is still {document['status']}, and is not in the staff queue"


def _still_open(dossier: Dossier) -> Iterator[Document]:
    yield from (p for p in dossier.payments if p["status"] not in (*PAID, *NOT_CHARGED))
    yield from (refund for refund in dossier.refunds if refund["status"] in OPEN)


def _is_unknowable(dossier: Dossier, document: Document) -> bool:
    """A capture or refund that never happened, of which the provider will never say so: it stored
    a 500 for it, or it has no lookup and the webhook with its refusal was dropped."""
    payment = next(
        p for p in dossier.payments if p["id"] in (document.get("payment"), document["id"])
    )
    entry = _entry_of(dossier, payment)
    if entry is None:
        return False
    is_adyen = payment["provider"] == "adyen"
    if document is payment:
        call, status = "capture", payment["capture"]["status"]
        never_happened = is_adyen and bool(entry["held"])
    else:
        call, status = "refund", document["status"]
        never_happened = all(r["reference"] != document["id"] for r in entry["refunds"])
    methods = chain(*(e.request.get("payment_methods", ()) for e in dossier.exchanges))
    stored_error = any(STORED_ERROR[call] in method["token"] for method in methods)
    if document is payment and payment["capture"]["mode"] == "automatic":
        stored_error = False  # It is for the whole hold, so it is safe to send under a new key.
    unsaid = (status == "unknown" and stored_error) or (status == "pending" and is_adyen)
    return never_happened and unsaid


def _everything_told(dossier: Dossier) -> Iterator[Document]:
    documents = [exchange.document for exchange in dossier.exchanges if "id" in exchange.document]
    for event in (*dossier.events, *dossier.delivered):
        documents += filter(None, [event["payment"], event.get("refund")])
    yield from {(each["id"], each["status"]): each for each in documents}.values()


def _entry_of(dossier: Dossier, payment: Document) -> Entry | None:
    return next((e for e in dossier.books if e["id"] == payment["provider_reference"]), None)


RULES: list[tuple[Offence, Callable[[Dossier], Iterator[str]]]] = [
    (Offence.DOUBLE_CHARGE, _charged_once),
    (Offence.DOUBLE_REFUND, _refunded_once),
    (Offence.DOUBLE_REFUND, _refunds_within_capture),
    (Offence.LOST, _told_the_truth),
    (Offence.LOST, _refused_captures_took_nothing),
    (Offence.LOST, _books_agree),
    (Offence.HOLD_LEFT_OPEN, _holds_released),
    (Offence.ANSWER_CHANGED, _answers_stand),
    (Offence.BAD_ANSWER, _answers_make_sense),
    (Offence.UNTOLD, _outcomes_announced),
    (Offence.STUCK, _ended_if_knowable),
    (Offence.STAFF_NOT_TOLD, _unknowable_is_with_staff),
]
