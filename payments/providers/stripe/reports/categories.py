"""What Stripe's reporting categories, and the older transaction types, mean."""

from functools import lru_cache

from payments.providers.reports.cells import keyword
from payments.providers.reports.protocol import RowKind

_NAMES = {
    RowKind.CAPTURE: "charge payment",
    RowKind.UNCAPTURED: "partial_capture_reversal",
    RowKind.CAPTURE_REVERSAL: "charge_failure payment_failure_refund",
    RowKind.REFUND: "refund payment_refund",
    RowKind.REFUND_REVERSAL: "refund_failure",
    RowKind.CHARGEBACK: "dispute",
    RowKind.CHARGEBACK_REVERSAL: "dispute_reversal",
    RowKind.FEE: "fee stripe_fee stripe_fx_fee network_cost tax tax_fee",
    RowKind.RESERVE: "risk_reserved_funds reserved_funds reserve_transaction",
    RowKind.ADJUSTMENT: "adjustment other_adjustment payout_reversal payout_cancel payout_failure",
    RowKind.PAYOUT: "payout",
}
_KINDS = {keyword(name): kind for kind, names in _NAMES.items() for name in names.split()}

CHARGE_PREFIXES = ("ch_", "py_")


@lru_cache(maxsize=256)
def kind_of(category: str) -> RowKind:
    return _KINDS.get(keyword(category), RowKind.UNKNOWN)
