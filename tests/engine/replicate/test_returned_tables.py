"""Sweeps and batches that return tables give what the plain estimator gives."""

import functools
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import toys
from toys import assert_same, run

import simkit as sk
from simkit._engine.replicate.returned.joining import join_chunks
from simkit._engine.replicate.returned.outputs import to_numbers
from simkit._engine.replicate.values import StageValues

Fit = namedtuple("Fit", "estimate se")
FORMS = {
    "dict": lambda m, se: {"estimate": m, "se": se},
    "named tuple": Fit,
    "Series": lambda m, se: pd.Series({"se": se, "estimate": m}),
    "pandas": lambda m, se: pd.DataFrame({"estimate": [m, 0], "se": [se, 1]}, ["mu", "nu"]),
    "polars": lambda m, se: toys.polars().DataFrame({"estimate": [m], "se": [se]}),
}


def behind_a_decorator(function):
    return functools.wraps(function)(lambda x, k: function(x, k))


def arrangements(one):
    def each(x, k):
        return [one(x, level) for level in k]

    return {
        "plain": one,
        "swept": sk.sweeps("k")(each),
        "wrapped": behind_a_decorator(sk.sweeps("k")(each)),
        "batched": sk.batched(lambda x, k: [one(row, k) for row in x]),
        "both": sk.batched(sk.sweeps("k")(lambda x, k: [each(row, k) for row in x])),
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_result_for_each_level_or_replicate_keeps_its_outputs(tmp_path, form):
    FORMS[form](0.0, 1.0)  # A skip must come before the run.
    estimators = arrangements(lambda x, k: FORMS[form](x[k], 10.0 * k))
    study = toys.study(grid={"n": [3], "k": [2, 1]}, estimators=estimators, replicates=3)
    found = run(study, tmp_path).replicates.squeeze("n")
    first = found.isel({d: 0 for d in found.dims if d not in ("k", "estimator", "replicate")})
    assert (first.se == 10 * first.k).all()
    assert (found.estimate == found.estimate.sel(estimator="plain")).all()
    assert np.unique(first.estimate).size == 6


@pytest.mark.parametrize("batched", [False, True])
def test_a_score_gets_one_level_s_columns_with_their_terms(tmp_path, batched):
    def score(se):
        return {"found": se["mu"]}

    forms = arrangements(lambda x, k: FORMS["pandas"](x[k], 10.0 * k))
    study = toys.study(
        grid={"n": [3], "k": [2, 1]},
        estimators={name: forms[name] for name in ("plain", "swept")},
        score=sk.batched(score) if batched else score,
        replicates=3,
    )
    found = run(study, tmp_path).replicates.found
    assert (found == 10 * found.k).all()


def test_two_swept_factors_may_have_other_terms_at_each_level(tmp_path):
    def one(x, a, b):
        return pd.DataFrame({"estimate": x[:a] + b, "se": b}, list("uvw")[:a]).iloc[::-1]

    swept = sk.sweeps("a", "b")(lambda x, a, b: [[one(x, i, j) for j in b] for i in a])
    plain, together = (
        run(toys.study(grid={"n": [3], "a": [1, 2], "b": [5, 6]}, estimators={"e": e}), root)
        for e, root in ((one, tmp_path / "a"), (swept, tmp_path / "b"))
    )
    assert_same(plain, together)


def test_a_direct_call_reads_tables_too():
    swept = arrangements(lambda x, k: FORMS["pandas"](x + k, 10.0 * k))["swept"]
    assert swept(1, k=2)["se"]["mu"] == 20
    assert [level["mu"] for level in swept(1, k=[2, 3])["estimate"]] == [3, 4]


def test_rows_that_are_labelled_by_level_go_to_their_level():
    by_name = sk.sweeps("k")(lambda x, k: pd.DataFrame({"k": k, "estimate": k}).groupby("k").sum())
    assert by_name(0, k=[3, 1])["estimate"].tolist() == [3, 1]
    ordered = sk.sweeps("k")(lambda x, k: x.sort_values().iloc[k])
    assert ordered(pd.Series([9, 5]), k=[0, 1]).tolist() == [5, 9]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ([(1, 2), (3, 4)], "estimator 'e' returned, a list holds a tuple for each level"),
        ([{"a": 1}, {"b": 1}], r"one has \['a'\] and another has \['b'\]"),
        ([FORMS["pandas"](0, 1)] * 3, r"lengths \(\d,\), but has shape \(3,\)"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, result, message):
    swept = sk.sweeps("k")(lambda x, k: result)
    with pytest.raises(sk.StudyError, match=message):
        run(toys.study(grid={"n": [3], "k": [1, 2]}, estimators={"e": swept}), tmp_path)


def test_columns_are_matched_before_a_block_loses_their_names(tmp_path):
    X = pd.DataFrame({"a": [1.0], "b": [2.0]})
    first = {"e": sk.batched(lambda data: data.X_test[:, 0, 0])}
    study = toys.study(dgp=lambda n: sk.TrainTest(X, [0], X[["b", "a"]]), estimators=first)
    assert (run(study, tmp_path / "a").summary.estimate == 1).all()
    study = toys.study(
        dgp=lambda n, rng: X.iloc[:, rng.permutation(2)],
        estimators={"e": sk.batched(lambda x: x[:, 0, 0])},
    )
    with pytest.raises(sk.StudyError, match="a block has no names"):
        run(study, tmp_path / "b")


def shuffled(rng, n):
    """Return a table whose response equals its one input, with its rows in a random order."""
    table = pd.DataFrame({"x": rng.normal(size=n)}).iloc[rng.permutation(n)]
    return table, table.x


@sk.batched
def mismatch(data):
    return np.abs(data[0][:, :, 0] - np.asarray(data[1])).max(axis=1)


def test_a_block_keeps_shuffled_responses_with_their_rows(tmp_path):
    def supervised(rng, n):
        X, y = shuffled(rng, n)
        return sk.TrainTest(X, y, X)

    results = run(toys.study(dgp=supervised, estimators={"e": mismatch}), tmp_path)
    assert (results.replicates.estimate == 0).all()


def test_a_block_refuses_rows_that_it_would_pair_wrongly(tmp_path):
    def sorted_response(rng, n):
        X, y = shuffled(rng, n)
        return sk.TrainTest(X, y.sort_index(), X)

    with pytest.raises(sk.StudyError, match="same row labels in different orders"):
        run(toys.study(dgp=sorted_response, estimators={"e": mismatch}), tmp_path / "a")
    with pytest.raises(sk.StudyError, match="cannot keep it paired.*to_numpy"):
        run(toys.study(dgp=shuffled, estimators={"e": mismatch}), tmp_path / "b")


def named_by_number(names):
    return {name: [float(name[1])] for name in names}


TABLES = {
    "columns": lambda names: pd.DataFrame(named_by_number(names)),
    "rows": lambda names: pd.DataFrame(named_by_number(names)).T,
    "polars": lambda names: toys.polars().DataFrame(named_by_number(names)),
    "xarray": lambda names: pd.DataFrame(named_by_number(names)).iloc[0].to_xarray(),
    "list of Series": lambda names: [pd.DataFrame(named_by_number(names)).iloc[0]],
    "list of tables": lambda names: [toys.polars().DataFrame(named_by_number(names))],
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_in_a_dict_whose_labels_move_between_cells_is_refused(form):
    TABLES[form](["b1"])  # A skip must come before the run.

    def estimator(x, n):
        return {"table": TABLES[form](["b1", "b2"] if n == 3 else ["b2", "b1"])}

    with pytest.raises(sk.StudyError, match="'b2' is at position 1 in .* n=3.* 0 in .* n=5"):
        run(toys.study(estimators={"e": estimator}, replicates=2), None)


def test_a_table_in_a_dict_may_have_other_labels_in_another_estimator_but_not_moved_ones():
    def study(names):
        estimators = {
            "one": lambda x: {"table": TABLES["columns"](["b1", "b2"])},
            "other": lambda x: {"table": TABLES["columns"](names)},
        }
        return toys.study(estimators=estimators, replicates=2)

    assert (run(study(["c1", "c2"]), None).replicates.table == [1, 2]).all()
    with pytest.raises(sk.StudyError, match="labels that move"):
        run(study(["b2", "b3"]), None)


def test_the_columns_of_a_batched_table_may_not_move():
    pl = toys.polars()

    @sk.batched
    def estimator(x, n):
        return {"table": pl.DataFrame(x[:, :2], ["a", "b"] if n == 3 else ["b", "a"], orient="row")}

    with pytest.raises(sk.StudyError, match="labels that move"):
        run(toys.study(estimators={"e": estimator}), None)


def test_a_table_in_a_dict_has_the_same_labels_in_every_chunk():
    chunks = [
        to_numbers(StageValues([replicate], [{"table": TABLES["columns"]([name])}]), "it")
        for replicate, name in enumerate(["b1", "c1"])
    ]
    with pytest.raises(sk.StudyError, match=r"\['b1'\]\] on replicate 0, but .* on replicate 1"):
        join_chunks(chunks, range(2), "it")
