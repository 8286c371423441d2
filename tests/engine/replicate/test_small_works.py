"""Small works that are done jointly give just what they give one at a time."""

import decimal
import importlib
import math
import warnings

import numpy as np
import pandas as pd
import pytest
from toys import assert_same, run, write

import simkit as sk
from simkit._engine.replicate.small_works import choosing, joint
from simkit._engine.replicate.small_works.forms import form_of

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


def through_a_library():
    def draw(rng, m):
        decimal.getcontext().prec = m + 1
        return rng.random()

    return study(lambda x: decimal.getcontext().prec - 1, draw)


def through_an_array():
    parameters = np.zeros(2)

    def draw(rng, m):
        parameters[0] = m
        return rng.random()

    return study(lambda x: parameters[0], draw)


MODEL = {}


def level_of_the_model():
    return MODEL["m"]


def through_code_in_the_data():
    def draw(rng, m):
        MODEL["m"] = m
        return rng.random(), {"level": level_of_the_model}

    return study(lambda x: x[1]["level"](), draw)


@pytest.mark.parametrize("make", [through_a_library, through_an_array, through_code_in_the_data])
def test_a_dgp_may_set_its_level_where_no_shared_variable_shows_it(joined, make):
    with decimal.localcontext():
        results = run(make(), None)
    assert (results.replicates.estimate == results.replicates.m).all()


def test_a_dgp_with_constants_of_its_own_is_joined(joined):
    scale, options = np.ones(3), {"shift": 1}
    run(study(draw=lambda rng, m: scale * rng.normal(m) + options["shift"] * math.pi), None)
    assert joined


def test_the_form_of_a_value_that_holds_itself():
    node = {"value": np.float32(1), "weights": np.ones(2)}
    node["neighbours"] = [node]
    assert form_of(node) == (dict, {dict, list, np.ndarray})


def test_tables_whose_columns_move_are_refused_among_arrays(joined):
    def estimator(x, m):
        columns = ["p", "q"] if x[0] > m else ["q", "p"]
        table = x.reshape(2, 2)
        return {"a": pd.DataFrame(table, columns=columns) if m == ODD else table}

    with pytest.raises(sk.StudyError, match="A table within a dict"):
        run(study(estimator, replicates=10), None)
    assert joined


def test_scores_do_not_share_a_list_that_lies_among_arrays(joined, monkeypatch):
    def draw(rng, m):
        x = rng.normal(size=4)
        return x.tolist() if m == ODD else x

    def score(estimate, data):
        return {"last": data.pop() if isinstance(data, list) else data[-1]}

    grid = {"m": range(CELLS), "k": [1, 2]}
    declared = study(sk.sweeps("k")(lambda x, k: k * x[0]), draw, grid=grid, score=score)
    assert_same(run(declared, None), alone(declared, monkeypatch))
    assert joined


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


@pytest.mark.parametrize("reader", ["estimator", "truth"])
def test_an_edited_file_costs_only_the_cell_that_read_it(joined, tmp_path, capsys, reader):
    file = tmp_path / "number.txt"

    def number_at(m):
        return float(file.read_text()) if m == ODD else 0.0

    if reader == "estimator":
        declared = study(lambda x, m: number_at(m))
    else:
        dgp = sk.DGP(lambda rng, m: rng.normal(m, size=4), truth=number_at)
        declared = study(dgp=dgp, score=lambda truth: {"estimate": truth})
    for number in (1.5, 22.5):
        file.write_text(str(number))
        assert (run(declared, tmp_path).replicates.estimate.sel(m=ODD) == number).all()
    assert "  3: the file" in capsys.readouterr().err
    assert joined


def test_a_file_that_a_library_keeps_is_tracked_when_joint_work_is_dropped(
    joined, tmp_path, monkeypatch, capsys
):
    source = """
        import functools, pathlib

        @functools.cache
        def load(name):
            return float(pathlib.Path(name).read_text())
    """
    monkeypatch.syspath_prepend(write(tmp_path / "site-packages" / "caching.py", source).parent)
    library = importlib.import_module("caching")
    monkeypatch.chdir(tmp_path)

    def estimator(x, m):
        if m != ODD:
            return x[0]
        warnings.warn("odd", stacklevel=1)
        return library.load(f"{m}.txt")

    for number in (1.5, 22.5):
        (tmp_path / f"{ODD}.txt").write_text(str(number))
        library.load.cache_clear()
        run(study(estimator), tmp_path)
    assert "  3: the file" in capsys.readouterr().err
    assert joined
