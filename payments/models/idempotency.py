import pgtrigger
from django.db import models
from django.utils import timezone

from payments.models.fields import IdField
from payments.models.guards import never_changes, never_deleted
from payments.models.payment import Payment
from payments.models.storefront import Storefront


class IdempotencyKey(models.Model):
    """A storefront's key, the request it is bound to and, once final, the answer."""

    id = IdField(primary_key=True)
    storefront = models.ForeignKey(Storefront, models.PROTECT, db_index=False)
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)

    # What the request began. Null when it was refused outright.
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="keys")
    operation_id = IdField(blank=True)
    # The first request is taken to be running until it answers or this moment passes.
    busy_until = models.DateTimeField(null=True)

    status_code = models.PositiveSmallIntegerField(null=True)
    answer = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key", "storefront"], name="key_unique_per_storefront")
        ]
        triggers = [
            never_deleted(),
            never_changes("storefront", "key", "fingerprint", "payment", "operation_id"),
            pgtrigger.Protect(
                name="final_answer_stands",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__status_code__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.key
