"""Report rows added up: by day as they are reconciled, and from those by month."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import F, Sum

from payments.providers.reports.protocol import MOVEMENTS, OUTCOMES, Reports, RowKind
from reconciliation import calendar, sql
from reconciliation.models import Day, DayTotal, ReportRow

MONEYLESS = [*OUTCOMES, RowKind.NOTICE]
# The heading under which finance finds each kind of row.
HEADINGS = {
    RowKind.CAPTURE: "charges",
    RowKind.UNCAPTURED: "charges",
    RowKind.CAPTURE_REVERSAL: "charges",
    RowKind.REFUND: "refunds",
    RowKind.REFUND_REVERSAL: "refunds",
    RowKind.CHARGEBACK: "disputes",
    RowKind.CHARGEBACK_REVERSAL: "disputes",
    RowKind.FEE: "fees",
    RowKind.RESERVE: "reserves",
    RowKind.ADJUSTMENT: "adjustments",
    RowKind.UNKNOWN: "adjustments",
    RowKind.PAYOUT: "payouts",
}

_DAY = """
SELECT kind, finding, currency, net_currency, (payment_reference, charge_reference) = ('', ''),
    count(*), sum(amount), sum(fee), sum(net), coalesce(sum(net) FILTER (WHERE payout = ''), 0)
FROM reconciliation_reportrow
WHERE provider = %(provider)s AND occurred_at >= %(start)s AND occurred_at < %(end)s
    AND repeat_of_id IS NULL AND kind <> ALL(%(moneyless)s)
GROUP BY 1, 2, 3, 4, 5
"""


@dataclass
class Totals:
    """Signed minor units: what comes to us is positive, so refunds and payouts are negative.

    Charges, refunds and disputes are in the currency that shoppers paid in. The rest is in the
    currency of the provider's balance.
    """

    provider: str
    currency: str
    charges: int = 0
    refunds: int = 0
    disputes: int = 0
    fees: int = 0
    reserves: int = 0
    adjustments: int = 0
    payouts: int = 0
    # The net of the month's rows that no payout includes yet.
    in_transit: int = 0


def add_up(reports: Reports, day: Day) -> None:
    """Store the day's totals and set its counts. Call it inside a transaction."""
    start, end = calendar.bounds(reports, day.date)
    params = {"provider": reports.name, "start": start, "end": end, "moneyless": MONEYLESS}
    groups = sql.run(_DAY, params)
    unpairable = {kind for kind, _, _, _, nameless, *_ in groups if nameless}
    counts: Counter[str] = Counter()
    totals = []
    for kind, finding, currency, net_currency, _, rows, amount, fee, net, unpaid in groups:
        if kind in MOVEMENTS:
            counts[finding or "matched"] += rows
        elif kind == RowKind.UNKNOWN:
            counts["unknown_type"] += rows
        # Balance rows that name no payment could not be paired with a list of the same charges.
        listed_twice = not net_currency and kind in unpairable
        if finding != ReportRow.Finding.OTHER_ACCOUNT and not listed_twice:
            sums = {"rows": rows, "amount": amount, "fee": fee, "net": net, "unpaid": unpaid}
            totals.append(
                DayTotal(day=day, kind=kind, currency=currency, net_currency=net_currency, **sums)
            )
    day.counts = dict(counts)
    day.totals.all().delete()
    DayTotal.objects.bulk_create(totals)


def month(year: int, number: int) -> list[Totals]:
    """Per provider and currency, by each provider's own days, as of their last reconciliation."""
    first = date(year, number, 1)
    following = (first + timedelta(days=31)).replace(day=1)
    groups = (
        DayTotal.objects.filter(day__date__gte=first, day__date__lt=following)
        .values("kind", "currency", "net_currency", provider=F("day__provider"))
        .annotate(gross=Sum("amount"), fees=Sum("fee"), in_transit=Sum("unpaid"))
    )
    sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for group in groups:
        heading = HEADINGS[RowKind(group["kind"])]
        sums[group["provider"], group["currency"]][heading] += group["gross"]
        if group["net_currency"]:
            balance = sums[group["provider"], group["net_currency"]]
            balance["fees"] -= group["fees"]
            balance["in_transit"] += group["in_transit"]
    return [
        Totals(provider, currency, **sums[provider, currency])
        for provider, currency in sorted(sums)
    ]
