"""What the command, results, figures and built-ins cost, on small and large inputs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import duration, median_seconds, seconds
from threadpoolctl import threadpool_limits

import simkit as sk

STUDY = """
import simkit as sk

study = sk.Study(
    "tiny",
    grid={"n": [10, 30]},
    dgp=sk.DGP(lambda rng, n: rng.exponential(size=n), truth=1.0),
    estimators={"bootstrap": sk.estimators.bootstrap},
    replicates=100,
)
"""


def commands(folder):
    (folder / "tiny.py").write_text(STUDY)

    def python(*arguments, **environment):
        command, env = [sys.executable, *arguments], os.environ | environment
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)

    def fresh(*options, **environment):
        root = str(time.monotonic_ns())
        python("-m", "simkit", "run", "tiny.py", "--root", root, *options, **environment)

    cold = {"NUMBA_CACHE_DIR": str(folder / "empty")}
    print(f"first run, compiling the bootstrap: {duration(seconds(lambda _: fresh(**cold), 1))}")
    python("-m", "simkit", "run", "tiny.py")
    for title, call in {
        "import xarray, for scale": lambda: python("-c", "import xarray"),
        "import simkit": lambda: python("-c", "import simkit"),
        "simkit --help": lambda: python("-m", "simkit", "--help"),
        "simkit run: start, cluster, exports and report": fresh,
        "the same with --workers 0 --no-report": lambda: fresh("--workers", "0", "--no-report"),
        "simkit run with nothing to do": lambda: python("-m", "simkit", "run", "tiny.py"),
        "simkit check": lambda: python("-m", "simkit", "check", "tiny.py"),
        "simkit status": lambda: python("-m", "simkit", "status"),
    }.items():
        print(f"{title}: {duration(median_seconds(call))}", flush=True)


@sk.batched
def normal(rng, n, size):
    return rng.normal(scale=n**-0.5, size=size), np.full(size, n**-0.5)


@sk.batched
def interval(data, rng):
    estimate, se = data[0] + data[1] * rng.normal(size=len(data[0])), data[1] * 2**0.5
    return {"estimate": estimate, "se": se, "lower": estimate - 2 * se, "upper": estimate + 2 * se}


def on_results(folder, levels, replicates):
    parts = {
        "grid": {"n": [10 * level for level in range(1, levels + 1)]},
        "replicates": replicates,
    }
    parts |= {"dgp": sk.DGP(normal, truth=0), "estimators": {"a": interval, "b": interval}}

    def run(*claims):
        study = sk.Study(f"{levels} levels", claims=claims, **parts)
        return sk.run(study, root=folder, workers=0, progress=False)

    def mse(s):
        return s.mse

    claims = {
        "equal": sk.claims.equal("equal", mse, lambda s: 2 / s.n, margin=0.1),
        "less_than": sk.claims.less_than("less_than", mse, 1),
        "decreasing": sk.claims.decreasing("decreasing", mse, along="n", margin=0.1),
        "rate": sk.claims.rate("rate", mse, along="n", exponent=-1, margin=0.1),
    }
    results, figures = run(*claims.values()), sk.figures
    few = {"select": {"n": [10, 20]}}
    drawn = {
        "lines": lambda: figures.lines(results, "mse", x="n"),
        "lollipop": lambda: figures.lollipop(results, "bias", **few),
        "heat_map": lambda: figures.heat_map(results, "bias"),
        "nested_loop": lambda: figures.nested_loop(results, "bias"),
        "zip_plot": lambda: figures.zip_plot(results, **few),
        "distributions": lambda: figures.distributions(results, **few),
        "versus": lambda: figures.versus(results, "a", "b", **few),
        "convergence": lambda: figures.convergence(results, "bias", **few),
        "claim": lambda: figures.claim(results, "equal"),
    }
    calls = {
        "sk.run with nothing to do": run,
        **{f"the same with a claim, {n}": lambda c=claim: run(c) for n, claim in claims.items()},
        "sk.load": lambda: sk.load(results.folder),
        "evaluate a ratio": lambda: results.compare("mse", reference="a", ratio=True),
        "evaluate on replicates": lambda: results.evaluate(
            lambda replicates: (replicates.estimate > 0).mean("replicate")
        ),
        "sk.table": lambda: sk.table(results),
        **{
            f"{n} to PNG": lambda f=draw: f().savefig(folder / "f.png") for n, draw in drawn.items()
        },
        "sk.report": lambda: sk.report(results),
    }
    return {title: median_seconds(call) for title, call in calls.items()}


def built_ins(n):
    rng, estimators = np.random.default_rng(0), sk.estimators
    X, X_test = rng.random((n, 3)), rng.random((n // 3, 3))
    data = sk.TrainTest(X, X.sum(axis=1) + rng.normal(size=n), X_test)
    labelled, line = data._replace(y=data.y > 1.5), data._replace(X=X[:, 0], X_test=X_test[:, 0])
    forest = estimators.bagged(estimators.tree_regressor, combine="mean")
    validated = estimators.cross_validated(estimators.least_squares, loss="squared_error")
    calls = {
        "bootstrap, mean": lambda: estimators.bootstrap(data.y, rng=rng),
        "bootstrap, median": lambda: estimators.bootstrap(data.y, statistic="median", rng=rng),
        "knn_classifier, k = 7": lambda: estimators.knn_classifier(labelled, k=7, rng=rng),
        "kernel_regressor": lambda: estimators.kernel_regressor(data, bandwidth=0.1),
        "local_linear": lambda: estimators.local_linear(data, bandwidth=0.1),
        "least_squares": lambda: estimators.least_squares(data),
        "tree_regressor": lambda: estimators.tree_regressor(data, rng=rng),
        "bagged trees, B = 25": lambda: forest(data, B=25, rng=rng),
        "cross_validated least squares": lambda: validated(data, rng=rng),
        "averaged_lines": lambda: estimators.averaged_lines(line, rng=rng),
    }
    with threadpool_limits(1):
        return {title: median_seconds(call) for title, call in calls.items()}


def side_by_side(heading, small, large):
    print(f"\n{heading}")
    for title in small:
        print(f"{title}: {duration(small[title])} | {duration(large[title])}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
        sizes = (on_results(Path(scratch), *size) for size in ((5, 1000), (100, 10_000)))
        side_by_side("10 cells x 1,000 replicates | 200 cells x 10,000", *sizes)
    side_by_side("Called directly: n = 90 | n = 9,000", built_ins(90), built_ins(9000))
