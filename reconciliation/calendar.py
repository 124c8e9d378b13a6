"""A provider's days, which begin and end in its own time zone."""

from datetime import date, datetime, time, timedelta

from django.utils import timezone

from payments.models import Attempt
from payments.providers.reports.protocol import Reports
from reconciliation.models import Schedule

DAY = timedelta(days=1)


def day_of(reports: Reports, moment: datetime) -> date:
    return moment.astimezone(reports.zone).date()


def today(reports: Reports) -> date:
    return day_of(reports, timezone.now())


def bounds(reports: Reports, day: date) -> tuple[datetime, datetime]:
    """The day's first instant, and the next day's."""
    return (
        datetime.combine(day, time(), reports.zone),
        datetime.combine(day + DAY, time(), reports.zone),
    )


def span(first: date, last: date) -> list[date]:
    return [first + DAY * offset for offset in range((last - first).days + 1)]


def go_live(reports: Reports) -> datetime | None:
    """When we first sent the provider a payment."""
    searched = Schedule.objects.filter(pk=reports.name).values_list("unused_through", flat=True)
    attempts = Attempt.objects.filter(provider=reports.name, pk__gt=searched.first() or "")
    return attempts.order_by("pk").values_list("created_at", flat=True).first()


def live_days(reports: Reports, last: date, *, since: date = date.min) -> list[date]:
    began = go_live(reports)
    return span(max(day_of(reports, began), since), last) if began else []
