"""What the engine itself costs, with planning, storage, summary and exports included.

Run it on a quiet machine: ``python benchmarks/engine.py [overhead] [workers] [scale]``.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from harness import compare, duration, seconds, through_run

import simkit as sk

T_QUANTILE = 2.045229642132703  # 97.5%, with 29 degrees of freedom.


def normal(rng, cell=0):
    return rng.normal(size=30)


def t_interval(x):
    mean, half = x.mean(), T_QUANTILE * x.std(ddof=1) / 30**0.5
    return {"estimate": mean, "lower": mean - half, "upper": mean + half}


def mean(x):
    return x.mean()


def mean_and_maximum(x):
    return {"estimate": x.mean(), "maximum": x.max()}


@sk.batched
def normals(rng, size, cell=0):
    return rng.normal(size=(size, 30))


@sk.batched
def t_intervals(x):
    mean, half = x.mean(axis=1), T_QUANTILE * x.std(axis=1, ddof=1) / 30**0.5
    return {"estimate": mean, "lower": mean - half, "upper": mean + half}


def study(dgp=normal, estimator=t_interval, **grid):
    return sk.Study("engine", grid=grid, dgp=sk.DGP(dgp, truth=0), estimators={"t": estimator})


def bare_loop(replicates, estimator=t_interval):
    rng = np.random.default_rng(0)
    return [estimator(normal(rng)) for _ in range(replicates)]


def with_xyzpy(replicates):
    import xyzpy

    def one(replicate):
        return tuple(t_interval(normal(np.random.default_rng(replicate))).values())

    runner = xyzpy.Runner(one, var_names=["estimate", "lower", "upper"])
    return runner.run_combos({"replicate": range(replicates)}, verbosity=0)


def overhead():
    # 1 / 1.3: a replicate may cost at most 1.3 times the bare loop's.
    peers = {"bare loop": bare_loop, "xyzpy": with_xyzpy}
    compare("30 normals and a t interval", through_run(study()), peers, {"bare loop": 0.77})
    compare("the same, batched", through_run(study(normals, t_intervals)), peers, {"xyzpy": 10})
    for title, estimator in (("a mean and a maximum", mean_and_maximum), ("a mean", mean)):
        bare = {"bare loop": partial(bare_loop, estimator=estimator)}
        compare(f"30 normals and {title}", through_run(study(estimator=estimator)), bare)


def workers(replicates=2_000_000):
    one, two = (seconds(through_run(study(), count), replicates) for count in (1, 2))
    print(
        f"{replicates:,} replicates on dask, start-up included: one worker {duration(one)} | "
        f"two {duration(two)} ({one / two:.3g}x, goal 1.8)"
    )


def _one_size(cells, total):
    """Print the time and peak memory of one run, which needs a process to itself."""
    declared = study(normals, t_intervals, cell=range(cells))
    through_run(study())(2)
    with tempfile.TemporaryDirectory() as root:
        times = []
        for _ in ("fresh", "with nothing to do"):
            start = time.perf_counter()
            size = sk.run(
                declared, root=root, workers=0, replicates=total // cells, progress=False
            ).replicates.nbytes
            times.append(time.perf_counter() - start)
    print(json.dumps([*times, size, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))


def scale():
    for cells, total in [(10, 10**6), (10, 10**7), (10_000, 10**7)]:
        command = [sys.executable, __file__, "--size", str(cells), str(total)]
        fresh, again, size, peak = json.loads(subprocess.check_output(command))
        print(
            f"{total:,} batched replicates in {cells:,} cells: {duration(fresh / total)} each | "
            f"rerun {duration(again)} | peak {peak / 1e6:.0f} MB "
            f"(limit {3 * size / 1e6 + 500:.0f})",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--size"]:
        _one_size(*map(int, sys.argv[2:]))
    else:
        for part in (overhead, workers, scale):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
