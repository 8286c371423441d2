"""The bootstrap against scipy.stats.bootstrap: percentile and BCa intervals from one set of draws.

`python benchmarks/bootstrap.py [WORD ...]` runs the rows whose titles hold every word.

Looped scipy makes a call for each data set. Batched scipy takes many data sets in a call, and gives
them all the same resamples, so its replicates are not independent. Each row first tries several
sizes of batch for it, and keeps the fastest.
"""

import sys
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from harness import SECONDS, duration, medians, seconds, through_run
from scipy import stats
from threadpoolctl import threadpool_limits

import simkit as sk

LOOPED, BATCHED = "looped scipy", "batched scipy"


class Batch(NamedTuple):
    """How much scipy is given at once."""

    data_sets: int
    numbers: int
    """How many resampled numbers it holds at a time."""


def skewed(rng, n):
    return rng.exponential(size=n)


def pairs(rng, n):
    x, noise = rng.standard_normal((2, n))
    return x, x + noise


def trimmed_mean(x, axis):
    cut = x.shape[axis] // 10
    return np.sort(x, axis=axis)[..., cut:-cut].mean(axis=axis)


def correlation(x, y, axis):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return np.vecdot(x, y, axis=axis) / np.sqrt(
        np.vecdot(x, x, axis=axis) * np.vecdot(y, y, axis=axis)
    )


@numba.njit(fastmath=True)
def compiled_correlation(x, y):
    """With ``fastmath``, its sums are reordered to use vector instructions, as numpy's are."""
    mean_x, mean_y = x.mean(), y.mean()
    xx = xy = yy = 0.0
    for i in range(len(x)):
        xx += (x[i] - mean_x) ** 2
        xy += (x[i] - mean_x) * (y[i] - mean_y)
        yy += (y[i] - mean_y) ** 2
    return xy / np.sqrt(xx * yy)


def total(x, axis):
    """A statistic so cheap that resampling dominates."""
    return x.sum(axis)


class Case(NamedTuple):
    """A statistic, as simkit's arguments and as scipy's vectorised function."""

    arguments: dict
    function: object
    draw: object = skewed


CASES = {
    "mean": Case({"statistic": "mean"}, np.mean),
    "median": Case({"statistic": "median"}, np.median),
    "variance": Case({"statistic": "variance"}, np.var),
    "max": Case({"statistic": "max"}, np.max),
    "quantile": Case({"statistic": "quantile", "quantile_level": 0.9}, partial(np.quantile, q=0.9)),
    "sd": Case({"statistic": "sd"}, np.std),
    "min": Case({"statistic": "min"}, np.min),
    "compiled correlation": Case(
        {"statistic": compiled_correlation, "paired": True}, correlation, pairs
    ),
    "vectorised correlation": Case({"statistic": correlation, "paired": True}, correlation, pairs),
    "vectorised trimmed mean": Case({"statistic": trimmed_mean}, trimmed_mean),
    "vectorised sum": Case({"statistic": total}, total),
}


def with_scipy(case, n, B, batch):
    def workload(replicates):
        rng = np.random.default_rng(0)
        for _ in range(replicates // batch.data_sets):
            sets = [case.draw(rng, n) for _ in range(batch.data_sets)]
            data = np.array(sets).reshape(len(sets), -1, n).swapaxes(0, 1)
            result = stats.bootstrap(
                tuple(data if len(sets) > 1 else data[:, 0]),
                case.function,
                n_resamples=B,
                paired=len(data) > 1,
                axis=-1,
                batch=max(1, batch.numbers // (n * len(sets))),
                rng=rng,
            )
            np.quantile(result.bootstrap_distribution, [0.025, 0.975], axis=-1)

    return workload


def batches_to_try(peer, n, B):
    """Return the sizes at which scipy is at or near its best, which follow the caches."""
    if peer == LOOPED:
        return [Batch(1, 2**16), Batch(1, 2**22)]
    many = int(np.clip(2**24 // (n * B), 16, 4000))
    return [Batch(many // 4, 2**16), Batch(many, 2**16), Batch(many, 2**18)]


def scipy_timing(case, peer, n, B):
    """Return a function that gives scipy's seconds a replicate, at its best size of batch."""

    def time_a_replicate(batch, calls):
        replicates = calls * batch.data_sets
        return seconds(with_scipy(case, n, B, batch), replicates) / replicates

    calls = max(1, 2**21 // (n * B)) if peer == LOOPED else 1
    best = min(batches_to_try(peer, n, B), key=partial(time_a_replicate, calls=calls))
    return partial(time_a_replicate, best, calls)


def simkit_timing(case, n, B):
    """Return a function that gives the seconds a replicate of a whole run."""
    study = sk.Study(
        "bootstrap",
        grid={"n": [n], "interval": ["percentile", "bca"]},
        dgp=case.draw,
        estimators={"bootstrap": partial(sk.estimators.bootstrap, B=B, **case.arguments)},
    )
    workload = through_run(study)
    workload(10)  # Compiles and imports.
    few = max(10, 2**25 // (n * B))
    further = max(seconds(workload, few + 10) - seconds(workload, 10), SECONDS / 50)
    replicates = max(10, round(few * SECONDS / further))
    return lambda: seconds(workload, replicates) / replicates


def row(title, case, n, B, goals):
    """Print simkit's time, and how many times as long each peer that `goals` lists takes."""
    timings = {peer: scipy_timing(case, peer, n, B) for peer in goals}
    times = medians({"simkit": simkit_timing(case, n, B), **timings})
    parts = [f"simkit {duration(times['simkit'])}"]
    for peer, goal in goals.items():
        ratio = times[peer] / times["simkit"]
        verdict = "" if ratio >= goal else " MISSED"
        parts.append(f"{peer} {duration(times[peer])} ({ratio:.3g}x, goal {goal:g}{verdict})")
    print(f"{title}: {' | '.join(parts)}", flush=True)


def rows():
    """Yield each row's statistic, n, B and goals."""
    for name in ("mean", "median", "variance", "max"):
        for B in (199, 1999):
            yield name, 10, B, {BATCHED: 2}
            yield name, 30, B, {BATCHED: 4}
    for name in ("quantile", "sd", "min"):  # They share their loops with those above.
        yield name, 30, 199, {BATCHED: 4}
    for name in ("mean", "variance"):
        yield name, 1000, 1999, {LOOPED: 4, BATCHED: 4}
    for n in (20, 100, 1000):
        yield "compiled correlation", n, 1999, {LOOPED: 4, BATCHED: 1}
    for name in ("vectorised correlation", "vectorised trimmed mean", "vectorised sum"):
        yield name, 20, 199, {BATCHED: 1}
        yield name, 20, 1999, {LOOPED: 1, BATCHED: 1}
    yield "vectorised sum", 100, 1999, {BATCHED: 1}


def main(words=()):
    with threadpool_limits(1):
        for name, n, B, goals in rows():
            title = f"bootstrap of a {name}, n = {n}, B = {B}"
            if all(word in title for word in words):
                row(title, CASES[name], n, B, goals)


if __name__ == "__main__":
    main(sys.argv[1:])
