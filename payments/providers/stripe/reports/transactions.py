"""Balance transactions from the API, kept as one JSON object a line."""

import json
from collections.abc import Iterator
from pathlib import Path

from payments.money import Money
from payments.providers.fields import Fields, Unreadable
from payments.providers.protocol import Unsupported
from payments.providers.reports.protocol import MOVEMENTS, BadReport, Entry, Reading, RowKind
from payments.providers.stripe.outgoing import ATTEMPT, OPERATION, ORDER
from payments.providers.stripe.reports.categories import CHARGE_PREFIXES, kind_of
from payments.providers.stripe.units import UNITS
from payments.providers.transport import LARGEST_REPLY_BYTES

HEADING = "balance_transactions"
LEDGER = "balance"


def as_line(transaction: Fields) -> str:
    return json.dumps(transaction.raw, separators=(",", ":")) + "\n"


def is_list(path: Path) -> bool:
    opening = f'{{"{HEADING}":'.encode()
    with path.open("rb") as file:
        return file.read(len(opening)) == opening


def read(path: Path) -> Reading:
    return Reading(
        layout="Stripe balance transactions", ledger=LEDGER, entries=_entries(path), exhaustive=True
    )


def _entries(path: Path) -> Iterator[Entry]:
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = iter(lambda: file.readline(LARGEST_REPLY_BYTES), "")
        payout = Fields.parse(next(lines)).child(HEADING).reference("payout")
        for line, text in enumerate(lines, start=2):
            try:
                yield _entry(line, Fields.parse(text), payout)
            except (Unreadable, Unsupported) as error:
                raise BadReport(f"Line {line}: {error}.") from error


def _entry(line: int, transaction: Fields, payout: str) -> Entry:
    key, created = transaction.required_reference("id"), transaction.time("created")
    if created is None:
        raise Unreadable("created is not a time")
    category = transaction.text("reporting_category") or transaction.text("type")
    kind = kind_of(category)
    source, source_id = transaction.child("source"), transaction.reference("source")
    is_charge = source_id.startswith(CHARGE_PREFIXES)
    money, net = _money(transaction, "amount"), _money(transaction, "net")
    charged = _as_charged(money, source, is_charge) if kind in MOVEMENTS else money
    money = charged or money
    metadata = source.child("metadata")
    return Entry(
        line=line,
        key=key,
        kind=kind,
        type=category,
        occurred_at=created,
        amount=money.amount,
        currency=money.currency,
        converted=charged is None,
        fee=_money(transaction, "fee").amount,
        net=net.amount,
        net_currency=net.currency,
        payout=source_id if kind is RowKind.PAYOUT else payout,
        payment_reference=source.reference("payment_intent"),
        charge_reference=source_id if is_charge else source.reference("charge"),
        reference="" if is_charge else source_id,
        attempt_id=metadata.text(ATTEMPT),
        operation_id="" if is_charge else metadata.text(OPERATION),
        order_reference=metadata.text(ORDER) or source.text("description"),
    )


def _as_charged(settled: Money, source: Fields, is_charge: bool) -> Money | None:
    if not source:
        return None
    if source.required_currency().upper() == settled.currency:
        return settled
    try:
        charged = _money(source, "amount_captured" if is_charge else "amount")
    except Unsupported:  # Another system on the account may charge in a currency that we refuse.
        return None
    return Money(charged.amount if settled.amount >= 0 else -charged.amount, charged.currency)


def _money(fields: Fields, key: str) -> Money:
    amount = fields.raw.get(key)
    if type(amount) is not int:
        raise Unreadable(f"{key} is not an amount")
    return UNITS.from_provider(amount, fields.required_currency())
