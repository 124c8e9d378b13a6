"""Finds a known header in a file and reads the rows below it by column name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from payments.providers.reports.cells import BadCell, keyword
from payments.providers.reports.grid import Grid, grids
from payments.providers.reports.protocol import BadReport, Entry, UnknownLayout

# Room for a title and export details above the header.
HEADER_WITHIN_ROWS = 50
FOOTERS = {"total", "totals", "subtotal", "grandtotal", "sum"}

Cells = TypeVar("Cells", bound=tuple[str, ...])


@dataclass(frozen=True)
class Layout:
    name: str
    # For each field, the names that its column goes by, the best first.
    columns: Mapping[str, Sequence[str]]
    required: Sequence[str]
    # Fields whose column may repeat with another value. The first counts.
    may_differ: Sequence[str] = ()

    def locate(self, header: Sequence[str]) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            positions.setdefault(keyword(name), []).append(position)
        return {
            field: positions[keyword(name)]
            for field, names in self.columns.items()
            for name in reversed(names)
            if keyword(name) in positions
        }


class Table:
    def __init__(self, grid: Grid, layout: Layout, line: int, header: list[str]) -> None:
        self.grid = grid
        self.layout = layout
        self.header_line = line
        self.header = header
        self.positions = layout.locate(header)
        self.missing = [field for field in layout.required if field not in self.positions]

    def has(self, *fields: str) -> bool:
        return all(field in self.positions for field in fields)

    def heading(self, field: str) -> str:
        if self.has(field):
            return self.header[self.positions[field][0]].strip()
        return self.layout.columns[field][0]

    def column(self, field: str) -> Iterator[str]:
        position = self.positions[field][0]
        return (row[position].strip() for _, row in self.grid() if len(row) > position)

    def entries(self, cells: type[Cells], read: Callable[[int, Cells], Entry]) -> Iterator[Entry]:
        """`cells` is a named tuple of the layout's fields. An absent column reads as empty."""
        width = len(self.header)
        fields: Sequence[str] = cells._fields  # type: ignore[attr-defined]
        pick = itemgetter(*(self.positions.get(field, [-1])[0] for field in fields))
        repeated = {
            field: positions
            for field, positions in self.positions.items()
            if len(positions) > 1 and field not in self.layout.may_differ
        }
        for line, row in self.grid():
            if line <= self.header_line:
                continue
            try:
                if len(row) != width:
                    self._check_width(row)
                if repeated:
                    _merge_repeated(row, repeated)
                row.append("")
                yield read(line, tuple.__new__(cells, map(str.strip, pick(row))))
            except BadCell as error:
                if not self._is_decoration(row):
                    where = f", column {self.heading(error.field)!r}" if error.field else ""
                    raise BadReport(f"Line {line}{where}: {error}.") from error

    def _check_width(self, row: list[str]) -> None:
        width = len(self.header)
        counts = f"it has {len(row)} cells where the header has {width}"
        if any(map(str.strip, self.header[len(row) :])):
            raise BadCell("", f"{counts}; the file is cut off or damaged")
        if len(row) > width:
            raise BadCell("", f"{counts}; a cell that holds the separator needs quotes")

    def _is_decoration(self, row: list[str]) -> bool:
        """An empty row, a row of totals, or the header again where two files were joined."""
        words = [word for word in map(keyword, row) if word]
        return (
            not words
            or words[0] in FOOTERS
            or words == [word for word in map(keyword, self.header) if word]
        )


def _merge_repeated(row: list[str], repeated: Mapping[str, list[int]]) -> None:
    for field, positions in repeated.items():
        values = {row[position].strip() for position in positions} - {""}
        if len(values) > 1:
            raise BadCell(field, "the column is repeated, with different values")
        row[positions[0]] = "".join(values)


def find_table(path: Path, layouts: Sequence[Layout]) -> Table:
    nearest: Table | None = None
    for table in _candidates(path, layouts):
        if not table.missing:
            return table
        if nearest is None or len(table.positions) > len(nearest.positions):
            nearest = table
    if nearest is None or len(nearest.missing) * 2 >= len(nearest.layout.required):
        names = ", ".join(layout.name for layout in layouts)
        raise UnknownLayout(f"The file has no header of a report that we know ({names}).")
    missing = ", ".join(repr(nearest.heading(field)) for field in nearest.missing)
    raise UnknownLayout(
        f"Line {nearest.header_line}: this {nearest.layout.name} lacks the column {missing}."
    )


def _candidates(path: Path, layouts: Sequence[Layout]) -> Iterator[Table]:
    for grid in grids(path):
        try:
            for line, row in islice(grid(), HEADER_WITHIN_ROWS):
                yield from (Table(grid, layout, line, row) for layout in layouts)
        except UnknownLayout:
            raise
        except BadReport:
            continue  # Read with the wrong separator, any file can look damaged.
