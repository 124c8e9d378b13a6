from django.db import models
from django.db.models import Q
from django.utils import timezone

from payments.models.calls import Attempt, Operation
from payments.models.guards import never_changes, never_deleted
from payments.models.payment import Payment


class Kind(models.TextChoices):
    UNKNOWN_OUTCOME = "unknown_outcome", "Outcome still unknown"
    HOLD_NOT_RELEASED = "hold_not_released", "Hold not released"
    AMOUNT_DIFFERS = "amount_differs", "Amount differs"
    UNTRUSTED_NEWS = "untrusted_news", "News that cannot be trusted"
    LATE_CAPTURE = "late_capture", "Captured after the attempt was closed"
    CAPTURE_FAILED = "capture_failed", "Capture failed later"
    REFUND_FAILED = "refund_failed", "Refund failed later"
    DUPLICATE_REFUND = "duplicate_refund", "Refund paid twice"
    REFUND_AND_DISPUTE = "refund_and_dispute", "Both refunded and disputed"
    CONTRADICTION = "contradiction", "Provider contradicts an earlier outcome"
    PROCESSING_FAILED = "processing_failed", "Could not be processed"


class Concern(models.Model):
    """Something that needs a person. The mismatch queue shows it."""

    Kind = Kind

    # Says what the concern is about, so that raising it again adds nothing.
    identity = models.CharField(max_length=400)
    kind = models.CharField(max_length=20, choices=Kind)
    provider = models.CharField(max_length=30, blank=True)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="concerns")
    attempt = models.ForeignKey(Attempt, models.PROTECT, null=True, related_name="+")
    operation = models.ForeignKey(Operation, models.PROTECT, null=True, related_name="+")
    # The money at stake.
    amount = models.BigIntegerField(default=0)
    currency = models.CharField(max_length=3, blank=True)
    summary = models.TextField()
    evidence = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    # Set once the mismatch queue has it.
    queued = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["identity"], name="one_row_per_concern")]
        indexes = [models.Index(fields=["id"], condition=Q(queued=False), name="concern_unqueued")]
        triggers = [never_deleted(), never_changes("identity", "kind", "summary", "evidence")]

    def __str__(self) -> str:
        return self.summary
