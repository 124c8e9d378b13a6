"""Databases on a running PostgreSQL, created and migrated only when they need it."""

import hashlib
import secrets
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.sql import SQL, Identifier

from sandbox.stack.folders import SOURCE
from sandbox.stack.ports import LOOPBACK

MAIN = "chargeonce"
TEMPLATE = "chargeonce_template"
CONNECT_SECONDS = 10


def connect(url: str) -> psycopg.Connection[tuple[Any, ...]]:
    return psycopg.connect(
        url,
        autocommit=True,
        prepare_threshold=None,  # A prepared statement is lost behind PgBouncer.
        connect_timeout=CONNECT_SECONDS,
        # Spelled out, so that a PGHOSTADDR or PGSSLMODE meant for another server has no say.
        hostaddr=LOOPBACK,
        sslmode="disable",
    )


def url_of(server_url: str, name: str) -> str:
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def prepare(server_url: str, name: str, migrate: Callable[[str], object] | None) -> str:
    """Return the URL of database `name`, having called `migrate(url)` if it may be behind."""
    url = url_of(server_url, name)
    with connect(server_url) as server:
        server.execute("SELECT pg_advisory_lock(hashtext(%s))", [name])
        found = server.execute(
            "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s",
            [name],
        ).fetchone()
        if not found:
            server.execute(SQL("CREATE DATABASE {}").format(Identifier(name)))
        # Asking Django would add a second to every command, so the database remembers.
        schema = _schema_fingerprint() if migrate else None
        if found != (schema,):
            if migrate:
                migrate(url)
            server.execute(SQL("COMMENT ON DATABASE {} IS {}").format(Identifier(name), schema))
    return url


@contextmanager
def temporary(server_url: str, migrate: Callable[[str], object] | None) -> Iterator[str]:
    """A database of one's own, copied from a template so that only the first is migrated."""
    prepare(server_url, TEMPLATE, migrate)
    name = f"{MAIN}_{secrets.token_hex(4)}"
    with connect(server_url) as server:
        server.execute(
            SQL("CREATE DATABASE {} TEMPLATE {}").format(Identifier(name), Identifier(TEMPLATE))
        )
    try:
        yield url_of(server_url, name)
    finally:
        with connect(server_url) as server:
            server.execute(SQL("DROP DATABASE {} WITH (FORCE)").format(Identifier(name)))


def _schema_fingerprint() -> str:
    """Changes with our migrations and writers, the installed apps and any package's version."""
    digest = hashlib.sha256()
    others = [SOURCE / "config" / "settings.py", SOURCE / "payments" / "writers.py"]
    for path in [*others, *sorted(SOURCE.glob("*/migrations/*.py"))]:
        digest.update(path.read_bytes())
    for path in sorted(Path(sysconfig.get_path("purelib")).glob("*.dist-info")):
        digest.update(path.name.encode())
    return digest.hexdigest()
