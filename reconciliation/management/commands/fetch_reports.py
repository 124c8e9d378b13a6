from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError

from payments.mode import require_one_mode
from reconciliation import calendar, fetching
from reconciliation.management.base import ReportCommand, amounts


class Command(ReportCommand):
    help = "Download and import the providers' reports, as the nightly run does."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_provider(parser)
        self.add_period(
            parser,
            first="Fetch every day from this one, even again. Default: whatever is due.",
            last="Default: yesterday. With today, what there is of today so far.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            require_one_mode()
        except ImproperlyConfigured as error:
            raise CommandError(str(error)) from None
        total, not_ready = fetching.Haul(), []
        if not (chosen := [reports for reports in self.chosen(options) if reports.can_fetch]):
            raise CommandError("There is no key to fetch reports with. See docs/reconciliation.md.")
        for reports in chosen:
            first, last = self.period(reports, options)
            last = min(last, calendar.today(reports))
            days = calendar.span(first, last) if first else fetching.days_due(reports, last)
            if options["last"] and not first and last not in days:
                days.append(last)
            with self.progress() as progress:
                track = partial(progress.track, description=reports.label)
                haul = fetching.fetch(reports, days, track)
            total.imported += haul.imported
            total.errors += haul.errors
            not_ready += [{"provider": reports.name, "day": day} for day in haul.not_ready]

        if options["json"]:
            self.print_json(
                {
                    "files": len(total.imported),
                    "lines": sum(report.lines for report in total.imported),
                    "new": sum(report.new for report in total.imported),
                    "not_ready": not_ready,
                    "errors": total.errors,
                }
            )
        else:
            self.print_table(
                ("File", "Rows", "New", "Captures"),
                [(r.name, r.lines, r.new, amounts(r.gross)) for r in total.imported],
            )
            self.print_notes(f"{r.name}: {n}" for r in total.imported if r.lines for n in r.notes)
            self.print_notes("Not ready: {provider}, {day}.".format(**late) for late in not_ready)
        if total.errors:
            raise CommandError(" ".join(total.errors))
