import pgtrigger
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from payments.models import Attempt, Concern, Dispute, Operation, Payment
from payments.models.guards import never_changes, never_deleted
from payments.money import Money
from reconciliation.models.reports import ReportRow

_OUTCOME = ("status", "resolution", "resolved_by", "reason")


class Kind(models.TextChoices):
    """What reports bring to light. A mismatch can also have any kind of `Concern`."""

    MISSING_LOCALLY = "missing_locally", "Missing from our books"
    MISSING_AT_PROVIDER = "missing_at_provider", "Missing at the provider"
    AMOUNT_DIFFERS = "amount_differs", "Amount differs"
    DUPLICATE_CHARGE = "duplicate_charge", "Charged twice"
    INCOMPLETE_REPORT = "incomplete_report", "Report looks incomplete"


class Status(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    WRITTEN_OFF = "written_off", "Written off"
    CLEARED = "cleared", "Cleared by itself"


class Mismatch(models.Model):
    """One thing that needs a person. Once closed, it stays closed."""

    Kind = Kind
    Status = Status

    # Says what it is about, so that finding it again adds nothing.
    identity = models.CharField(max_length=420)
    kind = models.CharField(max_length=20, choices=dict(Kind.choices + Concern.Kind.choices))
    provider = models.CharField(max_length=30, blank=True)
    # The provider's day on which it happened. Null when it did not come from a report.
    day = models.DateField(null=True)
    # The money at stake.
    amount = models.BigIntegerField(default=0)
    currency = models.CharField(max_length=3, blank=True)
    summary = models.TextField()
    cause = models.TextField("likely cause", blank=True)
    # Each side as it stood when found, under the same keys where both have a value.
    ours = models.JSONField(default=dict)
    theirs = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="mismatches")
    attempt = models.ForeignKey(Attempt, models.PROTECT, null=True, related_name="+")
    operation = models.ForeignKey(Operation, models.PROTECT, null=True, related_name="+")
    dispute = models.ForeignKey(Dispute, models.PROTECT, null=True, related_name="+")
    row = models.ForeignKey(ReportRow, models.PROTECT, null=True, related_name="mismatches")
    concern = models.OneToOneField(Concern, models.PROTECT, null=True, related_name="mismatch")

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    status = models.CharField(max_length=11, choices=Status, default=Status.OPEN)
    # What was done about it, who did it (empty: nobody had to), and why.
    resolution = models.CharField(max_length=60, blank=True)
    resolved_by = models.CharField(max_length=150, blank=True)
    reason = models.TextField(blank=True)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "mismatches"
        constraints = [
            # What a person has closed stays closed. What cleared by itself can come back.
            models.UniqueConstraint(
                fields=["identity"], condition=~Q(status="cleared"), name="one_row_per_mismatch"
            )
        ]
        indexes = [
            models.Index(fields=["kind", "id"], condition=Q(status="open"), name="mismatch_open"),
            models.Index(fields=["created_at"], name="mismatch_by_time"),
        ]
        triggers = [
            never_deleted(),
            never_changes("identity", "kind", "ours", "theirs"),
            pgtrigger.Protect(
                name="stays_closed",
                operation=pgtrigger.UpdateOf(*_OUTCOME),  # type: ignore[no-untyped-call]
                condition=~pgtrigger.Q(old__status="open"),
            ),
        ]

    def __str__(self) -> str:
        return self.summary

    @property
    def is_open(self) -> bool:
        return self.status == Status.OPEN

    @property
    def money(self) -> Money:
        return Money(self.amount, self.currency)
