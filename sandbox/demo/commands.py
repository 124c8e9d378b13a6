"""The demo and the development server, on a stack whose settings this process has loaded."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from backoffice.staff import sandbox_logins
from config.cli import PROVIDER_KEYS
from sandbox.demo import history, keys, reconciling
from sandbox.demo.playing import play_scenes
from sandbox.shop import views
from sandbox.stack import Stack
from sandbox.stack.folders import locked
from sandbox.stack.messages import say

WIDTH = 80


def demo(stack: Stack) -> bool:
    """Whether everything came out as it must."""
    with _before_serving(stack):
        record = history.seed(stack)
        record.runs += 1
        record.save()
        api_key = keys.kept_in(stack.state_dir / "demo-key", "Demo scenes")

    console = Console(width=WIDTH, markup=False, highlight=False)
    console.print("ChargeOnce: checkouts that go wrong", style="bold")
    console.print(
        "The web server, worker, beat, PostgreSQL and Redis are real. Stripe and Adyen are "
        "simulated: local servers with their own books. No money moves.\n"
    )
    good = play_scenes(stack, api_key, run=record.runs, console=console)
    stack.simulators["adyen"].publish_today()
    good &= reconciling.check_planted(record.planted, console)
    if good:
        console.print("The books agree, but for what was planted.", style="bold green")
        console.print("To look around, run bin/dev (from a wheel: chargeonce dev).")
    else:
        console.print("The demo failed.", style="bold red")
        console.print(f"Logs: {stack.state_dir / 'logs'}", soft_wrap=True)
    return good


def dev(stack: Stack) -> None:
    """Start serving, and say where."""
    with _before_serving(stack):
        if stack.simulators.keys() != PROVIDER_KEYS.keys():
            say("A provider has a real test account, so no history is made up.")
        elif not history.Record.load(stack.state_dir).complete:
            history.seed(stack)
            reconciling.fetch_and_reconcile()
        keys.kept_in(stack.state_dir / views.KEY_FILE, "Demo shop")
        key_file = stack.state_dir / "api-key"
        api_key = keys.kept_in(key_file, "My shop")
        logins = sandbox_logins()

    rows = [
        ("Shop", f"{stack.url}/shop/"),
        ("Admin", f"{stack.url}/admin/"),
        *(("Login", f"{login.username} / {login.password}") for login in logins),
        ("API docs", f"{stack.url}/docs"),
        ("API key", api_key),
        ("Key in a shell", f"$(cat {shlex.quote(str(key_file))})"),
        *((f"{name.title()} simulator", each.url) for name, each in stack.simulators.items()),
        ("Logs", str(stack.state_dir / "logs")),
    ]
    print(*(f"{label:<18}{value}" for label, value in rows), sep="\n", flush=True)
    say("Serving until you press Ctrl-C.")


@contextmanager
def _before_serving(stack: Stack) -> Iterator[None]:
    """Has the state folder to itself, since the history sets the simulators' clocks back."""
    with locked(stack.state_dir):
        stack.refuse_if_served()
        yield
        stack.serve()
