"""Who is using a state folder. Its servers run until the last of them has left.

    run/shared/*.pid     PostgreSQL, Redis and the simulators
    run/<tenant>/owner   the process that holds this tenancy
    run/<tenant>/*.pid   the web servers, workers and beats that it started

Whoever changes `run/` holds the state folder's lock.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from sandbox.stack.environment import inherited
from sandbox.stack.folders import PASSABLE, locked
from sandbox.stack.processes import Record, stop_all

# Waits for a line from the tenant. If its input ends instead, the tenant died without leaving.
WATCHDOG = 'read -r _ || exec "$@"'


class Tenancy:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.logs = folder / "logs"
        self.shared = folder / "run" / "shared"
        self._own = folder / "run" / name
        self._throwaway_mark = folder / "throwaway"
        self._watchdog: subprocess.Popen[bytes] | None = None

    @classmethod
    def begin(cls, folder: Path | None) -> Self:
        """Move into `folder`, or into a temporary one that goes when we leave."""
        tenancy = cls(folder or Path(tempfile.mkdtemp(prefix="chargeonce-")), secrets.token_hex(4))
        if folder is None:
            tenancy.folder.chmod(PASSABLE)
            tenancy._throwaway_mark.touch()
        tenancy._move_in()
        return tenancy

    @property
    def throwaway(self) -> bool:
        return self._throwaway_mark.exists()

    def record(self, name: str, *, shared: bool = False) -> Record:
        return Record((self.shared if shared else self._own) / f"{name}.pid")

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def someone_serves(self) -> bool:
        return any(Record(path).find() for path in self.shared.parent.glob("*/web*.pid"))

    def end(self) -> None:
        if self.folder.exists():
            with locked(self.folder):
                (self._own / "owner").unlink(missing_ok=True)
                self._clear_out()
            if self.throwaway:
                # PostgreSQL's folder may be a link to a place that its account can reach.
                shutil.rmtree((self.folder / "postgres").resolve(), ignore_errors=True)
                shutil.rmtree(self.folder)
        if self._watchdog:
            self._watchdog.communicate(b"\n")

    def _move_in(self) -> None:
        self.folder.mkdir(mode=PASSABLE, parents=True, exist_ok=True)
        with locked(self.folder):
            self._clear_out()
            for folder in (self.logs, self.shared.parent, self.shared, self._own):
                folder.mkdir(mode=0o700, exist_ok=True)
            Record(self._own / "owner").write(os.getpid())
        evict = [sys.executable, "-P", "-m", "sandbox.stack.evict", self.folder, self._own.name]
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG, "watchdog", *map(str, evict)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=inherited(),
            start_new_session=True,
        )

    def _clear_out(self) -> None:
        """End what departed tenants started, and the shared servers if nobody is left."""
        tenants = set(self.shared.parent.glob("*")) - {self.shared}
        departed = [tenant for tenant in tenants if not Record(tenant / "owner").find()]
        if len(departed) == len(tenants) and self.shared.exists():
            departed.append(self.shared)
        for folder in departed:
            records = [Record(path) for path in folder.glob("*.pid")]
            if self.throwaway and folder != self.shared:
                stop_all(records, timeout=0)  # Their work is about to be thrown away.
            else:
                stop_all(records)
            shutil.rmtree(folder)
