from contextlib import suppress
from textwrap import fill, indent
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from deployment import doctor
from payments import providers


class Command(BaseCommand):
    help = "Check settings, servers, credentials and heartbeats, and print the webhook set-up."
    requires_system_checks = []  # It reports them itself.

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        for check, fault in doctor.examine():
            faults += bool(fault)
            mark = self.style.ERROR("FAIL") if fault else self.style.SUCCESS("ok  ")
            self.stdout.write(f"{mark}  {check}")
            if fault:
                self.stdout.write(indent(fault, " " * 6))
        with suppress(ImproperlyConfigured):  # Reported above.
            for name, provider in providers.configured().items():
                self.stdout.write(f"\nSend these {name} events to")
                self.stdout.write(f"{settings.PUBLIC_URL}/webhooks/{name}")
                self.stdout.write(indent(fill(", ".join(provider.webhook_events), 76), "  "))
        if faults:
            raise CommandError(f"Checks that failed: {faults}.")
