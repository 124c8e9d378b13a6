"""Pages through a table at the same cost however large it is: no count and no offset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import Model, Q, QuerySet

M = TypeVar("M", bound=Model)

PAGE_ROWS = 50
# How many rows one page may read for filters that have no index: some 30 ms of work.
SCAN_ROWS = 20_000
EXPORT_BATCH_ROWS = 2_000
# A count stops here, since beyond it the exact number changes nobody's mind.
COUNT_LIMIT = 10_000


class Position(NamedTuple):
    key: Any
    pk: Any


class Page(NamedTuple):
    rows: list[Any]
    # Where the next page begins, if there is one.
    next: Position | None
    # The page is short because the scan ended, not because the matches did.
    cut_short: bool = False


@dataclass(frozen=True)
class Pager(Generic[M]):
    # Narrowed only in ways that an index can serve in the order of `key`.
    indexed: QuerySet[M]
    residual: Q
    key: str
    descending: bool = True

    def page(self, after: Position | None = None, *, size: int) -> Page:
        sign = "-" if self.descending else ""
        rows = self.indexed.order_by(sign + self.key, sign + "pk")
        if after:
            rows = rows.filter(self._between(after, later=True))
        horizon = None
        if self.residual:
            last = rows.values_list(self.key, "pk")[SCAN_ROWS - 1 : SCAN_ROWS]
            if horizon := next((Position(*values) for values in last), None):
                rows = rows.filter(self._between(horizon, later=False))
        found = list(rows.filter(self.residual)[: size + 1])
        if len(found) > size:
            edge = found[size - 1]
            return Page(found[:size], Position(getattr(edge, self.key), edge.pk))
        return Page(found, horizon, cut_short=horizon is not None)

    def __iter__(self) -> Iterator[M]:
        page = self.page(size=EXPORT_BATCH_ROWS)
        yield from page.rows
        while page.next:
            page = self.page(page.next, size=EXPORT_BATCH_ROWS)
            yield from page.rows

    def _between(self, edge: Position, *, later: bool) -> Q:
        """The rows after `edge`, or else those up to and including it."""
        way = "lt" if later == self.descending else "gt"
        tie = Q((f"pk__{way}" if later else f"pk__{way}e", edge.pk))
        beyond = Q((f"{self.key}__{way}", edge.key))
        # The first term adds nothing but a range that the index can use.
        return Q((f"{self.key}__{way}e", edge.key)) & (beyond | tie)


def capped_count(rows: QuerySet[Any]) -> int:
    return rows.order_by()[:COUNT_LIMIT].count()


def capped_text(number: int) -> str:
    return f"{number:,}{'+' if number >= COUNT_LIMIT else ''}"
