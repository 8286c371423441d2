"""What a user waits for in a small study: a later run, the first, and a command with nothing to do.

Times are by the wall clock, since the work is spread over processes.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import duration, first_release, medians

CHECKOUT = Path(__file__).resolve().parent.parent
LATER_RUNS = 5  # In one timing, back to back, since each takes only a tenth of a second.

FUNCTIONS = """
import numpy as np

def sample(rng, n):
    return rng.exponential(size=n)

def t_interval(x):
    mean, half_width = x.mean(), 2.045 * x.std(ddof=1) / np.sqrt(len(x))
    return {"estimate": mean, "lower": mean - half_width, "upper": mean + half_width}
"""
WITH_SIMKIT = f"""{FUNCTIONS}
import tempfile
import simkit as sk

study = sk.Study("small", grid={{"n": [30]}}, dgp=sk.DGP(sample, truth=1),
                 estimators={{"t": t_interval}}, replicates=3000)

def run():
    with tempfile.TemporaryDirectory() as root:
        sk.run(study, root=root, progress=False)

if __name__ == "__main__":
    run()
"""
WITH_JOBLIB = f"""{FUNCTIONS}
import joblib

def replicate(seed):
    return t_interval(sample(np.random.default_rng(seed), 30))

def run():
    joblib.Parallel(n_jobs=-1)(joblib.delayed(replicate)(seed) for seed in range(3000))

if __name__ == "__main__":
    run()
"""


def wall_seconds(call: Callable[[], object], times: int = 1) -> float:
    """Return the average time of a call."""
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def python(*arguments: object, folder: Path, source: Path = CHECKOUT) -> None:
    """Run Python in a folder, with the simkit of some source, and with bytecode kept as usual."""
    variables = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


def after_one_call(calls: dict[str, Callable[[], object]], times: int = 1) -> dict[str, float]:
    """Time some calls side by side, once each has filled its caches."""
    for call in calls.values():
        call()
    return medians({name: partial(wall_seconds, call, times) for name, call in calls.items()})


def show(title: str, times: dict[str, float], goal: str, *, is_met: bool) -> None:
    """Print one line."""
    parts = " | ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
    print(f"{title}: {parts} (goal {goal}{'' if is_met else ' MISSED'})", flush=True)


def first_run(scripts: dict[str, Path]) -> None:
    """Time a script that runs the study once, from the start of Python to its exit."""
    times = after_one_call(
        {name: partial(python, script, folder=script.parent) for name, script in scripts.items()}
    )
    is_met = times["simkit"] <= times["joblib"] + 1
    show("3,000 replicates, the first run", times, "within 1 s", is_met=is_met)


def later_run(scripts: dict[str, Path]) -> None:
    """Time runs in this process, each into a new folder."""
    runs = {name: runpy.run_path(str(script))["run"] for name, script in scripts.items()}
    times = after_one_call(runs, LATER_RUNS)
    is_met = times["simkit"] <= times["joblib"]
    show("3,000 replicates, a later run", times, "no slower", is_met=is_met)


def nothing_to_do(script: Path) -> None:
    """Time the command on a study that is stored and has its report."""
    command = partial(python, "-m", "simkit", "run", script, "--root", folder=script.parent)
    with first_release() as release:
        times = after_one_call(
            {
                "simkit": partial(command, "today"),
                "the first release": partial(command, "released", source=release),
            }
        )
    is_met = times["simkit"] <= times["the first release"] / 2
    show("simkit run with nothing to do", times, "half", is_met=is_met)


def main() -> None:
    """Print the three goals."""
    with tempfile.TemporaryDirectory() as folder:
        scripts = {name: Path(folder, f"with_{name}.py") for name in ("simkit", "joblib")}
        scripts["simkit"].write_text(WITH_SIMKIT)
        scripts["joblib"].write_text(WITH_JOBLIB)
        first_run(scripts)
        nothing_to_do(scripts["simkit"])
        later_run(scripts)


if __name__ == "__main__":
    main()
