"""A numba statistic inside the resampling loop, against the same function called from Python."""

from functools import partial

import numba
import numpy as np
import pytest

import simkit as sk
from simkit._compiled.bootstrap.calling import loop_for
from simkit.estimators._bootstrap.samples import read
from simkit.estimators._bootstrap.statistics.functions import Function

bootstrap = partial(sk.estimators.bootstrap, rng=1, B=39, return_draws=True)
X, Y = np.random.default_rng(0).exponential(size=(2, 12))


@numba.njit
def ends(x, y, scale=1.0):
    """Depends on the order of the rows, and writes to its arguments."""
    value = scale * x[0] - y[-1] + x[1] * y[1]
    x[0] = 0
    return value


@numba.njit
def first_row(x):
    return x[0]


@numba.njit
def flagged_and_last(x, flags):
    return x[0] * flags[0], x[-1]


@numba.njit
def fussy(x):
    """Raises or changes its shape on a resample that begins with a tie."""
    if x[0] == x[1] and x[0] > 0:
        raise ArithmeticError("a tie")
    return x[:1] if x[0] == x[1] else x[:2]


@pytest.mark.parametrize(
    ("x", "function", "options"),
    [
        ((X, Y), ends, {"paired": True}),
        ((X, Y[:7]), ends, {"interval": "studentized", "inner_B": 3}),
        ((X, Y), ends, {"paired": True, "clusters": np.arange(12) % 5}),
        ((X, Y), partial(ends, scale=3.0), {"paired": False}),
        (np.c_[X, Y], first_row, {}),
        ((X, Y > 1), flagged_and_last, {"paired": True}),
    ],
)
def test_the_loop_gives_the_results_of_calls_from_python(x, function, options, monkeypatch):
    expected = bootstrap(x, statistic=lambda *parts: function(*parts), **options)
    calls = []
    from_python = Function._on_one_resample

    def counted(self, *parts):
        calls.append(parts)
        return from_python(self, *parts)

    monkeypatch.setattr(Function, "_on_one_resample", counted)
    np.testing.assert_equal(bootstrap(x, statistic=function, **options), expected)
    assert len(calls) == 1  # The estimate.


def test_a_standard_error_is_called_on_the_same_resamples():
    studentized = partial(bootstrap, X, interval="studentized")
    np.testing.assert_equal(
        studentized(standard_error=first_row), studentized(standard_error=lambda x: x[0])
    )


def test_each_replicate_of_a_chunk_is_resampled_from_its_own_data():
    chunk = (np.array([X, Y]),)
    bound = Function(first_row, read(X, None), None, "statistic", chunk=chunk)
    values = bound.evaluate([np.array([[[3, 0], [5, 0]], [[7, 0], [2, 0]]])])
    assert bound.takes_batches
    assert values.tolist() == [[[X[3], X[5]]], [[Y[7], Y[2]]]]


def test_an_exception_is_the_functions_own():
    with pytest.raises(ArithmeticError, match="a tie"):
        bootstrap(X, statistic=fussy, B=199)


def test_a_value_of_another_shape_is_refused():
    with pytest.raises(TypeError, match="an array of numbers of one shape"):
        bootstrap(-X, statistic=fussy, B=199)


def test_the_loop_follows_a_function_that_is_compiled_again_after_an_edit():
    scale = 1.0

    @numba.njit
    def scaled(x):
        return scale * x[0]

    before = bootstrap(X, statistic=scaled)["draws"]
    scale = 2.0
    scaled.recompile()  # As a run does.
    np.testing.assert_array_equal(bootstrap(X, statistic=scaled)["draws"], 2 * before)


@pytest.mark.parametrize(
    ("fixed", "is_cached"),
    [
        ((1, 2.0, "a", None, (X, True)), True),
        ((first_row,), False),
        ((sk.TrainTest(1, 2, 3),), False),
    ],
)
def test_a_users_own_types_stay_out_of_the_cache_that_all_projects_share(fixed, is_cached):
    loop = loop_for(tuple(map(numba.typeof, fixed)))
    assert (loop.stats.cache_path is not None) == is_cached
