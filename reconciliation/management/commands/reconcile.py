from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Any

from django.db.models import Count, Q, Sum

from payments.money import Money
from payments.providers.reports.protocol import Reports
from reconciliation import coverage, mismatches
from reconciliation.management.base import ReportCommand
from reconciliation.models import Day, Mismatch, ReportRow
from reconciliation.reconciling import reconcile

_ASIDE = ("unverified", "before_go_live", "other_system", "other_account", "unknown_type")


class Command(ReportCommand):
    help = "Match our books against the reports that have been fetched or imported."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_provider(parser)
        self.add_period(
            parser,
            first="Go over every day from this one again. Default: the days that have news.",
            last="The last day. Today can be matched, but never counts as covered.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        counts: dict[str, Counter[str]] = {}
        uncovered: list[coverage.Coverage] = []
        in_scope = Q(provider="")
        for reports in self.chosen(options):
            first, last = self.period(reports, options)
            asked = options["first"] or options["last"]
            period = (first or date(1900, 1, 1), last) if asked else None
            self._run(reports, period)
            days = Day.objects.filter(
                provider=reports.name, date__range=period or (date.min, date.max)
            )
            counts[reports.label] = sum(
                map(Counter, days.values_list("counts", flat=True)), Counter()
            )
            uncovered += [day for day in coverage.of_days(reports, first, last) if not day.covered]
            within = Q(day=None) | Q(day__range=period) if period else Q()
            in_scope |= Q(provider=reports.name) & within

        queue = mismatches.open_mismatches().filter(in_scope).order_by("kind", "currency")
        groups = list(queue.values_list("kind", "currency").annotate(Count("pk"), Sum("amount")))
        if options["json"]:
            total = sum(counts.values(), Counter[str]())
            self.print_json(
                {
                    "matched": total["matched"],
                    "open": sum((Counter({kind: n}) for kind, _, n, _ in groups), Counter[str]()),
                    "uncovered_days": len(uncovered),
                    "uncovered": [{"provider": d.provider, "day": d.date} for d in uncovered],
                    **{finding: total[finding] for finding in _ASIDE},
                }
            )
        else:
            self._print(counts, groups, uncovered)

    def _run(self, reports: Reports, period: tuple[date, date] | None) -> None:
        with self.progress() as progress:

            def track(days: list[Day], step: str) -> Iterable[Day]:
                return progress.track(days, description=f"{reports.label}: {step}")

            reconcile(reports, period, track)

    def _print(
        self,
        counts: dict[str, Counter[str]],
        groups: list[tuple[str, str, int, int]],
        uncovered: list[coverage.Coverage],
    ) -> None:
        findings = ("matched", ReportRow.Finding.MISMATCH.value, *_ASIDE)
        self.print_table(
            ("Report rows", *counts),
            [
                (finding.replace("_", " ").capitalize(), *(c[finding] for c in counts.values()))
                for finding in findings
                if finding == "matched" or any(c[finding] for c in counts.values())
            ],
        )
        if groups:
            self.print_table(
                ("Open mismatches", "Count", "At stake"),
                [
                    (Mismatch(kind=kind).get_kind_display(), n, Money(amount, currency))
                    for kind, currency, n, amount in groups
                ],
            )
        else:
            self.print_notes(["No open mismatches."])
        if uncovered:
            self.print_notes([f"Days without a full report: {len(uncovered)}."])
        self.print_notes(alert.text for alert in coverage.alerts())
