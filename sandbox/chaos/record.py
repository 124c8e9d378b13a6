"""What the judge is shown. Nothing in it is read from the tables that hold payments."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import orjson

from sandbox.simulators.books import Entry

Document = dict[str, Any]

PAID, NOT_CHARGED = ("captured", "refunded"), ("failed", "canceled")
OPEN = ("pending", "unknown")


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One POST by a storefront, and what came back."""

    order: str
    # pay, continue, capture, cancel or refunds.
    action: str
    key: str
    request: Document
    sent_at: float
    ended_at: float
    # 0 when there was no answer.
    status: int
    body: bytes

    @cached_property
    def document(self) -> Document:
        document: Document = orjson.loads(self.body) if self.body.startswith(b"{") else {}
        return document

    @property
    def is_final(self) -> bool:
        """The storefront repeats a request until this is so."""
        waits = self.status in (0, 202, 429) or self.status >= 500
        return not waits and self.document.get("code") != "request_in_progress"


@dataclass(eq=False)
class Dossier:
    """All that is known of one order."""

    order: str
    exchanges: list[Exchange] = field(default_factory=list)
    # The providers' own.
    books: list[Entry] = field(default_factory=list)
    # As the API lists them at the end.
    payments: list[Document] = field(default_factory=list)
    refunds: list[Document] = field(default_factory=list)
    # As read from the feed, and as posted to the storefront.
    events: list[Document] = field(default_factory=list)
    delivered: list[Document] = field(default_factory=list)
    # The kind of each open mismatch.
    staff_queue: list[str] = field(default_factory=list)

    def entry_of(self, payment: Document) -> Entry | None:
        return next((e for e in self.books if e["id"] == payment["provider_reference"]), None)

    def history(self) -> Iterator[str]:
        for key, request in {each.key: each.request for each in self.exchanges}.items():
            yield f"[{key}] is {orjson.dumps(request).decode()}"
        moments = [(exchange.ended_at, _exchange_line(exchange)) for exchange in self.exchanges]
        moments += [(time_of(event), _event_line(event)) for event in self.events]
        for at, line in sorted(moments):
            yield f"{datetime.fromtimestamp(at, UTC):%T.%f} {line}"
        for document in (*self.payments, *self.refunds):
            yield f"API: {_summary(document)}"
        for entry in self.books:
            yield f"provider: {orjson.dumps(entry).decode()}"
        for kind in self.staff_queue:
            yield f"staff queue: {kind}"


@dataclass
class Record:
    exchanges: list[Exchange]
    books: list[Entry]
    payments: list[Document]
    refunds: list[Document]
    events: list[Document]
    delivered: list[Document]
    # The payment, if any, and the kind of each open mismatch.
    staff_queue: list[tuple[str | None, str]]
    # Webhooks under a wrong signature that were answered 2xx.
    forgeries_accepted: int = 0
    # How many of each kind of thing were still on their way, and could yet move money.
    backlog: dict[str, int] = field(default_factory=dict)

    def dossiers(self) -> list[Dossier]:
        """What names no order is filed under the empty name, and each such mismatch apart."""
        orders = {payment["id"]: payment["reference"] for payment in self.payments}
        filed: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for exchange in self.exchanges:
            filed[exchange.order]["exchanges"].append(exchange)
        for entry in self.books:
            filed[entry["order"] or ""]["books"].append(entry)
        for payment in self.payments:
            filed[payment["reference"]]["payments"].append(payment)
        for refund in self.refunds:
            filed[orders.get(refund["payment"], "")]["refunds"].append(refund)
        for name, events in (("events", self.events), ("delivered", self.delivered)):
            for event in events:
                filed[event["payment"]["reference"]][name].append(event)
        strays = []
        for payment_id, kind in self.staff_queue:
            if payment_id in orders:
                filed[orders[payment_id]]["staff_queue"].append(kind)
            else:
                strays.append(Dossier("", staff_queue=[kind]))
        return [Dossier(order, **parts) for order, parts in filed.items()] + strays


def time_of(document: Document) -> float:
    return datetime.fromisoformat(document["created_at"]).timestamp()


def _exchange_line(exchange: Exchange) -> str:
    asked = f"{exchange.action} [{exchange.key}]"
    document = exchange.document
    said = _summary(document) if "id" in document else document.get("code", "")
    return f"{asked} -> {exchange.status or 'no answer'} {said}"


def _event_line(event: Document) -> str:
    return f"event {event['type']}: {_summary(event.get('refund') or event['payment'])}"


def _summary(document: Document) -> str:
    names = ("id", "status", "provider_reference", "amount", "amount_captured", "amount_refunded")
    words = [f"{name}={document[name]}" for name in names if document.get(name)]
    if document["failure"]:
        words.append(f"failure={document['failure']['code']}")
    return " ".join(words)
