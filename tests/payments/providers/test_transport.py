import gzip
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from payments.providers.facts import NeverLeft, Unknown
from payments.providers.transport import Transport

SHORT = 0.3
KEY = "credential-1234"


def reply(body=b'{"ok":true}', status=b"200 OK", headers=b""):
    return b"HTTP/1.1 %b\r\n%bContent-Length: %d\r\n\r\n%b" % (status, headers, len(body), body)


class Peer:
    """A loopback server that meets each request with the next act: bytes, or a function."""

    def __init__(self, acts, tls):
        self.acts, self.tls = list(acts), tls
        self.requests, self.connections = [], 0
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while connection := self.listener.accept()[0]:
                self.connections += 1
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(connection)
            if self.tls:
                connection = stack.enter_context(self.tls.wrap_socket(connection, server_side=True))
            while request := connection.recv(65536):
                self.requests.append(request)
                act = self.acts.pop(0)
                connection.sendall(act) if isinstance(act, bytes) else act(connection)

    def close(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@pytest.fixture
def peer(monkeypatch):
    for name in ("HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    with ExitStack() as stack:

        def start(*acts, tls=None):
            started = Peer(acts, tls)
            stack.callback(started.close)
            return started

        yield start


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem "
        "-subj /CN=peer -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def tls(certificate, monkeypatch):
    """A server's context, which transports made from now on trust."""
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate / "cert.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
    return context


def transport(base, seconds=5, **options):
    credentials = {"Authorization": f"Bearer {KEY}"}
    return Transport(base, credentials=credentials, timeout=timedelta(seconds=seconds), **options)


def get(client):
    return client.call("GET", f"{client.base}/x")


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def drip(start):
    def act(connection):
        connection.sendall(start)
        for _ in range(200):
            connection.sendall(b"a")
            time.sleep(SHORT / 5)

    return act


@contextmanager
def within_twice_the_timeout():
    started = time.monotonic()
    yield
    assert time.monotonic() - started < 2 * SHORT + 0.5  # The half second is for a busy machine.


@pytest.mark.parametrize("secure", [False, True])
def test_a_connection_is_kept_and_cookies_are_not(peer, tls, secure):
    server = peer(reply(headers=b"Set-Cookie: a=b\r\n"), reply(), tls=tls if secure else None)
    client = transport(server.url)
    assert [get(client).json.raw for _ in range(2)] == [{"ok": True}] * 2
    assert server.connections == 1
    assert b"cookie" not in server.requests[1].lower()


def test_130_threads_each_keep_a_connection(peer):
    together = threading.Barrier(130)

    def once_all_are_here(connection):
        together.wait(30)
        connection.sendall(reply())

    server = peer(*[once_all_are_here] * 260)
    client, statuses = transport(server.url, 30), []
    for _ in range(2):
        threads = [
            threading.Thread(target=lambda: statuses.append(get(client).status)) for _ in range(130)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (statuses, server.connections) == ([200] * 260, 130)


def test_a_refused_connection_never_left():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        exchange = get(transport(f"http://127.0.0.1:{unused.getsockname()[1]}", SHORT))
    assert isinstance(exchange.no_answer(), NeverLeft)


def test_a_name_that_does_not_resolve_never_left(peer, monkeypatch):
    def no_such_name(*args):
        raise socket.gaierror(socket.EAI_NONAME, "Name not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    fact = get(transport("http://localhost:1")).no_answer()
    assert isinstance(fact, NeverLeft)
    assert "Name not known" in fact.reason


def test_a_slow_resolver_cannot_outlast_the_timeout_or_send_afterwards(peer, monkeypatch):
    server, resolve, answer_now = peer(reply()), socket.getaddrinfo, threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a: answer_now.wait(10) and resolve(*a))
    with within_twice_the_timeout():
        assert isinstance(get(transport(server.url, SHORT)).no_answer(), NeverLeft)
    answer_now.set()
    time.sleep(0.1)
    assert server.requests == []


def test_an_untrusted_certificate_never_left(peer, tls, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    server = peer(reply(), tls=tls)
    assert isinstance(get(transport(server.url)).no_answer(), NeverLeft)
    assert server.requests == []


def test_a_trusted_certificate_for_another_name_never_left(peer, tls):
    server = peer(reply(), tls=tls)
    fact = get(transport(server.url.replace("127.0.0.1", "localhost"))).no_answer()
    assert isinstance(fact, NeverLeft)
    assert "mismatch" in fact.reason


def test_a_handshake_that_drips_never_left(peer):
    server = peer(drip(b"\x16\x03\x03\x10\x00"))
    client = transport(server.url.replace("http", "https"), SHORT)
    with within_twice_the_timeout():
        assert isinstance(get(client).no_answer(), NeverLeft)


def test_a_tls_error_after_sending_is_unknown(peer, tls):
    server = peer(lambda connection: socket.socket.send(connection, b"not a TLS record"), tls=tls)
    fact = get(transport(server.url)).no_answer()
    assert isinstance(fact, Unknown)
    assert "SSL" in fact.reason


def test_a_reset_is_unknown_and_is_not_retried_even_on_a_kept_connection(peer):
    server = peer(reply(), reset, reply())
    client = transport(server.url)
    get(client)
    assert isinstance(get(client).no_answer(), Unknown)
    assert len(server.requests) == 2


def test_a_failure_to_connect_does_not_colour_the_next_call(peer):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert get(transport(f"http://127.0.0.1:{unused.getsockname()[1]}", SHORT)).never_left
    assert not get(transport(peer(reset).url)).never_left


@pytest.mark.parametrize(
    "start",
    [b"", b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"],
    ids=["status", "header", "body"],
)
@pytest.mark.parametrize("secure", [False, True])
def test_a_reply_that_drips_ends_on_time(peer, tls, start, secure):
    server = peer(reply(), drip(start), tls=tls if secure else None)
    client = transport(server.url)
    get(client)  # So that a slow handshake on a busy machine is not what runs out of time.
    client.timeout = timedelta(seconds=SHORT)
    with within_twice_the_timeout():
        assert isinstance(get(client).no_answer(), Unknown)


def test_a_late_reply_is_never_taken_for_the_next_call_s(peer):
    def late(connection):
        time.sleep(SHORT * 1.5)
        connection.sendall(reply(b'{"call":1}'))

    client = transport(peer(late, reply(b'{"call":2}')).url, SHORT)
    assert get(client).error
    client.timeout = timedelta(seconds=5)
    assert get(client).json.raw == {"call": 2}


def test_whole_json_in_a_reply_that_was_cut_short_is_still_unknown(peer):
    def cut(connection):
        connection.sendall(reply(b'{"ok":true}     ')[:-5])
        connection.close()

    assert isinstance(get(transport(peer(cut).url)).no_answer(), Unknown)


@pytest.mark.parametrize(
    "act",
    [
        reply(b" " * 200_000),
        reply(gzip.compress(b" " * 20_000_000), headers=b"Content-Encoding: gzip\r\n"),
    ],
    ids=["plain", "compressed"],
)
def test_an_oversized_reply_is_unknown_and_is_not_kept(peer, act):
    exchange = get(transport(peer(act).url, largest_reply_bytes=100_000))
    assert exchange.no_answer() == Unknown(reason="The reply is over 100000 bytes")
    assert len(exchange.content) < 1000


def test_a_redirect_is_not_followed(peer):
    elsewhere = peer(reply())
    server = peer(reply(b"", b"307 Moved", b"Location: %b/x\r\n" % elsewhere.url.encode()))
    assert isinstance(get(transport(server.url)).no_answer(), Unknown)
    assert elsewhere.connections == 0


def test_credentials_go_to_the_configured_origin_only(peer):
    server, elsewhere = peer(reply()), peer(reply())
    client = transport(server.url)
    for url in (f"{elsewhere.url}/x", f"{server.url}@{elsewhere.url.removeprefix('http://')}/x"):
        assert client.call("GET", url).never_left
    assert (server.connections, elsewhere.connections) == (0, 0)


def test_the_https_proxy_is_used_and_its_refusal_never_left(peer, monkeypatch):
    proxy, server = peer(reply(b"", b"403 Forbidden")), peer()
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert get(transport(server.url.replace("http", "https"))).never_left
    assert proxy.requests[0].startswith(b"CONNECT 127.0.0.1:")
    assert KEY.encode() not in proxy.requests[0]
    assert server.connections == 0


def test_a_transcript_has_no_credentials_and_can_be_stored(peer):
    headers = b"Set-Cookie: a=b\r\nX-Echo: %b\r\nRequest-Id: req_1\r\n" % KEY.encode()
    client = transport(peer(reply(b"bad %b \x00\xff" % KEY.encode(), b"401 No", headers)).url)
    transcript = client.transcript(get(client))
    assert transcript.response_body == "bad [masked] \ufffd\ufffd"
    kept = [transcript.response_headers[name] for name in ("Set-Cookie", "X-Echo", "Request-Id")]
    assert kept == ["[masked]", "[masked]", "req_1"]


@pytest.mark.parametrize(
    "base",
    [
        "http://pay.invalid",
        "http://127.0.0.1.invalid",
        "pay.invalid",
        "https://a:b@pay.invalid",
        "",
    ],
)
def test_a_base_that_would_expose_credentials_is_refused(base):
    with pytest.raises(ImproperlyConfigured):
        transport(base)
