import pgtrigger
from django.db import models
from django.db.models import F, Q
from django.db.models.fields.json import KT
from django.utils import timezone
from django_fsm import FSMField, transition

from payments.models.fields import IdField
from payments.models.guards import follows_its_state_machine, never_changes, never_deleted
from payments.models.storefront import Storefront
from payments.money import Money


class Status(models.TextChoices):
    CREATED = "created"
    PENDING = "pending"
    UNKNOWN = "unknown"
    AUTHORIZED = "authorized"
    CAPTURED = "captured"
    REFUNDED = "refunded"
    FAILED = "failed"
    CANCELED = "canceled"


class CaptureMode(models.TextChoices):
    AUTOMATIC = "automatic"
    MANUAL = "manual"


UNDECIDED = [Status.PENDING, Status.UNKNOWN]
# The only states that free the order reference.
NOT_CHARGED = [Status.FAILED, Status.CANCELED]


@follows_its_state_machine
class Payment(models.Model):
    """One try at paying for an order. `standing.update` derives its state from its attempts."""

    Status = Status
    CaptureMode = CaptureMode

    id = IdField(primary_key=True)
    storefront = models.ForeignKey(Storefront, models.PROTECT, db_index=False)
    reference = models.CharField(max_length=255)
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    capture_mode = models.CharField(max_length=9, choices=CaptureMode)
    metadata = models.JSONField(default=dict)
    livemode = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    status = FSMField(choices=Status, default=Status.CREATED, protected=True)
    amount_captured = models.BigIntegerField(default=0)
    amount_refunded = models.BigIntegerField(default=0)
    amount_disputed = models.BigIntegerField(default=0)
    capture_status = models.CharField(max_length=9, blank=True)
    captured_at = models.DateTimeField(null=True)
    provider = models.CharField(max_length=30)
    provider_reference = models.CharField(max_length=255, blank=True)
    card = models.JSONField(null=True)
    next_action = models.JSONField(null=True)
    failure = models.JSONField(null=True)
    # Counts the changes that a storefront can see.
    version = models.PositiveIntegerField(default=0)

    # Counts every write to the payment or to any row that belongs to it.
    revision = models.PositiveIntegerField(default=0)
    # Until then, a storefront's request may move on to its next payment method.
    failover_until = models.DateTimeField(null=True)
    # When the next step falls due, and which provider's workers should take it.
    due_at = models.DateTimeField(null=True)
    due_provider = models.CharField(max_length=30, blank=True)
    # Steps in a row that ended in an error of our own.
    crashes = models.PositiveSmallIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["storefront", "reference"],
                condition=~Q(status__in=NOT_CHARGED),
                name="one_live_payment_per_order",
            ),
            models.CheckConstraint(condition=Q(amount__gt=0), name="payment_amount_is_positive"),
            models.CheckConstraint(
                condition=Q(amount_captured__range=(F("amount_refunded"), F("amount"))),
                name="payment_totals_add_up",
            ),
        ]
        indexes = [
            models.Index(fields=["storefront", "id"], name="payment_by_storefront"),
            models.Index(fields=["reference"], name="payment_by_reference"),
            models.Index(
                fields=["due_provider", "due_at"],
                condition=Q(due_at__isnull=False),
                name="payment_due",
            ),
            # For the back office's lists and search.
            models.Index(fields=["created_at"], name="payment_by_time"),
            models.Index(
                fields=["status", "created_at"],
                condition=~Q(status=Status.CAPTURED),
                name="payment_by_status",
            ),
            models.Index(fields=["amount", "created_at"], name="payment_by_amount"),
            models.Index(
                KT("card__last4"),
                "created_at",
                condition=Q(card__isnull=False),
                name="payment_by_last4",
            ),
        ]
        triggers = [
            never_deleted(),
            never_changes("storefront", "reference", "amount", "currency", "capture_mode"),
            # This is the condition of the conditional update. As a trigger it can also stop the
            # statements that travel with it. Triggers fire by name, so before the state check.
            pgtrigger.Trigger(
                name="revision_counts_up",
                when=pgtrigger.Before,
                operation=pgtrigger.UpdateOf("revision"),  # type: ignore[no-untyped-call]
                condition=pgtrigger.Condition("NEW.revision <> OLD.revision + 1"),
                func="RAISE serialization_failure USING MESSAGE = 'the payment has moved on';",
            ),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def money(self) -> Money:
        return Money(self.amount, self.currency)

    @transition(status, source=Status.CREATED, target=Status.PENDING)
    def submit(self) -> None: ...

    @transition(status, source=Status.PENDING, target=Status.UNKNOWN)
    def mark_unknown(self) -> None: ...

    @transition(status, source=UNDECIDED, target=Status.AUTHORIZED)
    def mark_authorized(self) -> None: ...

    @transition(status, source=[*UNDECIDED, Status.AUTHORIZED], target=Status.CAPTURED)
    def mark_captured(self) -> None: ...

    @transition(status, source=Status.CAPTURED, target=Status.REFUNDED)
    def mark_refunded(self) -> None: ...

    @transition(status, source=UNDECIDED, target=Status.FAILED)
    def mark_failed(self) -> None: ...

    @transition(status, source=[*UNDECIDED, Status.AUTHORIZED], target=Status.CANCELED)
    def mark_canceled(self) -> None: ...

    # The only two steps back, each on the provider's reversal of one named operation.

    @transition(status, source=Status.REFUNDED, target=Status.CAPTURED)
    def reverse_refund(self) -> None: ...

    @transition(status, source=Status.CAPTURED, target=Status.AUTHORIZED)
    def reverse_capture(self) -> None: ...
