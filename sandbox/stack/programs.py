"""Finds PostgreSQL, Redis and Chromium, and installs those that are missing."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from sandbox.stack import account
from sandbox.stack.folders import locked, programs_dir
from sandbox.stack.installers import CHROMIUM, POSTGRES, REDIS, Package, installers, instructions
from sandbox.stack.messages import StackError

OLDEST_POSTGRES = 15
# Where packages put programs that are not on PATH: Debian, Red Hat, Alpine, Homebrew, macOS.
POSTGRES_PLACES = (
    "usr/lib/postgresql/*/bin/initdb",
    "usr/pgsql-*/bin/initdb",
    "usr/libexec/postgresql*/initdb",
    "opt/homebrew/opt/postgresql*/bin/initdb",
    "usr/local/opt/postgresql*/bin/initdb",
    "Applications/Postgres.app/Contents/Versions/*/bin/initdb",
)
CHROMIUM_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def postgres() -> Path:
    """The folder that holds `postgres` and `initdb`."""
    home = programs_dir()
    home.mkdir(parents=True, exist_ok=True)
    if not account.can_reach(home):
        home = account.OPEN_FOLDER
    return _obtain(POSTGRES, _find_postgres, home)


def redis() -> Path:
    return _obtain(REDIS, _find_redis, programs_dir())


def chromium() -> Path:
    return _obtain(CHROMIUM, lambda _: next(_on_path(*CHROMIUM_NAMES), None), programs_dir())


def _obtain(package: Package, find: Callable[[Path], Path | None], home: Path) -> Path:
    prefix = home / package.name.lower()
    # Outlives an installation that failed or was interrupted, whose files must not be used.
    unfinished = prefix.with_suffix(".unfinished")
    if (found := find(prefix)) and not unfinished.exists():
        return found
    if home == account.OPEN_FOLDER:
        account.open_folder()
    home.mkdir(parents=True, exist_ok=True)
    with locked(home):
        remaining = installers(package, prefix)
        while True:
            if unfinished.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                unfinished.unlink()
            if found := find(prefix):
                return found
            if not remaining:
                raise StackError(instructions(package))
            unfinished.touch()
            if remaining.pop(0)():
                unfinished.unlink()


def _find_postgres(prefix: Path) -> Path | None:
    packaged = [path for place in POSTGRES_PLACES for path in Path("/").glob(place)]
    for initdb in [*_on_path("initdb"), *sorted(packaged, reverse=True), prefix / "bin/initdb"]:
        if initdb.exists() and _postgres_version(initdb.resolve().parent) >= OLDEST_POSTGRES:
            return initdb.resolve().parent
    return None


def _postgres_version(folder: Path) -> int:
    """0 if the folder has no server that PostgreSQL's account can run."""
    try:
        output = subprocess.check_output(
            [folder / "postgres", "--version"], text=True, **account.popen_options()
        )
    except (OSError, subprocess.CalledProcessError):
        return 0
    version = re.search(r"\(PostgreSQL\) (\d+)", output)
    return int(version[1]) if version else 0


def _find_redis(prefix: Path) -> Path | None:
    local = prefix / "bin" / "redis-server"
    if found := next(_on_path("redis-server", "valkey-server", str(local)), None):
        return found
    # Debian's redis-tools has the server under this name, and no service. The name picks the role.
    if checker := shutil.which("redis-check-rdb"):
        local.parent.mkdir(parents=True, exist_ok=True)
        draft = local.with_name(str(os.getpid()))
        draft.symlink_to(checker)
        return draft.replace(local)
    return None


def _on_path(*names: str) -> Iterator[Path]:
    return (Path(found).absolute() for name in names if (found := shutil.which(name)))
