from contextlib import suppress
from functools import partial

import pytest
from django.db import DatabaseError, connection

from reconciliation import mismatches
from reconciliation.models import Mismatch, ReportRow
from tests.harness import at_once
from tests.reconciliation.books import DAY, NOON, command, queue

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.parametrize("provider", ["stripe"]),
]
FOUND = ["amount_differs", "duplicate_charge", "missing_at_provider"]


@pytest.fixture
def lines(books):
    _, wrong, doubled, *rest = (books.charge(at=NOON + DAY * (n % 2)) for n in range(8))
    return [wrong.but(amount=1), doubled, doubled.again(), *rest]


def test_imports_and_runs_at_once_find_each_thing_once(report, lines):
    def run(rows):
        new = report(rows, days=4)["new"]
        command("reconcile")
        return new

    assert sum(at_once(*(partial(run, rows) for rows in (lines, lines, lines[::-1])))) == len(lines)
    assert (queue(), Mismatch.objects.count(), command("reconcile")["matched"]) == (FOUND, 3, 6)


def test_a_run_that_dies_at_any_statement_does_no_harm(report, lines):
    class Killed(BaseException):
        pass

    def die_after(statements):
        remaining = iter(range(statements))

        def execute(proceed, sql, *arguments):
            if next(remaining, None) is None:
                raise Killed
            return proceed(sql, *arguments)

        with suppress(Killed), connection.execute_wrapper(execute):
            report(lines, days=4)
            return command("reconcile")

    statements = 1
    while not (result := die_after(statements)):
        assert ReportRow.objects.count() in (0, len(lines))
        statements += 4
    assert statements > 20
    assert (queue(), Mismatch.objects.count(), result["matched"]) == (FOUND, 3, 6)


def test_of_two_people_at_once_one_resolves_it(report, lines):
    report(lines[:1])
    command("reconcile")
    pk = Mismatch.objects.get().pk

    def resolve(name):
        with suppress(mismatches.AlreadyClosed):
            return mismatches.resolve(
                pk, resolution="Refunded", by=name, reason="Asked."
            ).resolved_by

    winners = set(at_once(partial(resolve, "one"), partial(resolve, "other"))) - {None}
    assert winners == {Mismatch.objects.get().resolved_by}
    with pytest.raises(DatabaseError):
        Mismatch.objects.update(status="open")
