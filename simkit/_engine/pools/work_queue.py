"""The works that wait for a worker, and how they are cut to the length of a task."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Container, Hashable, Iterable, Iterator

from simkit._engine.plan.cells import restricted
from simkit._engine.plan.program import Program
from simkit._engine.plan.work import Series, Work
from simkit._engine.pools.costs import Costs
from simkit._spec.decorators import BLOCK

_MOST_REPLICATES = 2**20  # In one work of a task, however quick they seem.
# A task may be a quarter too long or too short, so that no small scraps of work are left.
_SLACK_DIVISOR = 4


class WorkQueue:
    """Some works, in the order in which to start them. `slow_setups` has the dgps with one."""

    def __init__(
        self, works: Iterable[Work], program: Program, costs: Costs, slow_setups: Container[str]
    ) -> None:
        self._program = program
        self._costs = costs
        self._slow_setups = slow_setups
        if program.replicates_per_call > 1:
            works = self._batched_apart(works)
        if any(stages.setup for stages in program.stages.values()):
            works = self._grouped_by_setup(works)
        self._works = deque(works)

    def __len__(self) -> int:
        return len(self._works)

    def __iter__(self) -> Iterator[Work]:
        return iter(self._works)

    def clear(self) -> None:
        self._works.clear()

    def put_back(self, works: list[Work]) -> None:
        """Put what a task left undone at the front, in its order."""
        self._works.extendleft(reversed(works))

    def take(self, seconds: float) -> tuple[Work, ...]:
        """Remove about so many seconds of work from the front, and at least one replicate."""
        taken = []
        seconds_left = seconds
        for _ in range(len(self._works)):
            work = self._take_one(seconds_left)
            taken.append(work)
            seconds_left -= self._costs.per_replicate(work) * (work.stop - work.start)
            is_full = seconds_left < seconds / _SLACK_DIVISOR
            next_must_follow = bool(self._works) and self._works[0].follows_previous
            if is_full and not next_must_follow:
                break
        return tuple(taken)

    def _take_one(self, seconds: float) -> Work:
        """Remove the first work, or as much of it as fits in some seconds.

        The rest of it goes last, so that all cells grow together. With a slow setup it stays first,
        so that the workers finish with one setup before they make the next.
        """
        work = self._works.popleft()
        stop = self._where_to_stop(work, seconds)
        if stop >= work.stop:
            return work
        rest = work._replace(start=stop)
        if work.cell.dgp in self._slow_setups:
            self._works.appendleft(rest)
        else:
            self._works.append(rest)
        return work._replace(stop=stop)

    def _where_to_stop(self, work: Work, seconds: float) -> int:
        """Return the replicate at which to cut a work. At or past its end means not at all."""
        if work.tag:
            return work.stop
        count = max(1, int(min(seconds / self._costs.per_replicate(work), _MOST_REPLICATES)))
        stop = work.start + count
        if stop + count // _SLACK_DIVISOR >= work.stop:
            return work.stop
        # A cut inside a block would have a batched component compute that block twice.
        if count > BLOCK or any(self._needs_blocks(work, series) for series in work.series):
            return math.ceil(stop / BLOCK) * BLOCK
        return stop

    def _needs_blocks(self, work: Work, series: Series) -> bool:
        stages = self._program.stages[work.cell.dgp]
        return stages.last_stage(series.estimator, series.known).needs_blocks

    def _batched_apart(self, works: Iterable[Work]) -> Iterator[Work]:
        """Part batched series from plain ones, which may be too slow to wait for a whole block.

        Those that share a step stay together, so that it runs once.
        """
        for work in works:
            by_the_block = self._program.stages[work.cell.dgp].run_by_the_block
            by_need: dict[bool, list[Series]] = {}
            for series in work.series:
                if series.known is None:
                    with_blocks = series.estimator in by_the_block
                else:
                    with_blocks = self._needs_blocks(work, series)
                by_need.setdefault(with_blocks, []).append(series)
            for alike in by_need.values():
                yield work._replace(series=tuple(alike))

    def _grouped_by_setup(self, works: Iterable[Work]) -> Iterator[Work]:
        """Bring together the works that share a setup. Otherwise their order stays."""
        groups: dict[Hashable, list[Work]] = {}
        group: list[Work] | None = None
        for position, work in enumerate(works):
            if group is None or not work.follows_previous:
                group = groups.setdefault(self._setup_of(work) or position, [])
            group.append(work)
        return itertools.chain.from_iterable(groups.values())

    def _setup_of(self, work: Work) -> Hashable | None:
        """Return what identifies the setup of a work, if it has one."""
        setup = self._program.stages[work.cell.dgp].setup
        if setup is None:
            return None
        return work.cell.dgp, restricted(work.cell.levels, setup.factors)
