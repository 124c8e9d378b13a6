from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from backoffice import staff


class Command(BaseCommand):
    help = "For a lost password or phone. The new password is the last line printed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        if not (user := User.objects.filter(username__iexact=username).first()):
            raise CommandError(f"Nobody is named {username!r}.")
        password = staff.reset(user)
        self.stdout.write("The next sign-in sets up a new authenticator app.")
        self.stdout.write(f"Password:\n{password}")
