"""`chargeonce demo`, `chargeonce dev` and `chargeonce local COMMAND`."""

import argparse
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import django
from django.conf import settings
from django.db import connections

from config.cli import manage
from sandbox.demo import PROVIDER_TIMEOUT_SECONDS
from sandbox.stack import Stack, StackError, environment
from sandbox.stack.folders import state_dir
from sandbox.stack.messages import say
from sandbox.stack.ports import is_free

USUAL_PORT = 8000
# These need none of the state folder's servers; the chaos run starts a stack of its own.
SERVERLESS_COMMANDS = ("chaos", "help", "version", "--version")
# These are about the schema, so it is left as they find it.
MIGRATION_COMMANDS = ("makemigrations", "migrate", "showmigrations", "sqlmigrate")
WATCH_SECONDS = 1


def main(args: list[str]) -> int:
    signal.signal(signal.SIGINT, _unwind)
    signal.signal(signal.SIGTERM, _unwind)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it must stay ignored.
        signal.signal(signal.SIGHUP, _unwind)
    try:
        match args:
            case ["demo" | "dev" as name, *options]:
                command = demo if name == "demo" else dev
                parser = argparse.ArgumentParser(f"chargeonce {name}", description=command.__doc__)
                parser.parse_args(options)
                return command()
            case ["local", *rest] | [*rest]:
                local(rest)
    except (StackError, OSError) as error:
        say(f"chargeonce: {error}")
        return 1
    return 0


def demo() -> int:
    """Play checkouts with faults against simulated providers, and print what happened."""
    env = {"PROVIDER_TIMEOUT_SECONDS": str(PROVIDER_TIMEOUT_SECONDS)}
    with Stack(state_dir(), port=_port(), env=env) as stack, _django_on(stack):
        from sandbox.demo import commands

        return 0 if commands.demo(stack) else 1


def dev() -> int:
    """Serve ChargeOnce and simulated providers on the demo's data until interrupted."""
    with Stack(state_dir(), port=_port(), env=environment.provider_settings()) as stack:
        with _django_on(stack):
            from sandbox.demo import commands

            commands.dev(stack)
        while all(process.running for process in stack.processes):
            time.sleep(WATCH_SECONDS)
        raise next(each for each in stack.processes if not each.running).failure("has ended")


def local(args: list[str]) -> None:
    """Run a management command against the local stack."""
    if not args or args[0] in SERVERLESS_COMMANDS or {"-h", "--help"} & set(args):
        environment.adopt(environment.without_servers())
        manage(args)
        return
    providers = environment.provider_settings()
    migrate = args[0] not in MIGRATION_COMMANDS
    with Stack(state_dir(), port=_port(), env=providers, migrate=migrate) as stack:
        environment.adopt(stack.env)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # `shell` expects the usual.
        try:
            manage(args)
        except KeyboardInterrupt:
            _unwind(signal.SIGINT, None)
        finally:
            _close_database_pools()


@contextmanager
def _django_on(stack: Stack) -> Iterator[None]:
    """Load the application into this process, which saves starting one for each step."""
    # Its made-up history has faults on purpose, and need not wait for the disk.
    environment.adopt(stack.env | {"LOG_LEVEL": "ERROR", "PGOPTIONS": "-c synchronous_commit=off"})
    django.setup()
    try:
        yield
    finally:
        _close_database_pools()


def _port() -> int | None:
    if chosen := os.environ.get("PORT"):
        if not (chosen.isdecimal() and 0 < int(chosen) < 2**16):
            raise StackError(f"PORT must be a number from 1 to 65535, not {chosen!r}.")
        return int(chosen)
    # Stacks with folders of their own may start side by side, and must not race for one port.
    return USUAL_PORT if not os.environ.get("STATE_DIR") and is_free(USUAL_PORT) else None


def _close_database_pools() -> None:
    """Before PostgreSQL stops, or they would complain and try to reconnect."""
    if settings.configured:
        for connection in connections.all(initialized_only=True):
            connection.close()
            connection.close_pool()  # type: ignore[attr-defined]


def _unwind(number: int, frame: FrameType | None) -> None:
    """Leave through every `with` block, so that the servers are stopped in order."""
    raise SystemExit(128 + number)
