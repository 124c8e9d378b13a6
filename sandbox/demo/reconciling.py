"""The demo's last act: the providers' reports against our books."""

import json
from collections.abc import Mapping
from contextlib import redirect_stdout
from io import StringIO

from django.core.management import CommandError, call_command
from django.utils import timezone
from rich.console import Console
from rich.table import Column, Table

from reconciliation.models import Mismatch
from sandbox.demo.playing import verdict
from sandbox.stack import StackError

# The references of the month's orders and of the scenes'.
OUR_ORDERS = ("web-", "demo-")


def fetch_and_reconcile() -> int:
    """Run the commands that an operator would, and say how many report rows matched."""
    with redirect_stdout(StringIO()) as output:
        try:
            call_command("fetch_reports", "--json", "--to", str(timezone.now().date()))
        except CommandError as error:
            raise StackError(f"The reports could not be fetched: {error}") from error
        call_command("reconcile", "--json")
    return int(json.loads(output.getvalue().splitlines()[-1])["matched"])


def check_planted(planted: Mapping[str, str], console: Console) -> bool:
    """Whether reconciliation has found what was planted, and nothing else about our orders."""
    matched = fetch_and_reconcile()
    console.print("Reconciliation", style="bold")
    console.print(
        f"In the providers' reports for a made-up month and these checkouts, {matched} rows match "
        f"our books. The month has {len(planted)} planted mismatches."
    )
    console.rule(style="dim")
    found = list(Mismatch.objects.select_related("payment", "row").order_by("pk"))
    table = Table.grid(Column(width=4), Column(width=21), Column(), padding=(0, 2, 0, 0))
    good = True
    for kind, order in planted.items():
        match = next((each for each in found if (each.kind, _order(each)) == (kind, order)), None)
        if match:
            found.remove(match)
        table.add_row(verdict(bool(match)), f"{kind}\n{order}", _describe(match))
        table.add_row()
        good &= bool(match)
    others = [each for each in found if each.is_open]
    for each in (strays := [each for each in others if _order(each).startswith(OUR_ORDERS)]):
        table.add_row(verdict(False), f"{each.kind}\n{_order(each)}", f"Not planted. {each}")
    console.print(table)
    if count := len(others) - len(strays):
        console.print(f"Also open, but about none of the demo's orders: {count}.")
    return good and not strays


def _order(mismatch: Mismatch) -> str:
    if mismatch.payment:
        return mismatch.payment.reference
    return mismatch.row.order_reference if mismatch.row else ""


def _describe(mismatch: Mismatch | None) -> str:
    if mismatch is None:
        return "Planted, but not found."
    return f"{mismatch}" if mismatch.is_open else f"{mismatch} (Since closed.)"
