"""Chooses the stored replicates to compute again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simkit._engine.store.inventory import runs_of, statuses
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._spec.record import Status

_BLOCKS_WITH_ERRORS = 4


class Sample:
    """The replicates in some of a series' blocks that are safe and useful to compute again.

    Time-outs and crashes never are. Errors are, if `with_errors` or if there is nothing else.
    """

    def __init__(
        self,
        journal: Journal,
        blocks: Sequence[StoredPiece],
        among: Sequence[StoredPiece],
        *,
        with_errors: bool = False,
    ) -> None:
        if all(block.completed == block.stop - block.start for block in blocks):
            self._runs = _joined(sorted((block.start, block.stop) for block in among))
        else:
            status = statuses(journal, blocks, max(block.stop for block in blocks))
            within = np.zeros(len(status), dtype=bool)
            for block in among:
                within[block.start : block.stop] = True
            usable = within & (status <= Status.WARNED)
            if with_errors or not usable.any():
                usable = within & (status <= Status.ERROR)
            self._runs = [range(*run) for run in runs_of(usable)]
        self.size = sum(map(len, self._runs))

    def spans(self, count: int, position: float) -> list[range]:
        """Return up to `count` neighbouring replicates, at a `position` from 0 to 1 among all."""
        skip = int(position * max(0, self.size - count))
        chosen = []
        for run in self._runs:
            if part := run[skip : skip + count]:
                chosen.append(part)
            skip, count = max(0, skip - len(run)), count - len(part)
        return chosen


def _joined(spans: list[tuple[int, int]]) -> list[range]:
    runs: list[range] = []
    for start, stop in spans:
        if runs and start <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, max(stop, runs[-1].stop))
        else:
            runs.append(range(start, stop))
    return runs


def first_of_each_error(journal: Journal, blocks: Sequence[StoredPiece]) -> dict[str, int]:
    """Return a replicate for each traceback in the first few blocks that have failures."""
    failing = [block for block in blocks if block.completed < block.stop - block.start]
    found: dict[str, int] = {}
    for piece in journal.pieces(failing[:_BLOCKS_WITH_ERRORS]):
        for incident, replicates in piece.incidents.items():
            if incident.status is Status.ERROR:
                # Without its last line, whose message may hold a number.
                found.setdefault(incident.traceback.rpartition("\n")[0], replicates[0])
    return found


def seconds_each(blocks: Sequence[StoredPiece]) -> float:
    """Return about how long one replicate of a series takes."""
    return sum(b.seconds for b in blocks) / sum(b.stop - b.start for b in blocks)
