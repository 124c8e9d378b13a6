"""What the storefront was told."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sandbox.chaos.record import NOT_CHARGED, OPEN, PAID, Document, Dossier, Exchange

# Apart from these, every status and code is a fault in the service.
EXPECTED_STATUSES = (0, 201, 202, 402, 429, 503)
EXPECTED_CODES = ("request_in_progress", "reference_in_use", "invalid_state", "amount_too_large")


def told_the_truth(dossier: Dossier) -> Iterator[str]:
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
            (entry := dossier.entry_of(told)) and entry["authorized"] == told["amount"]
        ):
            yield f"the storefront was told of a hold for {told['id']} that the provider never had"


def _everything_told(dossier: Dossier) -> Iterator[Document]:
    documents = [exchange.document for exchange in dossier.exchanges if "id" in exchange.document]
    for event in (*dossier.events, *dossier.delivered):
        documents += filter(None, [event["payment"], event.get("refund")])
    yield from {(each["id"], each["status"]): each for each in documents}.values()


def refused_captures_took_nothing(dossier: Dossier) -> Iterator[str]:
    answers = [exchange for exchange in dossier.exchanges if exchange.action == "capture"]
    granted = {answer.document["id"] for answer in answers if answer.status == 201}
    refused = {answer.document["id"] for answer in answers if answer.status == 402}
    for payment in dossier.payments:
        entry = dossier.entry_of(payment)
        if payment["id"] in refused - granted and entry and entry["captured"]:
            yield f"the storefront was refused the capture of {payment['id']}, which went through"


def answers_stand(dossier: Dossier) -> Iterator[str]:
    by_key: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in dossier.exchanges:
        by_key[exchange.key].append(exchange)
    for key, exchanges in by_key.items():
        finals = [exchange for exchange in exchanges if exchange.is_final]
        since = min((final.ended_at for final in finals), default=float("inf"))
        later = [e for e in exchanges if e.sent_at > since and e.status in (202, 409)]
        if len({(exchange.status, exchange.body) for exchange in finals + later}) > 1:
            yield f"the key {key} got another answer after its final one"


def answers_make_sense(dossier: Dossier) -> Iterator[str]:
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


def clashes_are_real(dossier: Dossier) -> Iterator[str]:
    known = {document["id"] for document in (*dossier.payments, *dossier.refunds)}
    for exchange in dossier.exchanges:
        if exchange.document.get("code") == "reference_in_use":
            holder = exchange.document.get("refund" if exchange.action == "refunds" else "payment")
            if holder not in known:
                yield f"{exchange.action} was refused for {holder}, which this order does not have"


def outcomes_announced(dossier: Dossier) -> Iterator[str]:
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
