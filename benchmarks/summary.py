"""Times the analysis: the standard summary against xarray, the exports, and each feature."""

import tempfile
import warnings
from functools import partial

import numpy as np
import xarray as xr
from calibration import record
from harness import clock, duration, medians
from scipy import stats
from threadpoolctl import threadpool_limits

import simkit as sk
from simkit._analysis.analyse import analyse
from simkit._analysis.io import exports
from simkit._analysis.stopping import next_counts
from simkit._spec.record import Status

REPLICATES = 10**7
SHAPES = {"small": (4, 1000), "wide": (500, 200), "long": (2, 100_000)}
"""The levels of a factor and the replicates, for studies of three estimators."""
FAILURE_RATE = 0.001


def timing(job):
    def seconds():
        start = clock()
        job()
        return clock() - start

    return seconds


def timed(jobs):
    return medians({name: timing(job) for name, job in jobs.items()})


def against_goal(seconds, goal):
    return f"{duration(seconds)}, goal {duration(goal)}{' MISSED' if seconds > goal else ''}"


def intervals(cells, replicates):
    """Return a record with three outputs: an estimate and its limits."""
    estimate = np.random.default_rng(0).standard_normal((cells, replicates))
    outputs = {"estimate": estimate, "lower": estimate - 2, "upper": estimate + 2}
    return record(outputs, {"cell": np.arange(cells)}, truth=0.0)


def summary_and_exports(stored, folder):
    """Return the seconds that a run spends after its replicates are stored."""
    return timed({"run": lambda: exports.save(analyse(stored), folder)})["run"]


def report_costs_of_a_run(folder):
    seconds = summary_and_exports(intervals(3, 1000), folder)
    print(f"summary and exports, 3,000 replicates: {against_goal(seconds, 0.02)}")
    seconds = summary_and_exports(intervals(1, REPLICATES), folder) / REPLICATES
    print(f"summary and exports, for each of 10^7 replicates: {against_goal(seconds, 0.125e-6)}")
    seconds = summary_and_exports(intervals(100_000, 10), folder)
    print(f"summary and exports, 100,000 cells of 10 replicates: {duration(seconds)}", flush=True)


def plain_xarray(data):
    error = data.estimate - data.truth
    terms = [
        data.estimate,
        error,
        error**2,
        data.se**2,
        (data.lower <= data.truth) & (data.truth <= data.upper),
        data.upper - data.lower,
        data.pvalue <= 0.05,
        data.status > 1,
    ]
    return [(term.mean("replicate"), term.std("replicate")) for term in terms]


def report_against_xarray(cells):
    rng = np.random.default_rng(0)
    estimate = rng.standard_normal((cells, REPLICATES // cells))
    outputs = {
        "estimate": estimate,
        "se": 1 + rng.random(estimate.shape),
        "lower": estimate - 2,
        "upper": estimate + 2,
        "pvalue": rng.random(estimate.shape),
    }
    stored = record(outputs, {"cell": np.arange(cells)}, truth=0.0)
    times = timed(
        {"simkit": lambda: analyse(stored), "xarray": lambda: plain_xarray(stored.replicates)}
    )
    ratio = times["simkit"] / times["xarray"]
    print(
        f"summary, {cells:,} cells: simkit {duration(times['simkit'])} | "
        f"xarray {duration(times['xarray'])} (simkit takes {ratio:.2f}x, goal at most 3"
        f"{' MISSED' if ratio > 3 else ''})",
        flush=True,
    )


def three_estimators(levels, replicates):
    """Return a record in which the last of three estimators sometimes fails."""
    rng = np.random.default_rng(0)
    n = 10 * np.arange(1, levels + 1)
    shape = (levels, 3, replicates)
    se = np.broadcast_to(n[:, None, None] ** -0.5, shape) * (1 + 0.01 * rng.random(shape))
    failed = (rng.random(shape) < FAILURE_RATE) & (np.arange(3) == 2)[:, None]
    outputs = {
        "estimate": np.where(failed, np.nan, se * rng.standard_normal(shape)),
        "se": np.where(failed, np.nan, se),
        "status": np.where(failed, Status.ERROR, Status.OK),
    }
    return record(outputs, {"n": n, "estimator": ["a", "b", "c"]}, truth=0.0)


def features(stored, folder):
    """Return a job for each feature. All but the last few also make the standard summary."""
    results = analyse(stored)
    exports.save(results, folder)
    fits = results.to_dataframe(replicates=True)
    claims, of_a = sk.claims, {"estimator": "a"}
    first_levels = of_a | {"n": stored.replicates.n.values[:20].tolist()}

    def with_claim(claim):
        return lambda: analyse(stored, claims=[claim])

    def beats(replicates: xr.Dataset):
        errors = abs(replicates.estimate)
        return (errors.sel(estimator="a") < errors.sel(estimator="b")).mean("replicate")

    def one_look():
        counts = np.full(stored.data_cell.max().item() + 1, stored.replicates.sizes["replicate"])
        return next_counts(analyse(stored), stored, sk.until(mcse={"bias": 1e-3}), counts)

    def on_new_results(method, *arguments, **options):
        return lambda: getattr(analyse(stored), method)(*arguments, **options)

    return {
        "the standard summary": lambda: analyse(stored),
        "equal": with_claim(claims.equal("c", "bias", 0, margin=0.1)),
        "at_most": with_claim(claims.at_most("c", "mse", lambda n: 2 / n, rtol=0.1)),
        "decreasing": with_claim(
            claims.decreasing("c", "mse", along="n", margin=0.1, select=first_levels)
        ),
        "rate": with_claim(claims.rate("c", "mse", along="n", exponent=-1, margin=0.1)),
        "distributed": with_claim(
            claims.distributed("c", "estimate", lambda n: stats.norm(0, n**-0.5), margin=0.1)
        ),
        "derived": lambda: analyse(stored, derived={"share": lambda bias, mse: bias**2 / mse}),
        "own metric": lambda: analyse(
            stored, metrics={"mae": lambda estimate: abs(estimate).mean()}
        ),
        "median": lambda: analyse(stored, metrics={"middle": sk.metrics.median_bias}),
        "transform": lambda: analyse(stored, transform=sk.wald()),
        "a look of until": one_look,
        "evaluate": on_new_results("evaluate", lambda s: s.bias / s.empirical_se),
        "evaluate, of replicates": on_new_results("evaluate", beats),
        "compare a metric": on_new_results("compare", "mse", reference="a"),
        "compare a quantity": on_new_results("compare", lambda mse: mse**0.5, reference="a"),
        "best": on_new_results("best", "mse", along="estimator"),
        "reanalyse": partial(results.reanalyse, keep=lambda estimate, se: abs(estimate) < 3 * se),
        "from_dataframe": partial(sk.from_dataframe, fits),
        "to_dataframe": results.to_dataframe,
        "to_dataframe, of fits": partial(results.to_dataframe, replicates=True),
        "load": partial(sk.load, folder),
    }


def report_features(folder):
    by_shape = {
        f"{levels * 3:,} cells of {replicates:,}": timed(
            features(three_estimators(levels, replicates), folder)
        )
        for levels, replicates in SHAPES.values()
    }
    for name in next(iter(by_shape.values())):
        parts = [f"{shape}: {duration(times[name])}" for shape, times in by_shape.items()]
        print(f"{name}: {' | '.join(parts)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # from_dataframe warns of the failures.
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        report_costs_of_a_run(scratch)
        for count in (10, 1000, 10_000):
            report_against_xarray(count)
        report_features(scratch)
