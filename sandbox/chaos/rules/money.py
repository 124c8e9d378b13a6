"""What the providers did with the money."""

from collections import Counter
from collections.abc import Iterator

from sandbox.chaos.record import PAID, Dossier, Exchange, time_of

# One sum of money: as it was asked for, as it was answered, and as the provider booked it.
Figures = tuple[object, object, object]


def charged_once(dossier: Dossier) -> Iterator[str]:
    charges = [entry for entry in dossier.books if entry["captured"]]
    if len(charges) > 1:
        yield f"the providers made {len(charges)} charges"
    for entry in charges:
        if entry["captured"] > entry["amount"]:
            yield f"{entry['id']} was captured for more than its amount"


def refunded_once(dossier: Dossier) -> Iterator[str]:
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


def refunds_within_capture(dossier: Dossier) -> Iterator[str]:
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


def moved_as_asked(dossier: Dossier) -> Iterator[str]:
    for exchange in dossier.exchanges:
        if exchange.status == 201 and (figures := _FIGURES.get(exchange.action)):
            for asked, answered, booked in figures(dossier, exchange):
                if not asked == answered == booked:
                    yield (
                        f"{exchange.action} [{exchange.key}] asked for {asked}: "
                        f"the answer says {answered}, the provider says {booked}"
                    )


def _of_payment(dossier: Dossier, exchange: Exchange) -> Iterator[Figures]:
    request, payment = exchange.request, exchange.document
    entry = dossier.entry_of(payment)
    yield (
        (request["amount"], request["currency"]),
        (payment["amount"], payment["currency"]),
        entry and (entry["amount"], entry["currency"]),
    )
    captured = entry and entry["captured"]
    if request.get("capture") != "manual":
        yield request["amount"], payment["amount_captured"], captured
    elif payment["status"] in PAID:  # How much was for a request of its own to say.
        yield captured, payment["amount_captured"], captured


def _of_capture(dossier: Dossier, exchange: Exchange) -> Iterator[Figures]:
    payment = exchange.document
    entry = dossier.entry_of(payment)
    yield (
        (exchange.request.get("amount", payment["amount"]), payment["currency"]),
        (payment["amount_captured"], payment["currency"]),
        entry and (entry["captured"], entry["currency"]),
    )


def _of_refund(dossier: Dossier, exchange: Exchange) -> Iterator[Figures]:
    refund = exchange.document
    booked = (
        (each["amount"], entry["currency"])
        for entry in dossier.books
        for each in entry["refunds"]
        if each["reference"] == refund["id"]
    )
    yield (
        (exchange.request.get("amount", refund["amount"]), refund["currency"]),
        (refund["amount"], refund["currency"]),
        next(booked, None),
    )


_FIGURES = {"pay": _of_payment, "capture": _of_capture, "refunds": _of_refund}


def books_agree(dossier: Dossier) -> Iterator[str]:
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


def holds_released(dossier: Dossier) -> Iterator[str]:
    wanted = {p["provider_reference"] for p in dossier.payments if p["status"] == "authorized"}
    for entry in dossier.books:
        if entry["held"] and entry["id"] not in wanted:
            yield f"{entry['id']} still holds {entry['held']}"
