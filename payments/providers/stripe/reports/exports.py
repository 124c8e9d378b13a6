"""The CSV files of Stripe's Dashboard: itemized reports, balance history and the payments list."""

from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from payments.providers.reports.cells import (
    BadCell,
    Clock,
    keyword,
    read_amount,
    read_currency,
    required,
)
from payments.providers.reports.protocol import Entry, Reading, RowKind
from payments.providers.reports.table import Layout, Table, find_table
from payments.providers.stripe.outgoing import ATTEMPT, OPERATION, ORDER
from payments.providers.stripe.reports.categories import CHARGE_PREFIXES, kind_of
from payments.providers.stripe.reports.transactions import LEDGER

_SHARED_COLUMNS = {
    "created": ("created_utc", "Created date (UTC)", "created", "Created date"),
    "currency": ("currency",),
    "intent": ("payment_intent_id",),
    "attempt": (f"payment_metadata[{ATTEMPT}]", f"{ATTEMPT} (metadata)"),
    "order": (f"payment_metadata[{ORDER}]", f"{ORDER} (metadata)"),
    "description": ("description",),
}
BALANCE = Layout(
    "Stripe balance report",
    columns=_SHARED_COLUMNS
    | {
        "id": ("balance_transaction_id", "id"),
        "category": ("reporting_category", "Type"),
        "gross": ("gross", "Amount"),
        "fee": ("fee",),
        "net": ("net",),
        "charged": ("customer_facing_amount",),
        "charged_currency": ("customer_facing_currency",),
        "source": ("source_id", "Source"),
        "charge": ("charge_id",),
        "operation": (f"refund_metadata[{OPERATION}]", f"{OPERATION} (metadata)"),
        "payout": ("automatic_payout_id", "Transfer"),
    },
    required=("id", "created", "category", "currency", "gross"),
)
PAYMENTS = Layout(
    "Stripe payments export",
    columns=_SHARED_COLUMNS
    | {
        "id": ("id",),
        "amount": ("Amount",),
        "status": ("Status",),
        "captured": ("Captured",),
        "settled": ("Converted Amount",),
        "settled_currency": ("Converted Currency",),
    },
    required=("id", "created", "status", "currency", "amount", "captured"),
)

_CAPTURED = {
    "true": True,
    "1": True,
    "yes": True,
    "false": False,
    "0": False,
    "no": False,
    "": False,
}
_UNPAID = {"failed", "canceled", "blocked", "pending", "incomplete", "uncaptured"}


class BalanceCells(NamedTuple):
    id: str
    created: str
    category: str
    currency: str
    gross: str
    fee: str
    net: str
    charged: str
    charged_currency: str
    source: str
    charge: str
    intent: str
    attempt: str
    operation: str
    order: str
    description: str
    payout: str


class PaymentCells(NamedTuple):
    id: str
    created: str
    status: str
    captured: str
    currency: str
    amount: str
    settled: str
    settled_currency: str
    intent: str
    attempt: str
    order: str
    description: str


def read(path: Path, zone: ZoneInfo | None) -> Reading:
    table = find_table(path, (BALANCE, PAYMENTS))
    labelled = keyword(table.heading("created")).endswith("utc")
    rows = _Rows(table, UTC if labelled else zone or UTC)
    assumed_zone = "" if labelled or zone else "UTC"
    if table.layout is PAYMENTS:
        entries = table.entries(PaymentCells, rows.payment)
        return Reading(
            layout=PAYMENTS.name, ledger="payments", entries=entries, assumed_zone=assumed_zone
        )
    wanted = ("source", "intent", "charged", "charged_currency", "attempt")
    return Reading(
        layout=BALANCE.name,
        ledger=LEDGER,
        entries=table.entries(BalanceCells, rows.balance),
        exhaustive=True,
        assumed_zone=assumed_zone,
        columns_to_add=tuple(table.heading(field) for field in wanted if not table.has(field)),
    )


class _Rows:
    def __init__(self, table: Table, zone: tzinfo) -> None:
        self.clock = Clock("created", table.column)
        self.zone = zone
        self.has_fee, self.has_net = table.has("fee"), table.has("net")

    def balance(self, line: int, cells: BalanceCells) -> Entry:
        key = required(cells.id, "id")
        kind = kind_of(required(cells.category, "category"))
        currency = net_currency = read_currency(cells.currency, "currency")
        amount = gross = read_amount(cells.gross, currency, "gross")
        fee = read_amount(cells.fee, currency, "fee") if self.has_fee else None
        net = read_amount(cells.net, currency, "net") if self.has_net else gross - (fee or 0)
        if cells.charged:
            currency = read_currency(cells.charged_currency, "charged_currency")
            charged = abs(read_amount(cells.charged, currency, "charged"))
            if currency != net_currency:
                amount = charged if gross >= 0 else -charged
        source = cells.source
        if kind is RowKind.ADJUSTMENT and (
            source.startswith(("dp_", "du_")) or cells.description.startswith("Chargeback")
        ):  # The balance history has no type of its own for disputes.
            kind = RowKind.CHARGEBACK if gross < 0 else RowKind.CHARGEBACK_REVERSAL
        is_charge = source.startswith(CHARGE_PREFIXES)
        return Entry(
            line=line,
            key=key,
            kind=kind,
            type=cells.category,
            occurred_at=self.clock.read(cells.created, self.zone),
            amount=amount,
            currency=currency,
            converted=not cells.charged,
            fee=gross - net if fee is None else fee,
            net=net,
            net_currency=net_currency,
            payout=source or cells.payout if kind is RowKind.PAYOUT else cells.payout,
            payment_reference=cells.intent,
            charge_reference=source if is_charge else cells.charge,
            reference="" if is_charge else source,
            attempt_id=cells.attempt,
            operation_id=cells.operation,
            order_reference=cells.order or cells.description,
        )

    def payment(self, line: int, cells: PaymentCells) -> Entry:
        """The list includes failed tries and mere holds. Its refunds have no rows of their own."""
        occurred_at = self.clock.read(cells.created, self.zone)
        captured = _CAPTURED.get(keyword(cells.captured))
        if captured is None:
            raise BadCell("captured", f"{cells.captured[:40]!r} is neither true nor false")
        paid = captured and keyword(required(cells.status, "status")) not in _UNPAID
        currency = read_currency(cells.currency, "currency")
        amount = read_amount(cells.amount, currency, "amount")
        if paid and cells.settled and keyword(cells.settled_currency) == keyword(currency):
            # Amount is what was authorized. Less reached the balance if only part was captured.
            amount = min(amount, read_amount(cells.settled, currency, "settled") or amount)
        return Entry(
            line=line,
            # A hold that a later export shows as captured is a new row there.
            key=required(cells.id, "id")
            if paid
            else f"unpaid {cells.id or cells.intent} {occurred_at:%F %R} {amount} {currency}",
            kind=RowKind.CAPTURE if paid else RowKind.NOTICE,
            type=cells.status,
            occurred_at=occurred_at,
            amount=amount,
            currency=currency,
            payment_reference=cells.intent,
            charge_reference=cells.id,
            attempt_id=cells.attempt,
            order_reference=cells.order or cells.description,
        )
