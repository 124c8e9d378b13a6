from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser

from backoffice import audit
from backoffice.staff import COMMAND_LINE
from payments import health
from payments.models import Pause


def add_scope(parser: CommandParser) -> None:
    scopes = [Pause.EVERYTHING, *settings.PROVIDERS]
    parser.add_argument("scope", nargs="?", choices=scopes, default=Pause.EVERYTHING)


class Command(BaseCommand):
    help = "Refuse all new requests, or new payments at one provider. Webhooks are still taken."

    def add_arguments(self, parser: CommandParser) -> None:
        add_scope(parser)
        parser.add_argument("--reason", required=True)

    def handle(self, *args: Any, scope: str, reason: str, **options: Any) -> None:
        health.pause(scope, reason=reason, actor=COMMAND_LINE)
        audit.record(COMMAND_LINE, "Pause", detail=f"Paused {scope}: {reason}")
        self.stdout.write(f"Paused {scope}. Every process knows within a second.")
