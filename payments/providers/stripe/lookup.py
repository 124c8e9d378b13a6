"""Reads the present state of a payment or refund from Stripe."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

from payments.providers.attribution import from_reply
from payments.providers.facts import (
    Fact,
    NoSuchPayment,
    OperationFailed,
    OperationKind,
    Unknown,
    Untouched,
)
from payments.providers.fields import Fields, Unreadable
from payments.providers.protocol import TIMEOUTS_IN_FLIGHT, Reply, Subject, Transcript
from payments.providers.stripe.declines import describe
from payments.providers.stripe.objects import (
    about_intent,
    dispute_fact,
    echoed,
    intent_facts,
    mode_objection,
    refund_fact,
)
from payments.providers.stripe.outgoing import (
    ATTEMPT,
    OPERATION,
    VERSION_HEADER,
    WITH_CHARGE,
    intent_path,
)
from payments.providers.transport import Transport

# How far Stripe's clock may be from ours. Every second more is more pages to read.
CLOCK_SKEW = timedelta(seconds=30)
# How far search is usually behind.
SEARCH_LAG = timedelta(minutes=1)
# Where there is no search, a second intent is looked for up to this long after the window.
LATEST_STRAGGLER = timedelta(minutes=2)
# Stripe rations reads, and a lookup holds a worker: no further page is begun past either limit.
MOST_PAGES = 50
TIMEOUTS_FOR_PAGING = 3

Match = Callable[[Fields], bool]


class _Failed(Exception):
    """A read gave no information."""


class Lookup:
    """One lookup, which may take several reads."""

    def __init__(
        self,
        transport: Transport,
        subject: Subject,
        livemode: bool,
        wait_for_turn: Callable[[], bool],
    ) -> None:
        self._transport, self._subject, self._livemode = transport, subject, livemode
        self._wait_for_turn = wait_for_turn
        self._asked_at = datetime.now(UTC)
        # By Stripe's clock, of the intent that we know.
        self._created: datetime | None = None
        self._facts: list[Fact] = []
        self._transcripts: list[Transcript] = []

    def run(self) -> Reply:
        try:
            if self._subject.kind is OperationKind.REFUND:
                self._read_refund()
            else:
                self._read_payment()
        except (_Failed, Unreadable) as error:
            # What the earlier reads showed still stands.
            self._facts += from_reply([Unknown(reason=f"Lookup failed: {error}")], self._subject)
        return Reply(self._facts, self._transcripts)

    def _read_refund(self) -> None:
        subject = self._subject
        if subject.operation_reference:
            refunds = [self._get(f"/v1/refunds/{quote(subject.operation_reference, safe='')}", {})]
        else:
            refunds = [
                refund
                for refund in self._belonging_to("/v1/refunds", subject.payment_reference)
                if echoed(refund, OPERATION) == subject.operation_id
            ]
        if not refunds:
            raise _Failed("Stripe lists no such refund, though the request may yet arrive")
        facts = [replace(refund_fact(r), operation_id=subject.operation_id) for r in refunds]
        self._facts += from_reply(facts, subject)

    def _read_payment(self) -> None:
        known = self._subject.payment_reference
        if known:
            self._read_intent(known)
            if not self._subject.resent:
                return
        found, failure = self._find_intents()
        for reference in found:
            if reference != known:
                self._read_intent(reference)
        if failure:
            raise failure
        if not (known or found):
            self._facts += from_reply([NoSuchPayment(at=self._asked_at)], self._subject)

    def _read_intent(self, reference: str) -> None:
        intent = self._get(intent_path(reference), WITH_CHARGE)
        subject = replace(self._subject, payment_reference=reference)
        objection = mode_objection(intent, self._livemode)
        self._created = intent.time("created")

        facts = intent_facts(intent)
        if intent.text("status") not in ("succeeded", "canceled"):
            facts += about_intent(intent, [Untouched(at=self._asked_at)])
        self._facts += from_reply(facts, subject, objection)

        charge = intent.child("latest_charge")
        refunded = subject.has_refunds or charge.raw.get("amount_refunded")
        if intent.text("status") == "succeeded" and refunded:
            facts = [refund_fact(r) for r in self._belonging_to("/v1/refunds", reference)]
            # A failure frees the amount that a later refund may have used.
            facts.sort(key=lambda fact: not isinstance(fact, OperationFailed))
            self._facts += from_reply(facts, subject, objection)
        if charge.raw.get("disputed"):
            # Events are stamped in whole seconds, and one from this second must not seem older.
            at = self._asked_at.replace(microsecond=0)
            facts = [dispute_fact(d, at) for d in self._belonging_to("/v1/disputes", reference)]
            self._facts += from_reply(facts, subject, objection)

    def _find_intents(self) -> tuple[list[str], Exception | None]:
        """The intents that carry the attempt's id, oldest first, and why there may be more."""
        subject = self._subject

        def ours(intent: Fields) -> bool:
            return echoed(intent, ATTEMPT) == subject.attempt_id

        found: list[str] = []
        failure = None
        try:
            for intent in self._list("/v1/payment_intents", self._window(), ours):
                found.insert(0, intent.required_reference("id"))
                if not subject.resent:
                    break  # One send makes one intent.
        except (_Failed, Unreadable) as error:
            failure = error
        # The send that we heard back from may have overtaken one that landed after the window.
        sent_at = subject.last_sent_at
        straggler = subject.resent and sent_at and self._asked_at > sent_at + SEARCH_LAG
        if failure or not found or straggler:
            try:
                found += [i.required_reference("id") for i in self._beyond_window(ours)]
            except (_Failed, Unreadable) as error:
                # An attempt with no intent stays watched. For any other, this is the last look.
                if straggler and (found or subject.payment_reference):
                    failure = error
        if found and not subject.resent:
            failure = None
        return list(dict.fromkeys(found)), failure

    def _beyond_window(self, ours: Match) -> list[Fields]:
        """For a request that landed late. Search lags, so finding nothing here proves nothing."""
        query = {"query": f"metadata['{ATTEMPT}']:'{self._subject.attempt_id}'"}
        try:
            page = self._get("/v1/payment_intents/search", query, ours)
        except _Failed:
            # Stripe does not offer search in every country.
            end = self._window()["created[lte]"]
            if int(end) >= self._asked_at.timestamp():
                raise
            period = {"created[gte]": end}
            if self._created:  # A look that is repeated must not have ever more to read.
                period["created[lte]"] = str(int(end) + LATEST_STRAGGLER.seconds)
            return list(self._list("/v1/payment_intents", period, ours))
        return list(filter(ours, _items(page)))

    def _window(self) -> dict[str, str]:
        first = self._subject.first_sent_at
        if first is None:
            raise _Failed("there is no time of sending to look around")
        last = (self._subject.last_sent_at or first) + TIMEOUTS_IN_FLIGHT * self._transport.timeout
        start, end = first - CLOCK_SKEW, last + CLOCK_SKEW
        if self._created:  # A second intent is near the first, whatever the clocks say.
            reach = last - first + timedelta(seconds=1)
            start, end = self._created - reach, self._created + reach
        return {
            "created[gte]": str(int(start.timestamp())),
            "created[lte]": str(int(end.timestamp())),
        }

    def _belonging_to(self, path: str, intent_id: str) -> list[Fields]:
        """An intent's refunds or disputes, oldest first."""

        def ours(item: Fields) -> bool:
            return item.reference("payment_intent") == intent_id

        return list(self._list(path, {"payment_intent": intent_id}, ours))[::-1]

    def _list(self, path: str, query: dict[str, str], ours: Match) -> Iterator[Fields]:
        """Raises unless it reaches the end of the list."""
        query = query | {"limit": "100"}
        give_up_at = (
            time.monotonic() + TIMEOUTS_FOR_PAGING * self._transport.timeout.total_seconds()
        )
        for _ in range(MOST_PAGES):
            page = self._get(path, query, ours)
            items, has_more = _items(page), page.raw.get("has_more")
            yield from filter(ours, items)
            if has_more is False:
                return
            if not items or time.monotonic() > give_up_at:
                break
            query["starting_after"] = items[-1].required_reference("id")
        raise _Failed("the list could not be read to its end")

    def _get(self, path: str, query: dict[str, str], ours: Match | None = None) -> Fields:
        url = f"{self._transport.base}{path}?{urlencode(query)}".rstrip("?")
        if not self._wait_for_turn():
            raise _Failed("no turn was free within our rate limit")
        exchange = self._transport.call("GET", url, headers=VERSION_HEADER)
        # Other payments in a list are other people's business, even in one that was cut short.
        kept = _only_ours(exchange.json, ours) if ours and exchange.status == 200 else None
        self._transcripts.append(self._transport.transcript(exchange, response=kept))
        if exchange.error or exchange.status != 200:
            detail = describe(exchange.json.child("error"))
            raise _Failed(exchange.error or f"HTTP {exchange.status} {detail}")
        return exchange.json


def _items(page: Fields) -> list[Fields]:
    items = page.children("data")
    if not isinstance(page.raw.get("data"), list) or not all(items):
        raise Unreadable("the reply is not a list")
    return items


def _only_ours(page: Fields, ours: Match) -> str:
    if not page:
        return "[not a whole list; withheld, as it may hold other payments]"
    items = page.children("data")
    kept = [item.raw for item in items if ours(item)]
    return json.dumps(page.raw | {"data": kept, "chargeonce_withheld": len(items) - len(kept)})
