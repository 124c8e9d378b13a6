from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from payments.providers.reports import reports_of
from payments.providers.reports.protocol import BadReport
from reconciliation.importing import import_file
from reconciliation.management.base import ReportCommand, amounts, day_named
from reconciliation.models import Report

NO_DAYS = (
    "Its rows will be matched, but a payment that it lacks will not be called missing. If it is "
    "unfiltered, import it again with --from and --to, the days that it was exported for."
)


class Command(ReportCommand):
    help = "Import a report that was downloaded from a provider, as CSV or XLSX."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_provider(parser, "provider")
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--time-zone", default="", help="Of times that the file does not label: Europe/Berlin."
        )
        self.add_period(
            parser,
            first="With --to: the days that the file holds in full, unfiltered. Only on such days "
            "can a payment be found missing at the provider.",
            last="The last of those days.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        reports, path = reports_of(options["provider"]), Path(options["file"])
        if not path.is_file():
            raise CommandError(f"There is no file at {path}.")
        draft = Report(
            provider=reports.name,
            name=path.name,
            uploaded_by="command line",
            time_zone=options["time_zone"],
            first_day=options["first"] and day_named(reports, options["first"]),
            last_day=options["last"] and day_named(reports, options["last"]),
        )
        try:
            with self.progress() as progress:
                task = progress.add_task("Reading", total=None)
                report = import_file(
                    reports, path, draft, lambda n: progress.update(task, description=f"Line {n:,}")
                )
        except (BadReport, PermissionError) as error:
            raise CommandError(f"Nothing was imported. {error}") from None

        notes = report.notes + ([NO_DAYS] if report.can_cover and not report.first_day else [])
        if options["json"]:
            self.print_notes(notes)
            self.print_json({"lines": report.lines, "new": report.new, "gross": report.gross})
            return
        self.print_table(
            ("Layout", "Rows", "New", "Captures"),
            [(report.layout, report.lines, report.new, amounts(report.gross) or "none")],
        )
        self.print_notes(notes)
