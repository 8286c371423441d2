"""Keeps a pool busy with tasks, until some works are done."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator

from simkit._engine.plan.plan import Plan, Producer
from simkit._engine.plan.side_effects import dgps_without_side_effects
from simkit._engine.plan.work import Outcome, Piece, Task, Work, remainder, results_in
from simkit._engine.pools.costs import Costs
from simkit._engine.pools.deaths import Deaths
from simkit._engine.pools.head_start import Forecast, HeadStart
from simkit._engine.pools.pools import Pool
from simkit._engine.pools.task_sizes import USUAL_SECONDS, TaskSizes
from simkit._engine.pools.work_queue import WorkQueue
from simkit._engine.progress import Progress
from simkit._engine.replicate.setups import SLOW_SETUP

# A task that was misjudged returns after so many times its length, and the rest is queued again.
_OVERRUN = 2
# Once no task has ended for this long, the study is slow enough to gain from a head start.
_LONG_WAIT_SECONDS = USUAL_SECONDS
_POLL_SECONDS = 0.2
_SECONDS_BEFORE_WARNING, _SECONDS_BETWEEN_WARNINGS = 5.0, 300.0


class Dispatcher:
    """Sizes tasks from the times of earlier ones, and queues again whatever they leave undone."""

    def __init__(self, plan: Plan, pool: Pool, progress: Progress) -> None:
        self.slow_setups: set[str] = set()
        """The dgps whose setup has been seen to be slow."""
        self.slow_examples: dict[Producer, Piece] = {}
        """For each producer, its latest piece that was one slow replicate, and completed."""
        self._plan = plan
        self._pool = pool
        self._progress = progress
        # With this guess, the first task is a single replicate.
        self._costs = Costs(first_guess=USUAL_SECONDS)
        self._deaths = Deaths()
        self._without_side_effects = dgps_without_side_effects(plan)
        self._head_start = HeadStart()
        self._once_all_is_begun: Callable[[], None] = lambda: None
        self._has_waited_long = False

    def slots(self) -> int:
        """Return how many tasks the pool can run at once, and 1 while it has no workers."""
        return max(1, self._pool.slots())

    def seconds_for(self, works: Iterable[Work]) -> float:
        """Return about how long some works take, on all the slots that the pool has."""
        return self._costs.seconds_for(works) / self.slots()

    def expect(self, forecasts: list[Forecast], once_all_is_begun: Callable[[], None]) -> None:
        """Say what later calls of `run` are likely to ask for, so that idle slots can begin it.

        `once_all_is_begun` is called again and again while this process has only to wait.
        """
        self._head_start.forecasts = forecasts
        self._once_all_is_begun = once_all_is_begun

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
        works = list(works)
        not_begun, running, finished_early = self._head_start.claim(works)
        queue = self._queue_of(not_begun)
        sizes = TaskSizes(queue, self._costs)
        early_tasks = self._early_tasks(works)
        no_workers = _NoWorkersWarning(self._progress)
        last_ending = time.monotonic()
        deadline = last_ending + seconds
        already_done = (total or 0) - results_in(works)
        with self._progress.bar(total or 0, already_done, shown=total is not None) as advance:
            while queue or running or finished_early:
                slots = self._pool.slots()
                no_workers.update(slots)
                sizes.update()
                if time.monotonic() > deadline:
                    queue.clear()
                    if not running:
                        return
                while queue and self._pool.tasks_wanted() > 0:
                    self._pool.submit(self._task_from(queue, sizes.next_seconds(slots)))
                    running += 1
                if not queue and self._has_waited_long:
                    self._begin_early(early_tasks, idle_slots=slots - running)
                if meanwhile is not None and not queue and slots > 1:
                    meanwhile()
                    meanwhile = None

                pieces: list[Piece] = []
                if finished_early:
                    pieces = self._take_in(*finished_early.pop(), queue)
                elif finished := self._next_finished():
                    running -= 1
                    last_ending = time.monotonic()
                    pieces = self._take_in(*finished, queue)
                elif time.monotonic() > last_ending + _LONG_WAIT_SECONDS:
                    self._has_waited_long = True
                results = sum(len(piece.status) for piece in pieces)
                advance(results, sizes.seconds_to_finish(running, slots))
                yield pieces

    def _queue_of(self, works: list[Work]) -> WorkQueue:
        return WorkQueue(works, self._plan.program, self._costs, self.slow_setups)

    def _task_from(self, queue: WorkQueue, seconds: float) -> Task:
        works = queue.take(seconds)
        time_limit = _OVERRUN * max(seconds, USUAL_SECONDS)
        return Task(
            works, time_limit, self._deaths.known_to_crash(works), self._without_side_effects
        )

    def _early_tasks(self, asked_for: list[Work]) -> Iterator[Task]:
        """Yield tasks of the work that is expected next. Each is made only when it is wanted."""
        for works in self._head_start.foreseen(asked_for):
            queue = self._queue_of(works)
            sizes = TaskSizes(queue, self._costs)
            while queue:
                sizes.update()
                yield self._task_from(queue, sizes.next_seconds(self._pool.slots()))

    def _begin_early(self, tasks: Iterator[Task], idle_slots: int) -> None:
        head_start = self._head_start
        while head_start.can_take_more and len(head_start.running) < idle_slots:
            task = next(tasks, None)
            if task is None:
                self._once_all_is_begun()
                return
            self._pool.submit(task)
            head_start.running.add(task.works)

    def _next_finished(self) -> tuple[Task, Outcome] | None:
        """Wait a moment for a task to end, and return it unless it has yet to be asked for."""
        finished = self._pool.finished(wait=_POLL_SECONDS)
        if finished is None:
            return None
        task, outcome = finished
        self._learn_times(outcome.pieces)
        if self._head_start.running and task.works in self._head_start.running:
            self._head_start.hold(task, outcome)
            return None
        return finished

    def _learn_times(self, pieces: list[Piece]) -> None:
        if pieces:
            self._costs.learn(pieces)
        for piece in pieces:
            if piece.setup_seconds > SLOW_SETUP:
                self.slow_setups.add(self._plan.producer(piece.series).dgp)
            is_slow = piece.seconds > _LONG_WAIT_SECONDS and len(piece.status) == 1
            if is_slow and piece.completed:
                self.slow_examples[self._plan.producer(piece.series)] = piece

    def _take_in(self, task: Task, outcome: Outcome, queue: WorkQueue) -> list[Piece]:
        """Return the pieces of a task that has ended, and queue what it left undone."""
        unfinished = remainder(task.works, outcome.pieces)
        queue.put_back(unfinished)
        if outcome.pieces:
            self._deaths.record_progress()
        if outcome.death is not None:
            self._deaths.record(outcome.death, unfinished, self._pool.slots())
        return outcome.pieces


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
