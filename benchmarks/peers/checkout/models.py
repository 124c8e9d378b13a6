"""The same kinds of row as ChargeOnce stores, with fewer columns and indexes and no triggers."""

import uuid

from django.db import models


class Payment(models.Model):
    shop = models.IntegerField()
    reference = models.CharField(max_length=255, db_index=True)
    amount = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    metadata = models.JSONField(default=dict)
    status = models.CharField(max_length=10, default="pending")
    amount_captured = models.BigIntegerField(default=0)
    amount_refunded = models.BigIntegerField(default=0)
    provider_reference = models.CharField(max_length=255, blank=True)
    card = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    captured_at = models.DateTimeField(null=True)


class Call(models.Model):
    payment = models.ForeignKey(Payment, models.PROTECT)
    provider_key = models.UUIDField(default=uuid.uuid4)
    request = models.JSONField()
    status = models.CharField(max_length=10, default="pending")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class Attempt(Call):
    provider = models.CharField(max_length=30)
    provider_reference = models.CharField(max_length=255, blank=True, db_index=True)


class Operation(Call):
    attempt = models.ForeignKey(Attempt, models.PROTECT)
    kind = models.CharField(max_length=8)
    amount = models.BigIntegerField()


class Exchange(models.Model):
    payment = models.ForeignKey(Payment, models.PROTECT)
    request = models.JSONField()
    status = models.PositiveSmallIntegerField()
    response_headers = models.JSONField()
    response_body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class Event(models.Model):
    payment = models.ForeignKey(Payment, models.PROTECT)
    type = models.CharField(max_length=30)
    body = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)


class Mark(models.Model):
    """The least that can be committed."""
