"""A study's chunks, against single calls on the same streams."""

from functools import partial

import numpy as np
import pytest
import xarray as xr

import simkit as sk
from simkit._spec.chunked import chunk_function
from simkit._spec.marks import beneath_sweeps
from simkit.estimators._bootstrap import chunks

bootstrap = sk.estimators.bootstrap
SWEPT = {"B": [19, 39], "interval": ["percentile", "basic", "normal", "bca"], "level": [0.5, 0.9]}
STUDENTIZED = {"interval": ["basic", "studentized"], "inner_B": 4}
DATA = np.random.default_rng(0).exponential(size=(5, 21, 2))
X, Y = np.moveaxis(DATA, 2, 0).copy()


def weighted(x, axis):
    return x @ np.linspace(0, 1, x.shape[axis])


def ratio(x, y, axis):
    return x.mean(axis) / y.mean(axis)


def replicate_of(data, replicate):
    return tuple(part[replicate] for part in data) if isinstance(data, tuple) else data[replicate]


def completed_like_single_calls(data, **options):
    """Return which replicates a chunk completes, having compared each with a call of its own."""
    options = SWEPT | options
    generators = [np.random.Generator(np.random.SFC64(seed)) for seed in range(len(DATA))]
    states = np.array([rng.bit_generator.state["state"]["state"] for rng in generators])
    arguments = options | {name: np.array(options[name]) for name in SWEPT}
    compute = chunk_function(beneath_sweeps(bootstrap), replicate_of(data, 0), arguments)
    results, completed = compute(data, states)
    for replicate in np.flatnonzero(completed):
        x = replicate_of(data, replicate)
        single = beneath_sweeps(bootstrap)(x, rng=generators[replicate], **arguments)
        assert results.keys() == single.keys()
        for name, value in single.items():
            np.testing.assert_array_equal(results[name][replicate], value, strict=True)
            # A score's sums are rounded according to how its arguments lie in memory.
            in_memory = results[name][replicate].ravel("K")
            np.testing.assert_array_equal(in_memory, value.ravel("K"))
    return completed.tolist()


@pytest.mark.parametrize("statistic", ["mean", "median", "max", "sd", np.var])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (X, {"return_bias": True}),
        (X, {"B": [19], "return_draws": True}),
        (X, STUDENTIZED),
        (X, {"resample_size": 8, "interval": ["basic"]}),
        (X, {"resampling": "stationary", "block_length": 3}),
        (DATA, {}),
        (DATA, {"B": [19], "return_draws": True, "return_bias": True}),
        ((X, Y), {"paired": True}),
        ((X, Y[:, :9].copy()), STUDENTIZED),
    ],
)
def test_a_chunk_of_a_named_statistic_equals_single_calls(statistic, data, options):
    assert all(completed_like_single_calls(data, statistic=statistic, **options))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (X, {"statistic": weighted}),
        (X, {"statistic": weighted, "standard_error": np.std} | STUDENTIZED),
        (DATA, {"statistic": np.sum}),
        ((X, Y), {"statistic": ratio, "paired": True}),
        ((X, Y), {"statistic": ratio, "paired": False}),
    ],
)
def test_a_chunk_of_a_vectorised_function_equals_single_calls(data, options):
    assert all(completed_like_single_calls(data, **options))


def test_a_chunk_that_is_computed_in_several_parts_keeps_its_order(monkeypatch):
    monkeypatch.setattr(chunks, "NUMBERS_AT_ONCE", 2 * 99)
    assert all(completed_like_single_calls(X, B=[99]))


def test_unusual_replicates_are_left_to_single_calls():
    x = X.copy()
    x[1], x[3, 0] = 0.1, np.nan
    assert completed_like_single_calls(x) == [True, True, True, False, True]
    two_samples = completed_like_single_calls((x, Y), paired=False)
    assert two_samples == [True, False, True, False, True]


def test_a_replicate_whose_statistic_has_another_shape_is_left_to_a_single_call(monkeypatch):
    def ends(x, axis):
        return x[:, :2] if x.min() > 0 else x[:, :1]

    monkeypatch.setattr(chunks, "NUMBERS_AT_ONCE", 2 * 99 * 2)  # Two replicates at a time.
    x = np.where(np.arange(5)[:, None] < 2, X[:, :2], -X[:, :2])
    completed = completed_like_single_calls(x, statistic=ends, B=[99], interval=["basic"])
    assert completed == [True, True, False, False, False]


def test_a_function_that_writes_to_a_batch_does_not_change_the_draws_of_a_smaller_count():
    def destructive_sum(x, axis):
        total = x.sum(axis)
        x[:] = 0
        return total

    both = bootstrap(X[0], rng=1, statistic=destructive_sum, B=[19, 39])
    assert both["se"][0] == bootstrap(X[0], rng=1, statistic=np.sum, B=19)["se"]


def sometimes_unusual(rng, n):
    x = rng.integers(4, size=n).astype(float)
    return x if rng.random() > 0.1 else x * np.nan


def log_of_range(x, axis):
    spread = np.ptp(x, axis=axis)
    return np.log(spread, out=np.full(len(x), np.nan), where=spread > 0)


@pytest.mark.parametrize("statistic", ["variance", log_of_range])
def test_a_study_has_the_results_failures_and_warnings_of_single_calls(statistic, tmp_path):
    offered = partial(bootstrap, statistic=statistic, B=19)

    def one_at_a_time(x, rng):
        return offered(x, rng=rng)

    def run(name, estimator):
        study = sk.Study("s", grid={"n": [6]}, dgp=sometimes_unusual, estimators={"b": estimator})
        return sk.run(study, root=tmp_path / name, replicates=60, workers=0, progress=False)

    together, calls = run("chunks", offered), run("calls", one_at_a_time)
    assert 0 < calls.summary.failed.sum() < 60
    xr.testing.assert_equal(together.replicates, calls.replicates)
    xr.testing.assert_equal(together.summary, calls.summary)
