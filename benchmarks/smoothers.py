"""Kernel and local linear regression against statsmodels, and least squares against its peers.

With ``--large``, also larger sizes, and sizes that the code is not tuned to.
"""

import sys
from functools import partial

import numpy as np
from harness import compare, through_run
from sklearn.linear_model import LinearRegression
from statsmodels.nonparametric.kernel_regression import KernelReg

import simkit as sk

SMOOTHERS = {"lc": sk.estimators.kernel_regressor, "ll": sk.estimators.local_linear}


def noisy_sine(rng, n, d, m):
    X = rng.random((n + m, d))
    y = np.sin(6 * X[:, 0]) + rng.standard_normal(n + m)
    return sk.TrainTest(X[:n], y[:n], X[n:], y[n:])


def ours(draw, learner, grid):
    study = sk.Study(
        "smoothers", grid=grid, dgp=draw, estimators={"fit": learner}, score=sk.scores.squared_error
    )
    return through_run(study)


def looped(draw, predict):
    def workload(replicates):
        rng = np.random.default_rng(0)
        for _ in range(replicates):
            data = draw(rng)
            np.mean((predict(data) - data.y_test) ** 2, axis=-1)

    return workload


def smoother_rows(n, d, m=100, bandwidths=(0.05, 0.1, 0.2), goal=1):
    def by_statsmodels(data, kind):
        models = (KernelReg(data.y, data.X, "c" * d, kind, bw=[h] * d, rng=0) for h in bandwidths)
        return np.array([model.fit(data.X_test)[0] for model in models])

    draw = partial(noisy_sine, n=n, d=d, m=m)
    for kind, smoother in SMOOTHERS.items():
        compare(
            f"{smoother.__name__}, n={n}, d={d}, {m} test points, bandwidths {bandwidths}",
            ours(draw, smoother, {"bandwidth": list(bandwidths)}),
            {"KernelReg": looped(draw, partial(by_statsmodels, kind=kind))},
            {"KernelReg": goal},
        )


def least_squares_row(n, d, m=100):
    def by_numpy(data):
        coefficients = np.linalg.lstsq(np.column_stack([np.ones(n), data.X]), data.y)[0]
        return coefficients[0] + data.X_test @ coefficients[1:]

    def by_scikit_learn(data):
        return LinearRegression().fit(data.X, data.y).predict(data.X_test)

    draw = partial(noisy_sine, n=n, d=d, m=m)
    compare(
        f"least_squares, n={n}, d={d}, {m} test points",
        ours(draw, sk.estimators.least_squares, {"degree": [1]}),
        {"scikit-learn": looped(draw, by_scikit_learn), "bare lstsq": looped(draw, by_numpy)},
        {"scikit-learn": 2, "bare lstsq": 1},
    )


if __name__ == "__main__":
    smoother_rows(200, 1, goal=10)
    smoother_rows(12, 1, m=1, bandwidths=(0.3,))
    least_squares_row(200, 5)
    least_squares_row(12, 1, m=3)
    if "--large" in sys.argv:
        smoother_rows(2000, 1, goal=10)
        smoother_rows(500, 3, goal=10)
        smoother_rows(20_000, 1)
        smoother_rows(5000, 3)
        smoother_rows(33, 2, m=7, bandwidths=(0.3,))
        smoother_rows(1234, 17, m=50, bandwidths=(0.8,))
        smoother_rows(100_000, 1, m=5, bandwidths=(0.02,))
        least_squares_row(2000, 50)
        least_squares_row(70_000, 3)
