import json
import time
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from sandbox.chaos.run import Outcome, run
from sandbox.chaos.summary import summary

HISTORIES_SHOWN = 10


class Command(BaseCommand):
    help = "Play orders through faults and crashes, then judge them by the providers' books."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--orders", type=int, default=200, help="In all, over all the runs. Default: 200.")
        add("--seed", type=int, default=1, help="Each further run takes the next. Default: 1.")
        add("--runs", type=int, default=1, help="Each has a new stack. Default: 1.")
        add("--pgbouncer", action="store_true", help="Reach PostgreSQL in transaction mode.")
        add("--keep", type=Path, metavar="FOLDER", help="Keep each run's database and logs here.")
        add("--json", action="store_true", help="Print the figures as one line of JSON.")

    def handle(self, *args: Any, orders: int, seed: int, runs: int, **options: Any) -> None:
        if not 1 <= runs <= orders:
            raise CommandError("--runs must be at least 1, and --orders at least as many.")
        keep = options["keep"]
        if keep and keep.exists() and any(keep.iterdir()):
            raise CommandError(f"{keep} is not empty, and a run must start with empty books.")
        began, outcomes = time.monotonic(), []
        for number in range(runs):
            outcome = run(
                orders=len(range(number, orders, runs)),
                seed=seed + number,
                pooled=options["pgbouncer"],
                keep=keep and keep / f"seed-{seed + number}",
            )
            self._show_violations(outcome)
            outcomes.append(outcome)
        figures = summary(outcomes, time.monotonic() - began)
        self.stdout.write(json.dumps(figures) if options["json"] else _table(figures))
        if failed := [str(outcome.seed) for outcome in outcomes if outcome.verdict.violations]:
            raise CommandError(f"A promise was broken. Seeds: {', '.join(failed)}.")

    def _show_violations(self, outcome: Outcome) -> None:
        for violation in outcome.verdict.violations[:HISTORIES_SHOWN]:
            self.stdout.write(f"Seed {outcome.seed}, {outcome.orders} orders: {violation}\n\n")


def _table(figures: dict[str, Any]) -> str:
    lines = []
    for name, value in figures.items():
        if isinstance(value, dict):
            value = ", ".join(f"{part} {count}" for part, count in value.items()) or "none"
        lines.append(f"{name.replace('_', ' '):<20}{value}")
    return "\n".join(lines)
