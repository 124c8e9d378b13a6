from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from backoffice import audit
from backoffice.staff import COMMAND_LINE
from deployment.management.commands.pause import add_scope
from payments import health
from payments.models import Pause


class Command(BaseCommand):
    help = "End a pause."

    def add_arguments(self, parser: CommandParser) -> None:
        add_scope(parser)

    def handle(self, *args: Any, scope: str, **options: Any) -> None:
        if health.resume(scope):
            audit.record(COMMAND_LINE, "Resume", detail=f"Resumed {scope}.")
        still = ", ".join(Pause.objects.values_list("scope", flat=True))
        self.stdout.write(f"Still paused: {still}." if still else "Nothing is paused.")
