"""The calendar of reconciled days."""

from datetime import date
from typing import NamedTuple

from django.urls import reverse

from backoffice import cells
from backoffice.overview import Reading
from payments import providers
from payments.providers.reports import all_reports
from payments.providers.reports.protocol import Reports
from reconciliation import coverage
from reconciliation.calendar import span


class Strip(NamedTuple):
    label: str
    zone: str
    days: list[Reading]

    @property
    def unreconciled(self) -> int:
        return sum(day.tone in ("warn", "bad") for day in self.days)


def calendar(first: date, last: date) -> list[Strip]:
    strips = {reports.name: _strip(reports, first, last) for reports in all_reports()}
    return [
        strip
        for name, strip in strips.items()
        if name in providers.configured() or any(day.url for day in strip.days)
    ]


def _strip(reports: Reports, first: date, last: date) -> Strip:
    states = {day.date: day.state for day in coverage.of_days(reports, first, last)}
    days = []
    for day in span(first, last):
        title, figure = f"{day.day} {day:%b}", str(day.day)
        if state := states.get(day):
            badge, url = cells.status(state), reverse("admin:day", args=[reports.name, day])
            days.append(Reading(f"{title}: {badge}", figure, "", url, badge.tone))
        else:
            days.append(Reading(f"{title}: not in use", figure, "", ""))
    return Strip(reports.label, reports.zone.key, days)
