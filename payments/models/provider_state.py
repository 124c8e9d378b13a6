from django.db import models
from django.utils import timezone


class Pause(models.Model):
    """While this row exists, nothing new is started. What is open goes on resolving."""

    EVERYTHING = "all"

    # A provider's name, which stops new payments there, or "all", which stops every new request.
    scope = models.CharField(max_length=30, unique=True)
    reason = models.TextField()
    paused_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.scope


class ProviderState(models.Model):
    """What all our processes need to agree on about one provider."""

    provider = models.CharField(primary_key=True, max_length=30)
    # It keeps failing to answer: until then, payments with an alternative go there instead.
    avoid_until = models.DateTimeField(null=True)
    # The allowances for taking up payments, and for reads, are spent as far as these moments.
    polled_until = models.DateTimeField(null=True)
    read_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.provider
