"""Levels arrive as written, on the streams that they always had."""

import numpy as np
import pandas as pd
import pytest
import toys
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from toys import assert_same, run

import simkit as sk
from simkit._spec.whole_floats import explain_whole_floats


def received(grid):
    return repr(list(toys.study(grid=grid).design.factors["n"].values))


@pytest.mark.parametrize(
    "levels", [["sqrt", 1.0], [1.0], [1.0, 2.0], [None, 1.0], [0.5, 1.0, 2], [True, 2, 3.0]]
)
def test_levels_arrive_as_written(levels):
    assert received({"n": levels}) == repr(levels)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1.0, 2.0], [1.0, 2.0]),
        (["sqrt", 1.0], ["sqrt", 1.0]),
        ([1.0, None], [1.0, None]),
        ([2, None], [2, None]),
        (pd.array([1, None], "Int64"), [1, None]),
        (np.float32([0.1, 1]), [0.1, 1.0]),
    ],
)
def test_so_do_those_of_a_design_table(column, expected):
    assert received(pd.DataFrame({"n": column})) == repr(expected)


@pytest.mark.parametrize("as_grid", [dict, pd.DataFrame])
def test_one_level_cannot_be_both_an_integer_and_a_float(as_grid):
    with pytest.raises(sk.StudyError, match="1 and 1.0 are one level"):
        toys.study(grid=as_grid({"n": [1, 1.0, "all"]}))


def polars_series(values):
    return toys.polars().Series(values)


@pytest.mark.parametrize("column", [np.asarray, pd.Series, pd.Categorical, polars_series])
def test_single_precision_levels_are_what_they_print_as(tmp_path, column):
    study = sk.Study("toy", grid={"q": column(np.float32([0.1, 0.2]))}, dgp=lambda q: q)
    assert run(study, tmp_path, replicates=2).summary.estimate.sel(q=0.2) == 0.2
    assert study.design.factors["q"].keys == tuple(np.float32([0.1, 0.2]).tolist())


def test_a_sweep_gets_floats_and_truth_values_as_written(tmp_path):
    swept = sk.sweeps("a")(
        lambda x, a: [
            {"float": isinstance(v, float), "no": isinstance(v, bool | np.bool_)} for v in a
        ]
    )
    summary = run(
        toys.study(grid={"n": [3], "a": [False, 1.0]}, estimators={"e": swept}), tmp_path
    ).summary
    assert summary["float"].values.ravel().tolist() == [0, 1]
    assert summary["no"].values.ravel().tolist() == [1, 0]


def test_built_ins_take_a_whole_float_for_a_count_on_the_same_streams(tmp_path):
    e = sk.estimators
    dgp = sk.dgps.linear_regression()
    estimators = {
        "knn": e.knn_regressor,
        "polynomial": e.least_squares,
        "lines": e.averaged_lines,
        "bagged": e.bagged(e.tree_regressor, combine="mean"),
        "aggregated": e.aggregated(e.least_squares, dgp, combine="mean"),
        "sklearn": e.from_sklearn(lambda k: make_pipeline(KNeighborsRegressor(k))),
        "class": e.from_sklearn(DecisionTreeRegressor),
    }
    counts = {"n": 20, "n_test": 5, "p": 1, "k": 3, "degree": 2, "pairs": 9, "B": 3, "A": 2}
    counts |= {"max_depth": 2, "min_leaf": 2, "min_samples_leaf": 1, "pruning_folds": 3}
    parts = {"dgp": dgp, "estimators": estimators, "score": sk.scores.squared_error}
    whole, floats = (
        run(toys.study(grid={f: [kind(c)] for f, c in counts.items()}, **parts), root, replicates=3)
        for kind, root in ((int, tmp_path / "a"), (float, tmp_path / "b"))
    )
    assert floats.failures.empty
    assert_same(whole, floats)


def test_scikit_learn_gets_all_features_for_one_point_zero():
    data = sk.dgps.friedman1(n=50, n_test=9).draw(np.random.default_rng(0))
    tree = sk.estimators.from_sklearn(DecisionTreeRegressor)
    every, share, one = (tree(data, max_features=m, rng=0)["prediction"] for m in (None, 1.0, 1))
    assert (share == every).all()
    assert (one != every).any()


@pytest.mark.parametrize(
    "estimator",
    [
        lambda x, k: x[k],
        lambda x, k: x[:k].mean(),
        lambda x, k: sum(range(k)),
        lambda x, k: len([0] * k),
        lambda x, k, rng: rng.normal(size=k).sum(),
        lambda x, k: np.partition(x, k)[0],
        lambda x, k: pd.Series(x).iloc[k],
        sk.sweeps("k")(lambda x, k: x[k]),
    ],
)
def test_a_function_that_needs_an_integer_is_told_why_it_has_none(tmp_path, estimator):
    study = toys.study(grid={"n": [3], "k": [2.0]}, estimators={"e": estimator, "m": toys.mean})
    (message,) = run(study, tmp_path).failures.message
    assert "got k=2.0 as a float. If it needs an integer, write k=2 in the grid" in message


def test_so_is_a_setup(tmp_path):
    dgp = sk.DGP(lambda setup: setup, setup=lambda n: np.zeros(n))
    with pytest.raises(sk.StudyError, match="got n=3.0 as a float"):
        run(toys.study(grid={"n": [3.0]}, dgp=dgp), tmp_path)


def test_other_failures_are_not_blamed_on_a_level():
    needs_integer = TypeError("'float' object cannot be interpreted as an integer")
    assert not explain_whole_floats(needs_integer, {"n": 3, "share": 0.5})
    for error in (ValueError("no convergence"), ValueError("cannot convert float NaN to integer")):
        assert not explain_whole_floats(error, {"n": 3.0})


def test_a_sweep_is_refused_where_its_array_turns_a_count_into_a_share(tmp_path):
    @sk.sweeps("amount")
    def used(x, amount):
        return np.array([each if amount.dtype.kind == "i" else each * len(x) for each in amount])

    grid = {"n": [10], "amount": [0.1, 1, *np.linspace(0.2, 0.9, 14).tolist()]}
    with pytest.raises(sk.StudyError, match="amount=1,.*an integer alone, but a float"):
        toys.run(toys.study(grid=grid, estimators={"e": used}), tmp_path)


@pytest.mark.parametrize(
    "part",
    [
        {"where": lambda top: bool(range(top))},
        {"metrics": {"largest": lambda estimate, top: np.sort(estimate)[-top:].mean()}},
    ],
)
def test_where_and_metrics_explain_a_whole_float_too(tmp_path, part):
    estimators = {"e": lambda x, top: x[0]}
    with pytest.raises(sk.StudyError, match="Levels arrive as written, so it got top=2.0"):
        toys.run(toys.study(grid={"n": [3], "top": [2.0]}, estimators=estimators, **part), tmp_path)
