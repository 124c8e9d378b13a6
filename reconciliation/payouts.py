"""Explains each payout by the rows that it consists of."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, QuerySet, Sum

from payments.providers.reports.protocol import RowKind
from reconciliation import sql
from reconciliation.models import Payout, ReportRow
from reconciliation.totals import HEADINGS

_ADD_UP = """
INSERT INTO reconciliation_payout
    (provider, reference, currency, account, amount, paid_at, explained)
SELECT provider, payout, net_currency, max(account), -sum(net) FILTER (WHERE kind = 'payout'),
    coalesce(max(occurred_at) FILTER (WHERE kind = 'payout'), max(occurred_at)),
    coalesce(sum(net) FILTER (WHERE kind <> 'payout'), 0)
FROM reconciliation_reportrow
WHERE provider = %(provider)s AND payout = ANY(%(payouts)s) AND payout <> ''
    AND repeat_of_id IS NULL
GROUP BY provider, payout, net_currency
ON CONFLICT (reference, provider, currency) DO UPDATE
SET (amount, paid_at, explained) = (excluded.amount, excluded.paid_at, excluded.explained)
"""


@dataclass(frozen=True)
class Breakdown:
    """In the payout's currency. The parts add up to its `explained`."""

    # Charges, refunds, disputes, fees, reserves and adjustments, in that order and signed.
    parts: dict[str, int]
    rows: int


def add_up(provider: str, references: Collection[str]) -> None:
    if references:
        sql.run(_ADD_UP, {"provider": provider, "payouts": list(references)})


def rows_of(payout: Payout) -> QuerySet[ReportRow]:
    return ReportRow.objects.filter(
        provider=payout.provider,
        payout=payout.reference,
        net_currency=payout.currency,
        repeat_of=None,
    )


def breakdown(payout: Payout) -> Breakdown:
    parts = {heading: 0 for kind, heading in HEADINGS.items() if kind is not RowKind.PAYOUT}
    groups = rows_of(payout).exclude(kind=RowKind.PAYOUT).values_list("kind")
    count = 0
    for kind, net, fee, rows in groups.annotate(Sum("net"), Sum("fee"), Count("pk")):
        parts[HEADINGS[RowKind(kind)]] += net + fee
        parts["fees"] -= fee
        count += rows
    return Breakdown(parts, count)
