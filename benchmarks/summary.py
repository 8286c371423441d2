"""Times the standard summary of 10^7 replicates against xarray's mean and SD of each measure."""

import tempfile

import numpy as np
from calibration import record
from harness import ROUNDS, clock, duration
from threadpoolctl import threadpool_limits

from simkit._analysis.analyse import analyse
from simkit._analysis.io import exports

REPLICATES = 10**7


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


def report(cells):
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
    results = analyse(stored)
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "simkit": lambda: analyse(stored),
            "xarray": lambda: plain_xarray(stored.replicates),
            "export": lambda: exports.save(results, folder),
            "evaluate": lambda: analyse(stored).evaluate(lambda s: s.bias / s.empirical_se),
        }
        best = dict.fromkeys(jobs, np.inf)
        for _ in range(ROUNDS):
            for name, job in jobs.items():
                start = clock()
                job()
                best[name] = min(best[name], clock() - start)
    ratio = best["simkit"] / best["xarray"]
    missed = " MISSED" if ratio > 3 else ""
    print(
        f"summary, {cells:,} cells: simkit {duration(best['simkit'])} | "
        f"xarray {duration(best['xarray'])} (simkit takes {ratio:.2f}x, goal at most 3"
        f"{missed}) | export {duration(best['export'])} | "
        f"summary and a first evaluate {duration(best['evaluate'])}",
        flush=True,
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for count in (10, 1000, 10_000):
            report(count)
