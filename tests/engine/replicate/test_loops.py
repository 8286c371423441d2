"""numba functions run in compiled loops, and give what the same functions give in plain Python."""

import collections
import functools
from typing import NamedTuple

import numpy as np
import pytest
import toys
from numba import njit

import simkit as sk
from simkit._engine.plan.program import compile_study
from simkit._engine.plan.work import DataCell, Incident
from simkit._engine.pools.supervision.current_call import FILE_BYTES, CallReader, CallWriter
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.bound_stage import BoundStage, ToScore
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.drawing import DataSource
from simkit._engine.replicate.loops import compiled_stage, driver
from simkit._engine.replicate.values import StageValues
from simkit._spec.record import Status

SCALE = 1.0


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
    if x[0] > 0.3:
        return {"length": len(x), "estimate": 0, "sign": "large", "ends": x[::-1][:2]}
    return {
        "length": len(x),
        "estimate": x[1],
        "sign": "plus" if x[0] > 0 else "négatif €",
        "ends": x[:2],
    }


@njit
def from_a_helper(x):
    return {"length": len(x), "estimate": x[1], "sign": "any"}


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


def test_a_train_test_may_leave_out_its_last_fields(tmp_path, looped):
    def draw(rng, setup):
        return sk.TrainTest(setup, rng.random(), setup[:1], rng.random())

    def predict(data):
        return {"estimate": data.y - data.y_test + data.X_test[0], "bare": data.mean_test is None}

    same_as_in_python(
        tmp_path,
        lambda wrap: {
            "dgp": sk.DGP(wrap(draw), setup=lambda n: np.ones(n)),
            "estimators": {"predict": wrap(predict)},
        },
    )
    assert len(looped) == 2
    assert min(looped.values()) > 200


def test_a_dict_of_mixed_values_may_come_from_a_helper(tmp_path, looped):
    estimators = {"compiled": njit(lambda x: from_a_helper(x)), "plain": from_a_helper.py_func}
    outputs = toys.run(toys.study(estimators=estimators), tmp_path).replicates
    assert outputs.sel(estimator="compiled", drop=True).equals(
        outputs.sel(estimator="plain", drop=True)
    )
    assert looped["estimator 'compiled'"] > 0


def test_an_edit_of_what_a_function_reads_reaches_its_loop(tmp_path, looped, monkeypatch):
    study = toys.study(estimators={"scaled": njit(lambda x: {"estimate": SCALE * x[0]})})
    before = toys.run(study, tmp_path).replicates.estimate
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert (toys.run(study, tmp_path).replicates.estimate == 2 * before).all()
    assert looped["estimator 'scaled'"] > 0


def test_a_conversion_that_python_refuses_fails_its_replicate(tmp_path, looped):
    def draw(rng):
        return np.nan if rng.random() < 0.02 else 1.0

    estimators = {"whole": njit("int64(int64)")(lambda x: x), "plain": lambda x: int(x)}
    study = toys.study(grid={}, dgp=draw, estimators=estimators, replicates=300)
    status = toys.run(study, tmp_path).replicates.status
    assert status.sel(estimator="plain").any()
    assert (status.sel(estimator="whole") == status.sel(estimator="plain")).all()


def test_a_score_gets_an_output_that_earlier_chunks_lacked(looped):
    score = njit(lambda estimate, se=1.0: estimate * se)
    program = compile_study(toys.study(grid={}, dgp=lambda: 0.0, score=score))
    binder, at = Binder(program, Caller()), Coordinates("", (), "mean")
    stage = program.stages[""].outputs["mean"]
    bound, ones = BoundStage(binder, stage, at), StageValues(range(20), stacked=np.ones(20))

    def scores(**outputs):
        results = StageValues(range(20), stacked=outputs)
        return bound.run(ones, to_score=ToScore(results, dict, dict))[0].rows()

    with binder.caller.active():
        for _ in range(2):  # The first calls compile it.
            assert scores(estimate=np.ones(20)) == [1.0] * 20
        for _ in range(2):
            assert scores(estimate=np.ones(20), se=np.full(20, 3.0)) == [3.0] * 20
    assert looped["the score"] == 40


@pytest.mark.slow
def test_a_dict_that_has_made_its_numbers_booleans_is_refused(tmp_path):
    @njit
    def z_test(x):
        outputs = {}
        outputs["reject"] = x[0] > 1.96
        outputs["estimate"] = x[0]
        return outputs

    with pytest.raises(sk.StudyError, match=r"each of \['reject', 'estimate'\] True or False"):
        toys.run(toys.study(estimators={"z": z_test}), tmp_path)


def test_a_small_study_compiles_no_loop(tmp_path):
    driver.driver_for.cache_clear()
    toys.run(toys.study(estimators={"first": njit(first_value)}, replicates=5000), tmp_path)
    assert driver.driver_for.cache_info().misses == 0


def test_a_loop_says_which_call_it_is_in_and_skips_one_that_crashed(tmp_path, looped):
    shared = tmp_path / "call"
    shared.write_bytes(bytes(FILE_BYTES))
    # It returns the replicate that a supervisor would blame if it crashed.
    blamed = functools.partial(
        njit(lambda words: words[2]), words=np.asarray(np.memmap(shared, np.int64))
    )
    program = compile_study(toys.study(dgp=blamed, estimators=None, grid={}))
    caller = Caller()
    caller.watch = CallWriter(shared)
    source = DataSource(Binder(program, caller), DataCell("", ()))
    with caller.active():
        source.draw(range(1))
        caller.watch.enter(source._call.identity, 70)
        crash = Incident(Status.CRASH, "crashed")
        caller.watch.known_to_crash = {CallReader(shared).read().call_id: crash}
        assert source.draw(range(10, 50))[0].rows() == list(range(10, 50))
        assert sum(looped.values()) == 40
        assert CallReader(shared).read().call_id is None
        _, incidents = source.draw(range(50, 90))
    assert [replicate for replicate, _ in incidents] == [70]
