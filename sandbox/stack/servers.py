"""The stack's own PostgreSQL and Redis."""

import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis

from sandbox.stack import account, programs
from sandbox.stack.databases import connect
from sandbox.stack.folders import write_private
from sandbox.stack.messages import StackError, say
from sandbox.stack.ports import LOOPBACK, is_listening
from sandbox.stack.processes import Process, alive
from sandbox.stack.tenancy import Tenancy

USER = "chargeonce"
LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
# fsync and synchronous_commit keep their defaults: tests and benchmarks commit as production does.
POSTGRES_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "timezone": "UTC",
    "max_connections": "300",
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "maintenance_work_mem": "256MB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
}
# A Redis on loopback that has not answered by then is paused or overwhelmed.
REDIS_TIMEOUT_SECONDS = 5


class Server(Process):
    url: str


class Postgres(Server):
    def __init__(self, tenancy: Tenancy, port: int, password: str) -> None:
        self.url = f"postgres://{USER}:{password}@{LOOPBACK}:{port}/postgres"
        self.programs = programs.postgres()
        self._port = port
        self._data = _reachable(tenancy.folder / "postgres", quietly=tenancy.throwaway) / "data"
        if not self._data.exists():
            self._create_cluster(password, durable=not tenancy.throwaway)
        settings = [f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()]
        super().__init__(
            [self.programs / "postgres", "-D", self._data, "-p", str(port), *settings],
            record=tenancy.record("postgres", shared=True),
            log=tenancy.log("postgres"),
            is_ready=self._answers,
            # Neither waits for clients to leave; SIGQUIT also skips the last checkpoint.
            stop_signal=signal.SIGQUIT if tenancy.throwaway else signal.SIGINT,
            **account.popen_options(),
        )

    def _create_cluster(self, password: str, *, durable: bool) -> None:
        draft = self._data.with_name("unfinished")
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--encoding=UTF8", f"--locale={LOCALE}", "--auth=scram-sha-256", f"-U{USER}"]
        if not durable:
            options.append("--no-sync")
        with tempfile.NamedTemporaryFile("w", dir=draft.parent) as password_file:
            print(password, file=password_file, flush=True)
            account.hand_over(Path(password_file.name))
            result = subprocess.run(
                [self.programs / "initdb", *options, "--pwfile", password_file.name, draft],
                capture_output=True,
                text=True,
                **account.popen_options(),
            )
        if result.returncode:
            raise StackError(f"PostgreSQL could not create {self._data}: {result.stderr.strip()}")
        draft.rename(self._data)

    def _launch(self) -> None:
        # In a container whose first process collects no orphans, a killed server keeps its id for
        # ever, and PostgreSQL would go on respecting its lock file.
        lock_file = self._data / "postmaster.pid"
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            if not alive(psutil.Process(int(lock_file.read_text().partition("\n")[0]))):
                lock_file.unlink()
        super()._launch()

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError):
            if is_listening(self._port):
                connect(self.url).close()
                return True
        return False


class Redis(Server):
    """Keeps nothing on disk, so a restart also empties it."""

    def __init__(self, tenancy: Tenancy, port: int, password: str) -> None:
        self.url = f"redis://:{password}@{LOOPBACK}:{port}/0"
        settings = tenancy.shared / "redis.conf"  # On a command line, `ps` would show the password.
        write_private(settings, f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\n')
        super().__init__(
            [programs.redis(), settings],
            record=tenancy.record("redis", shared=True),
            log=tenancy.log("redis"),
            is_ready=lambda: is_listening(port),
        )

    def flush(self) -> None:
        with redis.Redis.from_url(self.url, socket_timeout=REDIS_TIMEOUT_SECONDS) as client:
            client.flushall()


def _reachable(folder: Path, *, quietly: bool) -> Path:
    """Make `folder` for PostgreSQL's account: as a link to elsewhere, if it cannot get there."""
    if not folder.exists():
        folder.unlink(missing_ok=True)
        if account.can_reach(folder.parent):
            folder.mkdir(mode=0o700)
        else:
            folder.symlink_to(tempfile.mkdtemp(prefix="data-", dir=account.open_folder()))
            if not quietly:
                say(f"PostgreSQL cannot enter {folder.parent}; its data is in {folder.resolve()}")
    account.hand_over(folder)
    return folder.resolve()
