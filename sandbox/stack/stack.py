"""The local stack, for the demo, the chaos run, benchmarks and tests with real processes."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self, TypeVar

from config.cli import PROVIDER_KEYS
from sandbox.simulators import credentials
from sandbox.simulators.remote import Remote
from sandbox.simulators.simulator import PROVIDERS
from sandbox.stack import databases, environment
from sandbox.stack.folders import PROCFILE, locked, write_private
from sandbox.stack.messages import StackError, say
from sandbox.stack.plan import Plan
from sandbox.stack.ports import LOOPBACK, free_port, http_url, is_free, is_listening
from sandbox.stack.processes import Process, stop_all
from sandbox.stack.servers import Postgres, Redis
from sandbox.stack.tenancy import Tenancy

# -P keeps the working directory off the import path, where a stray config.py would hide ours.
PYTHON = (sys.executable, "-P", "-m")
# A healthy web server answers at once; one that has only bound its port is asked again.
HEALTH_SECONDS = 5

P = TypeVar("P", bound=Process)


class Web(Process):
    url: str


class Stack:
    """Entering gives PostgreSQL with a migrated database, Redis and the provider simulators.

    Web servers, workers and beats are started on request. Leaving ends them, and the rest too
    unless another Stack is still using `state_dir`.

    state_dir: where the data stays. Without one, it is thrown away on leaving.
    env:       settings for the application. A provider whose key is here is not simulated.
    port:      the first web server's, to which the simulators send their webhooks.
    seed:      the simulators'.
    cluster:   the URL of a running PostgreSQL to put a throwaway database on, which is quicker.
    """

    env: dict[str, str]
    url: str
    redis: Redis

    def __init__(
        self,
        state_dir: Path | str | None = None,
        *,
        env: Mapping[str, str] | None = None,
        port: int | None = None,
        seed: int | None = None,
        cluster: str | None = None,
        migrate: bool = True,
    ) -> None:
        self._folder = Path(state_dir).resolve() if state_dir else None
        self._settings = dict(env or {})
        environment.refuse_live_keys(self._settings)
        self._port = port
        self._seed = seed
        self._cluster = cluster
        self._migrate = self._run_migrations if migrate else None
        self._started: Counter[str] = Counter()
        self.simulators: dict[str, Remote] = {}
        self.simulator_processes: dict[str, Process] = {}
        self.processes: list[Process] = []

    def __enter__(self) -> Self:
        with ExitStack() as on_exit:
            # Unwound after the tenancy, so that the database outlasts the processes that use it.
            database = on_exit.enter_context(ExitStack())
            self._tenancy = Tenancy.begin(self._folder)
            on_exit.callback(self._tenancy.end)
            self.state_dir = self._tenancy.folder
            with locked(self.state_dir):
                self._start_servers(database)
            self._on_exit = on_exit.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._on_exit.close()

    @property
    def postgres(self) -> Postgres:
        if self._cluster:
            raise StackError("This stack shares its PostgreSQL. To stop one, use a plain Stack().")
        return self._postgres

    def refuse_if_served(self) -> None:
        if self._tenancy.someone_serves():
            raise StackError(
                f"{self.state_dir} is already being served at {self.url}. "
                "Stop that first, or set another STATE_DIR."
            )

    def serve(self) -> None:
        """Start one of each process in the Procfile."""
        self.refuse_if_served()
        web = self.start_web(wait=False)
        self.start_worker()
        self.start_beat()
        web.wait_until_ready()

    def start_web(
        self, *, port: int | None = None, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> Web:
        """The first serves `self.url`; each further one gets a port of its own."""
        port = port or (free_port() if self._started["web"] else self._plan.ports["web"])
        if not is_free(port):
            raise StackError(f"Port {port} is in use. Set PORT to another.")
        env = {**(env or {}), "PORT": str(port)}
        web = self._application(Web, "web", env, is_ready=partial(_is_healthy, port))
        web.url = http_url(port)
        web.start(wait=wait)
        return web

    def start_worker(self, *, env: Mapping[str, str] | None = None) -> Process:
        """Returns at once: work waits in the database until the worker is up."""
        worker = self._application(Process, "worker", env)
        worker.command = [*worker.command, "--hostname", f"{worker.name}@%h"]
        worker.start()
        return worker

    def start_beat(self, *, env: Mapping[str, str] | None = None) -> Process:
        beat = self._application(Process, "beat", env)
        beat.start()
        return beat

    def manage(
        self, *args: str | Path, env: Mapping[str, str] | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run a management command to its end, capturing its output."""
        result = subprocess.run(
            [*PYTHON, "config.cli", *args],
            env=self.env | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if check and result.returncode:
            raise StackError(f"{shlex.join(map(str, args))} failed:\n{result.stderr.strip()}")
        return result

    def _start_servers(self, database: ExitStack) -> None:
        plan = self._plan = self._agree_on_plan()
        self.url = http_url(plan.ports["web"])
        self.redis = Redis(self._tenancy, plan.ports["redis"], plan.password)
        self.redis.start(wait=False)
        self._share_provider_settings()
        simulated: dict[str, str] = {}
        for provider in PROVIDERS:
            if not self._settings.get(PROVIDER_KEYS[provider]):
                simulated |= self._start_simulator(provider)
        if not self._cluster:
            self._postgres = Postgres(self._tenancy, plan.ports["postgres"], plan.password)
            self._postgres.start()
        server_url = self._cluster or self._postgres.url
        own = environment.local(
            port=plan.ports["web"],
            secret_key=plan.secret_key,
            database_url=server_url,
            redis_url=self.redis.url,
        )
        self.env = own | {"STATE_DIR": str(self.state_dir)} | simulated | self._settings
        self.env["DATABASE_URL"] = (
            database.enter_context(databases.temporary(server_url, self._migrate))
            if self._cluster
            else databases.prepare(server_url, databases.MAIN, self._migrate)
        )
        for server in (self.redis, *self.simulator_processes.values()):
            server.wait_until_ready()

    def _agree_on_plan(self) -> Plan:
        plan = Plan.load(self.state_dir)
        record = partial(self._tenancy.record, shared=True)
        # With no other tenant there are no records; one that is there may be restarting a server.
        joining = record("redis").path.exists()
        if not joining:
            for name in ("web", "postgres", "redis", *PROVIDER_KEYS):
                plan.settle_port(name)
        if self._port and self._port != plan.ports["web"] and not self._tenancy.someone_serves():
            plan.ports["web"] = self._port
            stop_all(map(record, PROVIDER_KEYS))  # They send their webhooks to the old port.
        plan.save(self.state_dir)
        return plan

    def _share_provider_settings(self) -> None:
        """A command run beside a serving stack talks to the same providers as that stack."""
        path = self._tenancy.shared / "providers.json"
        if self._tenancy.someone_serves():
            self._settings = json.loads(path.read_text()) | self._settings
        else:
            prefixes = environment.PROVIDER_PREFIXES
            ours = {name: val for name, val in self._settings.items() if name.startswith(prefixes)}
            write_private(path, json.dumps(ours))

    def _start_simulator(self, provider: str) -> dict[str, str]:
        port = self._plan.ports[provider]
        options = ["--port", str(port), "--webhook-url", f"{self.url}/webhooks/{provider}"]
        if self._seed is not None:
            options += ["--seed", str(self._seed)]
        if not self._tenancy.throwaway:
            options += ["--state-file", str(self.state_dir / f"{provider}-books")]
        simulator = self.simulator_processes[provider] = Process(
            [*PYTHON, "sandbox.simulators", provider, *options],
            record=self._tenancy.record(provider, shared=True),
            log=self._tenancy.log(provider),
            is_ready=partial(is_listening, port),
            env=environment.inherited(),
        )
        simulator.start(wait=False)
        self.simulators[provider] = Remote(http_url(port))
        return credentials.environment(provider, http_url(port))

    def _run_migrations(self, database_url: str) -> None:
        if not self._tenancy.throwaway:
            say(f"Migrating the database in {self.state_dir}")
        self.manage("migrate", "--no-input", "--skip-checks", env={"DATABASE_URL": database_url})

    def _application(
        self,
        kind: type[P],
        role: str,
        env: Mapping[str, str] | None,
        is_ready: Callable[[], bool] = lambda: True,
    ) -> P:
        self._started[role] += 1
        name = f"{role}-{self._started[role]}"
        process = kind(
            [*PYTHON, *_procfile_command(role)],
            record=self._tenancy.record(name),
            log=self._tenancy.log(name),
            is_ready=is_ready,
            env=self.env | {"PYTHONUNBUFFERED": "1"} | dict(env or {}),
        )
        self.processes.append(process)
        return process


def _procfile_command(role: str) -> list[str]:
    lines = (line.partition(":") for line in PROCFILE.read_text().splitlines())
    return next(shlex.split(command) for name, _, command in lines if name == role)


def _is_healthy(port: int) -> bool:
    connection = HTTPConnection(LOOPBACK, port, timeout=HEALTH_SECONDS)
    with suppress(OSError, HTTPException), closing(connection):
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False
