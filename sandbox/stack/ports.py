"""Ports on the loopback interface, the only one the local stack listens on."""

import itertools
import secrets
import socket

from sandbox.stack.messages import StackError

LOOPBACK = "127.0.0.1"
# Below the ports that kernels give to outgoing connections, one of which could otherwise take a
# server's port while it restarts.
PORTS = range(12_000, 32_000)

# A port looks free until its server has started, so no process offers the same one twice.
_offers = itertools.count(secrets.randbelow(len(PORTS)))


def free_port(preferred: int | None = None) -> int:
    if preferred and is_free(preferred):
        return preferred
    for _ in PORTS:
        if is_free(port := PORTS[next(_offers) % len(PORTS)]):
            return port
    raise StackError(f"No port from {PORTS[0]} to {PORTS[-1]} is free on {LOOPBACK}.")


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def http_url(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"
