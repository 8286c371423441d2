"""Takes replicates that are larger than the client's memory from the run to the report.

    python benchmarks/large.py [GIGABYTES] [--shape SHAPE] [--workers N] [--root FOLDER]

It needs twice the size in free disk, and deletes what it writes. Each shape has a process of its
own, whose peak memory so far is printed after each step. The workers' is not counted.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time

import numpy as np

import simkit as sk

GOAL_BYTES = 1.5e9
SHAPES = {"many-cells": 100, "large-cells": 5}
"""How many cells share the size. At 10 GB, each of the large ones has 2 GB."""
BYTES_PER_REPLICATE = 25  # An estimate, its two limits and the status.
Z = 1.959963984540054


@sk.batched
def normal(rng, size, mu):
    return rng.normal(mu, size=size)


@sk.batched
def observation(x):
    return {"estimate": x, "lower": x - Z, "upper": x + Z}


def true_mean(mu):
    return mu


def squared_errors(replicates):
    return ((replicates.estimate - replicates.truth) ** 2).mean("replicate")


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def step(title, job):
    start = time.perf_counter()
    result = job()
    seconds, peak = time.perf_counter() - start, peak_bytes()
    missed = " MISSED" if peak > GOAL_BYTES else ""
    print(f"  {title:<28}{seconds:7.1f} s, peak {peak / 1e9:.2f} GB{missed}", flush=True)
    return result


def require_near(evaluated, theory):
    if not (abs(evaluated.value - theory) < 5 * evaluated.mcse).all():
        raise RuntimeError(f"Theory gives {theory}, but the benchmark gave:\n{evaluated}")


def measure(shape, gigabytes, workers, parent):
    cells = SHAPES[shape]
    count = round(gigabytes * 1e9 / cells / BYTES_PER_REPLICATE)
    study = sk.Study(
        "large",
        grid={"mu": list(range(cells))},
        dgp=sk.DGP(normal, truth=true_mean),
        estimators={"observation": observation},
        claims=[sk.claims.equal("covers", "coverage", 0.95, margin=0.01)],
        replicates=count,
    )
    print(f"{gigabytes:g} GB in {cells} cells of {count:,} replicates", flush=True)
    with tempfile.TemporaryDirectory(dir=parent) as root:
        ran = step(
            "run, summary and exports",
            lambda: sk.run(study, root=root, workers=workers, progress=False),
        )
        results = step("load", lambda: sk.load(ran.folder))
        last = {"mu": cells - 1, "replicate": slice(-1000, None)}
        np.testing.assert_array_equal(
            results.replicates.estimate[last], ran.replicates.estimate[last]
        )
        on_summary = step("evaluate on the summary", lambda: results.evaluate(lambda mse: mse**0.5))
        require_near(on_summary, 1)
        require_near(step("evaluate on replicates", lambda: results.evaluate(squared_errors)), 1)
        step("report", lambda: sk.report(results, study))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gigabytes", nargs="?", type=float, default=10)
    parser.add_argument("--shape", choices=SHAPES, help="By default, each in turn.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--root", help="Where to write. By default, the temporary folder.")
    options = parser.parse_args()
    print(f"The goal for the client's peak memory is {GOAL_BYTES / 1e9:g} GB.", flush=True)
    for shape in [options.shape] if options.shape else SHAPES:
        arguments = shape, options.gigabytes, options.workers, options.root
        process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"The shape {shape} failed.")


if __name__ == "__main__":
    main()
