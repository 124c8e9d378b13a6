from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from payments import storefronts
from payments.management.arguments import storefront_named

LONGEST_OVERLAP_HOURS = 30 * 24


class Command(BaseCommand):
    help = "Give a storefront a new API key, printed as the last line, and let the old ones lapse."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--overlap-hours",
            type=float,
            default=24,
            help="How long the old keys go on working (default 24).",
        )

    def handle(self, *args: Any, name: str, overlap_hours: float, **options: Any) -> None:
        if not 0 <= overlap_hours <= LONGEST_OVERLAP_HOURS:
            raise CommandError(f"--overlap-hours must be from 0 to {LONGEST_OVERLAP_HOURS}.")
        key = storefronts.rotate_key(storefront_named(name), overlap=timedelta(hours=overlap_hours))
        self.stdout.write(f"Any old key stops working within {overlap_hours:g} hours.")
        self.stdout.write(f"API key:\n{key}")
