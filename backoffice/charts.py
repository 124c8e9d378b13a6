"""Lays out the home page's bar charts. The template draws them as SVG."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from backoffice import cells, totals
from backoffice.models import DayVolume
from payments.models import Payment
from payments.money import Money


class Bar(NamedTuple):
    # In per cent of the chart's height.
    height: float
    label: str
    url: str


class Chart(NamedTuple):
    headline: cells.Link
    top: str
    bars: list[Bar]
    first: date


def days() -> dict[date, DayVolume | None]:
    window = totals.window()
    counted = DayVolume.objects.in_bulk(window)
    return {day: counted.get(day) for day in window}


def currencies(counted: Mapping[date, DayVolume | None]) -> list[str]:
    """The most common among the latest payments first."""
    used = {code for total in counted.values() if total for code in total.captured}
    latest = Payment.objects.order_by("-created_at").values_list("currency", flat=True)
    common = Counter(latest[:200])
    return sorted(used, key=lambda code: (-common[code], code))


def volume(counted: Mapping[date, DayVolume | None], currency: str) -> Chart:
    amounts = {
        day: total.captured.get(currency, 0) if total else 0 for day, total in counted.items()
    }
    top = max(amounts.values())
    bars = [
        _bar(day, amount / top, str(Money(amount, currency)), currency=currency)
        for day, amount in amounts.items()
    ]
    whole = Money(sum(amounts.values()), currency)
    url = cells.list_url(Payment, currency=currency, **{"from": min(counted)})
    return Chart(cells.Link(whole, url), str(Money(top, currency)), bars, min(counted))


def approval_rate(counted: Mapping[date, DayVolume | None]) -> Chart | None:
    """Of the payments that were approved or declined. Open and cancelled ones are left out."""
    bars, approved, decided = [], 0, 0
    for day, total in counted.items():
        good, all_ = (total.approved, total.approved + total.declined) if total else (0, 0)
        bars.append(_bar(day, good / max(all_, 1), f"{good:,} of {all_:,} approved"))
        approved, decided = approved + good, decided + all_
    if not decided:
        return None
    url = cells.list_url(Payment, status=Payment.Status.FAILED, **{"from": min(counted)})
    return Chart(cells.Link(f"{approved / decided:.1%}", url), "100%", bars, min(counted))


def _bar(day: date, share: float, figure: str, **filters: str) -> Bar:
    url = cells.list_url(Payment, **filters, **{"from": day, "to": day})
    return Bar(round(share * 100, 1), f"{day.day} {day:%b}: {figure}", url)
