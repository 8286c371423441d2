"""The study whose results commit 9a249fa stored in ``stored/``. Its code must not change."""

import functools
import warnings

import numpy as np
import pandas as pd

import simkit as sk

SHRINKAGE = 0.9


def exponential(rng, n):
    return rng.exponential(size=n)


@sk.batched
def normals(rng, n, size):
    return 1 + rng.normal(size=(size, n))


def shrunk(x):
    return SHRINKAGE * x.mean()


@sk.batched
def medians(x):
    return np.median(x, axis=1)


def fragile(x):
    if x[0] > 2:
        raise ValueError("too large")
    if x[0] < 0.2:
        warnings.warn("too small", stacklevel=1)
    return {"estimate": x[0], "ends": pd.Series({"low": x.min(), "high": x.max()})}


means = sk.Study(
    "means",
    grid={"n": [5, 8]},
    dgp={
        "plain": sk.DGP(exponential, truth=1.0, known={"first": lambda data: data[0]}),
        "batched": sk.DGP(normals, truth=1.0, known={"first": lambda data: data[0]}),
    },
    estimators={
        "shrunk": shrunk,
        "medians": medians,
        "fragile": fragile,
        "bootstrap": functools.partial(sk.estimators.bootstrap, B=99),
    },
    metrics={"largest": lambda estimate: estimate.max()},
    claims=[sk.claims.less_than("small bias", lambda s: s.bias.sel(estimator="shrunk"), 1)],
    replicates=30,
)

learners = sk.Study(
    "learners",
    grid={"n": [30], "k": [1, 3]},
    dgp=sk.dgps.friedman1(n_test=20),
    estimators={
        "k-NN": sk.estimators.knn_regressor,
        "least squares": sk.estimators.least_squares,
        "bagged": sk.estimators.bagged(sk.estimators.tree_regressor, combine="mean", B=3),
    },
    score=sk.scores.squared_error,
    replicates=12,
)
