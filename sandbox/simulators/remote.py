"""The control API's client. It has the same methods as a Simulator in memory."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import orjson
import requests

from sandbox.simulators.simulator import Simulator
from sandbox.simulators.wire import Delivery, SimulatorError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# The slowest command lists the books of a long run on a busy machine.
TIMEOUT_SECONDS = 120
COMMANDS = {"take_webhooks"}


def _command(
    method: Callable[Concatenate[Simulator, Arguments], Result],
) -> Callable[Concatenate["Remote", Arguments], Result]:
    """Offer a Simulator's method at `POST /_sim/<its name>`."""
    COMMANDS.add(method.__name__)
    signature = inspect.signature(method)

    @wraps(method)
    def send(remote: "Remote", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        arguments = signature.bind(remote, *args, **kwargs).arguments
        del arguments["self"]
        result: Result = remote._post(method.__name__, arguments)
        return result

    return send


class Remote:
    def __init__(self, base_url: str) -> None:
        self.url = base_url.rstrip("/")

    def _post(self, command: str, arguments: dict[str, Any]) -> Any:
        # A session of its own lets threads share a Remote, and lets it outlive a restart.
        with requests.Session() as session:
            session.trust_env = False
            response = session.post(
                f"{self.url}/_sim/{command}", json=arguments, timeout=TIMEOUT_SECONDS
            )
        if response.status_code == 400:
            raise SimulatorError(response.json()["error"])
        response.raise_for_status()
        return orjson.loads(response.content)

    def take_webhooks(self) -> list[Delivery]:
        return [(body.encode(), headers) for body, headers in self._post("take_webhooks", {})]

    reset = _command(Simulator.reset)
    books = _command(Simulator.books)
    charges = _command(Simulator.charges)
    holds = _command(Simulator.holds)
    requests = _command(Simulator.requests)
    stats = _command(Simulator.stats)
    script = _command(Simulator.script)
    set_chaos = _command(Simulator.set_chaos)
    release = _command(Simulator.release)
    heal = _command(Simulator.heal)
    set_latency = _command(Simulator.set_latency)
    set_clock_offset = _command(Simulator.set_clock_offset)
    prune_keys = _command(Simulator.prune_keys)
    set_webhook_url = _command(Simulator.set_webhook_url)
    set_webhook_mode = _command(Simulator.set_webhook_mode)
    subscribe = _command(Simulator.subscribe)
    forge_webhook = _command(Simulator.forge_webhook)
    plant_charge = _command(Simulator.plant_charge)
    dashboard_capture = _command(Simulator.dashboard_capture)
    dashboard_cancel = _command(Simulator.dashboard_cancel)
    dashboard_refund = _command(Simulator.dashboard_refund)
    approve_late = _command(Simulator.approve_late)
    authenticate = _command(Simulator.authenticate)
    expire_hold = _command(Simulator.expire_hold)
    fail_capture = _command(Simulator.fail_capture)
    retry_capture = _command(Simulator.retry_capture)
    fail_refund = _command(Simulator.fail_refund)
    retry_refund = _command(Simulator.retry_refund)
    open_dispute = _command(Simulator.open_dispute)
    close_dispute = _command(Simulator.close_dispute)
    settle_in = _command(Simulator.settle_in)
    delay_report_rows = _command(Simulator.delay_report_rows)
    tamper = _command(Simulator.tamper)
    adjust_balance = _command(Simulator.adjust_balance)
    pay_out = _command(Simulator.pay_out)
    publish_today = _command(Simulator.publish_today)
