"""The rows behind a provider's reports: what moved, what it cost, and which payout carried it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from sandbox.simulators.books import Part, Payment
from sandbox.simulators.timeline import Chronicle
from sandbox.simulators.wire import SimulatorError

# Which way each kind of row moves the merchant's balance. Other kinds only record a status.
DIRECTIONS = {
    "capture": 1,
    "capture_failed": -1,
    "refund": -1,
    "refund_failed": 1,
    "chargeback": -1,
    "chargeback_reversed": 1,
    "second_chargeback": -1,
    "fee": -1,
    "reserve": -1,
    "adjustment": 1,
    "payout": -1,
}


@dataclass(frozen=True, slots=True)
class Pricing:
    """Made-up prices. The fixed ones are in minor units of the settlement currency."""

    share: Decimal
    per_capture: int
    per_chargeback: int
    decimals: Callable[[str], int]

    def major(self, amount: int, currency: str) -> Decimal:
        return Decimal(amount).scaleb(-self.decimals(currency))


@dataclass(slots=True, eq=False, kw_only=True)
class Row:
    id: str
    created: float
    kind: str
    amount: int
    currency: str
    payment: Payment | None = None
    part: Part | None = None
    payout: "Payout | None" = None
    visible: bool = True
    dropped: bool = False
    settlement_currency: str = ""
    rate: Decimal | None = None
    """Settlement minor units per charged minor unit, where the currencies differ."""
    gross: int = 0
    fee: int = 0

    @property
    def net(self) -> int:
        return self.gross - self.fee

    @property
    def listed(self) -> bool:
        return self.visible and not self.dropped

    def reveal(self) -> None:
        self.visible = True


@dataclass(slots=True, eq=False, kw_only=True)
class Payout:
    id: str
    created: float
    number: int
    amount: int
    currency: str
    rows: Chronicle[Row]


class Ledger:
    def __init__(self, pricing: Pricing) -> None:
        self.pricing = pricing
        self.rows: Chronicle[Row] = Chronicle()
        self.payouts: Chronicle[Payout] = Chronicle()
        self.unpaid: defaultdict[str, list[Row]] = defaultdict(list)
        self.balances: defaultdict[str, int] = defaultdict(int)
        self._by_source: dict[str, tuple[Row, ...]] = {}
        self._conversions: dict[str, tuple[str, Decimal]] = {}

    def settle_in(self, currency: str, rates: dict[str, Decimal]) -> None:
        decimals = self.pricing.decimals
        self._conversions = {
            charged: (currency, rate.scaleb(decimals(currency) - decimals(charged)))
            for charged, rate in rates.items()
            if charged != currency
        }

    def add(self, row: Row) -> Row:
        row.settlement_currency = row.currency
        if row.payment and row.currency in self._conversions:
            row.settlement_currency, row.rate = self._conversions[row.currency]
        if row.kind in DIRECTIONS:
            self._price(row)
            self.unpaid[row.settlement_currency].append(row)
            for source in filter(None, [row.payment, row.part]):
                self._by_source[source.id] = (*self._by_source.get(source.id, ()), row)
        return self.rows.add(row)

    def of_source(self, source_id: str) -> tuple[Row, ...]:
        """The rows that moved money for a payment, or for one of its parts."""
        return self._by_source.get(source_id, ())

    def latest(self, source_id: str, kind: str) -> Row | None:
        return next((row for row in reversed(self.of_source(source_id)) if row.kind == kind), None)

    def tamper(self, payment: Payment, kind: str, *, drop: bool, amount: int | None) -> None:
        row = self.latest(payment.id, kind)
        if row is None:
            raise SimulatorError(f"{payment.id} has no report row of the kind {kind!r}.")
        self.balances[row.settlement_currency] -= row.net
        row.dropped = drop
        row.amount = row.amount if amount is None else amount
        self._price(row)

    def _price(self, row: Row) -> None:
        pricing, direction = self.pricing, DIRECTIONS[row.kind]
        settled = round(row.amount * (row.rate or 1))
        row.gross = 0 if row.dropped else direction * settled
        if row.dropped:
            row.fee = 0
        elif row.kind in ("capture", "capture_failed"):
            row.fee = direction * (round(settled * pricing.share) + pricing.per_capture)
        elif row.kind == "chargeback":
            row.fee = pricing.per_chargeback
        self.balances[row.settlement_currency] += row.net

    def pay_out(self, currency: str, now: float, new_id: Callable[[str], str]) -> Payout | None:
        """Pay out what has been reported in one currency. A debt is carried forward."""
        amount = sum(row.net for row in self.unpaid[currency] if row.listed)
        if amount <= 0:
            return None
        self.add(
            Row(id=new_id("txn"), created=now, kind="payout", amount=amount, currency=currency)
        )
        rows = self.unpaid[currency]
        self.unpaid[currency] = [row for row in rows if not row.visible]
        payout = Payout(
            id=new_id("po"),
            created=now,
            number=len(self.payouts.records) + 1,
            amount=amount,
            currency=currency,
            rows=Chronicle(row for row in rows if row.listed),
        )
        for row in payout.rows.records:
            row.payout = payout
        return self.payouts.add(payout)
