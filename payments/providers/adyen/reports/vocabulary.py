"""Adyen's row types and time zone labels."""

from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from payments.providers.reports.cells import BadCell, keyword
from payments.providers.reports.protocol import RowKind


def _by_keyword(names: dict[RowKind, str]) -> dict[str, RowKind]:
    return {keyword(name): kind for kind, words in names.items() for name in words.split()}


_IN_BOTH = {
    RowKind.CAPTURE_REVERSAL: "CaptureFailed SettledReversed",
    RowKind.REFUND_REVERSAL: "RefundFailed RefundedReversed",
    RowKind.CHARGEBACK: "Chargeback SecondChargeback",
    RowKind.CHARGEBACK_REVERSAL: "ChargebackReversed",
}
# Here a capture or refund is booked when it is sent. Its later rows only follow it along.
ACCOUNTING_KINDS = _by_keyword(
    _IN_BOTH
    | {
        RowKind.CAPTURE: "SentForSettle",
        RowKind.REFUND: "SentForRefund",
        RowKind.AUTHORIZED: "Authorised",
        RowKind.REFUSED: "Refused",
        RowKind.CANCELED: "Cancelled",
        RowKind.EXPIRED: "Expired",
        RowKind.NOTICE: "Received Error Retried AuthorisedPending Settled SettledBulk "
        "SettledExternally SettledExternallyWithInfo SettledInstallment Refunded RefundedBulk "
        "RefundedExternally RefundedExternallyWithInfo",
    }
)
SETTLEMENT_KINDS = _by_keyword(
    _IN_BOTH
    | {
        RowKind.CAPTURE: "Settled",
        RowKind.REFUND: "Refunded",
        RowKind.FEE: "Fee InvoiceDeduction MiscCosts PaymentCost",
        RowKind.RESERVE: "DepositCorrection ReserveAdjustment",
        RowKind.ADJUSTMENT: "Balancetransfer ManualCorrected",
        RowKind.PAYOUT: "MerchantPayout",
    }
)

# Hours from UTC. Labels with two common meanings, such as CST and IST, are left out.
_OFFSETS = {
    **{"utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "brt": -3},
    **{"sgt": 8, "hkt": 8, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}


@lru_cache(maxsize=64)
def zone_of(label: str, account_zone: ZoneInfo) -> tzinfo:
    if not label:
        return account_zone
    for month in (1, 7):
        season = datetime.now(account_zone).replace(month=month, day=15)
        if keyword(season.tzname() or "") == keyword(label):
            return timezone(season.utcoffset() or timedelta())
    if keyword(label) in _OFFSETS:
        return timezone(timedelta(hours=_OFFSETS[keyword(label)]))
    raise BadCell(
        "zone", f"{label[:40]!r} does not name one time zone; give the file's, such as Asia/Kolkata"
    )
