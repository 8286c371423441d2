"""The shipped studies from nothing to their reports, beside those of the first release.

Times are by the wall clock, on the default cluster. Each release starts with nothing compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import CHECKOUT, duration, first_release, medians

HEADLINE = ("aggregation", "cover_hart", "bootstrap_coverage", "curse_of_dimensionality")
HEADLINE_FILES = [f"studies/{name}.py" for name in HEADLINE]


def run_strictly(source: Path, numba_cache: str, paths: list[str]) -> float:
    """Return the seconds of ``simkit run --strict`` on some of a source's studies."""
    variables = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": numba_cache}
    command = [sys.executable, "-m", "simkit", "run", "--strict", *paths]
    with tempfile.TemporaryDirectory() as root:
        start = time.perf_counter()
        subprocess.run(
            [*command, "--root", root],
            cwd=source,
            env=os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""},
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def show(title: str, times: dict[str, float]) -> None:
    """Print one line."""
    parts = " | ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
    missed = "" if times["simkit"] <= times["the first release"] else " MISSED"
    print(f"{title}: {parts} (goal no slower{missed})", flush=True)


def main() -> None:
    """Time the four files of ``make studies``, and then the whole folder."""
    with first_release() as release, tempfile.TemporaryDirectory() as numba_cache:
        runs = {
            "simkit": partial(run_strictly, CHECKOUT, numba_cache),
            "the first release": partial(run_strictly, release, numba_cache),
        }
        headline = {name: partial(run, HEADLINE_FILES) for name, run in runs.items()}
        show("make studies, compiling, once", {name: run() for name, run in headline.items()})
        show("make studies", medians(headline))
        show("every study, once", {name: run(["studies"]) for name, run in runs.items()})


if __name__ == "__main__":
    main()
