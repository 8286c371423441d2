"""Chooses the stored replicates to compute again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simkit._engine.plan.coverage import Span
from simkit._engine.store.inventory import Inventory, spans_where, statuses
from simkit._engine.store.journal import Journal
from simkit._engine.store.rows import StoredPiece
from simkit._spec.record import Status

DISCRETE_SAMPLE = 16
"""How many replicates to compare where one would agree by chance too often."""
WIDE_SAMPLE = 256
"""So many miss a branch that 3% of replicates take with a chance of 0.97^256, or 1 in 2,400."""
QUICK_REPLICATE_SECONDS = 0.1
"""A check can afford more calls of a replicate that takes less than this."""
EARLIEST = 0.0
"""The position in a `Sample` of its first replicates."""
_MOST_PIECES_READ_FOR_ERRORS = 4

Spans = dict[int, list[range]]
"""Replicates, by the number of their series."""


class Sample:
    """The replicates of a series that are safe and useful to compute again.

    Time-outs and crashes never are. Errors are, if `with_errors` or if there is nothing else.
    `among` restricts the sample to some of the series' stored pieces.
    """

    __slots__ = ("all_spans",)

    def __init__(
        self,
        inventory: Inventory,
        number: int,
        among: Sequence[StoredPiece] = (),
        *,
        with_errors: bool = False,
    ) -> None:
        all_stored = inventory.stored[number]
        among = among or all_stored
        if any(stored.has_failures for stored in all_stored):
            status = statuses(inventory.journal, all_stored, max(s.stop for s in all_stored))
            self.all_spans = _usable_spans(status, among, with_errors=with_errors)
        else:  # This is the usual case, and it needs no reading of the journal.
            self.all_spans = covered_spans(among)

    def spans(self, count: int, position: float) -> list[range]:
        """Return up to `count` neighbouring replicates, at a `position` from 0 to 1 among all."""
        return neighbours_among(self.all_spans, count, position)


def neighbours_among(spans: list[range], count: int, position: float) -> list[range]:
    """Return what `Sample.spans` does, for the replicates of any spans."""
    to_skip = int(position * max(0, sum(map(len, spans)) - count))
    chosen = []
    for span in spans:
        if part := span[to_skip : to_skip + count]:
            chosen.append(part)
        to_skip = max(0, to_skip - len(span))
        count -= len(part)
    return chosen


def _usable_spans(
    status: np.ndarray, among: Sequence[StoredPiece], *, with_errors: bool
) -> list[range]:
    """Return the replicates of some pieces that can be repeated without a hang or a crash.

    Those that raised an error are included if `with_errors`, or if none completed.
    """
    is_among = np.zeros(len(status), dtype=bool)
    for stored in among:
        is_among[stored.start : stored.stop] = True
    completed = is_among & (status <= Status.WARNED)
    if completed.any() and not with_errors:
        return spans_where(completed)
    return spans_where(is_among & (status <= Status.ERROR))


def covered_spans(parts: Sequence[Span]) -> list[range]:
    """Return the replicates of some pieces or works, in order and in as few spans as can be."""
    spans: list[range] = []
    for start, stop in sorted([(part.start, part.stop) for part in parts]):
        if spans and start <= spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(stop, spans[-1].stop))
        else:
            spans.append(range(start, stop))
    return spans


def only(replicate: int) -> range:
    """Return the span of one replicate."""
    return range(replicate, replicate + 1)


def first_of_each_error(journal: Journal, stored_pieces: Sequence[StoredPiece]) -> dict[str, int]:
    """Return a replicate for each traceback in the first few pieces that have failures."""
    failing = [stored for stored in stored_pieces if stored.has_failures]
    by_traceback: dict[str, int] = {}
    for piece in journal.read(failing[:_MOST_PIECES_READ_FOR_ERRORS]):
        for incident, replicates in piece.incidents.items():
            if incident.status is Status.ERROR:
                # The last line is left off, since its message may hold the replicate's numbers.
                frames, _, _ = incident.traceback.rpartition("\n")
                by_traceback.setdefault(frames, replicates[0])
    return by_traceback


def seconds_per_replicate(stored_pieces: Sequence[StoredPiece]) -> float:
    """Return about how long one replicate of a series takes."""
    seconds, replicates = 0.0, 0
    for stored in stored_pieces:
        seconds += stored.seconds
        replicates += stored.stop - stored.start
    return seconds / replicates
