"""Times simkit and its peers side by side, as the median of several interleaved rounds."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

import simkit as sk

Workload = Callable[[int], object]
"""Runs that many replicates, data generation included."""

SECONDS = float(os.environ.get("SIMKIT_BENCH_SECONDS", 1.0))
"""About how long one timing lasts. A run's fixed cost is in it, so shorter is harder on simkit."""
ROUNDS = int(os.environ.get("SIMKIT_BENCH_ROUNDS", 3))
# On a busy machine CPU time is steadier, but it leaves out waiting for the disk.
clock = time.process_time if os.environ.get("SIMKIT_BENCH_CLOCK") == "cpu" else time.perf_counter
FIRST_RELEASE = "9a249fa"
CHECKOUT = Path(__file__).resolve().parent.parent


def through_run(study: sk.Study, workers: int = 0) -> Workload:
    """Return the workload of a whole fresh run: planning, storage, summary and exports."""

    def workload(replicates: int) -> None:
        with tempfile.TemporaryDirectory() as root:
            results = sk.run(
                study, root=root, workers=workers, replicates=replicates, progress=False
            )
        if results.summary.failed.sum():
            raise RuntimeError(f"The benchmark failed:\n{results.failures}")

    return workload


def seconds(workload: Workload, replicates: int) -> float:
    """Time one call."""
    start = clock()
    workload(replicates)
    return clock() - start


def _replicates_for(workload: Workload) -> int:
    """Return how many replicates take about `SECONDS`, beyond the fixed cost of the first."""
    workload(1)  # Compiles and imports.
    first, replicates = seconds(workload, 1), 1
    if first > SECONDS / 2:
        return 1
    while True:
        replicates *= 4
        if seconds(workload, replicates) - first < SECONDS / 8:
            continue
        # It is timed again, since some loops are compiled only once there is enough work for them.
        further = seconds(workload, replicates) - first
        if further >= SECONDS / 8:
            return max(1, round((replicates - 1) * SECONDS / further))


def per_replicate(workloads: Mapping[str, Workload]) -> dict[str, float]:
    """Return each workload's seconds a replicate."""
    with threadpool_limits(1):
        counts = {name: _replicates_for(workload) for name, workload in workloads.items()}
    timings = {name: partial(seconds, workloads[name], count) for name, count in counts.items()}
    with threadpool_limits(1):  # Again, for the libraries that the first calls loaded.
        return {name: total / counts[name] for name, total in medians(timings).items()}


def medians(timings: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Call each function in turn, for several rounds, and return the median of its seconds."""
    rounds = [{name: timing() for name, timing in timings.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in timings}


def median_seconds(call: Callable[[], object]) -> float:
    """Return the median time of a call that has no peer."""
    return medians({"alone": partial(seconds, lambda _: call(), 1)})["alone"]


@contextmanager
def first_release() -> Iterator[Path]:
    """Unpack the first release from git, and give the folder to put in ``PYTHONPATH``."""
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def duration(value: float) -> str:
    """Format seconds to three digits."""
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "us")
    return f"{value * scale:.3g} {unit}"


def compare(
    title: str,
    ours: Workload,
    peers: Mapping[str, Workload],
    targets: Mapping[str, float] | None = None,
) -> None:
    """Print one line: simkit's time a replicate, and how many times as long each peer takes."""
    times = per_replicate({"simkit": ours, **peers})
    parts = [f"simkit {duration(times['simkit'])}"]
    for name in peers:
        ratio, target = times[name] / times["simkit"], (targets or {}).get(name)
        goal = "" if target is None else f", goal {target:g}{'' if ratio >= target else ' MISSED'}"
        parts.append(f"{name} {duration(times[name])} ({ratio:.3g}x{goal})")
    print(f"{title}: {' | '.join(parts)}", flush=True)
