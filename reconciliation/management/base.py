"""What the reconciliation commands share: their options and their way of printing."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from payments.money import Money
from payments.providers.reports import all_reports, reports_of
from payments.providers.reports.cells import YEARS
from payments.providers.reports.protocol import Reports
from reconciliation import calendar

_RELATIVE_DAYS = {"today": 0, "yesterday": 1}


def _day(text: object) -> str:
    """Left as text, because "today" depends on the provider's time zone."""
    try:
        if text in _RELATIVE_DAYS or date.fromisoformat(str(text)).year in YEARS:
            return str(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a day. Write 2026-01-31, yesterday or today.")


def day_named(reports: Reports, text: str | date) -> date:
    if isinstance(text, str) and text in _RELATIVE_DAYS:
        return calendar.today(reports) - calendar.DAY * _RELATIVE_DAYS[text]
    return date.fromisoformat(str(text))


def amounts(by_currency: Mapping[str, int]) -> str:
    return ", ".join(str(Money(amount, currency)) for currency, amount in by_currency.items())


class ReportCommand(BaseCommand):
    requires_system_checks: Any = []  # They load every URL and page, which nothing here needs.

    def add_period(self, parser: ArgumentParser, first: str, last: str) -> None:
        parser.add_argument("--from", dest="first", type=_day, metavar="DAY", help=first)
        parser.add_argument("--to", dest="last", type=_day, metavar="DAY", help=last)
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def add_provider(self, parser: ArgumentParser, name: str = "--provider") -> None:
        parser.add_argument(name, type=str.lower, choices=list(settings.PROVIDER_REPORTS))

    def chosen(self, options: Mapping[str, Any]) -> list[Reports]:
        return [reports_of(options["provider"])] if options["provider"] else all_reports()

    def period(self, reports: Reports, options: Mapping[str, Any]) -> tuple[date | None, date]:
        last = day_named(reports, options["last"] or "yesterday")
        first = day_named(reports, options["first"]) if options["first"] else None
        if first and not options["last"]:
            last = max(first, last)
        if first and first > last:
            raise CommandError(f"--from {first} is after --to {last}.")
        return first, last

    def progress(self) -> Progress:
        console = Console(stderr=True)
        return Progress(console=console, transient=True, disable=not console.is_terminal)

    def print_json(self, result: Mapping[str, Any]) -> None:
        self.stdout.write(json.dumps(result, default=str))

    def print_table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(*header, box=box.SIMPLE_HEAD)
        for column in table.columns:
            column.overflow = "fold"
        for row in rows:
            table.add_row(*(f"{c:,}" if isinstance(c, int) else _printable(str(c)) for c in row))
        console = Console(markup=False, emoji=False, highlight=False)
        with console.capture() as capture:
            console.print(table)
        self.stdout.write(capture.get())

    def print_notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.stdout.write(_printable(note))


def _printable(text: str) -> str:
    """A file's cells must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
