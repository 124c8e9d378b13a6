"""Providers' reports: the original files, and their rows in our own words."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from payments.models import Attempt
from payments.models.guards import never_changes, never_deleted
from payments.money import Money
from payments.providers.reports.protocol import RowKind

ROW_KINDS = [(kind.value, kind.replace("_", " ").capitalize()) for kind in RowKind]


class ReportStatus(models.TextChoices):
    QUEUED = "queued"
    IMPORTED = "imported"
    REFUSED = "refused"


class Report(models.Model):
    """One file, uploaded or fetched."""

    Status = ReportStatus

    provider = models.CharField(max_length=30)
    name = models.CharField(max_length=255)
    checksum = models.CharField("SHA-256", max_length=64)
    size = models.BigIntegerField()
    # Empty when we fetched it ourselves.
    uploaded_by = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # What the uploader said: the zone of unlabelled times, and the days that the file is all of.
    time_zone = models.CharField(max_length=64, blank=True)
    first_day = models.DateField(null=True)
    last_day = models.DateField(null=True)

    status = models.CharField(max_length=8, choices=ReportStatus, default=ReportStatus.QUEUED)
    # Imports begun by workers, so that a file which kills them is given up on.
    tries = models.PositiveSmallIntegerField(default=0)
    refusal = models.TextField(blank=True)
    imported_at = models.DateTimeField(null=True)
    layout = models.CharField(max_length=60, blank=True)
    ledger = models.CharField(max_length=30, blank=True)
    # It can stand for whole days: it lists everything, and in a way that can be matched.
    can_cover = models.BooleanField(default=False)
    lines = models.PositiveIntegerField(default=0)
    new = models.PositiveIntegerField(default=0)
    # Its captures, each once, in minor units by currency.
    gross = models.JSONField(default=dict)
    # Sentences for whoever imported it: unknown row types, columns to add, and so on.
    notes = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["checksum", "provider"], name="one_row_per_file")
        ]
        indexes = [models.Index(fields=["id"], condition=Q(status="queued"), name="report_queued")]
        triggers = [never_deleted(), never_changes("provider", "checksum", "size")]

    def __str__(self) -> str:
        return self.name


class ReportChunk(models.Model):
    """A piece of the original file, so that no process needs it whole. In the order of ids."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="chunks")
    content = models.BinaryField()

    class Meta:
        triggers = [never_deleted(), never_changes()]


class Finding(models.TextChoices):
    NONE = "", "Nothing amiss"
    MISMATCH = "mismatch"
    UNVERIFIED = "unverified", "Unverified: the file gives no way to match it"
    BEFORE_GO_LIVE = "before_go_live", "From before go-live"
    OTHER_SYSTEM = "other_system", "From another system"
    OTHER_ACCOUNT = "other_account", "From another merchant account"


class ReportRow(models.Model):
    """A stored `Entry`, whose fields it shares.

    Rows arrive by the million, so their foreign keys go unchecked (nothing that they point to can
    be deleted), and a row that simply agrees with our books is never written a second time.
    """

    Kind = RowKind
    Finding = Finding

    # The file in which it was first seen.
    report = models.ForeignKey(Report, models.DO_NOTHING, db_constraint=False, related_name="rows")
    provider = models.CharField(max_length=30, db_collation="C")
    line = models.IntegerField()
    key = models.TextField(db_collation="C")
    kind = models.CharField(max_length=20, choices=ROW_KINDS)
    type = models.TextField()
    occurred_at = models.DateTimeField()
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    converted = models.BooleanField(default=False)
    fee = models.BigIntegerField(default=0)
    net = models.BigIntegerField(default=0)
    net_currency = models.CharField(max_length=3, blank=True)
    payout = models.TextField(blank=True, db_collation="C")
    account = models.TextField(blank=True)
    payment_reference = models.TextField(blank=True, db_collation="C")
    charge_reference = models.TextField(blank=True, db_collation="C")
    reference = models.TextField(blank=True)
    attempt_id = models.TextField(blank=True)
    operation_id = models.TextField(blank=True)
    order_reference = models.TextField(blank=True)

    # The same money movement as an earlier row in another ledger. Only that row counts.
    repeat_of = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    # Meaningful once the row's day has been reconciled.
    finding = models.CharField(max_length=14, choices=Finding, blank=True, db_default="")
    # The attempt that it is about, when that took more than its payment reference to find out.
    linked_attempt = models.ForeignKey(
        Attempt, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    # The operation or dispute that a person said it is.
    linked_record = models.CharField(max_length=32, blank=True, db_default="")
    # It has been through the door.
    applied = models.BooleanField(db_default=False)

    class Meta:
        constraints = [
            # Deferred, so that an import can COPY straight in and fold repeats away afterwards.
            models.UniqueConstraint(
                fields=["key", "provider"],
                deferrable=models.Deferrable.DEFERRED,
                name="one_row_per_report_entry",
            )
        ]
        indexes = [
            models.Index(fields=["occurred_at"], name="row_by_time"),
            models.Index(
                fields=["payment_reference"],
                condition=~Q(payment_reference=""),
                name="row_by_payment",
            ),
            models.Index(
                fields=["charge_reference"],
                condition=Q(payment_reference="") & ~Q(charge_reference=""),
                name="row_by_charge_alone",
            ),
            models.Index(
                fields=["linked_attempt"],
                condition=Q(linked_attempt__isnull=False),
                name="row_by_linked_attempt",
            ),
            models.Index(
                fields=["repeat_of"], condition=Q(repeat_of__isnull=False), name="row_by_original"
            ),
            models.Index(fields=["payout"], condition=~Q(payout=""), name="row_by_payout"),
        ]

    def __str__(self) -> str:
        return f"{self.type} of {self.money} on {self.occurred_at:%Y-%m-%d}"

    @property
    def money(self) -> Money:
        return Money(self.amount, self.currency)
