from itertools import count

import pytest

from tests.reconciliation.books import DAY, FULL_LAYOUT, NOON, Books, as_csv, command


@pytest.fixture
def books(transactional_db, provider):
    return Books(provider)


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a new file."""
    names = count()

    def save(content):
        path = tmp_path / f"report-{next(names)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def report(provider, saved):
    """Imports lines. With `days`, the file is said to hold that many from NOON's on."""

    def import_lines(lines, layout=None, days=0):
        path = saved(as_csv(layout or FULL_LAYOUT[provider], lines))
        period = ("--from", NOON.date(), "--to", NOON.date() + DAY * (days - 1)) if days else ()
        return command("import_report", provider, path, *period)

    return import_lines
