"""Cuts work into tasks of about half a second, and keeps a pool busy with them."""

from __future__ import annotations

import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from simkit._engine.plan.cells import restricted
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import (
    AGAIN,
    CallId,
    DataCell,
    Death,
    Incident,
    Piece,
    Series,
    Task,
    Work,
    remainder,
    results_in,
)
from simkit._engine.pools.pools import Pool
from simkit._engine.progress import Progress
from simkit._engine.replicate.setups import SLOW_SETUP
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import RunError
from simkit._spec.record import Status

_TASK_SECONDS = 0.5
_SHORTEST_TASK = 0.05
_UNEXPLAINED_DEATHS = 8  # For each slot, in a row.
_SILENT_WAIT = 5.0


class Dispatcher:
    """Sizes tasks from the times of earlier ones, and recovers from deaths."""

    def __init__(self, plan: Plan, pool: Pool, progress: Progress) -> None:
        self._pool, self._progress = pool, progress
        self._program = plan.program
        self._costs: dict[int, float] = {}
        """Seconds a replicate, by series."""
        self._recent = _TASK_SECONDS
        self._crashed: set[CallId] = set()
        self._known_to_crash: dict[DataCell, dict[CallId, Incident]] = {}
        self._unexplained = 0
        self._plan = plan
        self.slow_setups: set[str] = set()
        """The dgps that have one."""

    def _cost(self, work: Work) -> float:
        return sum(self._costs.get(series.number, self._recent) for series in work.series)

    def seconds_for(self, works: Iterable[Work]) -> float:
        """Return about how long some works take, on all the slots that there are now."""
        return self._seconds(works) / max(1, self._pool.slots())

    def _seconds(self, works: Iterable[Work]) -> float:
        return sum(self._cost(work) * (work.stop - work.start) for work in works)

    def _needs_blocks(self, work: Work, series: Series) -> bool:
        return (
            self._program.stages[work.cell.dgp].stored(series.estimator, series.known).needs_blocks
        )

    def _separated(self, works: Iterable[Work]) -> Iterator[Work]:
        """Part batched series from plain ones, which may be too slow to wait for a whole block."""
        for work in works:
            kinds: dict[bool, list[Series]] = {}
            for series in work.series:
                kinds.setdefault(self._needs_blocks(work, series), []).append(series)
            yield from (work._replace(series=tuple(series)) for series in kinds.values())

    def _by_setup(self, works: Iterable[Work]) -> Iterator[Work]:
        """Bring together the works that share a setup. Otherwise their order stays."""
        groups: dict[object, list[Work]] = {}
        group: list[Work] = []
        for number, work in enumerate(works):
            setup, (dgp, levels) = self._program.stages[work.cell.dgp].setup, work.cell
            if not (work.follows and groups):
                key = (dgp, restricted(levels, setup.factors)) if setup else number
                group = groups.setdefault(key, [])
            group.append(work)
        return itertools.chain.from_iterable(groups.values())

    def _task(self, queue: deque[Work], seconds: float) -> Task:
        """Take work from the front. What is left of a work goes last, so cells grow together.

        With a slow setup it goes first instead, so that workers finish with one setup at a time.
        """
        works: list[Work] = []
        left = seconds
        for _ in range(len(queue)):
            work = queue.popleft()
            cost = self._cost(work)
            stop = work.start + max(1, int(min(left / cost, 2**20)))
            if not work.tag and stop + (stop - work.start) // 4 < work.stop:
                if stop - work.start > BLOCK or self._needs_blocks(work, work.series[0]):
                    stop = math.ceil(stop / BLOCK) * BLOCK
                if stop < work.stop:
                    is_slow = work.cell.dgp in self.slow_setups
                    (queue.appendleft if is_slow else queue.append)(work._replace(start=stop))
                    work = work._replace(stop=stop)
            works.append(work)
            left -= cost * (work.stop - work.start)
            if left < seconds / 4 and not (queue and queue[0].follows):
                break
        known_to_crash: dict[CallId, Incident] = {}
        for cell in self._known_to_crash.keys() & {work.cell for work in works}:
            known_to_crash |= self._known_to_crash[cell]
        return Task(tuple(works), 2 * _TASK_SECONDS, known_to_crash)

    def _learn(self, pieces: list[Piece]) -> None:
        seconds: dict[int, float] = defaultdict(float)
        counts: dict[int, int] = defaultdict(int)
        # A repeat is the better guide, since the first call may have compiled something.
        for piece in [piece for piece in pieces if piece.tag == AGAIN] or pieces:
            seconds[piece.series] += piece.seconds
            counts[piece.series] += len(piece.status)
        for piece in pieces:
            if piece.setup_seconds > SLOW_SETUP:
                self.slow_setups.add(self._plan.producer(piece.series).dgp)
        self._costs |= {series: max(seconds[series] / n, 1e-9) for series, n in counts.items()}
        self._recent = max(sum(seconds.values()) / sum(counts.values()), 1e-9)

    def _recover(self, death: Death, left: list[Work]) -> None:
        if death.call_id is None:
            self._unexplained += 1
            if self._unexplained > _UNEXPLAINED_DEATHS * max(1, self._pool.slots()):
                raise RunError(
                    f"Work keeps failing outside any replicate: {death.incident.message}. Look at "
                    "the study's setup, the workers' memory and their logs. Finished work is kept."
                )
        # A process can be killed from outside at any moment, so a call must crash twice.
        elif death.incident.status is Status.CRASH and death.call_id not in self._crashed:
            self._crashed.add(death.call_id)
        else:
            for work in left:
                if work.start - BLOCK < death.call_id[1] < work.stop + BLOCK:
                    self._known_to_crash.setdefault(work.cell, {})[death.call_id] = death.incident

    def run(
        self, works: Iterable[Work], *, total: int | None = None, seconds: float = math.inf
    ) -> Iterator[list[Piece]]:
        """Yield the pieces of each task as it ends, and an empty list now and then meanwhile.

        With a `total` of results, of which these works are the last, progress is shown. After some
        `seconds`, the work that has not been started is dropped.
        """
        queue, pool = deque(self._by_setup(self._separated(works))), self._pool
        done, running = (total or 0) - results_in(queue), 0
        backlog, estimated, idle_since = math.inf, -math.inf, time.monotonic()
        began = idle_since
        with self._progress.bar(total or 0, done, shown=total is not None) as advance:
            while queue or running:
                slots, now = pool.slots(), time.monotonic()
                if slots:
                    idle_since = now
                elif now > idle_since + _SILENT_WAIT:
                    self._progress.warn(
                        "The cluster has no workers that can take work. Waiting for some."
                    )
                    idle_since = now + 300
                if now > estimated + 0.2 + len(queue) * 1e-4:
                    backlog = self._seconds(queue)
                    estimated = now
                if now > began + seconds:
                    queue.clear()
                    if not running:
                        return
                while queue and pool.room() > 0:
                    # Tasks shrink toward the end, so that the slots finish together.
                    share = backlog / (3 * slots) if slots > 1 else _TASK_SECONDS
                    pool.submit(self._task(queue, min(max(share, _SHORTEST_TASK), _TASK_SECONDS)))
                    running += 1
                ended = pool.finished(wait=0.2)
                pieces: list[Piece] = []
                if ended is not None:
                    task, (pieces, death) = ended
                    running -= 1
                    left = remainder(task.works, pieces)
                    queue.extendleft(reversed(left))
                    if pieces:
                        self._unexplained = 0
                        self._learn(pieces)
                    if death is not None:
                        self._recover(death, left)
                seconds_left = (backlog + running * min(backlog, _TASK_SECONDS)) / max(slots, 1)
                advance(sum(len(piece.status) for piece in pieces), seconds_left)
                yield pieces
