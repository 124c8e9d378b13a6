"""CSV downloads, streamed so that their size does not matter."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from backoffice.cells import Link
from payments.money import Money

# Where a cell could begin: a spreadsheet set to another separator also splits inside our quotes.
_FORMULA = re.compile(r'(^|[;,\t\r\n])(?=[ "]{0,255}[=+\-@\uff1d\uff0b\uff0d\uff20])')
_CHUNK_CHARACTERS = 64_000


def download(
    name: str, titles: Sequence[str], rows: Iterable[Iterable[object]]
) -> StreamingHttpResponse:
    response = StreamingHttpResponse(_chunks(titles, rows), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, f"{name}.csv") or ""
    return response


def _chunks(titles: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    buffer = io.StringIO()
    buffer.write("\N{BYTE ORDER MARK}")  # Without it, Excel misreads everything outside ASCII.
    writer = csv.writer(buffer)
    writer.writerow(titles)
    for row in rows:
        writer.writerow(map(_cell, row))
        if buffer.tell() > _CHUNK_CHARACTERS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case Link():
            return _cell(value.text)
        case Money():
            return f"{value.major:f}"
        case datetime():
            return f"{value.astimezone(UTC):%F %T}"
        case int():
            return str(value)
    return _FORMULA.sub(r"\1'", str(value))
