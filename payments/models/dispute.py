from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from payments.models.calls import Attempt
from payments.models.fields import IdField
from payments.models.guards import never_deleted
from payments.models.payment import Payment
from payments.providers.facts import DisputeStatus


class Dispute(models.Model):
    """A mirror of the provider's record. Any status can follow any other, even won after lost."""

    Status = DisputeStatus

    id = IdField(primary_key=True)
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="disputes")
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="disputes")
    provider_reference = models.CharField(max_length=255)
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    status = models.CharField(
        max_length=14, choices=[(s.value, s.replace("_", " ").capitalize()) for s in DisputeStatus]
    )
    reason = models.TextField(blank=True)
    respond_by = models.DateTimeField(null=True)
    # When we learned that the provider took the money, so that its reports must show a chargeback.
    withdrawn_at = models.DateTimeField(null=True)
    # The provider's time of the news that set the status.
    as_of = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["provider_reference", "attempt"], name="one_row_per_dispute"
            )
        ]
        indexes = [
            models.Index(fields=["status", "respond_by"], name="dispute_by_status"),
            models.Index(Coalesce("respond_by", "created_at"), name="dispute_by_deadline"),
            # The days on which a report must show the money going, and coming back.
            models.Index(fields=["withdrawn_at"], name="dispute_by_withdrawal"),
            models.Index(fields=["as_of"], condition=models.Q(status="won"), name="dispute_by_win"),
        ]
        triggers = [never_deleted()]

    def __str__(self) -> str:
        return self.id

    @property
    def is_open(self) -> bool:
        return self.status not in (DisputeStatus.LOST, DisputeStatus.WON)
