"""Stripe's GET endpoints: single objects, paged lists, search, and `expand`."""

import math
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from sandbox.simulators import credentials
from sandbox.simulators.ledger import Row
from sandbox.simulators.stripe.account import StripeAccount
from sandbox.simulators.stripe.errors import missing, refusal
from sandbox.simulators.stripe.objects import ROW_TYPES, listing
from sandbox.simulators.stripe.writes import named_intent
from sandbox.simulators.timeline import Chronicle, T
from sandbox.simulators.wire import Json

DEFAULT_PAGE, LARGEST_PAGE = 10, 100
# Stripe's search index is usually up to a minute behind.
SEARCH_LAG_SECONDS = 60
METADATA_CLAUSE = re.compile(r"""metadata\[(['"])(.+?)\1\]:(['"])(.*)\3""")
PREFIXES = {
    "payment_intents": "pi",
    "charges": "ch",
    "refunds": "re",
    "disputes": "du",
    "balance_transactions": "txn",
    "payouts": "po",
    "payment_methods": "pm",
    "customers": "cus",
}


def _limit(given: Json) -> int:
    return int(min(given.get("limit", DEFAULT_PAGE), LARGEST_PAGE))


def _page(
    name: str,
    chronicle: Chronicle[T],
    show: Callable[[T], Json],
    given: Json,
    keep: Callable[[T], bool] = lambda record: True,
) -> Json:
    """One page of a list, newest first."""
    created = given.get("created", {})
    span = chronicle.positions(
        max(created.get("gte", 0), created.get("gt", -1) + 1),
        min(created.get("lt", math.inf), created.get("lte", math.inf) + 1),
    )
    backwards = "ending_before" in given
    parameter = "ending_before" if backwards else "starting_after"
    if cursor := given.get(parameter):
        if cursor not in chronicle.by_id:
            raise missing("object", cursor, parameter)
        at = chronicle.position(chronicle.by_id[cursor])
        span = (
            range(max(span.start, at + 1), span.stop)
            if backwards
            else range(span.start, min(span.stop, at))
        )
    records = (chronicle.records[place] for place in (span if backwards else reversed(span)))
    limit = _limit(given)
    found = list(islice(filter(keep, records), limit + 1))
    data = [show(record) for record in found[:limit]]
    return listing(data[::-1] if backwards else data, f"/v1/{name}", has_more=len(found) > limit)


class Reads:
    def __init__(self, account: StripeAccount) -> None:
        self._account = account

    def _object(self, object_id: str) -> Json | None:
        account, show = self._account, self._account.show
        shelves: dict[str, tuple[dict[str, Any], Callable[[Any], Json]]] = {
            "pi": (account.books.payments.by_id, show.intent),
            "ch": (account.charges.by_id, show.charge),
            "re": (account.books.refunds.by_id, show.refund),
            "du": (account.books.disputes.by_id, show.dispute),
            "txn": (account.ledger.rows.by_id, show.row),
            "po": (account.ledger.payouts.by_id, show.payout),
            "pm": (account.methods, show.method),
            "cus": (account.customers, dict),
        }
        records, render = shelves[object_id.partition("_")[0]]
        return render(records[object_id]) if object_id in records else None

    def retrieve(self, given: Json, collection: str, object_id: str) -> Json:
        if object_id.startswith(f"{PREFIXES[collection]}_") and (found := self._object(object_id)):
            return found
        raise missing(collection.removesuffix("s"), object_id)

    def expand(self, shown: Any, steps: list[str]) -> None:
        """Replace the id at the end of a path by its object, and those on the way there."""
        if not steps or shown is None:
            return
        if isinstance(shown, list):
            for item in shown:
                self.expand(item, steps)
            return
        step = steps[0]
        if step == "refunds" and shown["object"] == "charge":
            shown[step] = self.refunds({"charge": shown["id"]})
        elif isinstance(shown.get(step), str):
            shown[step] = self._object(shown[step])
            if step == "source":
                _agree(shown[step], self._account.ledger.rows.by_id[shown["id"]])
        self.expand(shown.get(step), steps[1:])

    def intents(self, given: Json) -> Json:
        account, customer = self._account, given.get("customer")
        return _page(
            "payment_intents",
            account.books.payments,
            account.show.intent,
            given,
            lambda intent: customer in (None, intent.customer),
        )

    def search(self, given: Json) -> Json:
        account = self._account
        clauses = [METADATA_CLAUSE.fullmatch(part) for part in given["query"].split(" AND ")]
        pairs = [(clause[2], clause[4]) for clause in clauses if clause]
        if len(pairs) != len(clauses) or not given.get("page", "0").isdecimal():
            raise refusal("The simulator searches by metadata['key']:'value' only.", param="query")
        indexed_until = account.now() - SEARCH_LAG_SECONDS
        found = [
            intent
            for intent in reversed(account.by_metadata.get(pairs[0], []))
            if intent.created <= indexed_until and intent.metadata.items() >= set(pairs)
        ]
        start = int(given.get("page", 0))
        end = start + _limit(given)
        data = [account.show.intent(intent) for intent in found[start:end]]
        more = end < len(found)
        result = listing(data, "/v1/payment_intents/search", has_more=more)
        return result | {"object": "search_result", "next_page": str(end) if more else None}

    def charges(self, given: Json) -> Json:
        intent = named_intent(self._account, given)
        charges = Chronicle(intent.charges) if intent else self._account.charges
        return _page("charges", charges, self._account.show.charge, given)

    def refunds(self, given: Json) -> Json:
        intent = named_intent(self._account, given)
        refunds = Chronicle(intent.refunds) if intent else self._account.books.refunds
        return _page("refunds", refunds, self._account.show.refund, given)

    def disputes(self, given: Json) -> Json:
        intent = named_intent(self._account, given)
        disputes = Chronicle(intent.disputes) if intent else self._account.books.disputes
        return _page("disputes", disputes, self._account.show.dispute, given)

    def balance_transactions(self, given: Json) -> Json:
        ledger, show = self._account.ledger, self._account.show
        rows, source = ledger.rows, given.get("source")
        if payout_id := given.get("payout"):
            if payout_id not in ledger.payouts.by_id:
                raise missing("payout", payout_id, "payout")
            rows = ledger.payouts.by_id[payout_id].rows
        elif source:
            charge = self._account.charges.by_id.get(source)
            rows = Chronicle(ledger.of_source(charge.payment_id if charge else source))

        def keep(row: Row) -> bool:
            return (
                row.listed
                and given.get("type") in (None, ROW_TYPES[row.kind][0])
                and given.get("currency") in (None, row.settlement_currency.lower())
                and (source is None or source == show.source_id(row))
            )

        return _page("balance_transactions", rows, show.row, given, keep)

    def payouts(self, given: Json) -> Json:
        # Payouts arrive at once here, so both dates filter alike and every payout is paid.
        created = given.get("arrival_date", {}) | given.get("created", {})
        return _page(
            "payouts",
            self._account.ledger.payouts,
            self._account.show.payout,
            given | {"created": created},
            lambda payout: given.get("status", "paid") == "paid",
        )

    def balance(self, given: Json) -> Json:
        balances = self._account.ledger.balances or {"EUR": 0}
        available = [{"amount": net, "currency": code.lower()} for code, net in balances.items()]
        pending = [funds | {"amount": 0} for funds in available]
        return {"object": "balance", "available": available, "pending": pending, "livemode": False}

    def account(self, given: Json) -> Json:
        return {
            "id": credentials.STRIPE_ACCOUNT,
            "object": "account",
            "charges_enabled": True,
            "payouts_enabled": True,
            "country": "NL",
            "default_currency": "eur",
            "type": "standard",
        }


def _agree(source: Json, row: Row) -> None:
    """Make a row's source tell the same story as the row, which may have been tampered with."""
    if source["object"] != "charge":
        source["amount"] = row.amount
    elif source["amount_captured"] != row.amount:
        source["amount"] = source["amount_captured"] = row.amount
