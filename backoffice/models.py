import uuid
from datetime import timedelta

import pgtrigger
from django.contrib.auth.models import User
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from payments.models import Payment
from payments.models.guards import never_changes, never_deleted


class Role(models.IntegerChoices):
    """Each can do all that the ones before it can."""

    VIEWER = 1
    FINANCE = 2
    ADMINISTRATOR = 3


class Member(models.Model):
    user = models.OneToOneField(User, models.CASCADE, primary_key=True)
    role = models.PositiveSmallIntegerField(choices=Role)
    # Made by the local stack. It needs no second factor there, and has no access anywhere else.
    sandbox_only = models.BooleanField(default=False)


class DecisionStatus(models.TextChoices):
    WAITING = "waiting"
    DONE = "done"
    REJECTED = "rejected"


class Decision(models.Model):
    """One action by staff on one subject: what was asked, what was shown, and who agreed."""

    Status = DecisionStatus

    action = models.CharField(max_length=30)
    subject_type = models.CharField(max_length=50)
    subject_id = models.CharField(max_length=64)
    subject_name = models.TextField()
    # How many decisions on the subject came before. Two people who saw the same page get the same
    # number, so only one of them acts.
    sequence = models.PositiveIntegerField()
    # Shared by the decisions of one bulk action, which are approved together.
    batch = models.UUIDField(default=uuid.uuid4, db_index=True)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="+")

    answers = models.JSONField(default=dict)
    effects = models.JSONField(default=list)
    reason = models.TextField()
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    status = models.CharField(max_length=8, choices=DecisionStatus)
    # Why it takes a second person, if it does.
    caution = models.TextField(blank=True)
    reviewed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    result = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["subject_type", "subject_id", "sequence"], name="decision_acts_once"
            ),
            models.UniqueConstraint(
                fields=["subject_type", "subject_id"],
                condition=Q(status="waiting"),
                name="one_waiting_decision_per_subject",
            ),
            models.CheckConstraint(
                condition=~Q(status="done")
                | Q(caution="")
                | Q(reviewed_by__isnull=False) & ~Q(reviewed_by=F("requested_by")),
                name="approver_is_a_second_person",
            ),
        ]
        triggers = [
            never_deleted(),
            never_changes("action", "subject_id", "answers", "effects", "reason", "requested_by"),
        ]


class AuditEntry(models.Model):
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=100)
    subject_type = models.CharField(max_length=50, blank=True)
    subject_id = models.CharField(max_length=64, blank=True)
    subject_name = models.TextField(blank=True)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="+")
    reason = models.TextField(blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["subject_type", "subject_id"], name="audit_by_subject")]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]


class Heartbeat(models.Model):
    """When beat last scheduled something, and when a worker last ran what it scheduled."""

    # Six beats missed: more than a restart or a busy moment explains.
    SILENT_AFTER = timedelta(seconds=60)

    class Process(models.TextChoices):
        WORKER = "worker"
        BEAT = "beat"

    process = models.CharField(primary_key=True, max_length=6, choices=Process)
    seen_at = models.DateTimeField()

    @staticmethod
    def record(process: str) -> None:
        Heartbeat.objects.bulk_create(
            [Heartbeat(process, timezone.now())],
            update_conflicts=True,
            unique_fields=["process"],
            update_fields=["seen_at"],
        )

    @property
    def is_fresh(self) -> bool:
        return timezone.now() < self.seen_at + self.SILENT_AFTER


class DayVolume(models.Model):
    """The payments begun on one UTC day, added up ahead of time for the home page."""

    day = models.DateField(primary_key=True)
    approved = models.PositiveIntegerField()
    declined = models.PositiveIntegerField()
    # Minor units by currency.
    captured = models.JSONField()
    counted_at = models.DateTimeField()


class Digest(models.Model):
    """The day's e-mail went out, or had nothing to say."""

    day = models.DateField(primary_key=True)
