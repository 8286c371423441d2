"""Decides how long tasks should be, from the size of the pool and the work that is left."""

from __future__ import annotations

import math
import time

from simkit._engine.pools.costs import Costs
from simkit._engine.pools.work_queue import WorkQueue

USUAL_SECONDS = 0.5
"""So long that sending a task costs little, and so short that an interruption loses little."""
_SHORTEST_SECONDS = 0.05
# What a task costs the client and the scheduler. On a large pool, tasks are made so long that this
# takes only a share of their time, which leaves room for a slower network or disk.
_HANDLING_SECONDS = 0.004
_SHARE_FOR_HANDLING = 0.2
_MOST_BYTES = 50_000_000  # Of the results of a task that is longer than usual.
# Toward the end, tasks shrink so that each slot has this many left, and all finish together.
_LAST_TASKS_PER_SLOT = 3
_SECONDS_BETWEEN_ESTIMATES = 0.2
_ESTIMATE_SECONDS_PER_WORK = 1e-4


class TaskSizes:
    """Sizes the tasks that are taken from one queue."""

    def __init__(self, queue: WorkQueue, costs: Costs) -> None:
        self._queue = queue
        self._costs = costs
        self._queued_seconds = math.inf
        self._most_queued_seconds = 0.0
        self._estimated_at = -math.inf
        self._estimates_made = 0

    def update(self) -> None:
        """Estimate the queue again if it is time. That walks all of it, so a long one waits."""
        now = time.monotonic()
        interval = _SECONDS_BETWEEN_ESTIMATES + len(self._queue) * _ESTIMATE_SECONDS_PER_WORK
        if now > self._estimated_at + interval:
            self._queued_seconds = self._costs.seconds_for(self._queue)
            self._most_queued_seconds = max(self._most_queued_seconds, self._queued_seconds)
            self._estimated_at = now
            self._estimates_made += 1

    def next_seconds(self, slots: int) -> float:
        """Return how long the next task should be."""
        longest = self._longest(slots)
        if slots <= 1:
            return longest
        # Work that is short from the start gains less from an even finish than more tasks cost.
        is_short = self._estimates_made == 1 and self._queued_seconds <= slots * longest
        tasks_per_slot = 1 if is_short else _LAST_TASKS_PER_SLOT
        share = self._queued_seconds / (tasks_per_slot * slots)
        return min(max(share, self._shortest(slots)), longest)

    def _longest(self, slots: int) -> float:
        if not self._costs.has_learnt:
            return USUAL_SECONDS
        for_the_pool = slots * _HANDLING_SECONDS / _SHARE_FOR_HANDLING
        return max(USUAL_SECONDS, min(for_the_pool, self._costs.seconds_to_make(_MOST_BYTES)))

    def _shortest(self, slots: int) -> float:
        """Return the length below which tasks would end faster than they can be handed out."""
        # Work of W seconds, in tasks of t, takes about t + W / t * handling, which is least at the
        # square root. So a little work is done soonest on fewer than all the slots.
        best_for_little_work = math.sqrt(self._most_queued_seconds * _HANDLING_SECONDS)
        return max(_SHORTEST_SECONDS, min(slots * _HANDLING_SECONDS, best_for_little_work))

    def seconds_to_finish(self, running_tasks: int, slots: int) -> float:
        """Return about how long the queue and some running tasks will take."""
        running_seconds = running_tasks * min(self._queued_seconds, self._longest(slots))
        return (self._queued_seconds + running_seconds) / max(slots, 1)
