"""Checks run beside the work. The pool here takes one round of its own clock for each call."""

from collections import deque
from pathlib import Path

import numpy as np
import pytest
import toys

import simkit as sk
from simkit._engine.checks import confirming
from simkit._engine.plan.work import Outcome
from simkit._engine.pools import dispatch
from simkit._engine.pools.pools import InProcessPool, outcome_of
from simkit._engine.pools.session import Session
from simkit._engine.shipping.loading import CopyRunner
from simkit._engine.shipping.packing import pack

SLOTS, ROUND_SECONDS = 32, 6.0


class LockstepPool:
    runs_the_originals = False

    def __init__(self, plan):
        self.rounds = 0
        self.rounds_left = []
        """Of each task that has not ended, after the task."""
        self._pickled = pack(plan.program, plan.versions)
        self._runner = CopyRunner()
        self._ended = deque()
        self._polls = 0

    def slots(self):
        return SLOTS

    def tasks_wanted(self):
        return 2 * SLOTS - len(self.rounds_left)

    def submit(self, task):
        self.rounds_left.append((task, sum(work.stop - work.start for work in task.works)))

    def finished(self, wait):
        if self._ended:
            task = self._ended.popleft()
            pieces = outcome_of(self._runner.run(self._pickled, task._replace(seconds=1e9))).pieces
            timed = [piece._replace(seconds=ROUND_SECONDS * len(piece.status)) for piece in pieces]
            return task, Outcome(timed)
        self._polls += 1
        if self._polls % 3 == 0:  # A round lasts long enough for the dispatcher to fill its slots.
            self._end_a_round()
        return None

    def _end_a_round(self):
        self.rounds += 1
        running = [(task, left - 1) for task, left in self.rounds_left[:SLOTS]]
        self._ended += [task for task, left in running if left == 0]
        self.rounds_left[:SLOTS] = [(task, left) for task, left in running if left > 0]

    def close(self):
        self._runner.close()


@pytest.fixture
def rounds_of(monkeypatch, tmp_path):
    """Return a function that runs a study, and gives its rounds and its results."""
    pools = []

    def new_pool(_session, plan):
        pools.append(LockstepPool(plan))
        return pools[-1]

    def submit_here(pool, task, submit=InProcessPool.submit):
        if not pools[-1].rounds_left:  # Nothing else is running, so the call is a round by itself.
            pools[-1].rounds += 1
        submit(pool, task)

    def run(study, replicates, seconds_for_checks=0):
        """By default the checks get no spare seconds, since one slow call would use them up."""
        with monkeypatch.context() as patch:
            patch.setattr(dispatch, "_LONG_WAIT_SECONDS", -1)
            patch.setattr(confirming, "_MOST_SECONDS", seconds_for_checks)
            patch.setattr(Session, "pool", new_pool)
            patch.setattr(InProcessPool, "submit", submit_here)
            results = toys.run(study, tmp_path, replicates=replicates)
        return pools[-1].rounds, results

    return run


@pytest.mark.parametrize(("cells", "first", "more"), [(1, 64, 32), (1, 32, 96), (8, 12, 4)])
def test_a_slow_study_takes_one_round_more_than_its_work(rounds_of, cells, first, more):
    study = toys.study(grid={"n": range(3, 3 + cells)})
    rounds, _ = rounds_of(study, first)
    assert rounds == cells * first // SLOTS + 1
    rounds, grown = rounds_of(study, first + more)
    assert rounds == cells * more // SLOTS + 1
    toys.assert_same(grown, toys.run(study, None, replicates=first + more))


class LosesItsSetting:
    def __init__(self, shift=0.0):
        self.shift = shift

    def __reduce__(self):
        return LosesItsSetting, ()

    def __call__(self, x):
        return x.mean() + self.shift


def test_a_call_that_this_process_makes_early_is_still_compared(rounds_of):
    study = toys.study(grid={"n": [3]}, estimators={"e": LosesItsSetting(5.0)})
    with pytest.raises(sk.StudyError, match="differs between this process and a worker"):
        rounds_of(study, 64)


def test_nothing_that_was_begun_early_is_stored_for_a_study_that_fails_its_trial(
    rounds_of, tmp_path
):
    calls = []

    def counting(x):
        calls.append(0)
        return len(calls) + 0.5

    with pytest.raises(sk.StudyError, match="two runs"):
        rounds_of(toys.study(grid={"n": [3]}, estimators={"e": counting}), 64)
    (folder,) = tmp_path.iterdir()
    assert (sk.load(folder).replicates.status == sk.Status.PENDING).all()


def test_an_estimator_is_given_up_after_the_same_attempts_as_in_one_process(rounds_of):
    study = toys.study(grid={"n": [3]}, estimators={"mean": toys.mean, "broken": lambda x: x[9]})
    _, beside = rounds_of(study, 160)
    alone = toys.run(study, None, replicates=160)
    assert beside.replicates.status.equals(alone.replicates.status)


def test_a_first_call_has_written_its_cache_before_any_other_begins(
    rounds_of, tmp_path, monkeypatch
):
    cache = str(tmp_path / "table.txt")
    begun_without_it = []

    def submit(pool, task, submit=LockstepPool.submit):
        if not Path(cache).exists():
            begun_without_it.append(task)
        submit(pool, task)

    def cached(x):
        if not Path(cache).exists():
            np.savetxt(cache, [9.0])
        return x.mean() + np.loadtxt(cache)

    monkeypatch.setattr(LockstepPool, "submit", submit)
    rounds_of(toys.study(grid={"n": [3]}, estimators={"e": cached}), 8)
    assert len(begun_without_it) == 1


def test_state_that_an_early_call_leaves_in_this_process_is_met_by_another_cell(
    rounds_of, monkeypatch
):
    kept = {}

    def remembers_its_first_size(x):
        return x.mean() + kept.setdefault("size", len(x))

    def finished(pool, wait, finished=LockstepPool.finished):
        pool._runner.close()  # Each task has a worker to itself, so that no worker shows the state.
        return finished(pool, wait)

    monkeypatch.setattr(LockstepPool, "finished", finished)
    study = toys.study(grid={"n": [3, 4]}, estimators={"e": remembers_its_first_size})
    with pytest.raises(sk.StudyError, match="differs between this process and a worker"):
        rounds_of(study, 3, seconds_for_checks=60)
