"""The dispatcher, on a pool that computes nothing and only says how long that took."""

from collections import Counter, deque

import numpy as np
import pytest
import toys

import simkit as sk
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import AGAIN, CallId, Death, Incident, Outcome, Piece
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.progress import Progress

CRASH = Incident(sk.Status.CRASH, "it crashed")
TIMEOUT = Incident(sk.Status.TIMEOUT, "it hung")
CALL = CallId(call=7, replicate=3)
MOST_TASKS = 1000


class FakePool:
    """Finishes each task in full, unless `outcome_of` returns something else for it."""

    def __init__(self, seconds, *, slots=1, setup_seconds=0.0, outcome_of=lambda task: None):
        self.tasks = []
        self.outcome_of = outcome_of
        self._seconds = seconds
        self._slots = slots
        self._setup_seconds = setup_seconds
        self._waiting = deque()

    def slots(self):
        return self._slots

    def tasks_wanted(self):
        return self._slots - len(self._waiting)

    def submit(self, task):
        assert len(self.tasks) < MOST_TASKS, "the dispatcher never ends"
        self.tasks.append(task)
        self._waiting.append(task)

    def finished(self, wait):
        task = self._waiting.popleft()
        pieces = [piece for work in task.works for piece in self.pieces_of(work)]
        return task, self.outcome_of(task) or Outcome(pieces)

    def pieces_of(self, work):
        count = work.stop - work.start
        status = np.zeros(count, np.int8)
        piece = Piece(0, work.start, status, (), (), {}, count * self._seconds, work.tag)
        piece = piece._replace(setup_seconds=self._setup_seconds)
        return [piece._replace(series=series.number) for series in work.series]

    @property
    def works(self):
        return [work for task in self.tasks for work in task.works]

    @property
    def ranges(self):
        return [(work.start, work.stop) for work in self.works]


def plan_of(**changes):
    return Plan(toys.study(**{"grid": {"n": [3]}} | changes))


def works_of(plan, replicates):
    """Return one work for each data cell, with all of its series."""
    by_cell = {}
    for number, wanted in enumerate(plan.wanted):
        by_cell.setdefault(wanted.data_cell, []).append(number)
    return [plan.work(numbers, range(replicates)) for numbers in by_cell.values()]


def dispatcher_of(plan, pool):
    return Dispatcher(plan, pool, Progress("toy", enabled=False))


def dispatch(plan, pool, works, **options):
    return [piece for pieces in dispatcher_of(plan, pool).run(works, **options) for piece in pieces]


def assert_each_result_once(pieces, series, replicates):
    results = Counter((p.series, r) for p in pieces for r in range(p.start, p.stop))
    assert results == Counter((s, r) for s in range(series) for r in range(replicates))


def test_one_replicate_is_timed_and_later_tasks_take_half_a_second():
    plan, pool = plan_of(), FakePool(1 / 64)
    dispatch(plan, pool, works_of(plan, 97))
    assert pool.ranges == [(0, 1), (1, 33), (33, 65), (65, 97)]


def test_a_small_rest_goes_with_the_last_task():
    plan, pool = plan_of(), FakePool(1 / 64)
    dispatch(plan, pool, works_of(plan, 40))
    assert pool.ranges == [(0, 1), (1, 40)]


def test_replicates_that_are_slower_than_a_task_go_one_at_a_time():
    plan, pool = plan_of(), FakePool(60)
    dispatch(plan, pool, works_of(plan, 3))
    assert pool.ranges == [(0, 1), (1, 2), (2, 3)]


def test_quick_works_share_a_task():
    plan, pool = plan_of(grid={"n": [3, 4, 5]}), FakePool(1e-6)
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 10)), 3, 10)
    assert [len(task.works) for task in pool.tasks] == [1, 3]


def test_the_last_work_is_shared_among_the_slots():
    plan, pool = plan_of(), FakePool(1 / 256, slots=4)
    dispatcher = dispatcher_of(plan, pool)
    list(dispatcher.run(works_of(plan, 1)))
    pool.tasks.clear()
    assert dispatcher.seconds_for(works_of(plan, 128)) == 0.5 / 4
    list(dispatcher.run(works_of(plan, 128)))
    assert len(pool.tasks) >= 4


def test_a_repeat_sets_the_cost_since_the_first_call_may_have_compiled():
    plan, pool = plan_of(), FakePool(1 / 64)
    (work,) = works_of(plan, 1)
    again = work._replace(tag=AGAIN, follows_previous=True)
    (compiling,) = FakePool(30).pieces_of(work)
    pool.outcome_of = lambda task: Outcome([compiling, *pool.pieces_of(again)])
    dispatcher = dispatcher_of(plan, pool)
    list(dispatcher.run([work, again]))
    assert dispatcher.seconds_for(works_of(plan, 64)) == 1


def test_long_tasks_end_on_the_edge_of_a_block():
    plan, pool = plan_of(), FakePool(1 / 600)
    dispatch(plan, pool, works_of(plan, 1300))
    assert pool.ranges == [(0, 1), (1, 512), (512, 1024), (1024, 1300)]


def test_a_slow_batched_series_gets_whole_blocks_and_a_plain_one_does_not_wait_for_them():
    estimators = {"plain": toys.mean, "batched": sk.batched(lambda x: x.mean(axis=1))}
    plan, pool = plan_of(estimators=estimators), FakePool(1 / 64)
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 600)), 2, 600)
    ranges = {"plain": [], "batched": []}
    for work in pool.works:
        (series,) = work.series
        ranges[series.estimator].append(range(work.start, work.stop))
    assert ranges["batched"] == [range(256), range(256, 512), range(512, 600)]
    assert max(map(len, ranges["plain"])) <= 40


def test_tagged_work_is_not_split_and_stays_with_the_work_that_it_follows():
    plan, pool = plan_of(), FakePool(60)
    (work,) = works_of(plan, 50)
    first, second = work._replace(tag="first"), work._replace(tag="second", follows_previous=True)
    other = work._replace(tag="other")
    dispatch(plan, pool, [first, second, other])
    assert [task.works for task in pool.tasks] == [(first, second), (other,)]


def with_setups():
    dgp = sk.DGP(lambda rng, setup, n: rng.normal(setup, size=n), setup=lambda p: p)
    return plan_of(grid={"n": [3, 4], "p": [1, 2]}, dgp=dgp)


def test_work_that_follows_is_not_moved_to_the_others_of_its_setup():
    plan, pool = with_setups(), FakePool(60)
    p1, p2, other_p1, other_p2 = (work._replace(tag="check") for work in works_of(plan, 1))
    follower = other_p1._replace(follows_previous=True)
    dispatch(plan, pool, [p1, p2, follower, other_p2])
    assert [task.works for task in pool.tasks] == [(p1,), (p2, follower), (other_p2,)]


@pytest.mark.parametrize(
    ("setup_seconds", "order"), [(0, [1, 1, 2, 2, 1, 1, 2, 2]), (10, [1, 1, 1, 1, 2, 2, 2, 2])]
)
def test_cells_grow_together_unless_their_setup_is_slow(setup_seconds, order):
    plan, pool = with_setups(), FakePool(60, setup_seconds=setup_seconds)
    dispatcher = dispatcher_of(plan, pool)
    list(dispatcher.run(works_of(plan, 1)))
    pool.tasks.clear()
    list(dispatcher.run(works_of(plan, 2)))
    assert [plan.program.values(work.cell.levels)["p"] for work in pool.works] == order


def test_what_a_task_leaves_undone_is_done_next():
    plan = plan_of(grid={"n": [3, 4]}, estimators={"a": toys.mean, "b": lambda x: x[0]})
    pool = FakePool(1e-6)

    def stop_early(task):
        """Do five replicates of the first series of the first work."""
        work = task.works[0]
        stop = min(work.stop, work.start + 5)
        return Outcome(pool.pieces_of(work._replace(series=work.series[:1], stop=stop)))

    pool.outcome_of = stop_early
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 23)), 4, 23)
    (first,), second = pool.tasks[0].works, pool.tasks[1].works[0]
    assert second == first._replace(series=first.series[1:])


def test_work_that_has_not_started_is_dropped_when_the_time_is_up():
    plan, pool = plan_of(), FakePool(60)
    assert dispatch(plan, pool, works_of(plan, 5), seconds=-1) == []
    assert pool.tasks == []


@pytest.mark.parametrize(("incident", "attempts"), [(CRASH, 2), (TIMEOUT, 1)])
def test_a_call_is_given_up_after_two_crashes_or_one_timeout(incident, attempts):
    def die(task):
        return None if task.known_to_crash else Outcome([], Death(CALL, incident))

    plan, pool = plan_of(), FakePool(1e-6, outcome_of=die)
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 10)), 1, 10)
    known = [task.known_to_crash for task in pool.tasks]
    assert known[: attempts + 1] == [{}] * attempts + [{CALL: incident}]


def test_single_crashes_in_different_calls_blame_none():
    deaths = [Outcome([], Death(CallId(7, replicate), CRASH)) for replicate in range(20)]
    plan = plan_of()
    pool = FakePool(1e-6, outcome_of=lambda task: deaths.pop() if deaths else None)
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 30)), 1, 30)
    assert not any(task.known_to_crash for task in pool.tasks)


def test_a_task_is_told_only_of_the_crashes_in_its_own_cells():
    deaths = [Outcome([], Death(CALL, TIMEOUT))]
    plan = plan_of(grid={"n": [3, 4]})
    pool = FakePool(60, outcome_of=lambda task: deaths.pop() if deaths else None)
    dispatch(plan, pool, works_of(plan, 1))
    assert [task.known_to_crash for task in pool.tasks] == [{}, {CALL: TIMEOUT}, {}]


@pytest.mark.parametrize("slots", [1, 3])
def test_deaths_outside_any_call_end_the_run_after_eight_for_each_slot(slots):
    deaths = []

    def die(task):
        deaths.append(task)
        return Outcome([], Death(None, CRASH))

    plan = plan_of()
    with pytest.raises(sk.RunError, match="keeps failing outside any replicate: it crashed"):
        dispatch(plan, FakePool(60, slots=slots, outcome_of=die), works_of(plan, 10))
    assert len(deaths) == 8 * slots + 1


def test_a_result_starts_the_count_of_such_deaths_again():
    plan, pool = plan_of(), FakePool(60)
    pool.outcome_of = lambda task: Outcome([], Death(None, CRASH)) if len(pool.tasks) % 9 else None
    assert_each_result_once(dispatch(plan, pool, works_of(plan, 4)), 1, 4)
    assert len(pool.tasks) == 4 * 9


@pytest.mark.parametrize(("slots", "calls"), [(1, 0), (2, 1)])
def test_this_process_works_meanwhile_only_where_calls_overlap_anyway(slots, calls):
    plan, pool = plan_of(), FakePool(1 / 64, slots=slots)
    made = []
    dispatch(plan, pool, works_of(plan, 97), meanwhile=lambda: made.append(len(pool.tasks)))
    assert made == [len(pool.tasks)] * calls


def task_seconds_on(slots, replicate_seconds, replicates):
    """Return the length of each task, once a replicate has been timed."""
    plan, pool = plan_of(), FakePool(replicate_seconds, slots=slots)
    dispatcher = dispatcher_of(plan, pool)
    list(dispatcher.run(works_of(plan, 1)))
    pool.tasks.clear()
    list(dispatcher.run(works_of(plan, replicates)))
    return [(stop - start) * replicate_seconds for start, stop in pool.ranges]


@pytest.mark.parametrize("slots", [100, 300])
def test_a_larger_pool_gets_longer_tasks_so_that_fifty_end_each_second(slots):
    first, *_ = task_seconds_on(slots, 0.1, replicates=slots * slots * 6 // 10 + 1)
    assert slots / first == pytest.approx(50, rel=0.06)


def test_a_little_work_is_not_cut_into_a_task_for_each_of_many_slots():
    seconds = task_seconds_on(1000, 0.01, replicates=10_000)
    assert len(seconds) < 200
    assert max(seconds) < 1


def test_a_task_that_is_longer_than_usual_has_bounded_results(monkeypatch):
    monkeypatch.setattr("simkit._engine.pools.task_sizes._MOST_BYTES", 10)  # A byte a replicate.
    assert 1 < max(task_seconds_on(300, 0.125, replicates=8000)) <= 10 * 0.125
