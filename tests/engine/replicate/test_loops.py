"""numba functions run in compiled loops, and give what the same functions give in plain Python."""

import collections
import functools
from typing import NamedTuple

import numpy as np
import pytest
import toys
from numba import njit

import simkit as sk
from simkit._engine.replicate.loops import compiled_stage, driver
from simkit._spec.record import Status


class Fit(NamedTuple):
    estimate: float
    length: int
    is_positive: bool


def until_a_success(rng, n):
    count = 2
    while rng.random() > 1 / n:
        count += 1
    x = np.empty(count)
    for i in range(count):
        x[i] = rng.random() - 0.5
    return x


def careless(x, rng, setup, shift=0.25):
    if x[0] > 0.4:
        raise ValueError("too large")
    x[1] += shift
    setup.flat[0] = setup[0] + x[1]
    return Fit(setup[0] + rng.random(), len(x), x[0] > 0)


def mixed(x):
    return {
        "length": len(x),
        "estimate": x[1],
        "sign": "plus" if x[0] > 0 else "négatif €",
        "ends": x[:2],
    }


def typed(x):
    outputs = {"estimate": x[1], "length": len(x)}
    if x[0] > 0.49:
        outputs["rare"] = x[0]
    return outputs


def loss(estimate, truth, data):
    return (estimate - truth) * data[0]


def first_value(data):
    return data[0]


compiled = functools.cache(njit)


@pytest.fixture
def looped(monkeypatch):
    """Start loops at once, and count by component the replicates that they complete."""
    counts = collections.Counter()
    compute = compiled_stage.CompiledStage.compute

    def counting(self, *arguments, **keywords):
        values = compute(self, *arguments, **keywords)
        counts[self._call.component.title] += len(values.replicates) if values else 0
        return values

    monkeypatch.setattr(compiled_stage, "COMPILING_SECONDS", 0)
    monkeypatch.setattr(compiled_stage.CompiledStage, "compute", counting)
    return counts


def same_as_in_python(tmp_path, parts):
    """Run the study that `parts` makes of compiled and of plain functions, and compare them."""
    one, other = (
        toys.run(toys.study(grid={"n": [3]}, replicates=300, **parts(wrap)), tmp_path / name)
        for name, wrap in {"compiled": compiled, "plain": lambda function: function}.items()
    )
    toys.assert_same(one, other)
    return one


@pytest.mark.slow
def test_ragged_data_failures_and_writes_to_arguments(tmp_path, looped):
    results = same_as_in_python(
        tmp_path,
        lambda wrap: {
            "dgp": sk.DGP(wrap(until_a_success), setup=lambda: np.ones(1)),
            "estimators": {
                "default": wrap(careless),
                "mixed": sk.pinned(1)(wrap(mixed)),
                "plain": lambda x: x[1],
            },
        },
    )
    assert results.failures.message.tolist() == ["ValueError: too large"]
    assert len(looped) == 3
    assert min(looped.values()) > 200


@pytest.mark.slow
def test_typed_dicts_whose_keys_vary(tmp_path, looped):
    results = same_as_in_python(
        tmp_path, lambda wrap: {"dgp": until_a_success, "estimators": {"typed": wrap(typed)}}
    )
    assert 0 < results.replicates.rare.count() < 10
    assert looped["estimator 'typed'"] > 200


def test_a_score_of_a_sweep_with_a_truth_that_follows_the_data(tmp_path, looped):
    @sk.batched
    @sk.sweeps("k")
    def kth(x, k):
        return x[:, k]

    def study(wrap):
        dgp = sk.DGP(toys.normal, truth=wrap(first_value))
        grid = {"n": [3], "k": [1, 2]}
        return toys.study(grid=grid, dgp=dgp, estimators={"kth": kth}, score=wrap(loss))

    toys.assert_same(
        toys.run(study(compiled), tmp_path / "compiled"),
        toys.run(study(lambda function: function), tmp_path / "plain"),
    )
    assert looped["the score"] >= 40


def test_a_small_study_compiles_no_loop(tmp_path):
    driver.driver_for.cache_clear()
    toys.run(toys.study(estimators={"first": njit(first_value)}, replicates=5000), tmp_path)
    assert driver.driver_for.cache_info().misses == 0


@pytest.mark.processes
def test_a_hang_within_a_loop_is_pinned_to_its_replicate(tmp_path):
    late = 40_000  # A function that takes rng has a loop by then, however short the tasks are.
    parts = {"grid": {"n": [1]}, "replicates": late + 100}
    fatal = sk.draw(toys.study(**parts), late)[0]

    @njit
    def hangs(x, rng, fatal):
        while x[0] == fatal:
            x[0] = np.sqrt(x[0] * x[0]) * np.sign(fatal)
        return x[0]

    estimators = {"hangs": functools.partial(hangs, fatal=fatal)}
    status = toys.run(toys.study(estimators=estimators, timeout=0.5, **parts), tmp_path)
    status = status.replicates.status.values.ravel()
    assert np.flatnonzero(status).tolist() == [late]
    assert status[late] == Status.TIMEOUT
