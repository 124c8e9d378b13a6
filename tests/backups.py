"""Dumps the test database, and points Django at a copy restored from a dump."""

import os
import subprocess
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection

from sandbox.stack import databases, programs


def dump():
    """As plain SQL that needs no psql to load."""
    url = databases.url_of(os.environ["DATABASE_URL"], connection.settings_dict["NAME"])
    command = [programs.postgres() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\n")
    return "\n".join(line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))


@contextmanager
def restored(sql):
    """Restore into an empty database and migrate it, as an operator would."""
    server, original = os.environ["DATABASE_URL"], connection.settings_dict["NAME"]
    name = f"{original}_restored"
    with databases.connect(server) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with databases.connect(databases.url_of(server, name)) as database:
                database.execute(sql)
            _switch_to(name)
            call_command("migrate", verbosity=0)
            yield
        finally:
            _switch_to(original)
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _switch_to(name):
    connection.close()
    connection.close_pool()
    connection.settings_dict["NAME"] = name
