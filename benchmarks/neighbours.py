"""The risk of k-NN, at 26 values of k and at small sizes, against scikit-learn, SciPy and faiss.

With ``--large``, also more sizes, and sizes and distances that the code is not tuned to.
"""

import sys
from functools import partial

import faiss
import numpy as np
from harness import compare, through_run
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import simkit as sk

LEVELS = tuple(range(1, 52, 2))
POWERS = {"l1": 1, "l2": 2, "linf": np.inf}


def gaussian_classes(rng, n, d, m):
    y = rng.integers(2, size=n + m)
    X = rng.standard_normal((n + m, d))
    X[:, 0] += y
    return sk.TrainTest(X[:n], y[:n], X[n:], y[n:])


def per_k(data, levels, power):
    fits = (KNeighborsClassifier(k, p=power).fit(data.X, data.y) for k in levels)
    return [np.mean(fit.predict(data.X_test) != data.y_test) for fit in fits]


def one_query(search, data, levels, power):
    """Search once, and count votes with a running sum."""
    k = np.array(levels)
    nearest = search(data, k.max(), power).reshape(len(data.X_test), -1)
    majority = 2 * data.y[nearest].cumsum(axis=1)[:, k - 1] > k
    return (majority != data.y_test[:, None]).mean(axis=0)


def by_scikit_learn_brute(data, k, power):
    index = NearestNeighbors(n_neighbors=k, p=power, algorithm="brute").fit(data.X)
    return index.kneighbors(data.X_test, return_distance=False)


def by_ckdtree(data, k, power):
    return cKDTree(data.X, balanced_tree=False).query(data.X_test, k, p=power)[1]


def by_faiss(data, k, power):
    metric = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}[power]
    return faiss.knn(np.float32(data.X_test), np.float32(data.X), int(k), metric)[1]


def row(n, d, m=1000, levels=LEVELS, distance="l2", *, headline=False):
    draw = partial(gaussian_classes, n=n, d=d, m=m)
    study = sk.Study(
        "neighbours",
        grid={"k": list(levels)},
        dgp=draw,
        estimators={"knn": partial(sk.estimators.knn_classifier, distance=distance)},
        score=sk.scores.error_rate,
    )

    def looped(risks):
        rng = np.random.default_rng(0)
        return lambda count: [risks(draw(rng), levels, POWERS[distance]) for _ in range(count)]

    searches = {"faiss": by_faiss}
    if d <= 5:  # Beyond that trees are slower than brute force.
        searches["cKDTree"] = by_ckdtree
    else:
        searches["scikit-learn brute"] = by_scikit_learn_brute
    peers = {name: looped(partial(one_query, search)) for name, search in searches.items()}
    targets = {name: 2 if headline and name != "faiss" else 1 for name in peers}
    if headline:
        peers["scikit-learn per k"], targets["scikit-learn per k"] = looped(per_k), 30
    title = f"k-NN, n={n}, d={d}, {m} test points, k up to {max(levels)}, {distance}"
    compare(title, through_run(study), peers, targets)


def small_row(learner, n, d, m, levels):
    """At these sizes faiss is the best peer, since it checks the least."""
    draw = partial(gaussian_classes, n=n, d=d, m=m)
    k = np.array(levels)

    def squared_errors(data):
        means = data.y[by_faiss(data, levels[-1], 2)].cumsum(axis=1)[:, k - 1] / k
        return ((means - data.y_test[:, None]) ** 2).mean(axis=0)

    if learner is sk.estimators.knn_classifier:
        score, risks = sk.scores.error_rate, partial(one_query, by_faiss, levels=levels, power=2)
    else:
        score, risks = sk.scores.squared_error, squared_errors
    study = sk.Study(
        "small", grid={"k": levels}, dgp=draw, estimators={"knn": learner}, score=score
    )
    rng = np.random.default_rng(0)
    compare(
        f"{learner.__name__}, n={n}, d={d}, {m} test points, k up to {levels[-1]}",
        through_run(study),
        {"faiss": lambda count: [risks(draw(rng)) for _ in range(count)]},
        {"faiss": 1},
    )


if __name__ == "__main__":
    small_row(sk.estimators.knn_classifier, 37, 1, 20, [1, 3])
    small_row(sk.estimators.knn_classifier, 1000, 7, 1, [1])
    small_row(sk.estimators.knn_classifier, 10, 2, 1, [1])
    small_row(sk.estimators.knn_regressor, 50, 3, 10, [1, 5, 9])
    for n, d in [(200, 2), (200, 50), (5000, 2), (5000, 10)]:
        row(n, d, headline=True)
    if "--large" in sys.argv:
        row(200, 10, headline=True)
        row(5000, 50, headline=True)
        for d in (2, 10, 50):
            row(2000, d)
            row(50_000, d)
        row(5000, 500)
        row(5000, 2, m=10_000)
        row(13_001, 5, m=333, levels=[1, 15])
        row(3000, 3, m=500, levels=[11, 101, 1001])
        row(300_000, 3, m=100, levels=[5])
        row(777, 23, distance="l1")
        row(9000, 4, distance="linf")
