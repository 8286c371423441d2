"""Small works that are done jointly give just what they give one at a time."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from toys import assert_same, run

import simkit as sk
from simkit._engine.replicate.small_works import choosing, joint

CELLS = 24
ODD = 13  # The cell that differs from its neighbours.


@pytest.fixture
def joined(monkeypatch):
    """Join works as soon as possible however slow this machine is, and count those joined."""
    counts = []
    shared_out = joint.JointWork.shared_out

    def counting(self, pieces):
        parts = shared_out(self, pieces)
        counts.append(len(parts))
        return parts

    monkeypatch.setattr(joint.JointWork, "shared_out", counting)
    monkeypatch.setattr(joint, "_MOST_SECONDS", math.inf)
    monkeypatch.setattr(joint, "_MOST_STAGE_SECONDS", math.inf)
    monkeypatch.setattr(choosing, "_JOINT_SECONDS", math.inf)
    monkeypatch.setattr(choosing, "_MOST_WORKS", 5)
    monkeypatch.setattr(choosing, "_WORKS_ALONE", 1)
    return counts


def study(estimator=lambda x: x[0], draw=lambda rng, m: rng.normal(m, size=4), **changes):
    declared = {"grid": {"m": range(CELLS)}, "dgp": draw, "estimators": {"e": estimator}}
    return sk.Study("wide", **{**declared, "replicates": 3, **changes})


def alone(declared, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(choosing, "_FEWEST_WORKS", math.inf)
        return run(declared, None)


def mean(x):
    return x.mean()


def every_kind_of_stage():
    @sk.sweeps("k")
    def swept(x, rng, k, centre):
        return centre + k + rng.random()

    def score(estimate, truth, first, m, estimator):
        return {"loss": (estimate - truth) ** 2 + first * m + len(estimator)}

    dgp = sk.DGP(
        lambda rng, m: rng.normal(m, size=4),
        truth=lambda m: m,
        known={"first": lambda data: data[0]},
    )
    return study(
        grid={"m": range(CELLS), "k": [1, 2], "c": [0.5, 2.0]},
        dgp={"a": dgp, "b": dgp},
        steps={"centre": lambda x, c, m: c * x.mean() + m},
        estimators={"swept": swept, "global": lambda x, m: np.random.random() + x[0] - m},
        score=score,
        where=lambda m, k: (m, k) != (ODD, 2),
    )


def test_every_stage_gets_its_own_cells_arguments_and_stream(joined, monkeypatch, tmp_path):
    declared = every_kind_of_stage()
    run(declared, tmp_path, replicates=2)
    assert_same(run(declared, tmp_path), alone(declared, monkeypatch))
    assert sum(joined) > 10 * CELLS


def raises(x, m):
    return x[0] / (m - ODD) + 1 / (m - ODD)


def warns(x, m):
    if m == ODD:
        warnings.warn("odd", stacklevel=1)
    return x[0]


@pytest.mark.parametrize(
    "estimator",
    [
        raises,
        warns,
        lambda x, m: {"a": x[0], "b": x[1]} if m == ODD else {"a": x[0]},
        lambda x, m: pd.Series({"odd" if m == ODD else "usual": x[0]}),
        lambda x, m: {"kind": "odd" if m == ODD else "usual"},
    ],
)
def test_an_odd_cell_leaves_no_mark_on_its_neighbours(joined, monkeypatch, estimator):
    together, apart = run(study(estimator), None), alone(study(estimator), monkeypatch)
    assert_same(together, apart)
    pd.testing.assert_frame_equal(together.failures, apart.failures)


def test_a_cell_of_another_shape_is_named(joined):
    with pytest.raises(sk.StudyError, match=rf"shape \(3,\) in estimator 'e' at m={ODD}"):
        run(study(lambda x, m: x[: 3 if m == ODD else 2]), None)
    assert joined


def test_a_cell_that_seeds_itself_is_refused(joined):
    def draw(rng, m):
        return (np.random.default_rng(1) if m == ODD else rng).normal(size=4)

    with pytest.raises(sk.StudyError, match=f"m={ODD} seeds itself"):
        run(study(mean, draw, replicates=6), None)
    assert joined


def test_stray_randomness_in_one_cell_is_refused(joined):
    with pytest.raises(sk.StudyError, match=f"m={ODD}"):
        run(study(lambda x, m: np.random.default_rng().random() if m == ODD else x[0]), None)
    assert joined


def test_what_a_dgp_leaves_for_its_estimator_is_its_own_cells(joined):
    left = {}

    def draw(rng, m):
        left["m"] = m
        return rng.random()

    results = run(study(lambda x: left["m"], draw), None)
    assert (results.replicates.estimate == results.replicates.m).all()


def test_an_estimator_may_sweep_a_factor_of_the_data(joined):
    results = run(study(sk.sweeps("m")(lambda x, m: m + 0.5)), None)
    assert (results.replicates.estimate == results.replicates.m + 0.5).all()


def test_a_cell_that_is_suddenly_large_is_not_drawn_in_bulk(joined, monkeypatch):
    drawn = []  # Each of these takes ten seconds, by the clock below.
    monkeypatch.setattr(joint, "_MOST_STAGE_SECONDS", 1)
    monkeypatch.setattr(joint, "perf_counter", lambda: 10 * len(drawn))
    run_call = joint.JointWork._run

    def watching(self, *arguments):
        before = len(drawn)
        try:
            return run_call(self, *arguments)
        finally:
            assert len(drawn) - before <= 1

    monkeypatch.setattr(joint.JointWork, "_run", watching)

    def draw(rng, m):
        if m >= ODD:
            drawn.append(m)
        return rng.random()

    results = run(study(lambda x: x, draw), None)
    assert joined
    assert (results.summary.completed == 3).all()


def test_a_file_that_a_late_cell_reads_is_tracked(joined, tmp_path):
    file = tmp_path / "number.txt"
    declared = study(lambda x, m: float(file.read_text()) if m == ODD else x[0])
    for number in (1.5, 2.5):
        file.write_text(str(number))
        assert (run(declared, tmp_path).replicates.estimate.sel(m=ODD) == number).all()
    assert joined
