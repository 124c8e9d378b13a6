"""What reconciliation needs from a provider's reports, in the same words for every provider."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


class BadReport(Exception):
    """The file cannot be imported. The message says where and why."""


class UnknownLayout(BadReport):
    """The file is none of this provider's reports."""


class NotReady(Exception):
    """The provider has not produced this report yet."""


class FetchFailed(Exception):
    """The provider could not be reached, or refused."""


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadReport(f"{name!r} is not a time zone. Use a name such as Europe/Berlin.") from None


class RowKind(StrEnum):
    CAPTURE = "capture"
    UNCAPTURED = "uncaptured"  # Takes back the part of a listed charge that was never captured.
    CAPTURE_REVERSAL = "capture_reversal"
    REFUND = "refund"
    REFUND_REVERSAL = "refund_reversal"
    CHARGEBACK = "chargeback"
    CHARGEBACK_REVERSAL = "chargeback_reversal"
    FEE = "fee"
    RESERVE = "reserve"
    ADJUSTMENT = "adjustment"
    PAYOUT = "payout"
    # These move no money.
    AUTHORIZED = "authorized"
    REFUSED = "refused"
    CANCELED = "canceled"
    EXPIRED = "expired"
    NOTICE = "notice"
    # A type that we have no name for. Counted and shown.
    UNKNOWN = "unknown"


# Each kind that takes money back, and the kind that it undoes.
REVERSALS = {
    RowKind.CAPTURE_REVERSAL: RowKind.CAPTURE,
    RowKind.REFUND_REVERSAL: RowKind.REFUND,
    RowKind.CHARGEBACK_REVERSAL: RowKind.CHARGEBACK,
}
# Money that moved on a payment, and so should be in our books too.
MOVEMENTS = frozenset({*REVERSALS, *REVERSALS.values(), RowKind.UNCAPTURED})
OUTCOMES = frozenset({RowKind.AUTHORIZED, RowKind.REFUSED, RowKind.CANCELED, RowKind.EXPIRED})


class Entry(NamedTuple):
    """One row of a report. Amounts are ISO minor units, positive when they come to us."""

    line: int
    # The same for this row in any file of its ledger, and for no other row. A key that is the
    # charge's own id marks a list of charges, whose amounts may be the authorized ones.
    key: str
    kind: RowKind
    type: str  # The provider's own word for `kind`.
    occurred_at: datetime
    amount: int
    currency: str
    # The file gives only what the amount came to in the balance, not what the shopper paid.
    converted: bool = False
    # What the row did to the balance, where the file says so.
    fee: int = 0
    net: int = 0
    net_currency: str = ""
    payout: str = ""
    account: str = ""
    # The provider's ids: for the payment, for its charge, and for the capture, refund or dispute.
    payment_reference: str = ""
    charge_reference: str = ""
    reference: str = ""
    # What the row carries in the places where we put our own ids.
    attempt_id: str = ""
    operation_id: str = ""
    order_reference: str = ""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A file whose layout is known. `entries` raises BadReport at the first row it cannot read."""

    layout: str
    # Layouts that key their rows alike share a ledger. One capture can be in several ledgers.
    ledger: str
    entries: Iterator[Entry]
    # Its layout lists every capture, refund and chargeback of the days that it was made for.
    exhaustive: bool = False
    # The zone in which its times were read, when neither the file nor the caller named one.
    assumed_zone: str = ""
    columns_to_add: tuple[str, ...] = ()


@dataclass(frozen=True)
class Download:
    """`content` raises NotReady or FetchFailed as it is read."""

    name: str
    content: Iterator[bytes]


class Reports(Protocol):
    """Built from the provider's OPTIONS, which are empty when it is not configured."""

    name: str
    label: str
    # The merchant account that is ours. Empty if reports name none.
    account: str
    # The provider's days begin and end in this zone.
    zone: ZoneInfo
    # How long after a day's end its report should exist.
    ready_after: timedelta
    can_fetch: bool
    # A capture or refund that this provider reports as failed may yet be retried by it.
    retries_failures: bool

    def read(self, path: Path, zone: ZoneInfo | None) -> Reading:
        """`zone` is that of times which the file does not label. Raises BadReport."""

    def fetch_day(self, day: date) -> Download:
        """Everything that happened on one day, or has happened on it so far."""

    def fetch_payouts(self, known: Mapping[str, bool]) -> Iterator[Download]:
        """What payouts consist of. `known` says of each recent one whether it adds up already."""
