"""The provider's truth about each payment. Amounts are the numbers that the provider received."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypedDict, TypeVar

from sandbox.simulators.cards import Card
from sandbox.simulators.timeline import Chronicle
from sandbox.simulators.wire import SimulatorError

Status = Literal[
    "incomplete",
    "requires_action",
    "pending",
    "declined",
    "authorized",
    "captured",
    "canceled",
    "expired",
]


class PartEntry(TypedDict):
    """A refund (pending, succeeded, failed) or a dispute (open, won, lost)."""

    id: str
    reference: str | None
    amount: int
    status: str


class Silence(TypedDict):
    """A capture or refund that was not carried out, of which the provider will never say so."""

    call: str
    reference: str | None
    cause: Literal["stored_error", "refusal_dropped"]


class Entry(TypedDict):
    id: str
    reference: str | None
    order: str | None
    status: Status
    currency: str
    amount: int
    authorized: int
    held: int
    captured: int
    refunded: int
    refunds: list[PartEntry]
    disputes: list[PartEntry]
    silences: list[Silence]


@dataclass(slots=True, eq=False, kw_only=True)
class Part:
    """A capture, cancel, refund or dispute of one payment."""

    id: str
    created: float
    payment_id: str
    amount: int
    status: str
    reference: str | None = None
    reason: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    def entry(self) -> PartEntry:
        return PartEntry(
            id=self.id, reference=self.reference, amount=self.amount, status=self.status
        )


@dataclass(slots=True, eq=False, kw_only=True)
class Payment:
    id: str
    created: float
    amount: int
    currency: str
    card: Card
    reference: str | None = None
    order: str | None = None
    token: str = ""
    return_url: str | None = None
    status: Status = "incomplete"
    authorized: int = 0
    captured: int = 0
    refunds: tuple[Part, ...] = ()
    disputes: tuple[Part, ...] = ()
    silences: tuple[Silence, ...] = ()

    @property
    def held(self) -> int:
        return self.authorized if self.status == "authorized" else 0

    @property
    def refunded(self) -> int:
        return sum(refund.amount for refund in self.refunds if refund.status != "failed")

    @property
    def charged_back(self) -> bool:
        return any(dispute.status != "won" for dispute in self.disputes)

    @property
    def refundable(self) -> int:
        return 0 if self.charged_back else self.captured - self.refunded

    def require(self, *statuses: Status) -> None:
        if self.status not in statuses:
            raise SimulatorError(f"{self.id} is {self.status}, not {' or '.join(statuses)}.")

    def entry(self) -> Entry:
        return Entry(
            id=self.id,
            reference=self.reference,
            order=self.order,
            status=self.status,
            currency=self.currency,
            amount=self.amount,
            authorized=self.authorized,
            held=self.held,
            captured=self.captured,
            refunded=self.refunded,
            refunds=[refund.entry() for refund in self.refunds],
            disputes=[dispute.entry() for dispute in self.disputes],
            silences=list(self.silences),
        )


P = TypeVar("P", bound=Payment)


class Books(Generic[P]):
    def __init__(self) -> None:
        self.payments: Chronicle[P] = Chronicle()
        self.refunds: Chronicle[Part] = Chronicle()
        self.disputes: Chronicle[Part] = Chronicle()
        self.by_reference: dict[str, P] = {}
        self._by_order: dict[str, list[P]] = {}

    def add(self, payment: P) -> P:
        if payment.reference:
            self.by_reference[payment.reference] = payment
        if payment.order:
            self._by_order.setdefault(payment.order, []).append(payment)
        return self.payments.add(payment)

    def add_refund(self, refund: Part) -> Part:
        self.payment_of(refund).refunds += (refund,)
        return self.refunds.add(refund)

    def add_dispute(self, dispute: Part) -> Part:
        self.payment_of(dispute).disputes += (dispute,)
        return self.disputes.add(dispute)

    def payment_of(self, part: Part) -> P:
        return self.payments.by_id[part.payment_id]

    def of_order(self, order: str | None) -> Sequence[P]:
        return self.payments.records if order is None else self._by_order.get(order, [])

    def find(self, name: str) -> P:
        """The payment with this id, else the latest with this reference or order reference."""
        if payment := self.payments.by_id.get(name) or self.by_reference.get(name):
            return payment
        if name in self._by_order:
            return self._by_order[name][-1]
        raise SimulatorError(f"No payment has the id, reference or order reference {name!r}.")

    def find_part(self, name: str, kind: Literal["refunds", "disputes"], *statuses: str) -> Part:
        """The refund or dispute with this id, else the named payment's latest in such a status."""
        known: Part | None = getattr(self, kind).by_id.get(name)
        parts: Sequence[Part] = [known] if known else getattr(self.find(name), kind)
        for part in reversed(parts):
            if part.status in statuses:
                return part
        raise SimulatorError(f"{name!r} names no {' or '.join(statuses)} {kind}.")
