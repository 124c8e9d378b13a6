"""The Procfile as a deployment runs it: production settings, outside servers, a proxy in front."""

import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from sandbox.stack.ports import is_listening
from sandbox.stack.processes import wait_for
from tests.harness import at_once, charged, order

PUBLIC_URL = "https://pay.example.com"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def production(stack):
    return {
        "SANDBOX": "0",
        "PUBLIC_URL": PUBLIC_URL,
        "SECRET_KEY": secrets.token_urlsafe(50),
        "WEB_CONCURRENCY": "1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def test_honcho_serves_it_and_sigterm_finishes_calls_in_flight(stack, production, tmp_path):
    key = stack.manage("create_storefront", "shop", env=production).stdout.splitlines()[-1]
    stripe, log = stack.simulators["stripe"], tmp_path / "log"
    with log.open("w") as output:
        honcho = subprocess.Popen(
            ["honcho", "--env", os.devnull, "start"],
            cwd=ROOT,
            env=stack.env | production | dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), str(tmp_path)),
            stdout=output,
            stderr=output,
        )

    def get(path, **headers):
        headers = {"Host": "pay.example.com"} | headers
        return requests.get(stack.url + path, headers=headers, allow_redirects=False, timeout=60)

    def pay():
        headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": "k"}
        return requests.post(f"{stack.url}/v1/payments", json=order(), headers=headers, timeout=60)

    def terminate_mid_call():
        assert wait_for(stripe.holds, 30)
        honcho.send_signal(signal.SIGTERM)

    try:
        assert wait_for(lambda: is_listening(int(stack.env["PORT"])), 60), log.read_text()
        assert get("/admin/login/").headers["Location"] == f"{PUBLIC_URL}/admin/login/"
        login = get("/admin/login/", **{"X-Forwarded-Proto": "https"})
        assert "Secure" in login.headers["Set-Cookie"]
        assert "Strict-Transport-Security" in login.headers
        assert get("/static/backoffice/office.css", **{"X-Forwarded-Proto": "https"}).ok

        def healthy():
            return not stack.manage("doctor", env=production, check=False).returncode

        assert wait_for(healthy, 90), stack.manage("doctor", env=production, check=False).stdout
        assert not any(path.is_socket() for path in tmp_path.rglob("*"))
        stripe.script("authorize", "reply_slow", seconds=1)
        answer, _ = at_once(pay, terminate_mid_call)
        assert (answer.status_code, charged(stripe)) == (201, [10_000])
    finally:
        honcho.terminate()
        honcho.wait(30)
    assert key not in log.read_text()


def test_the_deployment_checks_are_clean_and_the_sandbox_is_not_loaded(stack, production):
    stack.manage("check", "--deploy", "--fail-level", "WARNING", env=production)
    script = (
        "import sys, config.wsgi, config.urls, config.celery as c;"
        "c.app.loader.import_default_modules();"
        "print([name for name in sys.modules if name.startswith('sandbox')])"
    )
    assert stack.manage("shell", "-v", "0", "-c", script, env=production).stdout == "[]\n"


def test_it_refuses_to_start_unfit(stack, production):
    def refusal(*command, **env):
        env = stack.env | production | env
        result = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, timeout=60)
        assert result.returncode
        return result.stderr.decode()

    web = "gunicorn", "-c", "python:config.gunicorn"
    worker = "celery", "-A", "config.celery", "worker"
    assert "SECRET_KEY" in refusal(*web, SECRET_KEY="")
    assert "PUBLIC_URL" in refusal(*web, PUBLIC_URL="http://pay.example.com")
    assert "SANDBOX" in refusal(*web, SANDBOX="1")
    assert "secret" in refusal(*web, STRIPE_WEBHOOK_SECRET="").lower()
    assert "one mode" in refusal(*worker, STRIPE_SECRET_KEY="sk_live_simulator")
