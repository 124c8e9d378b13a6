"""A CSV or XLSX file as numbered rows of text, streamed."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import chardet

from payments.providers.reports.protocol import BadReport, UnknownLayout

SEPARATORS = ",;\t|"
# What spreadsheets save. A report has few accents, which many rarer encodings would fit as well.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932")
SAMPLE_BYTES = 64 * 1024
# No report has a line anywhere near this long, and a file without line ends must not fill memory.
MAX_LINE = 1024 * 1024
# A workbook's strings are held in memory while it is read.
MAX_UNPACKED_MB = 200
MAX_SHEETS = 10

Rows = Iterator[tuple[int, list[str]]]
Grid = Callable[[], Rows]


def grids(path: Path) -> list[Grid]:
    """Each way in which the file might hold a table: one per separator, or one per sheet."""
    with path.open("rb") as file:
        if file.read(4) == b"PK\x03\x04":
            return [partial(_sheet_rows, path, index) for index in range(MAX_SHEETS)]
    encoding = chardet.detect(_telling_sample(path), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise UnknownLayout("The file is neither CSV text nor an XLSX workbook.")
    return [partial(_csv_rows, path, encoding, separator) for separator in SEPARATORS]


def _telling_sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII. The whole file would not fit in memory."""
    with path.open("rb") as file:
        while block := file.read(SAMPLE_BYTES) + file.readline(MAX_LINE):
            if not block.isascii() or b"\0" in block:
                return block
    return b""


def _csv_rows(path: Path, encoding: str, separator: str) -> Rows:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        with path.open(encoding=encoding, errors="replace", newline="") as file:
            line = file.readline(MAX_LINE).lstrip("\ufeff")
            while line:
                yield line.replace("\0", "")
                line = file.readline(MAX_LINE)
        ended = True

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if ended:  # The reader looks past a row's last line only for a closing quote.
                raise BadReport(
                    f"Line {reader.line_num}: the file is cut off inside a quoted cell."
                )
            yield reader.line_num, row
    except csv.Error as error:
        raise BadReport(f"Line {reader.line_num}: {error}.") from error


def _sheet_rows(path: Path, index: int) -> Rows:
    from openpyxl import load_workbook  # Slow to import, and most processes never need it.

    try:
        with path.open("rb") as file:
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked > MAX_UNPACKED_MB * 2**20:
                raise UnknownLayout(
                    f"The workbook unpacks to over the limit of {MAX_UNPACKED_MB} MB. Use CSV."
                )
            book = load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets[index : index + 1]:
                sheet.reset_dimensions()  # Some programs write a size that hides rows.
                width = 0
                for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
                    row = [_as_text(value) for value in values]
                    while row and not row[-1]:  # A cell is saved for its formatting alone.
                        row.pop()
                    width = max(width, len(row))
                    yield number, row + [""] * (width - len(row))
    except UnknownLayout:
        raise
    except Exception as error:  # Damage surfaces as an error of zipfile, zlib, expat or openpyxl.
        raise UnknownLayout("The file is not an XLSX workbook, or is cut off.") from error


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Spreadsheets keep 15 digits. A longer number that ends in 0 has probably lost some, and
        # is left in exponent form so that nothing takes it for the reference it once was.
        return f"{value:.0f}" if abs(value) >= 1e15 and value % 10 else f"{value:.15g}"
    return str(value)
