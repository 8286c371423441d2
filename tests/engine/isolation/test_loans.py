"""A large setup is not copied for each call, yet every call behaves as if it had a deep copy."""

import collections
import contextlib
import copy
import ctypes
import dataclasses
import functools
import gc
import heapq
import pickle
import tempfile
import weakref

import numpy as np
import pandas as pd
import pytest
import toys
from scipy import sparse, spatial
from sklearn.tree import DecisionTreeRegressor

import simkit as sk
from simkit._engine.isolation import copying
from simkit._engine.isolation.loans.lender import Loan
from simkit._engine.plan.components import Component
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import Caller, RedoError
from simkit._engine.replicate.execute import _Chunk, _next_size
from simkit._spec import roles

MANY = 2500
LARGE = 2**17


class Holder:
    def __init__(self, held):
        self.held = held


@dataclasses.dataclass
class Record:
    held: object


class Adopting:
    """Its copy takes the given state as its own attributes, as many classes' copies do."""

    def __init__(self):
        vars(self).update({f"row_{row}": [0] * 100 for row in range(40)}, count=0)

    def __setstate__(self, state):
        self.__dict__ = state


@dataclasses.dataclass(frozen=True)
class FrozenWithLog:
    def __post_init__(self):
        object.__setattr__(self, "log", [])


@dataclasses.dataclass(frozen=True)
class FrozenWithCachedLog:
    @functools.cached_property
    def log(self):
        return []


def unsorted_matrix():
    columns = np.arange(LARGE)[::-1].copy()
    return sparse.csr_array((np.arange(1.0, LARGE + 1), columns, [0, LARGE]), shape=(1, LARGE))


def fitted_tree():
    x = np.arange(300.0)
    return DecisionTreeRegressor().fit(x[:, None], x)


def frame():
    return pd.DataFrame(
        {"x": np.arange(float(MANY)), "label": pd.Series(["a"] * MANY, dtype=object)}
    )


def numbers():
    return list(range(MANY))


def write_quietly(matrix):
    with contextlib.suppress(ValueError):
        matrix.data[0] += 1


def write_behind_pandas(holder):
    holder.held["x"].array[0] += 1


def negate(array):
    np.negative(array, out=array)


# Each has a setup, a way to alter it, and a number that shows the alteration.
ALTERATIONS = {
    "sparse data": (unsorted_matrix, lambda m: negate(m.data), lambda m: m.data[0]),
    "sparse indices": (unsorted_matrix, lambda m: m.sort_indices(), lambda m: m.indices[0]),
    "caught error": (unsorted_matrix, write_quietly, lambda m: m.data[0]),
    "resized": (unsorted_matrix, lambda m: m.data.resize(3, refcheck=False), lambda m: m.data.size),
    "attribute": (
        lambda: Holder(unsorted_matrix()),
        lambda holder: setattr(holder, "held", -holder.held),
        lambda holder: holder.held.data[0],
    ),
    "generator": (
        lambda: {"large": unsorted_matrix(), "own": Holder(np.random.default_rng(0))},
        lambda setup: setup["own"].held.random(),
        lambda setup: setup["own"].held.random(),
    ),
    "appended": (numbers, lambda items: items.append(1), len),
    "reversed": (lambda: Record(numbers()), lambda r: r.held.reverse(), lambda r: r.held[0]),
    "heap": (numbers, lambda items: heapq.heapreplace(items, MANY), lambda items: items[0]),
    "nested": (
        lambda: {key: [key, -key] for key in range(MANY)},
        lambda rows: rows[1].reverse(),
        lambda rows: rows[1][0],
    ),
    "default": (lambda: collections.defaultdict(int, enumerate(numbers())), lambda d: d[-1], len),
    "set": (lambda: set(numbers()), lambda items: items.symmetric_difference_update([0]), len),
    "factory unset": (
        lambda: collections.defaultdict(int, enumerate(numbers())),
        lambda counts: setattr(counts, "default_factory", None),
        lambda counts: counts.default_factory is None,
    ),
    "set, by compiled code": (lambda: set(numbers()), lambda items: set.add(items, -1), len),
    "adopted state": (Adopting, lambda it: setattr(it, "count", 1), lambda it: it.count),
    "shape in a list": (
        lambda: [np.ones(2) for _ in range(MANY)],
        lambda arrays: setattr(arrays[0], "shape", (2, 1)),
        lambda arrays: arrays[0].ndim,
    ),
    "array in a list": (
        lambda: [np.ones(2) for _ in range(MANY)],
        lambda arrays: negate(arrays[0]),
        lambda arrays: arrays[0][0],
    ),
    "held twice": (
        lambda: Holder(((rows := [[row] for row in numbers()]), rows[0])),
        lambda holder: holder.held[1].append(1),
        lambda holder: len(holder.held[0][0]),
    ),
    "column": (frame, lambda table: table.isetitem(0, -1.0), lambda table: table.iat[0, 0]),
    "cell": (lambda: Holder(frame()), write_behind_pandas, lambda h: h.held.iat[0, 0]),
    "tree": (fitted_tree, lambda fit: fit.tree_.value.fill(7), lambda fit: fit.tree_.value.max()),
}


def results_of(function, setup, replicates):
    caller = Caller()
    call = Call(Component("it", function), roles.ESTIMATOR, {"setup": setup}, (1, 2), None)
    with caller.active():
        while True:
            with contextlib.suppress(RedoError):
                return caller.run(call, replicates, first=replicates)[0].rows()


@pytest.mark.parametrize("case", ALTERATIONS)
def test_a_call_that_alters_a_large_setup_sees_its_own_change_and_no_other(case):
    make, alter, read = ALTERATIONS[case]

    def component(replicate, setup):
        if replicate in (1, 3):  # The second may undo the first.
            alter(setup)
        return read(setup)

    setup = make()
    assert Loan(setup).saves_copying
    expected = [component(replicate, copy.deepcopy(setup)) for replicate in range(5)]
    assert expected[0] != expected[1]
    assert results_of(component, setup, range(5)) == expected
    assert component(0, setup) == expected[0]


@pytest.mark.parametrize("hold", [Record, Holder])
@pytest.mark.parametrize("rows", [4, MANY])
@pytest.mark.parametrize(
    "dtype", ["float64", "Int64", "category", "string", "object", "datetime64[s]"]
)
def test_a_write_to_the_array_of_a_column_reaches_no_other_call(dtype, rows, hold):
    def component(replicate, setup):
        column = setup.held["x"].array
        if replicate == 1:
            column[0] = column[1]
        return column[0] == column[1]

    setup = hold(pd.DataFrame({"x": pd.Series(range(rows)).astype(dtype)}))
    assert results_of(component, setup, range(3)) == [False, True, False]
    assert not component(0, setup)


@pytest.mark.parametrize("hold", [Record, Holder])
@pytest.mark.parametrize("rows", [4, MANY])
def test_the_lists_in_a_tables_cells_are_each_calls_own(rows, hold):
    def logs(replicate, setup):
        setup.held["log"][0].append(replicate)
        return len(setup.held["log"][0])

    setup = hold(pd.DataFrame({"log": [[] for _ in range(rows)]}))
    assert results_of(logs, setup, range(3)) == [1, 1, 1]


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="It has no copy-on-write.")
def test_a_large_table_is_not_copied_for_a_call_that_writes_through_pandas():
    def component(replicate, setup):
        is_shared = np.shares_memory(setup["x"].to_numpy(), table["x"].to_numpy())
        setup.loc[0, "x"] += 1
        return is_shared, setup.loc[0, "x"]

    table = frame()
    assert results_of(component, table, range(2)) == [(True, 1), (True, 1)]
    table["x"].array[0] = 5  # The original has stayed writable.


def test_each_call_draws_from_its_own_copy_of_a_defaultdicts_factory():
    rng = np.random.default_rng(0)
    effects = collections.defaultdict(rng.random, enumerate(numbers()))
    expected = np.random.default_rng(0).random()
    assert results_of(lambda _, setup: setup["new"], effects, range(3)) == [expected] * 3


@pytest.mark.parametrize("kind", [FrozenWithLog, FrozenWithCachedLog])
def test_frozen_records_that_hold_more_than_their_fields_are_not_shared(kind):
    def logs(replicate, setup):
        setup[0].log.append(replicate)
        return len(setup[0].log)

    assert results_of(logs, [kind() for _ in range(MANY)], range(2)) == [1, 1]


def test_a_row_of_a_structured_array_is_not_shared():
    def counts(_, setup):
        setup[0]["count"] += 1
        return setup[0]["count"]

    assert results_of(counts, list(np.zeros(2, [("count", int)])), range(2)) == [1, 1]


@pytest.mark.parametrize(
    ("make", "part"),
    [
        (numbers, lambda items: items),
        (lambda: Holder({key: [key] for key in range(MANY)}), lambda holder: holder.held),
        (lambda: {"model": fitted_tree()}, lambda setup: setup["model"].tree_),
        (lambda: spatial.KDTree(np.arange(5000.0)[:, None]), lambda tree: tree),
    ],
)
def test_calls_that_only_read_share_the_large_parts(make, part):
    seen = []
    results_of(lambda _, setup: seen.append(part(setup)), make(), range(2))
    assert len(seen) == 2
    assert seen[0] is seen[1]


def test_arrays_in_a_librarys_object_are_mapped_with_the_layout_of_a_copy():
    square = np.arange(4.0 * LARGE).reshape(-1, 512)
    arrays = [square, square.T, square[::-2, ::3], square.T[::2], square.astype("M8[s]")]
    for lent, array in zip(Loan(collections.deque(arrays)).lend(), arrays, strict=True):
        np.testing.assert_array_equal(lent, array, strict=True)
        assert lent.strides == copy.deepcopy(array).strides
        assert lent.flags.writeable
        assert not lent.flags.owndata


def test_arrays_are_copied_where_no_file_can_be_made(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert results_of(lambda _, setup: setup.data[1], unsorted_matrix(), range(2)) == [2, 2]


@pytest.mark.parametrize(
    "kind", [dict, set, collections.Counter, collections.OrderedDict, list, frozenset]
)
def test_a_lent_container_reads_like_a_copy_and_its_own_copies_are_plain(kind):
    keys = np.random.default_rng(0).integers(2**40, size=MANY).tolist()
    setup = kind(dict.fromkeys(keys, 1))
    lent = Loan(setup).lend()
    assert repr(lent) == repr(copy.deepcopy(setup))
    assert list(lent) == list(copy.deepcopy(setup))
    for copied in (copying.copy(lent), copy.deepcopy(lent), pickle.loads(pickle.dumps(lent))):
        assert type(copied) is kind
        assert copied == setup


def test_code_that_insists_on_a_plain_list_gets_one():
    def strict(_, setup):
        if type(setup) is not list:
            raise TypeError("Argument has incorrect type")
        return len(setup)

    assert results_of(strict, numbers(), range(2)) == [MANY, MANY]


def test_one_estimator_cannot_alter_a_large_setup_for_another(tmp_path):
    def takes_last(x, setup):
        return setup["items"].pop() + setup["matrix"].data[0]

    study = toys.study(
        grid={"n": [3]},
        dgp=sk.DGP(toys.normal, setup=lambda: {"items": numbers(), "matrix": unsorted_matrix()}),
        estimators={"takes": takes_last, "counts": lambda x, setup: len(setup["items"])},
    )
    assert (toys.run(study, tmp_path).replicates.estimate == MANY).all()


def test_copies_with_reference_cycles_do_not_pile_up_their_mappings():
    setup = Holder(unsorted_matrix())
    setup.itself = setup
    loan, mappings, most = Loan(setup), weakref.WeakSet(), 0
    gc.disable()
    try:
        for _ in range(100):
            mappings.add(loan.lend().held.data.base)
            most = max(most, len(mappings))
    finally:
        gc.enable()
    assert 1 < most <= 32


@pytest.mark.parametrize("bytes_per_replicate", [32, 2000])
def test_chunks_soon_outweigh_the_check_of_a_loan(bytes_per_replicate):
    replicate_seconds, check_seconds = 2e-5, 0.04
    chunk, size = _Chunk(1, bytes_per_replicate, has_every_result=True), 1
    for _ in range(2):
        size = _next_size(size, replicate_seconds, check_seconds, chunk)
    assert size * replicate_seconds > 9 * check_seconds


def test_the_check_of_a_loan_does_not_let_chunks_of_large_data_fill_the_memory():
    chunk = _Chunk(1, bytes_per_replicate=2**24, has_every_result=True)
    assert _next_size(100, 1e-3, 1.0, chunk) == 4


def marking_study(size, guard=True):
    """Return a study whose estimator now and then writes past the read-only flag of its setup."""

    @sk.pinned("1")  # The guard may be an object that cannot be hashed.
    def marks(x, setup):
        if guard and x[0] < -1.5:
            # Before numpy 2.5, np.maximum.at did the same.
            ctypes.c_double.from_address(setup.ctypes.data).value = 1
        return {"x": x[0], "mark": setup[0]}

    dgp = sk.DGP(toys.normal, setup=lambda: np.zeros(size))
    return toys.study(grid={"n": [1]}, dgp=dgp, estimators={"marks": marks}, replicates=100)


def test_a_write_past_the_read_only_flag_of_a_small_array_reaches_no_other_call():
    found = toys.run(marking_study(2), None).replicates
    assert found.mark.any()
    assert (found.mark == (found.x < -1.5)).all()


@pytest.mark.parametrize("guard", [True, (_ for _ in ())], ids=["copied", "uncopyable"])
def test_the_repeats_in_this_process_do_not_inherit_a_write_to_a_large_array(guard):
    with pytest.raises(sk.StudyError, match="in a fresh copy of the program"):
        toys.run(marking_study(2 * LARGE, guard), None)
