"""What is known about each provider's days and payouts, kept summed up so that it reads fast."""

from django.db import models

from reconciliation.models.reports import ROW_KINDS, Report


class Day(models.Model):
    """One day in the provider's own time zone."""

    provider = models.CharField(max_length=30)
    date = models.DateField()
    # A report that holds all of the day.
    covered_by = models.ForeignKey(Report, models.PROTECT, null=True, related_name="+")
    fetched = models.BooleanField(default=False)
    # Counts the imports that touched the day. It is reconciled when `checked` has caught up.
    version = models.PositiveIntegerField(default=0)
    checked = models.PositiveIntegerField(default=0)
    reconciled_at = models.DateTimeField(null=True)
    # Captures, refunds and chargebacks in the reports, by finding. "matched" is one of them.
    counts = models.JSONField(default=dict)
    # False once a finding has changed since `counts` and the totals were taken.
    counted = models.BooleanField(default=False)
    # Ours that no report shows yet, and of which it is too soon to say that they are missing.
    waiting = models.PositiveIntegerField(default=0)
    # So many of ours are absent that the report, rather than each payment, is in doubt.
    incomplete = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider", "date"], name="one_row_per_provider_day")
        ]

    def __str__(self) -> str:
        return f"{self.provider} {self.date}"

    @property
    def is_checked(self) -> bool:
        return self.checked == self.version


class DayTotal(models.Model):
    """A day's report rows of one kind, added up."""

    day = models.ForeignKey(Day, models.CASCADE, related_name="totals")
    kind = models.CharField(max_length=20, choices=ROW_KINDS)
    rows = models.PositiveIntegerField()
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    fee = models.BigIntegerField()
    net = models.BigIntegerField()
    net_currency = models.CharField(max_length=3, blank=True)
    # The part of `net` that no payout includes yet.
    unpaid = models.BigIntegerField()


class Payout(models.Model):
    provider = models.CharField(max_length=30)
    reference = models.TextField()
    account = models.TextField(blank=True)
    currency = models.CharField(max_length=3)
    # Null until a report shows the transfer itself.
    amount = models.BigIntegerField(null=True)
    # The transfer's time or, without one, that of the payout's last row.
    paid_at = models.DateTimeField()
    # What its rows add up to.
    explained = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["reference", "provider", "currency"], name="one_row_per_payout"
            )
        ]
        indexes = [models.Index(fields=["paid_at"], name="payout_by_time")]

    def __str__(self) -> str:
        return self.reference

    @property
    def difference(self) -> int | None:
        return None if self.amount is None else self.amount - self.explained


class Schedule(models.Model):
    """When a provider's reports are next fetched and reconciled, and how the last run went."""

    provider = models.CharField(primary_key=True, max_length=30)
    due_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    # No attempt up to this id went to the provider, which spares the search for its first.
    unused_through = models.CharField(max_length=32, blank=True)

    def __str__(self) -> str:
        return self.provider
