"""Original files, kept in PostgreSQL so that processes need share no disk."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.db import connection

from payments.providers.reports.protocol import BadReport
from reconciliation import sql
from reconciliation.models import Report

MAX_FILE_MB = 1024
CHUNK_BYTES = 1024 * 1024


def check_size(size: int) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise BadReport(f"The file is over the limit of {MAX_FILE_MB} MB. Export a shorter period.")
    if not size:
        raise BadReport("The file is empty.")


@contextmanager
def on_disk(content: Iterable[bytes]) -> Iterator[Path]:
    """A temporary copy, since a file is read more than once."""
    with NamedTemporaryFile() as file:
        for chunk in content:
            if file.write(chunk):
                check_size(file.tell())
        check_size(file.tell())
        file.flush()
        yield Path(file.name)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def keep(report: Report, path: Path) -> None:
    # The default compression would take longer than the rest of an import.
    sql.run(
        "SELECT set_config(name, 'lz4', true) FROM pg_settings "
        "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
    )
    statement = "COPY reconciliation_reportchunk (report_id, content) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, cursor.copy(statement) as copy, path.open("rb") as file:
        copy.set_types(["int8", "bytea"])
        while chunk := file.read(CHUNK_BYTES):
            copy.write_row((report.pk, chunk))


def original(report: Report) -> Iterator[bytes]:
    """The file as it came, byte for byte."""
    for pk in report.chunks.order_by("pk").values_list("pk", flat=True):
        yield bytes(report.chunks.get(pk=pk).content)
