"""One study for each feature, beside the loop that does its work by direct calls.

A case is a function of the sample size. `features.py` times them.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import simkit as sk


class Case(NamedTuple):
    parts: dict
    """The arguments of `sk.Study`."""
    direct: Callable[[np.random.Generator], object]
    """One replicate of every cell, with nothing checked or stored."""
    replicates: tuple[int, int]
    """At the small size and at the large one, for about half a second of direct calls."""


def skewed(rng, n):
    return rng.exponential(size=n)


def mean_and_se(x):
    return {"estimate": x.mean(), "se": x.std(ddof=1) / len(x) ** 0.5}


def _plain(n, estimator=mean_and_se, replicates=(30_000, 3000), **others):
    parts = {"grid": {"n": [n]}, "dgp": sk.DGP(skewed, truth=1), "estimators": {"a": estimator}}
    return Case(parts | others, lambda rng: estimator(skewed(rng, n)), replicates)


def global_generator(n):
    def draw(n):
        return np.random.exponential(size=n)

    return _plain(n, dgp=sk.DGP(draw, truth=1))._replace(direct=lambda _: mean_and_se(draw(n)))


def file_read_by_each_call(n):
    file = Path(f"population_{n}.npy")
    if not file.exists():
        np.save(file, skewed(np.random.default_rng(0), n))

    def draw(rng, n):
        return rng.choice(np.load(file), size=n)

    parts = _plain(n, dgp=sk.DGP(draw, truth=1)).parts
    return Case(parts, lambda rng: mean_and_se(draw(rng, n)), (4000, 1500))


def data_frames(n):
    def draw(rng, n):
        return pd.DataFrame({"arm": rng.integers(2, size=n), "y": skewed(rng, n)})

    def by_arm(data):
        return data.groupby("arm").y.mean()

    parts = {"grid": {"n": [n]}, "dgp": draw, "estimators": {"a": by_arm}}
    return Case(parts, lambda rng: by_arm(draw(rng, n)), (700, 400))


def failures(n):
    def fragile(x):
        if x[0] < 0.1:
            raise ValueError(f"{x[0]} is too small.")
        return mean_and_se(x)

    def direct(rng):
        try:
            return fragile(skewed(rng, n))
        except ValueError as error:
            return error

    return _plain(n, fragile)._replace(direct=direct)


def time_out(n):
    return _plain(n, timeout=60)


def steps(n):
    estimators = {"low": lambda ordered: ordered[1], "middle": lambda ordered: ordered[n // 2]}

    def direct(rng):
        ordered = np.sort(skewed(rng, n))
        return [estimator(ordered) for estimator in estimators.values()]

    parts = _plain(n, steps={"ordered": lambda x: np.sort(x)}, estimators=estimators).parts
    return Case(parts, direct, (100_000, 1000))


def timed(n):
    return _plain(n, timed=True)


def text_outputs(n):
    def decide(x):
        return mean_and_se(x) | {"decision": "stop early" if x[0] > 1 else "go on"}

    return _plain(n, decide)


def simulated_truth(n):
    return _plain(n, dgp=sk.DGP(skewed, truth=sk.simulated(lambda rng: skewed(rng, 10**4).mean())))


def transform(n):
    return _plain(n, transform=sk.wald())


def design_table(n):
    sizes = n + np.arange(50)

    def direct(rng):
        return [mean_and_se(skewed(rng, size)) for size in sizes]

    grid = pd.DataFrame({"n": sizes, "scenario": [f"row {size}" for size in sizes]})
    return Case(_plain(n, grid=grid).parts, direct, (600, 60))


def clustered_bootstrap(n):
    rows = np.arange(n)
    estimator = partial(sk.estimators.bootstrap, strata=rows // 2 % 2, clusters=rows // 2, B=199)
    parts = _plain(n, estimator).parts
    return Case(parts, lambda rng: estimator(skewed(rng, n), rng=rng), (1000, 30))


def forest(n):
    dgp = sk.dgps.friedman1(n=n // 4 + 20, n_test=100)
    trees = partial(sk.estimators.tree_regressor, max_features="sqrt")
    estimator = sk.estimators.bagged(trees, combine="mean", B=10)

    def direct(rng):
        data = dgp.draw(rng)
        return sk.scores.squared_error(data=data, **estimator(data, rng=rng))

    parts = _plain(n, estimator, grid={}, dgp=dgp, score=sk.scores.squared_error).parts
    return Case(parts, direct, (1500, 20))


CASES = {
    case.__name__: case
    for case in (
        global_generator,
        file_read_by_each_call,
        data_frames,
        failures,
        time_out,
        steps,
        timed,
        text_outputs,
        simulated_truth,
        transform,
        design_table,
        clustered_bootstrap,
        forest,
    )
}
SIZES = (23, 17_000)


def study_of(name, n):
    case = CASES[name](n)
    return sk.Study(name, replicates=case.replicates[SIZES.index(n)], **case.parts)
