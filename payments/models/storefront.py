from django.core.validators import URLValidator
from django.db import models
from django.utils import timezone


class Storefront(models.Model):
    name = models.CharField(max_length=100, unique=True)
    webhook_url = models.CharField(
        "webhook URL", max_length=1000, blank=True, validators=[URLValidator(["https", "http"])]
    )
    # Kept readable, because we sign with it.
    webhook_secret = models.CharField(max_length=100, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name


class ApiKey(models.Model):
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""

    storefront = models.ForeignKey(Storefront, models.PROTECT, related_name="api_keys")
    digest = models.CharField(max_length=64, unique=True)
    last4 = models.CharField(max_length=4)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"…{self.last4}"
