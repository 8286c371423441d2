"""The inventory, on journals that are filled by hand."""

import numpy as np
import pytest
import toys

from simkit._engine.plan.coverage import gaps
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Piece
from simkit._engine.store.inventory import Inventory, spans_where
from simkit._engine.store.journal import NewPiece, open_journal
from simkit._spec.record import Status


@pytest.fixture
def journal(tmp_path):
    with open_journal(tmp_path, create=True) as journal:
        yield journal


def plan_of(**estimators):
    return Plan(toys.study(grid={"n": [3]}, estimators=estimators))


def inventory_of(plan, journal):
    return Inventory(plan, journal, journal.series.register(plan.keys_and_versions()))


def store(plan, journal, number, start, statuses):
    piece = Piece(number, start, np.array(statuses, dtype=np.int8), (), (), {}, seconds=1.0)
    journal.append([NewPiece(inventory_of(plan, journal).ids[number], piece, frozenset())])


def spelled(works):
    return [("".join(s.estimator for s in work.series), work.start, work.stop) for work in works]


@pytest.mark.parametrize(
    ("stored", "count", "expected"),
    [
        ([], 5, [(0, 5)]),
        ([(0, 5)], 5, []),
        ([(0, 9)], 5, []),
        ([(4, 6), (1, 2)], 8, [(0, 1), (2, 4), (6, 8)]),
        ([(0, 6), (2, 3)], 8, [(6, 8)]),
        ([(0, 2), (7, 9), (11, 12)], 5, [(2, 5)]),
    ],
)
def test_gaps(journal, stored, count, expected):
    plan = plan_of(a=toys.mean)
    for start, stop in stored:
        store(plan, journal, 0, start, [Status.OK] * (stop - start))
    [pieces] = inventory_of(plan, journal).stored
    assert [(gap.start, gap.stop) for gap in gaps(pieces, 0, count)] == expected


def test_spans_where_a_condition_holds():
    assert spans_where(np.array([1, 1, 0, 0, 1], dtype=bool)) == [range(2), range(4, 5)]
    assert spans_where(np.zeros(3, dtype=bool)) == []


def test_spans_are_cut_so_that_each_replicate_is_drawn_once(journal):
    inventory = inventory_of(plan_of(a=toys.mean, b=toys.mean, c=toys.mean), journal)
    works = inventory.works([(1, range(3, 8)), (0, range(5)), (2, range(10, 12))])
    assert spelled(works) == [("a", 0, 3), ("ab", 3, 5), ("b", 5, 8), ("c", 10, 12)]


def test_each_data_cell_is_taken_to_its_own_count(journal):
    plan = Plan(toys.study(estimators={"a": toys.mean, "b": toys.mean}))
    store(plan, journal, 0, 0, [Status.OK] * 4)
    works = inventory_of(plan, journal).missing([6, 2])
    assert spelled(works) == [("b", 0, 4), ("ab", 4, 6), ("ab", 0, 2)]
    assert [plan.data_cells.index(work.cell) for work in works] == [0, 0, 1]


def test_what_is_missing_is_worked_out_once_for_each_set_of_counts(journal, monkeypatch):
    inventory = inventory_of(plan_of(a=toys.mean), journal)
    inventory.missing([5]).clear()
    assert spelled(inventory.missing([7])) == [("a", 0, 7)]
    monkeypatch.setattr(inventory, "works", None)
    assert spelled(inventory.missing([5])) == [("a", 0, 5)]


def test_failures_are_found_by_kind_and_the_later_piece_counts(journal):
    plan = plan_of(a=toys.mean)
    ok, error, crash = Status.OK, Status.ERROR, Status.CRASH
    store(plan, journal, 0, 0, [error, error, crash, ok, error, error])
    store(plan, journal, 0, 0, [ok])
    inventory = inventory_of(plan, journal)
    assert spelled(inventory.failed({0: range(5)}, [error])) == [("a", 1, 2), ("a", 4, 5)]
    assert spelled(inventory.failed({0: range(4)}, [error, crash])) == [("a", 1, 3)]
    assert spelled(inventory.failed({0: range(2, 6)}, [error])) == [("a", 4, 6)]
    assert inventory.missing([6]) == []


def test_each_result_to_compute_has_its_reason(journal):
    before = plan_of(grown=toys.mean, edited=toys.mean, stale=toys.mean, earlier=toys.mean)
    for number in range(4):
        store(before, journal, number, 0, [Status.OK] * 4)
    journal.series.set_aside(inventory_of(before, journal).ids[2:])
    mean = toys.mean
    after = plan_of(grown=mean, edited=np.median, stale=mean, earlier=mean, added=mean)
    inventory = inventory_of(after, journal)
    assert inventory.reasons(inventory.missing([10]), {2: "the file x changed"}) == {
        "more replicates": 6,
        "estimator 'edited' changed": 10,
        "the file x changed": 10,
        "stored results no longer reproduce": 10,
        "new": 10,
    }
