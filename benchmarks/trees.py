"""Single and bagged trees against scikit-learn.

With ``--large``, also forests, larger sizes, and sizes that the code is not tuned to.
"""

import sys
from functools import partial

import numpy as np
from harness import compare, through_run
from sklearn import ensemble, tree
from sklearn.model_selection import GridSearchCV

import simkit as sk

LEVELS = [1, 5, 25, 50, 100]


class Regression:
    dgp, learner, combine = sk.dgps.friedman1, sk.estimators.tree_regressor, "mean"
    score, scoring = sk.scores.squared_error, "neg_mean_squared_error"
    peer, bagging = tree.DecisionTreeRegressor, ensemble.BaggingRegressor
    forest = ensemble.RandomForestRegressor


class Classification:
    dgp, learner, combine = sk.dgps.waveform, sk.estimators.tree_classifier, "vote"
    score, scoring = sk.scores.error_rate, "accuracy"
    peer, bagging = tree.DecisionTreeClassifier, ensemble.BaggingClassifier
    forest = ensemble.RandomForestClassifier


class Indicators(Classification):
    @staticmethod
    def dgp(n, p):
        def draw(rng):
            X, y = np.eye(p)[rng.integers(p, size=2 * n)], rng.integers(5, size=2 * n)
            return sk.TrainTest(X[:n], y[:n], X[n:], y[n:])

        return sk.DGP(draw)


def ours(task, dgp, estimator, grid):
    study = sk.Study("trees", grid=grid, dgp=dgp, estimators={"tree": estimator}, score=task.score)
    return through_run(study)


def looped(task, dgp, predictions):
    """Return the workload of a bare loop that scores everything that `predictions` yields."""

    def workload(replicates):
        rng = np.random.default_rng(0)
        for _ in range(replicates):
            data = dgp.draw(rng)
            for prediction in predictions(data):
                task.score(data, prediction)

    return workload


def bagged_trees(task, levels=LEVELS, targets=None, max_features=None, **sizes):
    def per_level(data):
        for B in levels:
            yield task.bagging(task.peer(), B).fit(data.X, data.y).predict(data.X_test)

    def one_forest(data):
        forest = task.forest(max(levels), max_features=max_features).fit(data.X, data.y)
        X_test, total = data.X_test.astype(np.float32), 0
        for B, member in enumerate(forest, start=1):
            predict = member.predict if task is Regression else member.predict_proba
            total = total + predict(X_test, check_input=False)
            if B in levels:
                yield total / B if task is Regression else forest.classes_[total.argmax(axis=1)]

    dgp = task.dgp(**sizes)
    peers = {"Bagging per B": per_level} if targets else {}
    bagged = sk.estimators.bagged(task.learner, combine=task.combine)
    kind = "bagged" if max_features is None else f"a forest (max_features {max_features}) of"
    compare(
        f"{kind} {task.__name__.lower()} trees, B up to {max(levels)}, {sizes}",
        ours(task, dgp, partial(bagged, max_features=max_features), {"B": levels}),
        {name: looped(task, dgp, f) for name, f in (peers | {"one forest": one_forest}).items()},
        targets or {"one forest": 1},
    )


def single_tree(task, max_depth=None, **sizes):
    def fitted(data):
        yield task.peer(max_depth=max_depth).fit(data.X, data.y).predict(data.X_test)

    dgp = task.dgp(**sizes)
    compare(
        f"one {task.__name__.lower()} tree, max_depth {max_depth}, {sizes}",
        ours(task, dgp, partial(task.learner, max_depth=max_depth), {}),
        {"scikit-learn": looped(task, dgp, fitted)},
        {"scikit-learn": 1},
    )


def pruned_tree(task, **sizes):
    def searched(data):
        path = task.peer().cost_complexity_pruning_path(data.X, data.y).ccp_alphas
        penalties = {"ccp_alpha": np.quantile(path.clip(0), np.linspace(0, 1, 10))}
        search = GridSearchCV(task.peer(), penalties, scoring=task.scoring, cv=10)
        yield search.fit(data.X, data.y).predict(data.X_test)

    dgp = task.dgp(**sizes)
    compare(
        f"one {task.__name__.lower()} tree pruned by 10-fold cross-validation, {sizes}",
        ours(task, dgp, partial(task.learner, penalty="cv"), {}),
        {"GridSearchCV over ten penalties": looped(task, dgp, searched)},
    )


if __name__ == "__main__":
    goals = {"Bagging per B": 25, "one forest": 8}
    bagged_trees(Regression, targets=goals, n=200, n_test=1000)
    bagged_trees(Classification, targets=goals, n=300, n_test=1500)
    single_tree(Regression, n=200, n_test=1000)
    pruned_tree(Regression, n=200, n_test=1000)
    single_tree(Classification, n=12, n_test=3)
    bagged_trees(Regression, [3], n=12, n_test=3)
    if "--large" in sys.argv:
        bagged_trees(Regression, max_features=3, n=200, n_test=1000)
        bagged_trees(Classification, max_features="sqrt", n=300, n_test=1500)
        bagged_trees(Regression, n=2000, n_test=10_000)
        bagged_trees(Classification, [1, 5, 25], n=3000, n_test=15_000)
        bagged_trees(Regression, [10, 1000], n=17, n_test=3)
        bagged_trees(Regression, [3, 30], n=61, n_test=100, p=700)
        bagged_trees(Regression, [7], n=30_011, n_test=100, p=5)
        bagged_trees(Regression, [30], n=150, n_test=200_000)
        single_tree(Regression, n=2000, n_test=10_000)
        single_tree(Regression, n=150_001, n_test=1000)
        single_tree(Regression, max_depth=1, n=50_000, n_test=1000)
        single_tree(Classification, n=300, n_test=1500)
        single_tree(Classification, n=3000, n_test=15_000)
        single_tree(Indicators, n=500, p=100)
        pruned_tree(Classification, n=300, n_test=1500)
