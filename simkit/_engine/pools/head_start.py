"""Work that is begun before it is asked for, on slots that a slow check would leave idle."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from simkit._engine.plan.coverage import Coverage
from simkit._engine.plan.work import Outcome, Task, Work, bytes_in

Forecast = Callable[[], list[Work]]
"""Returns works that are likely to be asked for soon."""

_MOST_BYTES_HELD = 100_000_000


class Claimed(NamedTuple):
    """How much of some works has been begun already."""

    not_begun: list[Work]
    running: int
    finished: list[tuple[Task, Outcome]]


class HeadStart:
    """Holds the tasks that were begun early. Nothing comes of one unless all of it is asked for."""

    def __init__(self) -> None:
        self.forecasts: list[Forecast] = []
        """The most urgent first."""
        self.running: set[tuple[Work, ...]] = set()
        """The works of each task."""
        self._finished: list[tuple[Task, Outcome]] = []
        self._bytes_held = 0

    @property
    def can_take_more(self) -> bool:
        """Whether any work is foreseen, and there is room for its results."""
        return bool(self.forecasts) and self._bytes_held < _MOST_BYTES_HELD

    def foreseen(self, asked_for: list[Work]) -> Iterator[list[Work]]:
        """Yield what each forecast has beyond the works that are begun, or are asked for now."""
        for forecast in self.forecasts:
            begun = [*self.running, *(task.works for task, _ in self._finished)]
            coverage = Coverage([*asked_for, *(work for works in begun for work in works)])
            yield list(coverage.rest_of(forecast()))

    def hold(self, task: Task, outcome: Outcome) -> None:
        """Keep the outcome of a running task. After a death, begin no more."""
        self.running.remove(task.works)
        if outcome.death is None:
            self._finished.append((task, outcome))
            self._bytes_held += bytes_in(outcome.pieces)
        else:
            self.forecasts = []

    def claim(self, works: list[Work]) -> Claimed:
        """Hand over the tasks that lie wholly within some works."""
        if not self.running and not self._finished:
            return Claimed(works, running=0, finished=[])
        # A tagged work is a check that needs a call of its own.
        tagged = [work for work in works if work.tag]
        ordinary = [work for work in works if not work.tag]
        wanted = Coverage(ordinary)
        running = {each for each in self.running if wanted.has_all_of(each)}
        finished, still_held = [], []
        for task, outcome in self._finished:
            if wanted.has_all_of(task.works):
                finished.append((task, outcome))
                self._bytes_held -= bytes_in(outcome.pieces)
            else:
                still_held.append((task, outcome))
        self.running -= running
        self._finished = still_held
        claimed = [*running, *(task.works for task, _ in finished)]
        begun = Coverage(work for each in claimed for work in each)
        return Claimed([*tagged, *begun.rest_of(ordinary)], len(running), finished)
