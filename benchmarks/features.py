"""Each feature through the command, `sk.run` and direct calls, on small and large samples.

`python benchmarks/features.py [NAME ...]` times some of the cases in `feature_cases.py`.
"""

import contextlib
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from feature_cases import CASES, SIZES, study_of
from harness import duration, medians, seconds
from threadpoolctl import threadpool_limits

import simkit as sk

STUDY_FILE = """
import sys

sys.path.append({benchmarks!r})
from feature_cases import study_of

study = study_of({name!r}, {n})
"""


def through_the_command(name, n, _replicates):
    benchmarks = str(Path(__file__).resolve().parent)
    Path("case.py").write_text(STUDY_FILE.format(benchmarks=benchmarks, name=name, n=n))
    with tempfile.TemporaryDirectory() as root:
        options = ["--root", root, "--workers", "0", "--no-report"]
        command = [sys.executable, "-m", "simkit", "run", "case.py", *options]
        subprocess.run(command, check=True, capture_output=True)


def through_run(study, replicates):
    with tempfile.TemporaryDirectory() as root:
        sk.run(study, root=root, workers=0, replicates=replicates, progress=False)


def directly(call, replicates):
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        return [call(rng) for _ in range(replicates)]


def row(name, n):
    study = study_of(name, n)
    workloads = {
        "direct": partial(directly, CASES[name](n).direct),
        "sk.run": partial(through_run, study),
        "command": partial(through_the_command, name, n),
    }
    workloads["sk.run"](2)  # Imports and compiles.
    times = medians(
        {way: partial(seconds, workload, study.replicates) for way, workload in workloads.items()}
    )
    print(
        f"{name}, n = {n}, {study.replicates:,} replicates: direct {duration(times['direct'])} | "
        f"sk.run {duration(times['sk.run'])} ({times['sk.run'] / times['direct']:.2f} of direct) | "
        f"command {duration(times['command'])}",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for chosen in sys.argv[1:] or CASES:
            for size in SIZES:
                row(chosen, size)
