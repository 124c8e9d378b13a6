"""The nightly run. Its due time is a row, so a night that was missed is caught up at once."""

import logging
from datetime import date, datetime, timedelta

from django.utils import timezone

from payments.models import Attempt
from payments.providers.reports.protocol import Reports
from reconciliation import calendar, fetching
from reconciliation.models import Schedule
from reconciliation.reconciling import reconcile

logger = logging.getLogger(__name__)

# After this long a run is taken to have died. Should it be alive, a second does no harm.
LEASE = timedelta(hours=1)
# When a report was not ready or could not be fetched.
RETRY_AFTER = timedelta(minutes=30)


def run_if_due(reports: Reports) -> None:
    now = timezone.now()
    schedule = Schedule.objects.filter(pk=reports.name)
    Schedule.objects.get_or_create(pk=reports.name, defaults={"due_at": now})
    if not schedule.filter(due_at__lte=now).update(due_at=now + LEASE):
        return
    last = last_ready_day(reports, now)
    haul = fetching.Haul()
    try:
        newest = Attempt.objects.order_by("-pk").values_list("pk", flat=True).first()
        if calendar.go_live(reports) is None:
            schedule.update(unused_through=newest or "")
        elif reports.can_fetch:
            haul = fetching.fetch(reports, fetching.days_due(reports, last))
        reconcile(reports)
    except Exception as error:  # It becomes an alert, and the other providers still get their run.
        logger.exception("Reconciling %s failed.", reports.label)
        haul.errors.append(f"The run broke off with {type(error).__name__}. See the worker's log.")
    due_at = calendar.bounds(reports, last + calendar.DAY)[1] + reports.ready_after
    if haul.errors or last in haul.not_ready:
        due_at = min(due_at, timezone.now() + RETRY_AFTER)
    schedule.update(due_at=due_at, finished_at=timezone.now(), error=" ".join(haul.errors[:3]))


def last_ready_day(reports: Reports, now: datetime) -> date:
    return calendar.day_of(reports, now - reports.ready_after) - calendar.DAY
