"""Connections that keep to one deadline for a whole call, and know when nothing was sent.

The timeouts of requests apply to each read, so a peer that drips a byte at a time never trips
them, and it raises the same exceptions for a failed handshake as for a failure after sending.
"""

import io
import socket
import threading
import time
from concurrent.futures import Future
from http.client import HTTPResponse
from typing import Any

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection


class _Call(threading.local):
    """The call that this thread is making."""

    deadline = 0.0
    failed_to_connect = False

    def begin(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.failed_to_connect = False

    def seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        return left


current_call = _Call()


class _DeadlineReader(io.RawIOBase):
    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._stream = sock.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._sock.settimeout(current_call.seconds_left())
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp.close()
        self.fp = io.BufferedReader(_DeadlineReader(sock))


def _close_unused(opened: Future[socket.socket]) -> None:
    if not opened.exception():
        opened.result().close()


class _Connection(HTTPConnection):
    response_class = _Response

    def connect(self) -> None:
        try:
            super().connect()
            # Past the deadline we count as no longer in flight, so nothing may go out.
            self.sock.settimeout(current_call.seconds_left())
        except Exception:
            current_call.failed_to_connect = True
            raise

    def _new_conn(self) -> socket.socket:
        # DNS takes no timeout and each address gets a whole one, so another thread does the wait.
        opened: Future[socket.socket] = Future()
        open_socket = super()._new_conn

        def run() -> None:
            try:
                opened.set_result(open_socket())
            except Exception as error:
                opened.set_exception(error)

        threading.Thread(target=run, name="provider-connect", daemon=True).start()
        try:
            return opened.result(current_call.seconds_left())
        except TimeoutError:
            opened.add_done_callback(_close_unused)
            raise


class _TLSConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _TLSPool(HTTPSConnectionPool):
    ConnectionCls = _TLSConnection


POOL_CLASSES = {"http": _Pool, "https": _TLSPool}
