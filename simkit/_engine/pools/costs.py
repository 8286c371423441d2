"""Estimates how long work will take, from the times of the pieces that have come back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from simkit._engine.plan.work import AGAIN, Piece, Work, bytes_in

_LEAST_SECONDS = 1e-9  # A coarse clock can give a time of 0, and costs are divided by.


class Costs:
    """The seconds that one replicate of each series takes. Until any is timed, `first_guess`."""

    def __init__(self, first_guess: float) -> None:
        self._by_series: dict[int, float] = {}
        self._of_untimed_series = first_guess
        self._seconds_per_byte = 0.0

    @property
    def has_learnt(self) -> bool:
        """Whether any replicate has been timed."""
        return bool(self._by_series)

    def per_replicate(self, work: Work) -> float:
        """Return the seconds that one replicate takes, for all the series of a work."""
        seconds = 0.0
        for series in work.series:
            seconds += self._by_series.get(series.number, self._of_untimed_series)
        return seconds

    def seconds_for(self, works: Iterable[Work]) -> float:
        """Return the seconds that some works take on one slot."""
        return sum(self.per_replicate(work) * (work.stop - work.start) for work in works)

    def seconds_to_make(self, byte_count: int) -> float:
        """Return how long one slot takes to make so many bytes of results, at its latest pace."""
        return self._seconds_per_byte * byte_count

    def learn(self, pieces: list[Piece]) -> None:
        """Take the times of one task's pieces. Untimed series are taken to cost their average."""
        # A repeat is the better guide, since the first call may have compiled something.
        repeats = [piece for piece in pieces if piece.tag == AGAIN]
        seconds: dict[int, float] = defaultdict(float)
        replicates: dict[int, int] = defaultdict(int)
        for piece in repeats or pieces:
            seconds[piece.series] += piece.seconds
            replicates[piece.series] += len(piece.status)
        for series in seconds:
            self._by_series[series] = max(seconds[series] / replicates[series], _LEAST_SECONDS)
        average = sum(seconds.values()) / sum(replicates.values())
        self._of_untimed_series = max(average, _LEAST_SECONDS)
        self._seconds_per_byte = sum(seconds.values()) / bytes_in(repeats or pieces)
