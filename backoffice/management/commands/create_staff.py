from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from backoffice import staff
from backoffice.models import Role


class Command(BaseCommand):
    help = "Give a person access to the back office. Their password is the last line printed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--role", required=True, choices=[name.lower() for name in Role.names])
        parser.add_argument("--email", default="", help="Where their daily digest goes.")

    def handle(self, *args: Any, username: str, role: str, email: str, **options: Any) -> None:
        try:
            login = staff.create(username, Role[role.upper()], email=email)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(f"{login.username} can sign in at {settings.PUBLIC_URL}/admin/")
        self.stdout.write("The first sign-in sets up an authenticator app.")
        self.stdout.write(f"Password:\n{login.password}")
