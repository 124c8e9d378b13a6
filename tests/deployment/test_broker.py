import os
import subprocess
import sys

import pytest
import redis
from django.conf import settings

from config.celery import app, drop_waiting_nudges
from deployment import doctor
from sandbox.stack import programs
from sandbox.stack.ports import LOOPBACK, free_port, is_listening
from sandbox.stack.processes import wait_for


def test_losing_redis_with_a_nudge_unacknowledged_does_not_crash_the_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # Kombu leaves the nudge in a file.
    with app.connection_for_read() as connection:
        queue = connection.SimpleQueue("unacknowledged")
        queue.put({})
        channel = queue.channel
        assert not channel.basic_get("unacknowledged").acknowledged

        # A worker that has lost Redis has dropped its connection by the time it comes to this.
        with monkeypatch.context() as lost:
            lost.setattr(channel.connection, "client", None)
            channel._disconnect_pools()
            channel.qos.restore_unacked_once()


def test_a_starting_worker_drops_our_nudges_and_not_another_applications_tasks():
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.lpush("celery", "the shop's task")
        app.send_task("payments.tasks.poll")
        assert client.llen("chargeonce")
        drop_waiting_nudges()
        assert (client.llen("chargeonce"), client.lpop("celery")) == (0, b"the shop's task")


@pytest.fixture
def own_redis(tmp_path_factory):
    """Listens on a Unix socket, and on TLS with a certificate that it has signed itself."""
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        f" -subj /CN=redis -addext subjectAltName=IP:{LOOPBACK}"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    options = (
        f"--bind {LOOPBACK} --port 0 --unixsocket socket --tls-port {port}"
        " --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
    )
    with subprocess.Popen([programs.redis(), *options.split()], cwd=folder) as server:
        try:
            assert wait_for(lambda: is_listening(port) and (folder / "socket").exists(), 30)
            yield folder, f"rediss://{LOOPBACK}:{port}/0"
        finally:
            server.kill()


def test_tls_to_redis_checks_the_certificate(own_redis):
    _, url = own_redis
    script = (
        "from config.celery import app; app.connection_for_write().ensure_connection(max_retries=0)"
    )
    env = os.environ | {"REDIS_URL": url}
    result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert "CERTIFICATE_VERIFY_FAILED" in result.stderr


def test_the_doctor_takes_the_urls_that_celery_takes(own_redis, monkeypatch):
    def fault(url):
        monkeypatch.setenv("CELERY_BROKER_URL", url)
        return next(fault for check, fault in doctor.examine() if check == "redis")

    folder, url = own_redis
    assert fault(f"redis+socket://{folder}/socket") is None
    assert fault(f"{url}?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={folder}/cert") is None
    assert "CERTIFICATE_VERIFY_FAILED" in fault(f"{url}?ssl_check_hostname=true")
    assert "No such transport" in fault(f"unix://{folder}/socket")
