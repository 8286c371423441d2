"""Compares what a study wants with what its journal holds."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.coverage import gaps
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.versions import what_changed
from simkit._engine.plan.work import DataCell, Piece, Series, Work
from simkit._engine.store.journal import Journal
from simkit._engine.store.rows import StoredPiece
from simkit._engine.store.times import timed_only
from simkit._spec.record import Status

Counts = Sequence[int]
"""The replicates that are wanted in each data cell, in the order of `Plan.data_cells`."""

# Why some results have to be computed, as the user is told.
NEW = "new"
NOT_REPRODUCED = "stored results no longer reproduce"
_MORE_REPLICATES = "more replicates"
_WITHOUT_TIMES = "stored without times"


def statuses(
    journal: Journal, stored_pieces: Iterable[StoredPiece], count: int
) -> NDArray[np.int8]:
    """Return the status of a series' first `count` replicates, given its pieces oldest first."""
    return statuses_in(journal.read(s for s in stored_pieces if s.start < count), count)


def statuses_in(pieces: Iterable[Piece], count: int) -> NDArray[np.int8]:
    """Return `statuses` from pieces that have been read."""
    status = np.full(count, Status.PENDING, dtype=np.int8)
    for piece in pieces:
        if piece.start < count:
            status[piece.start : piece.stop] = piece.status[: count - piece.start]
    return status


def spans_where(condition: NDArray[np.bool_]) -> list[range]:
    """Return the spans of consecutive positions at which a condition is true."""
    edges = np.flatnonzero(np.diff(condition, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


class Inventory:
    """What a journal holds of a plan's series. It does not see what is stored afterwards."""

    def __init__(self, plan: Plan, journal: Journal, ids: Sequence[int]) -> None:
        self.plan = plan
        self.journal = journal
        self.ids = ids
        """The journal's id for each series, by the series' number."""
        self._by_id = journal.stored_pieces()
        self.stored = [self._by_id.get(id_, []) for id_ in ids]
        """The stored pieces of each series, oldest first, by the series' number."""
        # Several steps of a round ask what is missing, which is slow with thousands of series.
        self._missing: dict[tuple[int, ...], list[Work]] = {}

    @property
    def is_journal_empty(self) -> bool:
        """Whether the journal has no results at all, wanted or not."""
        return not self._by_id

    def has_results(self, number: int) -> bool:
        """Whether any stored replicate of a series has completed."""
        return any(stored.completed for stored in self.stored[number])

    def usable(self, number: int) -> list[StoredPiece]:
        """Return those of a series' stored pieces that hold all that the study wants of it."""
        needs_times = self.plan.program.timed and self.plan.wanted[number].series.known is None
        return timed_only(self.stored[number]) if needs_times else self.stored[number]

    def missing(self, counts: Counts) -> list[Work]:
        """Return the work that takes each data cell to its count."""
        key = tuple(counts)
        if key not in self._missing:
            self._missing[key] = self.works(
                (number, gap)
                for number, wanted in enumerate(self.plan.wanted)
                for gap in gaps(self.usable(number), 0, counts[wanted.data_cell])
            )
        return list(self._missing[key])

    def failed(self, within: Mapping[int, range], kinds: Collection[Status]) -> list[Work]:
        """Return the work that repeats failures of some kinds, within a span of each series."""
        spans = []
        for number, searched in within.items():
            if any(stored.has_failures for stored in self.stored[number]):
                status = statuses(self.journal, self.usable(number), searched.stop)
                is_due = np.isin(status, list(kinds))
                is_due[: searched.start] = False
                spans += [(number, span) for span in spans_where(is_due)]
        return self.works(spans)

    @collector_paused()
    def works(self, spans: Iterable[tuple[int, range]]) -> list[Work]:
        """Return the works that cover some spans, each given after the number of its series."""
        by_data_cell: dict[int, dict[range, list[Series]]] = {}
        for number, span in spans:
            wanted = self.plan.wanted[number]
            by_data_cell.setdefault(wanted.data_cell, {}).setdefault(span, []).append(wanted.series)
        works = []
        for data_cell, series_by_span in by_data_cell.items():
            works += _sharing_data(self.plan.data_cells[data_cell], series_by_span)
        return works

    def reasons(self, works: Sequence[Work], why_set_aside: Mapping[int, str]) -> Counter[str]:
        """Count the results of some works by the reason why they have to be computed."""
        table = self.journal.series
        latest_digest = table.latest_digests() if works else {}
        parts = {wanted.version.digest: wanted.version.parts for wanted in self.plan.wanted}

        @functools.cache  # Thousands of series may have gone through the same edit.
        def edit_between(old_digest: str, new_digest: str) -> str:
            return what_changed(table.parts_of(old_digest), parts[new_digest])

        def reason_for(number: int) -> str:
            wanted = self.plan.wanted[number]
            if self.stored[number] and not self.usable(number):
                return _WITHOUT_TIMES
            if self.stored[number]:
                return _MORE_REPLICATES
            if number in why_set_aside:
                return why_set_aside[number]
            if wanted.key not in latest_digest:
                return NEW
            if latest_digest[wanted.key] == wanted.version.digest:
                return NOT_REPRODUCED  # An earlier run has set them aside.
            return edit_between(latest_digest[wanted.key], wanted.version.digest)

        reasons: Counter[str] = Counter()
        for work in works:
            for series in work.series:
                reasons[reason_for(series.number)] += work.stop - work.start
        return reasons


def _sharing_data(cell: DataCell, series_by_span: Mapping[range, list[Series]]) -> list[Work]:
    """Cut spans at each other's ends, so that the data of each replicate are drawn only once."""
    if len(series_by_span) == 1:  # This is the usual case, and it comes for every data cell.
        [(span, series)] = series_by_span.items()
        return [Work(cell, tuple(sorted(series)), span.start, span.stop)] if span else []
    edges = sorted({edge for span in series_by_span for edge in (span.start, span.stop)})
    index_of = {edge: index for index, edge in enumerate(edges)}
    series_after_edge: list[list[Series]] = [[] for _ in edges]
    for span, series in series_by_span.items():
        for index in range(index_of[span.start], index_of[span.stop]):
            series_after_edge[index] += series
    return [
        Work(cell, tuple(sorted(series)), edges[index], edges[index + 1])
        for index, series in enumerate(series_after_edge)
        if series
    ]
