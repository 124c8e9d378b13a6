from django.db import models
from django.db.models import Q
from django.utils import timezone

from payments.models import Event, Payment, Storefront
from payments.models.guards import never_changes, never_deleted


class WebhookStatus(models.TextChoices):
    RECEIVED = "received"
    APPLIED = "applied"
    STALE = "stale", "Nothing new"
    EARLY = "early", "Waiting for earlier news"
    DOUBTED = "doubted", "Sent to staff"
    UNMATCHED = "unmatched", "Not matched yet"
    FOREIGN = "foreign", "Not ours"
    IGNORED = "ignored"
    FAILING = "failing"
    PARKED = "parked"


class WebhookEvent(models.Model):
    """A provider's notification, verified and masked, and what became of it."""

    Status = WebhookStatus

    provider = models.CharField(max_length=30)
    event_id = models.CharField(max_length=255)
    type = models.CharField(max_length=100)
    body = models.TextField()
    received_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(
        max_length=9, choices=WebhookStatus, db_default=WebhookStatus.RECEIVED.value
    )
    payment = models.ForeignKey(
        Payment, models.PROTECT, null=True, db_index=False, related_name="webhook_events"
    )
    # What we made of it, in plain words.
    outcome = models.TextField(blank=True, db_default="")
    # When processing first gave it its present status.
    processed_at = models.DateTimeField(null=True)

    due_at = models.DateTimeField(null=True, default=timezone.now)
    # The payment, by our id or the provider's, whose next webhook makes this one due at once.
    awaits = models.CharField(max_length=255, blank=True, db_default="")
    tries = models.PositiveIntegerField(db_default=0)
    # Tries in a row that ended in an error of our own.
    crashes = models.PositiveSmallIntegerField(db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["event_id", "provider"], name="event_id_unique_per_provider"
            )
        ]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="webhook_due"),
            models.Index(fields=["awaits"], condition=~Q(awaits=""), name="webhook_awaiting"),
            models.Index(
                fields=["payment"], condition=Q(payment__isnull=False), name="webhook_by_payment"
            ),
            models.Index(fields=["id"], condition=Q(status="parked"), name="webhook_parked"),
        ]
        triggers = [
            never_deleted(),
            never_changes("provider", "event_id", "type", "body", "received_at"),
        ]

    def __str__(self) -> str:
        return self.event_id


class DeliveryStatus(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    GIVEN_UP = "given_up"


class Delivery(models.Model):
    """An event on its way to its storefront's webhook URL."""

    Status = DeliveryStatus

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="delivery")
    storefront = models.ForeignKey(
        Storefront, models.PROTECT, db_index=False, related_name="deliveries"
    )
    status = models.CharField(
        max_length=9, choices=DeliveryStatus, db_default=DeliveryStatus.PENDING.value
    )
    # Both count from when it was published or last resent.
    queued_at = models.DateTimeField()
    failures = models.PositiveSmallIntegerField(db_default=0)
    # While a worker is sending it, the end of that worker's lease.
    due_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(
                fields=["storefront", "due_at", "event"],
                condition=Q(due_at__isnull=False),
                name="delivery_due",
            ),
            models.Index(
                fields=["event"], condition=Q(status="given_up"), name="delivery_given_up"
            ),
        ]


class DeliveryTry(models.Model):
    """One POST to a storefront, and how it answered."""

    delivery = models.ForeignKey(Delivery, models.PROTECT, related_name="tries")
    url = models.TextField()
    started_at = models.DateTimeField()
    duration_ms = models.PositiveIntegerField()
    # Null when no answer came.
    status = models.PositiveSmallIntegerField(null=True)
    reply_excerpt = models.TextField(blank=True)
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "delivery tries"
        triggers = [never_changes()]

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300
