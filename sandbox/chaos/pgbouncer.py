"""PgBouncer in transaction mode, as a deployment on several hosts would run it."""

import os
import shutil
from functools import partial
from urllib.parse import urlsplit

from sandbox.stack import Process, Stack, StackError, account
from sandbox.stack.folders import write_private
from sandbox.stack.ports import LOOPBACK, free_port, is_listening
from sandbox.stack.processes import Record

# Far fewer than the processes' own pools add up to, so that connections really change hands.
SERVER_CONNECTIONS = 12
SETTINGS = """\
[databases]
* = host={host} port={server_port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
server_login_retry = 1
max_client_conn = 300
log_connections = 0
log_disconnections = 0
"""


def program() -> str:
    # Not installed on demand as the other servers are: Debian's package starts a service.
    found = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
    if not found:
        raise StackError("PgBouncer is needed. Install the package pgbouncer and try again.")
    return found


def put_in_front(stack: Stack) -> Process:
    """Every process that the stack starts from now on reaches PostgreSQL through it."""
    url, port = urlsplit(stack.env["DATABASE_URL"]), free_port()
    users, settings = stack.state_dir / "pgbouncer-users", stack.state_dir / "pgbouncer.ini"
    text = SETTINGS.format(
        host=LOOPBACK, server_port=url.port, port=port, users=users, size=SERVER_CONNECTIONS
    )
    for path, content in ((users, f'"{url.username}" "{url.password}"\n'), (settings, text)):
        write_private(path, content)
        account.hand_over(path)
    pgbouncer = Process(
        [program(), settings],
        # Recorded with the stack's own servers, so that it ends with them.
        record=Record(stack.state_dir / "run" / "shared" / "pgbouncer.pid"),
        log=stack.state_dir / "logs" / "pgbouncer.log",
        is_ready=partial(is_listening, port),
        **account.popen_options(),
    )
    pgbouncer.start()
    netloc = f"{url.netloc.rpartition(':')[0]}:{port}"
    stack.env["DATABASE_URL"] = url._replace(netloc=netloc).geturl()
    return pgbouncer
