"""Decides which works to do jointly, from how the earlier ones went."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Container, Hashable
from time import perf_counter

from simkit._engine.plan.work import Piece, Work
from simkit._engine.replicate.arguments import Binder
from simkit._engine.replicate.small_works.joint import JointWork, NotJointlyError
from simkit._spec.errors import StudyError

_JOINT_SECONDS = 0.1
_FEWEST_WORKS, _MOST_WORKS = 3, 128
_MOST_REPLICATES = 128  # A work with more spends most of its time in its calls anyway.
# So many works are done alone at first, and after a failure. Each failure doubles the number.
_WORKS_ALONE = 16


class SmallWorks:
    """Joins the small works of one program."""

    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._suits: dict[str, bool] = {}
        """By dgp."""
        self._seconds_per_work = math.inf
        self._alone_after_a_failure = _WORKS_ALONE
        self._still_to_do_alone = _WORKS_ALONE

    def note_done_alone(self, seconds: float) -> None:
        """Learn from a work that was not joined with others."""
        self._seconds_per_work = seconds
        self._still_to_do_alone -= 1

    def take_jointly(
        self,
        waiting: deque[Work],
        dgps_without_side_effects: Container[str],
        compute: Callable[[Work, Binder], list[Piece]],
    ) -> list[Piece]:
        """Remove several of the first works and return their pieces, or else return none.

        `compute` takes a work through the stages, as a binder binds them. If a work turns out to
        read a file, it is moved to the front, and the tracker is left with its reads.
        """
        if waiting[0].cell.dgp not in dgps_without_side_effects:
            return []
        works = self._joinable(waiting)
        if len(works) < _FEWEST_WORKS:
            return []
        began = perf_counter()
        caller = self._binder.caller
        joint = JointWork(self._binder, works)
        try:
            pieces = joint.shared_out(compute(joint.work, joint))
        except (NotJointlyError, StudyError):
            self._still_to_do_alone = self._alone_after_a_failure
            self._alone_after_a_failure *= 2
            # Until a call repeats its read, every other work would count as using a cache of it.
            if caller.tracker.has_seen_reads:
                del waiting[joint.latest_work]
                waiting.appendleft(works[joint.latest_work])
            return []
        self._seconds_per_work = (perf_counter() - began) / len(works)
        self._alone_after_a_failure = max(_WORKS_ALONE, self._alone_after_a_failure // 2)
        for _ in works:
            waiting.popleft()
        caller.replicates_ahead -= joint.work.stop
        return pieces

    def _joinable(self, waiting: deque[Work]) -> list[Work]:
        """Return the first works, as long as they are small and alike."""
        caller = self._binder.caller
        # A watch, and a file that is read, have to be told apart by cell.
        if self._still_to_do_alone > 0 or caller.watch or caller.tracker.has_seen_reads:
            return []
        count = int(min(_JOINT_SECONDS / max(self._seconds_per_work, 1e-9), _MOST_WORKS))
        if count < _FEWEST_WORKS or not self._is_suitable(waiting[0].cell.dgp):
            return []
        small = itertools.takewhile(_is_small, itertools.islice(waiting, count))
        for _, alike in itertools.groupby(small, _apart_from_its_data):
            return list(alike)
        return []

    def _is_suitable(self, dgp: str) -> bool:
        """Whether one cell's data can be drawn before another cell's have been used.

        That is not so if a stage leaves something for a later one, as in a module's variable.
        """
        if dgp not in self._suits:
            program, tracker = self._binder.program, self._binder.caller.tracker
            stages = program.stages[dgp]
            swept = {name for estimator in program.estimators.values() for name in estimator.swept}
            self._suits[dgp] = (
                stages.setup is None
                and not program.timed
                and swept.isdisjoint(stages.draw.factors)
                and not any(s.batched or tracker.can_pass_on(s.title) for s in stages.all_stages())
            )
        return self._suits[dgp]


def _is_small(work: Work) -> bool:
    return not work.tag and work.stop - work.start <= _MOST_REPLICATES


def _apart_from_its_data(work: Work) -> Hashable:
    """Return what a work computes, without the levels of its data cell."""
    of_the_data = work.cell.levels
    described: list[Hashable] = [work.cell.dgp]
    for series in work.series:
        described += series.estimator, series.known
        if len(series.levels) > len(of_the_data):
            described += [level for level in series.levels if level not in of_the_data]
    return tuple(described)
