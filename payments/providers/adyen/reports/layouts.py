"""Reads Adyen's payment accounting and settlement details reports."""

import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from payments.providers.adyen.reports.vocabulary import ACCOUNTING_KINDS, SETTLEMENT_KINDS, zone_of
from payments.providers.reports.cells import (
    BadCell,
    Clock,
    keyword,
    read_amount,
    read_currency,
    required,
)
from payments.providers.reports.protocol import MOVEMENTS, REVERSALS, Entry, Reading, RowKind
from payments.providers.reports.table import Layout, Table, find_table

_FEES = {
    "commission": "Commission",
    "markup": "Markup",
    "scheme_fees": "Scheme Fees",
    "interchange": "Interchange",
}
_SHARED_COLUMNS = {
    "account": ("Merchant Account",),
    "psp": ("Psp Reference",),
    "merchant_reference": ("Merchant Reference",),
    "operation": ("Modification Merchant Reference",),
    "order": ("Merchant Order Reference",),
    "zone": ("TimeZone", "Booking Date TimeZone"),
}
ACCOUNTING = Layout(
    "Adyen payment accounting report",
    columns=_SHARED_COLUMNS
    | {field: (f"{name} (SC)",) for field, name in _FEES.items()}
    | {
        "time": ("Booking Date",),
        "type": ("Record Type",),
        "modification": ("Modification Psp Reference",),
        "currency": ("Payment Currency",),
        "received": ("Received (PC)",),
        "authorised": ("Authorised (PC)",),
        "captured": ("Captured (PC)",),
        "original": ("Original Amount",),
        "main_currency": ("Main Currency",),
        "main": ("Main Amount",),
        "net_currency": ("Settlement Currency",),
        "payable": ("Payable (SC)",),
    },
    required=("psp", "time", "type", "currency", "captured"),
    may_differ=("zone",),
)
SETTLEMENT = Layout(
    "Adyen settlement details report",
    columns=_SHARED_COLUMNS
    | {field: (f"{name} (NC)",) for field, name in _FEES.items()}
    | {
        "time": ("Creation Date", "Booking Date"),
        "type": ("Type",),
        "modification": ("Modification Reference",),
        "currency": ("Gross Currency",),
        "debit": ("Gross Debit (GC)",),
        "credit": ("Gross Credit (GC)",),
        "net_currency": ("Net Currency",),
        "net_debit": ("Net Debit (NC)",),
        "net_credit": ("Net Credit (NC)",),
        "batch": ("Batch Number",),
    },
    required=(
        *("psp", "time", "type", "currency", "debit", "credit"),
        *("net_currency", "net_debit", "net_credit"),
    ),
    may_differ=("zone",),
)

_DEBITS = {RowKind.REFUND, RowKind.CHARGEBACK, RowKind.CAPTURE_REVERSAL}
_GROUPED = re.compile(r"(?P<digits>\d{1,3}([,.\s']\d{3})+)([.,]00?)?")
_AS_A_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d\d?)?")


class Cells(NamedTuple):
    account: str
    psp: str
    merchant_reference: str
    operation: str
    order: str
    time: str
    zone: str
    type: str
    modification: str
    currency: str
    net_currency: str
    commission: str
    markup: str
    scheme_fees: str
    interchange: str
    # Payment accounting only.
    received: str
    authorised: str
    captured: str
    original: str
    main_currency: str
    main: str
    payable: str
    # Settlement details only.
    debit: str
    credit: str
    net_debit: str
    net_credit: str
    batch: str


class Amounts(NamedTuple):
    amount: int
    currency: str
    net: int = 0
    net_currency: str = ""
    converted: bool = False


def read(path: Path, zone: ZoneInfo, *, zone_is_given: bool) -> Reading:
    table = find_table(path, (ACCOUNTING, SETTLEMENT))
    ledger = "accounting" if table.layout is ACCOUNTING else "settlement"
    return Reading(
        layout=table.layout.name,
        # Without that column the same rows get other keys.
        ledger=ledger if table.has("modification") else f"brief {ledger}",
        entries=table.entries(Cells, _Rows(table, zone).entry),
        exhaustive=table.layout is ACCOUNTING,
        assumed_zone="" if zone_is_given or table.has("zone") else zone.key,
    )


def batch_number(payout: str) -> int:
    return int(payout.rpartition(" ")[2])


class _Rows:
    def __init__(self, table: Table, zone: ZoneInfo) -> None:
        self.clock = Clock("time", table.column)
        self.zone = zone
        self.is_settlement = table.layout is SETTLEMENT
        self.kinds = SETTLEMENT_KINDS if self.is_settlement else ACCOUNTING_KINDS
        self.amounts = _settled if self.is_settlement else _booked
        self.alike: Counter[str] = Counter()

    def entry(self, line: int, cells: Cells) -> Entry:
        kind = self.kinds.get(keyword(required(cells.type, "type")), RowKind.UNKNOWN)
        occurred_at = self.clock.read(cells.time, zone_of(cells.zone, self.zone))
        amounts = self.amounts(cells, kind)
        psp = _reference(required(cells.psp, "psp") if kind in MOVEMENTS else cells.psp, "psp")
        modification = _reference(cells.modification, "modification") if psp else ""
        if modification == psp:  # So it is for a capture that has no reference of its own.
            modification = ""
        is_ours = cells.merchant_reference.startswith("att_")
        return Entry(
            line=line,
            key=self._key(cells, kind, occurred_at, psp, modification, amounts),
            kind=kind,
            type=cells.type,
            occurred_at=occurred_at,
            amount=amounts.amount,
            currency=amounts.currency,
            converted=amounts.converted,
            fee=_fee(cells, amounts),
            net=amounts.net,
            net_currency=amounts.net_currency,
            payout=_payout(cells) if cells.batch else "",
            account=cells.account,
            payment_reference=psp,
            reference=modification,
            attempt_id=cells.merchant_reference if is_ours else "",
            operation_id=cells.operation if cells.operation.startswith("op_") else "",
            order_reference=cells.order or ("" if is_ours else cells.merchant_reference),
        )

    def _key(
        self, cells: Cells, kind: RowKind, at: datetime, psp: str, modification: str, money: Amounts
    ) -> str:
        """Adyen's rows have no id. Seconds are left out, because spreadsheets drop them."""
        moment = f"{psp or keyword(cells.account)} {int(at.timestamp()) // 60}"
        what = modification or f"{money.amount} {money.currency}"
        key = f"{moment} {'s' if self.is_settlement else 'a'} {keyword(cells.type)} {what}"
        if kind in REVERSALS:
            self.alike[moment] += 1
        if not modification and (kind in _DEBITS or kind in REVERSALS or not psp):
            self.alike[key] += 1  # Two equal refunds or fees in one minute stay two.
            return f"{key} {self.alike[key]}"
        # What failed and was retried within the minute comes again under the same reference.
        return f"{key} {self.alike[moment]}" if kind in MOVEMENTS and moment in self.alike else key


def _booked(cells: Cells, kind: RowKind) -> Amounts:
    """A row moves the amount between the (PC) columns, so any of them has its size."""
    net, net_currency = 0, ""
    if cells.payable and kind in MOVEMENTS:
        net_currency = read_currency(cells.net_currency, "net_currency")
        net = read_amount(cells.payable, net_currency, "payable")
    sign = -1 if kind in _DEBITS else 1
    moved = {"captured": cells.captured, "authorised": cells.authorised, "received": cells.received}
    if kind is RowKind.CAPTURE:
        required(cells.captured, "captured")
    elif kind in MOVEMENTS and cells.main_currency != cells.currency and not any(moved.values()):
        moved = {"original": cells.original}
    if any(moved.values()):
        currency = read_currency(cells.currency, "currency")
        size = max(abs(read_amount(text, currency, field)) for field, text in moved.items() if text)
        return Amounts(sign * size, currency, net, net_currency)
    if kind not in MOVEMENTS and not cells.main:
        return Amounts(0, "")
    currency = read_currency(cells.main_currency, "main_currency")
    size = abs(read_amount(cells.main, currency, "main"))
    if (sign * size, currency) == (net, net_currency):  # Main Amount is sometimes after fees.
        size = abs(net + _listed_fees(cells, currency))
    return Amounts(sign * size, currency, net, net_currency, converted=currency != cells.currency)


def _settled(cells: Cells, kind: RowKind) -> Amounts:
    net_currency = read_currency(cells.net_currency, "net_currency")
    net = _balance(cells.net_credit, cells.net_debit, net_currency, "net_credit", "net_debit")
    if kind not in MOVEMENTS:
        return Amounts(net, net_currency, net, net_currency)
    currency = read_currency(cells.currency, "currency")
    gross = _balance(cells.credit, cells.debit, currency, "credit", "debit")
    return Amounts(gross, currency, net, net_currency)


def _balance(credit: str, debit: str, currency: str, credit_field: str, debit_field: str) -> int:
    if not credit and not debit:
        raise BadCell(credit_field, "both it and its debit column are empty")
    credited = read_amount(credit, currency, credit_field) if credit else 0
    return credited - read_amount(debit, currency, debit_field) if debit else credited


def _fee(cells: Cells, money: Amounts) -> int:
    if not money.net_currency:
        return 0
    if money.currency == money.net_currency:
        return money.amount - money.net
    return _listed_fees(cells, money.net_currency)


def _listed_fees(cells: Cells, currency: str) -> int:
    fees = ((field, getattr(cells, field)) for field in _FEES)
    return sum(read_amount(text, currency, field) for field, text in fees if text)


def _payout(cells: Cells) -> str:
    batch = _reference(cells.batch, "batch")
    if not batch.isdecimal() or len(batch) > 18:
        raise BadCell("batch", f"{cells.batch[:40]!r} is not a batch number")
    return f"{cells.account} batch {int(batch)}".lstrip()


def _reference(text: str, field: str) -> str:
    """Spreadsheets take a reference that is all digits for a number, and may round it."""
    if text.isalnum() or not text:
        return text
    if grouped := _GROUPED.fullmatch(text):
        return re.sub(r"\D", "", grouped["digits"])
    if not _AS_A_NUMBER.fullmatch(text):
        return text
    number = Decimal(text.replace(",", "."))
    if len(number.as_tuple().digits) <= number.adjusted():
        raise BadCell(
            field, f"a spreadsheet has rounded this reference to {text}; use the original file"
        )
    return str(int(number))
