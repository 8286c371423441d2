"""Tables are read by name, whichever library made them."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import simkit as sk
from simkit import estimators as e

RNG = np.random.default_rng(0)
COLUMNS = {"age": RNG.uniform(20, 80, 30), "dose": RNG.random(30)}
X = np.column_stack(list(COLUMNS.values()))
Y = (X[:, 0] + 10 * X[:, 1]).round()
TABLES = [pd.DataFrame, pl.DataFrame, pa.table]
LEARNERS = [
    e.least_squares,
    partial(e.least_squares_classifier, rng=0),
    partial(e.knn_regressor, k=1),
    partial(e.knn_classifier, k=1),
    e.nearest_neighbours,
    partial(e.kernel_regressor, bandwidth=3),
    partial(e.local_linear, bandwidth=3),
    partial(e.tree_regressor, rng=0),
    partial(e.tree_classifier, rng=0),
    e.from_sklearn(LinearRegression),
    partial(e.bagged(e.least_squares, combine="mean"), B=3, rng=0),
    partial(e.bagged(e.tree_classifier, combine="vote", out_of_bag=True), B=3, rng=0),
    partial(e.bagged(e.least_squares, combine="mean", out_of_bag=True), B=3, rng=0),
]


def with_test_columns(table, **columns):
    return sk.TrainTest(table(COLUMNS), Y, table({k: v[:5] for k, v in columns.items()}))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("learner", LEARNERS)
def test_test_columns_are_matched_by_name(learner, table):
    found = learner(with_test_columns(table, dose=X[:, 1], age=X[:, 0]))
    for name, expected in learner(sk.TrainTest(X, Y, X[:5])).items():
        assert_allclose(found[name], expected)
    with pytest.raises(ValueError, match=r"lacks \['dose'\] and has \['mass'\], which data.X"):
        learner(with_test_columns(table, age=X[:, 0], mass=X[:, 1]))


@pytest.mark.parametrize("table", TABLES)
def test_wrappers_keep_a_table_s_type_and_match_its_columns(table):
    def first_column(data):
        assert type(data.X) is type(table(COLUMNS))
        return np.asarray(data.X_test)[:, 0] + 0 * np.asarray(data.X["dose"])[0]

    data = with_test_columns(table, dose=X[:, 1], age=X[:, 0])
    for wrapped in (
        e.bagged(first_column, combine="mean", B=2),
        e.aggregated(first_column, lambda: data, combine="mean", A=2),
    ):
        assert_allclose(wrapped(data)["prediction"], X[:5, 0])
    risk = e.cross_validated(first_column, loss="squared_error")(data)["estimate"]
    assert risk == pytest.approx(np.mean((X[:, 0] - Y) ** 2))


@pytest.mark.parametrize(
    "learner",
    [*LEARNERS[:4], *LEARNERS[5:], e.cross_validated(e.least_squares, loss="squared_error")],
)
def test_responses_in_another_order_or_under_a_mask_are_refused(learner):
    frame = pd.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="same row labels in different orders"):
        learner(sk.TrainTest(frame, pd.Series(Y).sort_values(), frame))
    with pytest.raises(ValueError, match=r"data\.y has masked values"):
        learner(sk.TrainTest(X, np.ma.masked_greater(Y, 50), X))


def test_weights_of_a_distance_are_matched_by_name():
    data = with_test_columns(pd.DataFrame, age=X[::-1, 0], dose=X[:, 1])
    names = ["dose", "age"]
    for learner in (e.nearest_neighbours, e.knn_regressor, e.knn_classifier):
        for weights in (pd.Series([1, 0], names), pd.DataFrame(np.diag([1, 0]), names, names)):
            expected = learner(data, k=1, distance=[0, 1])
            np.testing.assert_equal(learner(data, k=1, distance=weights), expected)


def test_members_are_combined_by_label_and_keep_it():
    def table(x, rng):
        fit = pd.DataFrame({"estimate": [1.0, 2.0], "se": 9.0}, ["a", "b"])
        return fit.sample(frac=1, random_state=rng)

    for wrapped in (
        e.bagged(table, combine="mean", B=9),
        e.aggregated(table, lambda: Y, combine="mean", A=9),
    ):
        assert wrapped(Y, rng=0)["estimate"].to_dict() == {"a": 1, "b": 2}
    with pytest.raises(ValueError, match="matched with its first output by name"):
        e.bagged(pd.Series.value_counts, combine="mean")(pd.Series(Y), rng=0)


def test_a_wrapped_sweep_may_return_a_table_for_each_level():
    swept = sk.sweeps("k")(lambda x, k: [pd.DataFrame({"se": 9, "estimate": v}, ["a"]) for v in k])
    found = e.bagged(swept, combine="mean")(Y, B=2, k=[1, 3])["estimate"]
    assert [level.to_dict() for level in found] == [{"a": 1}, {"a": 3}]


def test_the_scores_match_columns_and_refuse_rows_in_another_order():
    target = pd.DataFrame(COLUMNS)
    data = sk.TrainTest(None, None, target, target)
    assert sk.scores.squared_error(data, target[["dose", "age"]]) == {"squared_error": 0}
    with pytest.raises(ValueError, match="same row labels in different orders"):
        sk.scores.squared_error(data._replace(y_test=target.age), target.age.sort_values())


def test_the_problems_read_labelled_arguments():
    slopes, points = pd.Series({"a": 1, "b": 10}), pd.DataFrame({"b": [2], "a": [3]})
    plane = sk.dgps.linear_regression(slopes, X_test=points, n=2)
    assert_array_equal(plane.draw(RNG).mean_test, [23])
    curve = sk.dgps.polynomial_regression(np.poly1d([1, 0, 5]), X_test=[2], n=2)
    assert_array_equal(curve.draw(RNG).mean_test, [9])


def test_predictions_sorted_back_into_0_to_n_are_refused_but_fresh_ones_go_by_position():
    shuffled = pd.Series(Y).sample(frac=1, random_state=0)
    data = sk.TrainTest(shuffled, shuffled, shuffled, shuffled)
    with pytest.raises(ValueError, match="same row labels in different orders"):
        sk.scores.squared_error(data, shuffled.sort_index())
    with pytest.raises(ValueError, match="same row labels in different orders"):
        e.bagged(lambda data: data.X_test.sort_index(), combine="mean")(data)
    for fresh in (pd.Series(shuffled.to_numpy()), shuffled.reset_index(drop=True)):
        assert sk.scores.squared_error(data, fresh) == {"squared_error": 0}


def test_repeated_row_labels_in_another_order_are_refused():
    frame = pd.DataFrame(COLUMNS, index=np.tile(np.arange(15), 2))
    y = pd.Series(Y, frame.index)
    with pytest.raises(ValueError, match="different orders. Labels that repeat.*ignore_index"):
        e.least_squares(sk.TrainTest(frame, y.sort_index(), frame))
    expected = e.least_squares(sk.TrainTest(X, Y, X))["prediction"]
    for in_order in (y, pd.Series(Y)):
        assert_allclose(
            e.least_squares(sk.TrainTest(frame, in_order, frame))["prediction"], expected
        )


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("learner", [LEARNERS[0], *LEARNERS[-4:]])
def test_a_series_is_a_column_of_its_name(learner, table):
    frame = table(COLUMNS)
    for trained, tested in (
        (frame[["age"]], frame["dose"]),
        (frame["age"], frame[["dose"]]),
        (frame["age"], frame["dose"]),
    ):
        with pytest.raises(ValueError, match=r"lacks \['age'\] and has \['dose'\].*one name"):
            learner(sk.TrainTest(trained, Y, tested))


def test_a_series_with_the_same_name_or_none_is_accepted():
    ages = pd.DataFrame({"age": X[:, 0]}, index=[f"patient {i}" for i in range(30)])
    expected = e.least_squares(sk.TrainTest(X[:, 0], Y, X[:1, 0]))["prediction"]
    for tested in (ages.age[:1], ages.iloc[0], pd.Series(X[:1, 0]), pl.Series(X[:1, 0])):
        assert_allclose(e.least_squares(sk.TrainTest(ages, Y, tested))["prediction"], expected)
