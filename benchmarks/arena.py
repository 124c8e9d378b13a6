"""One PostgreSQL and one provider stub, and the services that take turns on them."""

import fcntl
import subprocess
import sys
import venv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from benchmarks.measuring import CpuMeter, WrongResult
from config.cli import PROVIDER_KEYS
from sandbox.simulators import credentials
from sandbox.stack import Process, Stack, StackError, databases, environment
from sandbox.stack.folders import programs_dir
from sandbox.stack.messages import say
from sandbox.stack.plan import Plan
from sandbox.stack.ports import LOOPBACK, free_port, http_url, is_listening
from sandbox.stack.servers import Postgres
from sandbox.stack.tenancy import Tenancy

PEERS = Path(__file__).parent / "peers"
# Each side may hold this many database connections, over all its processes.
CONNECTIONS = 20
WEB_PROCESSES = 2
WORKER_CONNECTIONS = 2
# The rate limit stays in the path, but out of reach.
REQUESTS_PER_MINUTE = 10**9


@dataclass
class Service:
    """A running web application, frozen outside its turns so that it costs the others nothing."""

    port: int
    database_url: str
    api_key: str
    processes: Sequence[Process]
    postgres: Process

    def __post_init__(self) -> None:
        for process in self.processes:
            process.pause()

    @contextmanager
    def turn(self) -> Iterator[CpuMeter]:
        for process in self.processes:
            process.resume()
        try:
            yield CpuMeter(self.processes, self.postgres)
        except WrongResult as error:
            raise self.processes[0].failure(f"answered wrongly. {error}") from error
        finally:
            for process in self.processes:
                process.pause()

    def value(self, query: str, *params: object) -> Any:
        with databases.connect(self.database_url) as connection:
            return connection.execute(query, params).fetchall()[0][0]


class Arena:
    def __enter__(self) -> Self:
        with ExitStack() as on_exit:
            self._tenancy = Tenancy.begin(None)
            on_exit.callback(self._tenancy.end)
            self.folder = self._tenancy.folder
            self.stub_port = free_port()
            stub = [sys.executable, "-P", "-m", "benchmarks.stub", str(self.stub_port)]
            self.stub = self._start("stub", stub, self.stub_port, environment.inherited())
            self.postgres = Postgres(self._tenancy, free_port(), Plan().password)
            self.postgres.start()
            self.stub.wait_until_ready()
            self._on_exit = on_exit.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._on_exit.close()

    def stack(self, env: Mapping[str, str] | None = None, **paces: str) -> Stack:
        """ChargeOnce's own database and Redis. `paces` gives a provider's prefix at the stub."""
        settings = {
            "WEB_CONCURRENCY": str(WEB_PROCESSES),
            "DATABASE_POOL_SIZE": str((CONNECTIONS - WORKER_CONNECTIONS) // WEB_PROCESSES),
            "REQUESTS_PER_MINUTE": str(REQUESTS_PER_MINUTE),
        }
        for provider in PROVIDER_KEYS:
            address = http_url(self.stub_port) + paces.get(provider, "")
            settings |= credentials.environment(provider, address)
        stack = Stack(env=settings | dict(env or {}), cluster=self.postgres.url)
        return self._on_exit.enter_context(stack)

    def chargeonce(self, stack: Stack) -> Service:
        """Web, worker and beat, as the Procfile starts them."""
        web = stack.start_web(wait=False)
        stack.start_worker(env={"DATABASE_POOL_SIZE": str(WORKER_CONNECTIONS)})
        stack.start_beat()
        api_key = stack.manage("create_storefront", "Shop").stdout.split()[-1]
        web.wait_until_ready()
        port, database_url = urlsplit(web.url).port or 0, stack.env["DATABASE_URL"]
        return Service(port, database_url, api_key, stack.processes, self.postgres)

    def peer(self, name: str, env: Mapping[str, str], *, stripe: str = "") -> "Peer":
        """A Django project from peers/, in a database of its own."""
        port, database_url = free_port(), databases.prepare(self.postgres.url, name, None)
        env = {
            "PYTHONPATH": str(PEERS),
            "DATABASE_URL": database_url,
            "DATABASE_POOL_SIZE": str(CONNECTIONS // WEB_PROCESSES),
            "WEB_CONCURRENCY": str(WEB_PROCESSES),
            "WEB_THREADS": _our_threads(),
            "STRIPE_API_BASE": http_url(self.stub_port) + stripe,
            **env,
        }
        api_key = _manage_peer(env, "prepare")
        gunicorn = ["-m", "gunicorn", "-c", str(PEERS / "server.py"), f"--bind={LOOPBACK}:{port}"]
        web = self._start(name, [peers_python(), "-P", *gunicorn], port, env)
        web.wait_until_ready()
        return Peer(port, database_url, api_key, [web], self.postgres, env)

    def _start(
        self, name: str, command: Sequence[str | Path], port: int, env: Mapping[str, str]
    ) -> Process:
        process = Process(
            command,
            record=self._tenancy.record(name),
            log=self._tenancy.log(name),
            is_ready=partial(is_listening, port),
            env=env,
        )
        process.start(wait=False)
        return process


@dataclass
class Peer(Service):
    env: Mapping[str, str]

    def manage(self, *args: str, given: str = "") -> str:
        return _manage_peer(self.env, *args, given=given)


@cache
def _our_threads() -> str:
    """Asked of another process, because the settings cannot be loaded without their environment."""
    command = [sys.executable, "-P", "-c", "from config import gunicorn; print(gunicorn.threads)"]
    return subprocess.check_output(command, env=environment.without_servers(), text=True).strip()


def _manage_peer(env: Mapping[str, str], *args: str, given: str = "") -> str:
    command = [str(peers_python()), "-P", "-m", "chores", *args]
    done = subprocess.run(command, env=env, input=given, capture_output=True, text=True)
    if done.returncode:
        raise StackError(f"The peer's {args[0]} failed:\n{done.stderr.strip()}")
    return done.stdout.strip()


def peers_python() -> Path:
    """Of the peers' own environment, which is installed on first use."""
    folder, wanted = programs_dir() / "peers", PEERS / "requirements.txt"
    python, installed = folder / "bin" / "python", folder / wanted.name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and installed.exists()) or (
            installed.read_bytes() != wanted.read_bytes()
        ):
            say(f"Installing the peers into {folder}")
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            pip = [str(python), "-I", "-m", "pip", "install", "-q", "--disable-pip-version-check"]
            if subprocess.call([*pip, "--requirement", str(wanted)], stdout=sys.stderr):
                raise StackError("The peers could not be installed; pip says why above.")
            installed.write_bytes(wanted.read_bytes())
    return python
