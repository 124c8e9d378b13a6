from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from payments import storefronts
from payments.management.arguments import storefront_named


class Command(BaseCommand):
    help = "Stop a storefront's API keys from working, at once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--last4", help="Only the key that ends in these four characters.")

    def handle(self, *args: Any, name: str, last4: str | None, **options: Any) -> None:
        keys = storefront_named(name).api_keys.all()
        count = storefronts.revoke_keys(keys if last4 is None else keys.filter(last4=last4))
        if not count:
            raise CommandError("There is no such working key.")
        self.stdout.write(f"Keys revoked: {count}. If none is left, rotate_key issues another.")
