"""What we ask of providers: attempts authorize, operations do everything after that."""

import uuid
from dataclasses import asdict

import pgtrigger
from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from django_fsm import FSMField, transition

from payments.models.fields import IdField
from payments.models.guards import follows_its_state_machine, never_changes, never_deleted
from payments.models.payment import Payment
from payments.providers.facts import Failure, OperationKind
from payments.providers.protocol import Request

OPEN = ["pending", "unknown"]


class ProviderCall(models.Model):
    """One request under one provider key, however many times it has to be sent."""

    id = IdField(primary_key=True)
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="%(class)ss")
    created_at = models.DateTimeField(default=timezone.now)

    # Random, because whoever knows a key can ask the provider for its answer.
    provider_key = models.UUIDField(default=uuid.uuid4)
    # Null for what started at the provider. The body here is masked.
    request = models.JSONField(null=True)
    # The exact body where masking changed it, kept only for as long as it may be resent.
    unmasked_body = models.TextField(blank=True)

    send_count = models.PositiveIntegerField(default=0)
    first_sent_at = models.DateTimeField(null=True)
    last_sent_at = models.DateTimeField(null=True)
    lookup_count = models.PositiveIntegerField(default=0)
    # When the latest send or lookup began, or ended if it is no longer in flight.
    called_at = models.DateTimeField(null=True)
    in_flight = models.BooleanField(default=False)
    # Replies in a row with an error that the provider has stored under the key.
    stored_errors = models.PositiveIntegerField(default=0)
    # The provider is known to have the request, so it is not sent again.
    acknowledged = models.BooleanField(default=False)

    provider_reference = models.CharField(max_length=255, blank=True)
    failure = models.JSONField(null=True)
    escalated = models.BooleanField(default=False)
    closed_by_staff = models.BooleanField(default=False)

    status: str

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.id

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    def fix_request(self, request: Request) -> None:
        self.request = {"url": request.url, "body": request.masked_body, "headers": request.headers}
        self.unmasked_body = "" if request.body == request.masked_body else request.body

    def fixed_request(self) -> Request:
        assert self.request is not None
        return Request(
            url=self.request["url"],
            body=self.unmasked_body or self.request["body"],
            masked_body=self.request["body"],
            headers=self.request["headers"],
        )


class AttemptStatus(models.TextChoices):
    PENDING = "pending"
    UNKNOWN = "unknown"
    AUTHORIZED = "authorized"  # The winner, from then on.
    FAILED = "failed"
    CANCELED = "canceled"


@follows_its_state_machine
class Attempt(ProviderCall):
    """One authorization at one provider. A closed attempt can never win."""

    Status = AttemptStatus

    provider = models.CharField(max_length=30)
    # Its place in the request's payment methods. Null for a second object that turned up at the
    # provider under the id of another attempt.
    position = models.PositiveSmallIntegerField(null=True)
    status = FSMField(choices=AttemptStatus, default=AttemptStatus.PENDING, protected=True)
    won_at = models.DateTimeField(null=True)
    may_fail_over = models.BooleanField(default=False)

    # What happened at the provider, whether or not the attempt won.
    authorized_at = models.DateTimeField(null=True)  # When we learned of it.
    amount_authorized = models.BigIntegerField(default=0)
    amount_captured = models.BigIntegerField(default=0)
    amount_refunded = models.BigIntegerField(default=0)
    amount_reserved = models.BigIntegerField(default=0)  # By refunds that are still open.
    charge_reference = models.CharField(max_length=255, blank=True)
    card = models.JSONField(null=True)
    next_action = models.JSONField(null=True)
    action_expires_at = models.DateTimeField(null=True)
    hold_expires_at = models.DateTimeField(null=True)
    warned_of_expiry = models.BooleanField(default=False)
    released_at = models.DateTimeField(null=True)

    # A closed attempt that could still come alive is cancelled and checked until then.
    watch_until = models.DateTimeField(null=True)
    # A lookup that begins after this moment is owed.
    stale_since = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["payment"],
                condition=Q(status__in=[*OPEN, AttemptStatus.AUTHORIZED]),
                name="one_live_attempt_per_payment",
            ),
            models.UniqueConstraint(
                fields=["payment"],
                condition=Q(won_at__isnull=False),
                name="one_winner_per_payment",
            ),
            models.UniqueConstraint(
                fields=["provider_reference", "provider"],
                condition=~Q(provider_reference=""),
                name="one_attempt_per_provider_payment",
            ),
            models.CheckConstraint(
                condition=Q(amount_captured__lte=F("amount_authorized")),
                name="captured_within_authorized",
            ),
            models.CheckConstraint(
                condition=Q(amount_captured__gte=F("amount_refunded") + F("amount_reserved")),
                name="refunded_and_reserved_within_captured",
            ),
        ]
        indexes = [
            models.Index(fields=["created_at"], condition=Q(status__in=OPEN), name="attempt_open"),
            models.Index(
                fields=["charge_reference"],
                condition=~Q(charge_reference=""),
                name="attempt_by_charge",
            ),
        ]
        triggers = [
            never_deleted(),
            never_changes("payment", "provider", "provider_key", "request"),
            pgtrigger.Protect(
                name="names_one_provider_payment",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    "OLD.provider_reference NOT IN ('', NEW.provider_reference)"
                ),
            ),
        ]

    @property
    def is_closed(self) -> bool:
        return self.status in (AttemptStatus.FAILED, AttemptStatus.CANCELED)

    @property
    def amount_unrefunded(self) -> int:
        return self.amount_captured - self.amount_refunded - self.amount_reserved

    @transition(status, source=AttemptStatus.PENDING, target=AttemptStatus.UNKNOWN)
    def mark_unknown(self) -> None: ...

    @transition(status, source=OPEN, target=AttemptStatus.PENDING)
    def acknowledge(self) -> None:
        self.acknowledged = True

    @transition(status, source=OPEN, target=AttemptStatus.AUTHORIZED)
    def win(self) -> None:
        self.won_at = timezone.now()

    @transition(status, source=OPEN, target=AttemptStatus.FAILED)
    def fail(self, failure: Failure) -> None:
        self.failure = asdict(failure)

    @transition(status, source=[*OPEN, AttemptStatus.AUTHORIZED], target=AttemptStatus.CANCELED)
    def cancel(self, failure: Failure) -> None:
        self.failure = asdict(failure)


class OperationStatus(models.TextChoices):
    PENDING = "pending"
    UNKNOWN = "unknown"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Origin(models.TextChoices):
    STOREFRONT = "storefront"
    STAFF = "staff"
    SYSTEM = "system", "ChargeOnce"
    PROVIDER = "provider"


@follows_its_state_machine
class Operation(ProviderCall):
    Kind = OperationKind
    Status = OperationStatus
    Origin = Origin

    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="operations")
    kind = models.CharField(max_length=8, choices=[(k.value, k.title()) for k in OperationKind])
    origin = models.CharField(max_length=10, choices=Origin)
    amount = models.BigIntegerField()
    # The storefront's own name for a refund.
    reference = models.CharField(max_length=255, blank=True)
    status = FSMField(choices=OperationStatus, default=OperationStatus.PENDING, protected=True)
    succeeded_at = models.DateTimeField(null=True)
    # The provider's time of the latest success or reversal: older news is stale.
    as_of = models.DateTimeField(null=True)
    # Reversed by a provider that may try again by itself. Only the provider or staff can close it.
    provider_may_retry = models.BooleanField(default=False)
    # The id of the operation that answers for this one: a new try, or another run of it.
    replaced_by = IdField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["attempt"],
                condition=Q(kind__in=["capture", "cancel"], status__in=OPEN),
                name="one_open_capture_or_cancel_per_attempt",
            ),
            # A refund that failed can still come back to life, and money that moved must be
            # booked, so the constraint is on open refunds; the lock covers those that succeeded.
            models.UniqueConstraint(
                fields=["payment", "reference"],
                condition=Q(status__in=OPEN, provider_may_retry=False) & ~Q(reference=""),
                name="one_open_refund_per_reference",
            ),
            models.CheckConstraint(condition=Q(amount__gt=0), name="operation_amount_is_positive"),
        ]
        indexes = [
            models.Index(
                fields=["created_at"], condition=Q(status__in=OPEN), name="operation_open"
            ),
            models.Index(
                fields=["succeeded_at"],
                condition=Q(status="succeeded"),
                name="operation_by_success",
            ),
            models.Index(
                fields=["provider_reference"],
                condition=~Q(provider_reference=""),
                name="operation_by_reference",
            ),
            models.Index(fields=["created_at"], condition=Q(kind="refund"), name="refund_by_time"),
            models.Index(
                fields=["status", "created_at"], condition=Q(kind="refund"), name="refund_by_status"
            ),
        ]
        triggers = [
            never_deleted(),
            never_changes("payment", "attempt", "kind", "amount", "provider_key", "request"),
        ]

    @property
    def is_awaited(self) -> bool:
        return self.origin in (Origin.STOREFRONT, Origin.STAFF)

    @property
    def is_automatic_capture(self) -> bool:
        return self.kind == OperationKind.CAPTURE and self.origin == Origin.SYSTEM

    @transition(status, source=OperationStatus.PENDING, target=OperationStatus.UNKNOWN)
    def mark_unknown(self) -> None: ...

    @transition(status, source=OPEN, target=OperationStatus.PENDING)
    def acknowledge(self) -> None:
        self.acknowledged = True

    @transition(status, source=[*OPEN, OperationStatus.FAILED], target=OperationStatus.SUCCEEDED)
    def succeed(self) -> None:
        self.succeeded_at = timezone.now()
        self.failure = None
        self.provider_may_retry = False

    @transition(status, source=[*OPEN, OperationStatus.SUCCEEDED], target=OperationStatus.FAILED)
    def fail(self, failure: Failure) -> None:
        self.failure = asdict(failure)

    @transition(status, source=OperationStatus.values, target=OperationStatus.UNKNOWN)
    def await_providers_retry(self, failure: Failure) -> None:
        self.failure = asdict(failure)
        self.provider_may_retry = self.acknowledged = True
