"""Keeps a pool busy with tasks of about half a second, until some works are done."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator

from simkit._engine.plan.plan import Plan
from simkit._engine.plan.side_effects import dgps_without_side_effects
from simkit._engine.plan.work import Outcome, Piece, Task, Work, remainder, results_in
from simkit._engine.pools.costs import Costs
from simkit._engine.pools.deaths import Deaths
from simkit._engine.pools.pools import Pool
from simkit._engine.pools.work_queue import WorkQueue
from simkit._engine.progress import Progress
from simkit._engine.replicate.setups import SLOW_SETUP

# Long enough that sending a task costs little, and short enough that an interruption loses little.
_TASK_SECONDS = 0.5
_SHORTEST_TASK_SECONDS = 0.05
# A task that was misjudged returns after this long, and the rest of it is queued again.
_TASK_DEADLINE = 2 * _TASK_SECONDS
# Toward the end, tasks shrink so that each slot has this many left, and all finish together.
_LAST_TASKS_PER_SLOT = 3
_POLL_SECONDS = 0.2
_ESTIMATE_SECONDS_PER_WORK = 1e-4
_SECONDS_BEFORE_WARNING, _SECONDS_BETWEEN_WARNINGS = 5.0, 300.0


class Dispatcher:
    """Sizes tasks from the times of earlier ones, and queues again whatever they leave undone."""

    def __init__(self, plan: Plan, pool: Pool, progress: Progress) -> None:
        self.slow_setups: set[str] = set()
        """The dgps whose setup has been seen to be slow."""
        self._plan = plan
        self._pool = pool
        self._progress = progress
        # With this guess, the first task is a single replicate.
        self._costs = Costs(first_guess=_TASK_SECONDS)
        self._deaths = Deaths()
        self._without_side_effects = dgps_without_side_effects(plan)

    def seconds_for(self, works: Iterable[Work]) -> float:
        """Return about how long some works take, on all the slots that the pool has."""
        return self._costs.seconds_for(works) / max(1, self._pool.slots())

    def run(
        self,
        works: Iterable[Work],
        *,
        total: int | None = None,
        seconds: float = math.inf,
        meanwhile: Callable[[], object] | None = None,
    ) -> Iterator[list[Piece]]:
        """Yield the pieces of each task as it ends, and an empty list now and then meanwhile.

        With a `total` of results, of which these works are the last, progress is shown. After some
        `seconds`, the work that has not been started is dropped. `meanwhile` is called once, when
        the last of the works has been handed to the pool. It is not called if the pool has a single
        slot, which a user may choose because two calls at once would share a file or a device.
        """
        queue = WorkQueue(works, self._plan.program, self._costs, self.slow_setups)
        backlog = _Backlog(queue, self._costs)
        no_workers = _NoWorkersWarning(self._progress)
        deadline = time.monotonic() + seconds
        running = 0
        already_done = (total or 0) - results_in(queue)
        with self._progress.bar(total or 0, already_done, shown=total is not None) as advance:
            while queue or running:
                slots = self._pool.slots()
                no_workers.update(slots)
                backlog.update()
                if time.monotonic() > deadline:
                    queue.clear()
                    if not running:
                        return
                while queue and self._pool.tasks_wanted() > 0:
                    self._submit(queue.take(backlog.task_seconds(slots)))
                    running += 1
                if meanwhile is not None and not queue and slots > 1:
                    meanwhile()
                    meanwhile = None
                pieces: list[Piece] = []
                if finished := self._pool.finished(wait=_POLL_SECONDS):
                    running -= 1
                    task, outcome = finished
                    self._take_in(task, outcome, queue)
                    pieces = outcome.pieces
                results = sum(len(piece.status) for piece in pieces)
                advance(results, backlog.seconds_to_finish(running, slots))
                yield pieces

    def _submit(self, works: tuple[Work, ...]) -> None:
        known_to_crash = self._deaths.known_to_crash(works)
        self._pool.submit(Task(works, _TASK_DEADLINE, known_to_crash, self._without_side_effects))

    def _take_in(self, task: Task, outcome: Outcome, queue: WorkQueue) -> None:
        """Learn from a task that has ended, and queue what it left undone."""
        unfinished = remainder(task.works, outcome.pieces)
        queue.put_back(unfinished)
        if outcome.pieces:
            self._deaths.record_progress()
            self._costs.learn(outcome.pieces)
        for piece in outcome.pieces:
            if piece.setup_seconds > SLOW_SETUP:
                self.slow_setups.add(self._plan.producer(piece.series).dgp)
        if outcome.death is not None:
            self._deaths.record(outcome.death, unfinished, self._pool.slots())


class _Backlog:
    """An estimate of the seconds of work in a queue."""

    def __init__(self, queue: WorkQueue, costs: Costs) -> None:
        self._queue = queue
        self._costs = costs
        self._seconds = math.inf
        self._estimated_at = -math.inf
        self._estimates_made = 0

    def update(self) -> None:
        """Estimate again if it is time. That walks the whole queue, so a long one waits longer."""
        now = time.monotonic()
        if now > self._estimated_at + _POLL_SECONDS + len(self._queue) * _ESTIMATE_SECONDS_PER_WORK:
            self._seconds = self._costs.seconds_for(self._queue)
            self._estimated_at = now
            self._estimates_made += 1

    def task_seconds(self, slots: int) -> float:
        """Return how long the next task should be."""
        if slots <= 1:
            return _TASK_SECONDS
        # Work that is short from the start gains less from an even finish than more tasks cost.
        is_short = self._estimates_made == 1 and self._seconds <= slots * _TASK_SECONDS
        tasks_per_slot = 1 if is_short else _LAST_TASKS_PER_SLOT
        share = self._seconds / (tasks_per_slot * slots)
        return min(max(share, _SHORTEST_TASK_SECONDS), _TASK_SECONDS)

    def seconds_to_finish(self, running_tasks: int, slots: int) -> float:
        running_seconds = running_tasks * min(self._seconds, _TASK_SECONDS)
        return (self._seconds + running_seconds) / max(slots, 1)


class _NoWorkersWarning:
    """Tells the user, now and then, that a run is waiting for workers."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._due_at = time.monotonic() + _SECONDS_BEFORE_WARNING

    def update(self, slots: int) -> None:
        now = time.monotonic()
        if slots:
            self._due_at = now + _SECONDS_BEFORE_WARNING
        elif now > self._due_at:
            self._progress.warn("The cluster has no workers that can take work. Waiting for some.")
            self._due_at = now + _SECONDS_BETWEEN_WARNINGS + _SECONDS_BEFORE_WARNING
