"""Times each figure, the tables and whole reports, small and very large.

Run with ``python benchmarks/report.py [FOLDER]``. With a folder, the reports are kept there.
"""

import io
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from harness import duration, median_seconds

import simkit as sk
from simkit._report import terminal_summary

MOST_SECONDS, MOST_BYTES = 60, 10**7


@sk.batched
def around(rng, size, n, centre):
    return centre + rng.standard_normal((size, 8)) * (8 / n) ** 0.5


def shrunk(factor: float) -> Callable:
    @sk.batched
    def estimator(x):
        mean, half = factor * x.mean(axis=1), 2.365 * x.std(axis=1, ddof=1) / 8**0.5
        return {"estimate": mean, "lower": mean - half, "upper": mean + half}

    return estimator


def study(name: str, sizes: int, centres: int, replicates: int) -> sk.Study:
    """Return a study of two estimators on a grid of sizes and centres."""
    return sk.Study(
        name,
        grid={"n": 10 * np.arange(1, sizes + 1), "centre": np.arange(centres) / centres},
        dgp=sk.DGP(around, truth=lambda centre: centre),
        estimators={"mean": shrunk(1.0), "shrunk": shrunk(0.9)},
        claims=[sk.claims.equal("unbiased", lambda s: s.bias.sel(estimator="mean"), 0, margin=0.5)],
        replicates=replicates,
    )


def save(draw: Callable) -> None:
    draw().savefig(io.BytesIO())


def figure_times(results: sk.Results) -> str:
    """Return the time to draw each figure and save it as PNG."""
    figures, cell = sk.figures, {"n": 10, "centre": 0}
    drawings = {
        "lines": lambda: figures.lines(results, "coverage", "n", select={"centre": 0}, theory=0.95),
        "expression": lambda: figures.lines(
            results, lambda s: s.bias**2 / s.mse, "n", select={"centre": 0}
        ),
        "lollipop": lambda: figures.lollipop(
            results, ["bias", "coverage"], select={"n": 10, "centre": 0}
        ),
        "heat map": lambda: figures.heat_map(results, "coverage", "n", "centre"),
        "nested loop": lambda: figures.nested_loop(results, "coverage", order=["n"]),
        "zip": lambda: figures.zip_plot(results, select=cell),
        "distributions": lambda: figures.distributions(results, select=cell),
        "versus": lambda: figures.versus(results, "mean", "shrunk", select=cell),
        "convergence": lambda: figures.convergence(results, "coverage", select=cell),
        "claim": lambda: figures.claim(results, "unbiased"),
    }
    return ", ".join(
        f"{name} {duration(median_seconds(partial(save, draw)))}" for name, draw in drawings.items()
    )


def measure(title: str, declared: sk.Study, root: Path) -> None:
    """Print the times for one study."""
    results = sk.run(declared, root=root, workers=0, progress=False)
    seconds = median_seconds(lambda: sk.report(results))
    size = (root / declared.name / "report.html").stat().st_size
    missed = " MISSED" * (seconds > MOST_SECONDS or size > MOST_BYTES)
    print(
        f"{title}: report {duration(seconds)}, {size / 1e6:.2f} MB (goal 60 s, 10 MB{missed})"
        f" | LaTeX table {duration(median_seconds(lambda: sk.table(results, format='latex')))}"
        f" | terminal {duration(median_seconds(lambda: terminal_summary(results, 100)))}"
        f"\n  {figure_times(results)}",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        measure("20 cells", study("small", 5, 2, 1000), root)
        measure("10,000 cells", study("many_cells", 100, 50, 100), root)
        measure("10^6 replicates", study("many_replicates", 2, 1, 10**6), root)
