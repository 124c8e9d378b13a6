"""A storefront's webhook endpoint, on a real socket."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from sandbox.stack.ports import LOOPBACK, http_url


class Post(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


class Listener(ThreadingHTTPServer):
    """Answers with `status` and `reply`, unless `behaviour` is "hang", "drip" or "flood"."""

    request_queue_size = 64

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"{http_url(self.server_port)}/hook"
        self.status, self.reply, self.behaviour = 200, b"thanks", "answer"
        self.posts = []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def event_ids(self):
        return [post.headers["webhook-id"] for post in self.posts]

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        with suppress(ConnectionError):
            getattr(self, self.server.behaviour)()

    def answer(self):
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.reply)

    def hang(self):
        self.server.released.wait()

    def drip(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Endless: ")
        while not self.server.released.is_set():
            self.wfile.write(b"a")
            time.sleep(0.01)

    def flood(self):
        self.answer()
        while not self.server.released.is_set():
            self.wfile.write(b"a" * 65536)

    def log_message(self, *args):
        pass
