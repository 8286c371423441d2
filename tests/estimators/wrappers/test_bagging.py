import functools
import inspect
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import simkit as sk
from simkit._spec.binding import parameters_of
from simkit._spec.marks import marks_of
from simkit._spec.names import name_mistake
from simkit.estimators import (
    bagged,
    from_sklearn,
    knn_classifier,
    knn_regressor,
    tree_classifier,
    tree_regressor,
)


def sample(n=40, p=1, labels=0):
    rng = np.random.default_rng(0)
    X = rng.integers(2**20, size=(n + 25, p)) / 2**20
    y = rng.integers(labels, size=n) if labels else X[:n, 0] + rng.normal(size=n)
    return sk.TrainTest(X[:n], y, X[n:])


def assert_mean(values, expected, allowance=0.0):
    mcse = np.std(values, axis=0, ddof=1) / np.sqrt(len(values))
    assert np.all(np.abs(np.mean(values, axis=0) - expected) <= 4 * mcse + allowance)


def mean_of_y(data):
    return np.full(len(data.X_test), data.y.mean())


def test_the_bagged_mean_has_its_exact_variance():
    rng, n, B = np.random.default_rng(0), 5, np.array([1, 4])
    estimator = bagged(lambda x: x.mean(), combine="mean")
    estimates = [estimator(rng.normal(size=n), B=B, rng=rng)["estimate"] for _ in range(3000)]
    assert_mean(np.square(estimates), 1 / n + (n - 1) / (n**2 * B))


def test_the_bagged_indicator_has_the_variance_of_buehlmann_and_yu():
    rng, B = np.random.default_rng(0), np.array([1, 10])
    estimator = bagged(lambda x: x.mean() <= 0, combine="mean")
    estimates = [estimator(rng.normal(size=100), B=B, rng=rng)["estimate"] for _ in range(2000)]
    assert_mean((np.array(estimates) - 0.5) ** 2, 1 / 12 + 1 / (6 * B))


@pytest.mark.parametrize("size", [3, 10, 20])
def test_bagged_nearest_neighbour_weights_are_exact(size):
    data = sk.TrainTest(np.arange(10), np.eye(10), [0])
    nearest = bagged(lambda data: data.y[data.X.argmin()], combine="mean", fraction=size / 10)
    weights = nearest(data, B=5000, rng=0)["prediction"]
    exact = -np.diff((1 - np.arange(11) / 10) ** size)
    assert np.all(np.abs(weights - exact) <= 4 * np.sqrt(exact * (1 - exact) / 5000) + 1 / 5000)


def test_the_bagged_nearest_neighbour_classifier_is_the_classifier_itself():
    data = sample(labels=3)
    voted = bagged(knn_classifier, combine="vote")(data, B=301, k=1, rng=0)
    assert_array_equal(voted["prediction"], knn_classifier(data, k=1)["prediction"])


def test_subsamples_are_uniform_and_without_replacement():
    seen = []
    record = bagged(lambda x: seen.append(tuple(sorted(x))) or 0, combine="mean")
    record(np.arange(6), B=2000, resampling="subsample", rng=0)
    subsets, counts = np.unique(seen, axis=0, return_counts=True)
    assert subsets.shape == (20, 3)
    assert (np.diff(subsets) > 0).all()
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    ("tree", "dgp", "score", "B", "single", "bagging"),
    [
        (tree_regressor, "friedman1", "squared_error", 25, 11.4, 6.1),
        (tree_regressor, "friedman2", "squared_error", 25, 31_100, 22_100),
        (tree_regressor, "friedman3", "squared_error", 25, 0.0403, 0.0242),
        (tree_classifier, "waveform", "error_rate", 50, 0.291, 0.193),
    ],
)
def test_errors_are_near_those_of_breiman(tree, dgp, score, B, single, bagging):
    rng, errors = np.random.default_rng(0), []
    ensemble = bagged(tree, combine="vote" if tree is tree_classifier else "mean", B=B)
    for _ in range(40):
        data = getattr(sk.dgps, dgp)().draw(rng)
        fits = tree(data, penalty="cv", rng=rng), ensemble(data, rng=rng)
        errors.append([getattr(sk.scores, score)(data, **fit)[score] for fit in fits])
    # His trees differ in detail: on Friedman 1, scikit-learn's bagged trees too are 8% above his.
    assert_mean(errors, [single, bagging], allowance=0.08 * np.array([single, bagging]))


def test_bagged_trees_agree_with_a_forest_that_tries_every_feature():
    data = sk.dgps.friedman1(n=60, n_test=30).draw(np.random.default_rng(0))
    forest = RandomForestRegressor(500, random_state=0).fit(data.X, data.y)
    members = [tree.predict(data.X_test) for tree in forest]
    ours = bagged(tree_regressor, combine="mean")(data, B=20_000, rng=0)["prediction"]
    assert_mean(members, ours)


@pytest.mark.parametrize("resampling", ["bootstrap", "subsample"])
@pytest.mark.parametrize("options", [{}, {"min_leaf": 4}, {"max_depth": 2}, {"penalty": 0.03}])
def test_counts_as_weights_give_the_trees_of_repeated_rows(resampling, options):
    def peer(min_leaf=1, max_depth=None, penalty=0.0):
        return DecisionTreeRegressor(
            min_samples_leaf=min_leaf, max_depth=max_depth, ccp_alpha=penalty
        )

    fast, slow = (
        bagged(learner, combine="mean", resampling=resampling, out_of_bag=True)(
            sample(), B=[1, 8], rng=0, **options
        )
        for learner in (tree_regressor, from_sklearn(peer))
    )
    assert_allclose(fast["prediction"], slow["prediction"])
    assert_allclose(fast["oob_error"], slow["oob_error"])


@pytest.mark.parametrize("options", [{"penalty": "cv", "pruning_folds": 99}, {"min_leaf": 3}])
def test_the_fast_path_equals_the_plain_one(options):
    fast, slow = (
        bagged(learner, combine="mean")(sample(), B=5, rng=0)["prediction"]
        for learner in (partial(tree_regressor, **options), lambda d: tree_regressor(d, **options))
    )
    assert_allclose(fast, slow)


def test_any_learner_can_offer_the_fast_path():
    def shifted(data, shift=1.0, scale=1.0):
        raise AssertionError("The fast path was not taken.")

    def on_counts(data, shift, scale):
        return lambda counts, rng: np.full(25, shift + scale * np.average(data.y, weights=counts))

    shifted.simkit_on_counts = on_counts
    fast = bagged(partial(shifted, scale=2.0), combine="mean")(sample(), rng=0)
    slow = bagged(mean_of_y, combine="mean")(sample(), rng=0)
    assert_allclose(fast["prediction"], 1 + 2 * slow["prediction"])


def test_a_wrapper_of_a_tree_is_not_skipped_by_the_fast_path():
    @functools.wraps(tree_regressor)
    def negated(data, **options):
        return -tree_regressor(data, **options)["prediction"]

    plain, wrapped = (bagged(f, combine="mean")(sample(), rng=0) for f in (tree_regressor, negated))
    assert_allclose(wrapped["prediction"], -plain["prediction"])


@pytest.mark.parametrize("resampling", ["bootstrap", "subsample"])
@pytest.mark.parametrize(
    ("learner", "combine", "data"),
    [
        (tree_regressor, "mean", sample(2000, p=3)),
        (tree_classifier, "vote", sample(p=3, labels=4)),
        (lambda data, rng: rng.normal(size=len(data.X_test)), "mean", sample()),
    ],
)
def test_a_level_of_B_does_not_depend_on_the_others(learner, combine, data, resampling):
    estimator = bagged(learner, combine=combine, resampling=resampling, out_of_bag=True)
    levels = [20, 2, 1, 40, 2]
    together = estimator(data, B=levels, rng=1)
    for position, B in enumerate(levels):
        for name, alone in estimator(data, B=B, rng=1).items():
            assert_array_equal(together[name][position], alone, strict=True)


@sk.sweeps("k")
def hungry(data, k, rng):
    """Draws more numbers for larger levels."""
    return rng.normal(size=(k.max(), len(data.X_test)))[k - 1]


@pytest.mark.parametrize(
    ("learner", "combine"), [(knn_classifier, "vote"), (knn_regressor, "mean"), (hungry, "mean")]
)
def test_a_swept_learner_stays_swept(learner, combine):
    data, estimator = sample(labels=3), bagged(learner, combine=combine, out_of_bag=True)
    assert marks_of(estimator).sweeps == ("B", "k")
    together = estimator(data, B=[2, 6], k=[1, 2, 9], rng=0)
    assert together["prediction"].shape == (2, 3, 25)
    fixed = bagged(partial(learner, k=2), combine=combine, out_of_bag=True)
    assert marks_of(fixed).sweeps == ("B",)
    for alone in estimator(data, B=6, k=2, rng=0), fixed(data, B=6, rng=0):
        for name, value in alone.items():
            assert_array_equal(together[name][1, 1], value)


def test_tied_votes_are_fair():
    labels = iter("bbacacd")
    voted = bagged(lambda x: np.full(3000, next(labels)), combine="vote")([0], B=[3, 7], rng=0)
    assert set(voted["estimate"][0]) == {"b"}
    winners, counts = np.unique(voted["estimate"][1], return_counts=True)
    assert winners.tolist() == ["a", "b", "c"]
    assert stats.chisquare(counts).pvalue > 1e-4


def test_labels_may_be_objects_or_strings_of_any_length():
    data = sk.TrainTest(np.arange(40), ["a"] * 20 + ["longer"] * 20, [0, 39])
    for y in data.y, pd.Series(data.y), pd.Categorical(data.y):
        voted = bagged(tree_classifier, combine="vote")(data._replace(y=y), rng=0)
        assert voted["prediction"].tolist() == ["a", "longer"]


def test_out_of_bag_error_counts_only_rows_that_were_left_out():
    data, seen = sk.TrainTest(np.arange(8), 10.0 + np.arange(8) ** 2, [0]), []

    def recording(data):
        seen.append((set(data.X), data.y.mean()))
        return mean_of_y(data)

    result = bagged(recording, combine="mean", out_of_bag=True)(data, B=[1, 2, 30], rng=0)
    for B, found in zip([1, 2, 30], result["oob_error"], strict=True):
        fits = [[fit for rows, fit in seen[:B] if row not in rows] for row in range(8)]
        assert all(fits) == (B == 30)
        errors = [(np.mean(fit) - y) ** 2 for fit, y in zip(fits, data.y, strict=True) if fit]
        assert found == pytest.approx(np.mean(errors))


def test_out_of_bag_votes_see_no_training_label():
    data = sample(2000, labels=2)
    error = bagged(tree_classifier, combine="vote", out_of_bag=True)(data, B=[1, 20], rng=0)
    assert_allclose(error["oob_error"], 0.5, atol=4 * 0.5 / np.sqrt(2000 / np.e))


def test_out_of_bag_error_is_nan_when_no_row_is_left_out():
    estimator = bagged(mean_of_y, combine="mean", resampling="subsample", out_of_bag=True)
    assert np.isnan(estimator(sample(), fraction=1)["oob_error"])


def test_a_learner_that_alters_its_data_harms_no_other_member():
    def careless(data):
        data.X_test[:] += 1
        data.y[:] = 0
        return data.X_test[:, 0]

    data = sample()
    assert_allclose(bagged(careless, combine="mean")(data)["prediction"], sample().X_test[:, 0] + 1)
    assert_array_equal(data.y, sample().y)


def test_tables_and_batched_learners():
    x = np.arange(9.0)
    expected = bagged(np.mean, combine="mean")(x, rng=0)
    assert bagged(lambda d: d.x.mean(), combine="mean")(pd.DataFrame({"x": x}), rng=0) == expected
    assert bagged(sk.batched(lambda x: x.mean(axis=1)), combine="mean")(x, rng=0) == expected
    table = pd.DataFrame({"x": x}, index=x[::-1])
    by_name = bagged(lambda data: data.X_test.x, combine="mean", out_of_bag=True)
    result = by_name(sk.TrainTest(table, table.x + 2, table.iloc[:2]), rng=0)
    assert (result["prediction"].tolist(), result["oob_error"]) == ([0, 1], 4)


def test_the_estimator_names_its_factors_and_survives_pickling():
    estimator = bagged(partial(tree_regressor, min_leaf=2), combine="mean", fraction=0.5)
    copy = cloudpickle.loads(cloudpickle.dumps(estimator))
    names = set(parameters_of(copy, data_first=True).names) - {"rng"}
    assert names == {"B", "resampling", "max_depth", "max_features", "penalty", "pruning_folds"}
    assert not any(
        name_mistake(name, "factor")
        for name in inspect.signature(copy).parameters.keys() - {"rng", "data"}
    )
    assert list(copy(sample(), rng=0)) == ["prediction"]
    assert_array_equal(
        copy(sample(), rng=0)["prediction"], estimator(sample(), rng=0)["prediction"]
    )
    assert parameters_of(bagged(knn_regressor, combine="mean"), data_first=True).required == ("k",)


@pytest.mark.parametrize(
    ("learner", "combine", "options", "message"),
    [
        (mean_of_y, "votes", {}, "combine must be one of 'mean', 'vote', but is 'votes'"),
        (mean_of_y, "mean", {"B": 0}, "B must be a whole number from 1 to 100,000,000, not 0"),
        (mean_of_y, "mean", {"B": []}, "B must have at least one level"),
        (mean_of_y, "mean", {"resampling": "jackknife"}, "resampling must be one of"),
        (mean_of_y, "mean", {"resampling": "subsample", "fraction": 2}, r"in \(0, 1\] .* not 2"),
        (lambda data, B: 0, "mean", {}, "both take 'B'"),
        (lambda data: ["a"], "mean", {}, "Use combine='vote'"),
        (lambda data: [np.nan], "vote", {}, "returned NaN"),
        (lambda data: np.arange(5000), "vote", {}, "at most 4096 labels"),
        (lambda data: np.unique(data.y), "mean", {}, "must keep one shape"),
        (lambda data: {"slope": 1}, "mean", {}, r"'estimate', but returned \['slope'\]"),
        (lambda data: None, "vote", {}, "returned None"),
    ],
)
def test_mistakes_are_named(learner, combine, options, message):
    with pytest.raises(ValueError, match=message):
        bagged(learner, combine=combine)(sample(), rng=0, **options)


def test_data_and_learners_of_the_wrong_kind_are_refused():
    with pytest.raises(TypeError, match="Wrap it in from_sklearn"):
        bagged(DecisionTreeRegressor(), combine="mean")
    with pytest.raises(TypeError, match="not a tuple"):
        bagged(np.mean, combine="mean")(([1, 2], [3, 4]))
    with pytest.raises(TypeError, match=r"out_of_bag=True needs data in an sk\.TrainTest"):
        bagged(np.mean, combine="mean", out_of_bag=True)([1, 2])
    with pytest.raises(ValueError, match=r"data\.y must have 2 rows"):
        bagged(mean_of_y, combine="mean")(sk.TrainTest([1, 2], [1, 2, 3], [1]))
