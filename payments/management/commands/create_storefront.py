from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from payments import storefronts


class Command(BaseCommand):
    help = "Create a storefront. Its API key is the last line printed, and is not shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--webhook-url", default="", help="Where to deliver its events.")

    def handle(self, *args: Any, name: str, webhook_url: str, **options: Any) -> None:
        try:
            storefront, key = storefronts.create(name, webhook_url=webhook_url)
        except ValidationError as error:
            faults = (f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
            raise CommandError(" ".join(faults)) from error
        self.stdout.write(f"Created the storefront {storefront.name}.")
        self.stdout.write(f"Webhook signing secret: {storefront.webhook_secret}")
        self.stdout.write(f"API key:\n{key}")
