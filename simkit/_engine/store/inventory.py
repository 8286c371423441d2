"""Compares what a study wants with what its journal holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from simkit._engine.plan.plan import Plan
from simkit._engine.plan.versions import what_changed
from simkit._engine.plan.work import Series, Work
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._spec.record import Status


def _gaps(blocks: Sequence[StoredPiece], count: int) -> Iterator[tuple[int, int]]:
    reached = 0
    for start, stop in sorted((block.start, block.stop) for block in blocks):
        if reached < min(start, count):
            yield reached, min(start, count)
        reached = max(reached, stop)
    if reached < count:
        yield reached, count


def statuses(journal: Journal, blocks: Sequence[StoredPiece], count: int) -> np.ndarray:
    """Return the status of a series' first `count` replicates."""
    status = np.full(count, Status.PENDING, dtype=np.int8)
    for piece in journal.pieces([block for block in blocks if block.start < count]):
        status[piece.start : piece.stop] = piece.status[: count - piece.start]
    return status


def runs_of(flags: np.ndarray) -> list[tuple[int, int]]:
    """Return the start and stop of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


class Inventory:
    """The blocks of each wanted series, by the series' number."""

    def __init__(self, plan: Plan, journal: Journal, ids: Sequence[int]) -> None:
        self._plan, self._journal = plan, journal
        self._everything = journal.blocks()
        self.blocks = [self._everything.get(id_, []) for id_ in ids]

    @property
    def empty(self) -> bool:
        """Whether the journal has no results at all, wanted or not."""
        return not self._everything

    def missing(self, counts: Sequence[int]) -> list[Work]:
        """Return the work that takes each data cell to its count."""
        return self.works(
            (number, gap)
            for number, (wanted, blocks) in enumerate(
                zip(self._plan.wanted, self.blocks, strict=True)
            )
            for gap in _gaps(blocks, counts[wanted.data_cell])
        )

    def failed(self, numbers: Iterable[int], counts: Sequence[int], *kinds: Status) -> list[Work]:
        """Return the work that repeats some series' failures of some kinds."""
        spans = []
        for number in numbers:
            blocks = self.blocks[number]
            if any(block.completed < block.stop - block.start for block in blocks):
                count = counts[self._plan.wanted[number].data_cell]
                failed = np.isin(statuses(self._journal, blocks, count), kinds)
                spans += [(number, span) for span in runs_of(failed)]
        return self.works(spans)

    def works(self, spans: Iterable[tuple[int, tuple[int, int]]]) -> list[Work]:
        """Cut spans at each other's ends, so that series share their data wherever they can."""
        by_cell: dict[int, dict[tuple[int, int], list[Series]]] = {}
        for number, span in spans:
            wanted = self._plan.wanted[number]
            by_cell.setdefault(wanted.data_cell, {}).setdefault(span, []).append(wanted.series)
        works = []
        for data, by_span in by_cell.items():
            edges = sorted({edge for span in by_span for edge in span})
            place = {edge: index for index, edge in enumerate(edges)}
            members: list[list[Series]] = [[] for _ in edges]
            for (start, stop), series in by_span.items():
                for index in range(place[start], place[stop]):
                    members[index] += series
            works += [
                Work(self._plan.data_cells[data], tuple(sorted(series)), edges[i], edges[i + 1])
                for i, series in enumerate(members)
                if series
            ]
        return works

    def reasons(self, works: Sequence[Work], set_aside: Mapping[int, str]) -> Counter[str]:
        """Return how many results are to be computed for each reason, given some series' own."""
        journal, plan = self._journal, self._plan
        earlier = {
            key: version for id_, key, version, _ in journal.series() if id_ in self._everything
        }
        explained: dict[tuple[str, str], str] = {}
        reasons: Counter[str] = Counter()
        for work in works:
            for series in work.series:
                _, _, key, version, _ = plan.wanted[series.number]
                if self.blocks[series.number]:
                    reason = "more replicates"
                elif series.number in set_aside:
                    reason = set_aside[series.number]
                elif key not in earlier:
                    reason = "new"
                else:
                    old = earlier[key]
                    if old != version.digest and (old, version.digest) not in explained:
                        explained[old, version.digest] = what_changed(
                            journal.parts_of(old), version.parts
                        )
                    reason = (
                        explained.get((old, version.digest)) or "stored results no longer reproduce"
                    )
                reasons[reason] += work.stop - work.start
        return reasons
