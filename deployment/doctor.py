"""Checks a deployment from the inside. Each check says what is wrong, or nothing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from backoffice.models import Heartbeat
from config.celery import app
from payments import mode, providers
from payments.models import Pause, Payment
from payments.providers.reports import reports_of
from payments.providers.reports.protocol import FetchFailed, NotReady
from reconciliation import calendar

Check = Callable[[], str | None]


class Finding(NamedTuple):
    check: str
    fault: str | None


def examine() -> Iterator[Finding]:
    yield _run("settings", _settings)
    yield _run("redis", _redis)
    yield (database := _run("database", _database))
    if not database.fault:
        yield (migrations := _run("migrations", unapplied_migrations))
        if not migrations.fault:
            yield _run("live or test", mode.require_one_mode)
            yield _run("open payments", _stranded)
            yield _run("pauses", _pauses)
            for process in Heartbeat.Process.values:
                yield _run(process, partial(_heartbeat, process))
    for name in settings.PROVIDERS:
        yield _run(f"{name} credentials", partial(_credentials, name))
        yield _run(f"{name} reports", partial(_reports, name))


def _run(name: str, check: Check) -> Finding:
    try:
        return Finding(name, check())
    except (ImproperlyConfigured, DatabaseError) as error:
        return Finding(name, str(error))


def _settings() -> str | None:
    messages = checks.run_checks(include_deployment_checks=not settings.SANDBOX)
    faults = [f"{message.id}: {message.msg}" for message in messages if not message.is_silenced()]
    if not providers.configured():
        faults.append("No provider is set up.")
    return "\n".join(faults) or None


def _redis() -> str | None:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except Exception as error:  # A URL that Celery cannot use raises all sorts.
        return f"{type(error).__name__}: {error}"
    return None


def _database() -> str | None:
    with connection.cursor() as cursor:
        for setting in ("fsync", "synchronous_commit"):
            cursor.execute("SELECT current_setting(%s)", [setting])
            if cursor.fetchone() == ("off",):
                return f"{setting} is off: a crash could forget a charge that was already sent."
    return None


def unapplied_migrations() -> str | None:
    """A database that is ahead of the code, as in a rolling upgrade, has none."""
    executor = MigrationExecutor(connection)
    waiting = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return f"Migrations not applied: {len(waiting)}. Run `chargeonce migrate`." if waiting else None


def _stranded() -> str | None:
    due = Payment.objects.filter(due_at__isnull=False).exclude(due_provider__in=settings.PROVIDERS)
    names = sorted(set(due.values_list("due_provider", flat=True)))
    return f"Some wait for {', '.join(names)}, which is no longer set up." if names else None


def _pauses() -> str | None:
    pauses = [f"{p.scope} is paused by {p.paused_by}: {p.reason}" for p in Pause.objects.all()]
    return "\n".join(pauses) or None


def _heartbeat(process: str) -> str | None:
    beat = Heartbeat.objects.filter(process=process).first()
    if beat is None:
        return "It has never been heard from."
    silence = timezone.now() - beat.seen_at
    return None if beat.is_fresh else f"Silent for {silence.total_seconds():.0f} s."


def _credentials(name: str) -> str | None:
    return providers.named(name).check_credentials()


def _reports(name: str) -> str | None:
    """They can take another key, or a permission that payments do not."""
    reports = reports_of(name)
    if not reports.can_fetch:
        return None
    try:
        # A day that has not begun has nothing to download.
        list(reports.fetch_day(calendar.today(reports) + calendar.DAY).content)
    except NotReady:
        pass
    except FetchFailed as error:
        return str(error)
    return None
