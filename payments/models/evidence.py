"""What happened to a payment, kept for good."""

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils import timezone

from payments.models.fields import IdField
from payments.models.guards import never_changes, never_deleted
from payments.models.payment import Payment
from payments.models.storefront import Storefront


class Source(models.TextChoices):
    REPLY = "reply"
    LOOKUP = "lookup"
    WEBHOOK = "webhook"
    REPORT = "report"
    STAFF = "staff"
    STOREFRONT = "storefront"
    SYSTEM = "system", "ChargeOnce"


class Exchange(models.Model):
    """One HTTP request to a provider and its raw reply, with secrets masked."""

    payment = models.ForeignKey(Payment, models.PROTECT, related_name="exchanges")
    provider = models.CharField(max_length=30)
    # The id of the attempt or operation, and "authorize", "lookup" or the operation's kind.
    call_id = IdField()
    purpose = models.CharField(max_length=9)
    method = models.CharField(max_length=6)
    url = models.TextField()
    request_body = models.TextField(blank=True)
    status = models.PositiveSmallIntegerField(null=True)
    response_headers = models.JSONField(default=dict)
    response_body = models.TextField(blank=True)
    error = models.TextField(blank=True)
    started_at = models.DateTimeField()
    duration_ms = models.PositiveIntegerField()
    # What we made of the reply, in plain words.
    outcome = models.TextField(blank=True)

    class Meta:
        triggers = [never_deleted(), never_changes()]


class Note(models.Model):
    """A line on the timeline for what has no exchange or webhook of its own."""

    payment = models.ForeignKey(Payment, models.PROTECT, related_name="notes")
    source = models.CharField(max_length=10, choices=Source)
    actor = models.CharField(max_length=150, blank=True)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        triggers = [never_deleted(), never_changes()]


class Event(models.Model):
    """News for the storefront, written in the same commit as the change."""

    serial = models.BigAutoField(primary_key=True)
    id = IdField(unique=True)
    storefront = models.ForeignKey(Storefront, models.PROTECT, db_index=False)
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="events")
    type = models.CharField(max_length=30)
    # The JSON that the storefront gets.
    body = models.TextField()
    created_at = models.DateTimeField()
    # Its place in the storefront's feed. Serials are drawn before the commit, so a reader that
    # followed them would skip a slow writer's event; positions are handed out after it.
    position = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["storefront", "position"],
                condition=Q(position__isnull=False),
                name="one_event_per_feed_position",
            )
        ]
        indexes = [
            models.Index(
                fields=["storefront", "serial"],
                condition=Q(position__isnull=True),
                name="event_unpublished",
            )
        ]
        triggers = [
            never_deleted(),
            never_changes("id", "storefront", "payment", "type", "body", "created_at"),
            pgtrigger.Protect(
                name="keeps_its_position",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__position__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.id
