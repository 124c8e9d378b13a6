"""Daily totals, counted ahead of time so that the home page never reads the payments."""

from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Count, Q, Sum
from django.utils import timezone

from backoffice.models import DayVolume
from payments.models import Payment

DAYS = 30
_APPROVED = Q(
    status__in=[Payment.Status.AUTHORIZED, Payment.Status.CAPTURED, Payment.Status.REFUNDED]
)


def window() -> list[date]:
    today = timezone.now().date()
    return [today - timedelta(days=back) for back in reversed(range(DAYS))]


def refresh(*, everything: bool = False) -> None:
    """Count today, any day never counted, and the day counted longest ago: a late capture or
    reversal shows within as many runs as there are days."""
    days = window()
    counted = DayVolume.objects.filter(day__in=days[:-1]).order_by("counted_at")
    fresh = [] if everything else list(counted.values_list("day", flat=True))[1:]
    for day in days:
        if day not in fresh:
            _count(day)


def _count(day: date) -> None:
    start = datetime.combine(day, time.min, UTC)
    payments = Payment.objects.filter(
        created_at__gte=start, created_at__lt=start + timedelta(days=1)
    )
    sums = payments.values("currency").annotate(
        approved=Count("pk", filter=_APPROVED),
        declined=Count("pk", filter=Q(status=Payment.Status.FAILED)),
        captured=Sum("amount_captured"),
    )
    figures = {
        "approved": sum(row["approved"] for row in sums),
        "declined": sum(row["declined"] for row in sums),
        "captured": {row["currency"]: int(row["captured"]) for row in sums if row["captured"]},
        "counted_at": timezone.now(),
    }
    DayVolume.objects.update_or_create(day=day, defaults=figures)
