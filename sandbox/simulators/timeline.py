"""Things kept in time order: what has happened, and what is still to come."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

Action = Callable[[], object]
_created = attrgetter("created")


class Dated(Protocol):
    id: str
    created: float


T = TypeVar("T", bound=Dated)


class Chronicle(Generic[T]):
    """Records, oldest first, found by id or by period without a scan."""

    def __init__(self, records: Iterable[T] = ()) -> None:
        self.records: list[T] = sorted(records, key=_created)
        self.by_id = {record.id: record for record in self.records}

    def add(self, record: T) -> T:
        # Not an append, since the clock can be set back.
        insort(self.records, record, key=_created)
        self.by_id[record.id] = record
        return record

    def positions(self, start: float, end: float) -> range:
        """Where the records from `start` up to, but not including, `end` stand."""
        return range(
            bisect_left(self.records, start, key=_created),
            bisect_left(self.records, end, key=_created),
        )

    def between(self, start: float, end: float) -> list[T]:
        return [self.records[place] for place in self.positions(start, end)]

    def position(self, record: T) -> int:
        return self.records.index(record, bisect_left(self.records, record.created, key=_created))


class Agenda:
    """Actions that wait for their time. They are saved with the books, so none is a lambda."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Action]] = []
        self._added = 0

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, due: float, action: Action) -> None:
        self._added += 1
        heapq.heappush(self._heap, (due, self._added, action))

    def run(self, until: float) -> None:
        while self._heap and self._heap[0][0] <= until:
            heapq.heappop(self._heap)[2]()
