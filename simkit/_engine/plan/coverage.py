"""Takes some works away from others."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Protocol

from simkit._engine.plan.work import Series, Work

_START = operator.attrgetter("start")


class Span(Protocol):
    """Consecutive replicates."""

    @property
    def start(self) -> int: ...

    @property
    def stop(self) -> int: ...


def gaps(spans: Iterable[Span], start: int, stop: int) -> Iterator[range]:
    """Yield the runs of replicates from `start` to `stop` that none of some spans covers."""
    reached = start
    for span in sorted(spans, key=_START):
        if reached < min(span.start, stop):
            yield range(reached, min(span.start, stop))
        reached = max(reached, span.stop)
    if reached < stop:
        yield range(reached, stop)


class Coverage:
    """The results that some works give, in each copy of the program. Tags make no difference."""

    def __init__(self, works: Iterable[Work]) -> None:
        self._works: dict[tuple[str, int], list[Work]] = {}
        for work in works:
            for series in work.series:
                self._works.setdefault((work.copy_name, series.number), []).append(work)

    def rest_of(self, works: Iterable[Work]) -> Iterator[Work]:
        """Yield the parts of other works that are not covered."""
        for work in works:
            series_by_gap: dict[range, list[Series]] = {}
            for series in work.series:
                covering = self._works.get((work.copy_name, series.number), [])
                for gap in gaps(covering, work.start, work.stop):
                    series_by_gap.setdefault(gap, []).append(series)
            for gap, alike in series_by_gap.items():
                yield work._replace(series=tuple(alike), start=gap.start, stop=gap.stop)

    def has_all_of(self, works: Iterable[Work]) -> bool:
        """Whether nothing of some other works is left."""
        return next(self.rest_of(works), None) is None
