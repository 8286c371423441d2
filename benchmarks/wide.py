"""What a study of many cells costs beside the first release, and the share of a run's checks.

Run it on a quiet machine: ``python benchmarks/wide.py [cells] [widest] [checks]``.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from harness import ROUNDS, SECONDS, duration, first_release

import simkit as sk

CHECKOUT = Path(__file__).parent.parent
REPLICATES = 10
TIMES_FASTER = 5
MOST_ADDED_BY_CHECKS = 0.05
# The studies of the checks stand for ones of a minute, with every wait or count scaled by this.
# What the checks cost in any run is not, so their shares come out a little too large.
SCALE = SECONDS / 20


def normal(rng, cell=0):
    return rng.normal(size=30)


def mean(x):
    return x.mean()


def study(dgp=normal, estimator=mean, setup=None, cells=1):
    declared = sk.DGP(dgp, truth=0, setup=setup)
    return sk.Study("wide", grid={"cell": range(cells)}, dgp=declared, estimators={"e": estimator})


def timed_run(declared, root, workers, replicates):
    start = time.perf_counter()
    sk.run(declared, root=root, workers=workers, replicates=replicates, progress=False)
    return time.perf_counter() - start


def _fresh_and_again(count, workers):
    """Print the seconds of a first run, with the start of any cluster, and of a second."""
    with tempfile.TemporaryDirectory() as root:
        timed_run(study(), root, 0, 2)  # Imports.
    with tempfile.TemporaryDirectory() as root:
        declared = study(cells=count)
        print(json.dumps([timed_run(declared, root, workers, REPLICATES) for _ in range(2)]))


def _in_a_process(source, count, workers):
    command = [sys.executable, __file__, "--time", json.dumps([count, workers])]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output(command, env=environment))


def _compare_with_the_release(count, workers, rounds):
    with first_release() as release:
        pairs = [
            [_in_a_process(source, count, workers) for source in (CHECKOUT, release)]
            for _ in range(rounds)
        ]
    where = "the default cluster" if workers is None else f"workers={workers}"
    for index, kind in enumerate(("fresh", "nothing to do")):
        ours = statistics.median(today[index] for today, _ in pairs)
        theirs = statistics.median(released[index] for _, released in pairs)
        ratio = theirs / ours
        missed = "" if ratio >= TIMES_FASTER else " MISSED"
        print(
            f"{count:,} cells of {REPLICATES}, {where}, {kind}, median of {rounds}: simkit "
            f"{duration(ours)} | first release {duration(theirs)} "
            f"({ratio:.3g}x, goal {TIMES_FASTER}{missed})",
            flush=True,
        )


def cells():
    for workers in (0, None):
        _compare_with_the_release(round(10_000 * SECONDS), workers, ROUNDS)


def widest():
    """Time 100,000 cells once, since the first release takes over a minute."""
    count = round(100_000 * SECONDS)
    _compare_with_the_release(count, 0, rounds=1)
    fresh, again = _in_a_process(CHECKOUT, count, None)
    print(
        f"{count:,} cells of {REPLICATES}, the default cluster, once: fresh {duration(fresh)} | "
        f"nothing to do {duration(again)}",
        flush=True,
    )


class Case(NamedTuple):
    """A study that takes a minute on one core, before it is scaled."""

    title: str
    study: sk.Study
    replicates: int
    first_call: float = 0.0
    """The seconds of the trial's first call, which is no check since its result is stored."""
    first_setup: float = 0.0


def _waiting(seconds):
    return lambda x: time.sleep(seconds) or x.mean()


def _slow_setup():
    time.sleep(20 * SCALE)


def _cases():
    second, slow = _waiting(SCALE), _waiting(5 * SCALE)
    return [
        Case("many cheap replicates", study(cells=10), round(700_000 * SCALE)),
        Case("60 replicates of 1 s", study(estimator=second), 60, SCALE),
        Case("12 replicates of 5 s", study(estimator=slow), 12, 5 * SCALE),
        Case("many cells of 200", study(cells=round(30_000 * SCALE)), 200),
        Case(
            "a setup of 20 s, and 400 replicates of 0.1 s",
            study(estimator=_waiting(SCALE / 10), setup=_slow_setup),
            400,
            SCALE / 10,
            20 * SCALE,
        ),
    ]


def _added_by_checks(run: Callable[[], float], useful: float) -> float:
    """Return the time that a run spends in its checks, as a share of the rest."""
    from simkit._engine.running import checking, reusing  # The first release has neither.

    spent = []

    def timing(check):
        def timed(*arguments):
            start = time.perf_counter()
            check(*arguments)
            spent.append(time.perf_counter() - start)

        return timed

    steps = {
        reusing: ["verify_on_the_pool"],
        checking: ["try_components", "look_for_shared_draws", "confirm"],
    }
    with ExitStack() as stack:
        for module, names in steps.items():
            for name in names:
                stack.enter_context(mock.patch.object(module, name, timing(getattr(module, name))))
        total = run()
    in_checks = sum(spent) - useful
    return in_checks / (total - in_checks)


def _shares_of(case, workers):
    """Return what the checks add to a fresh run, and to one that doubles its replicates."""
    slots = max(workers, 1)
    count = case.replicates * slots
    useful = case.first_call / slots + case.first_setup
    with tempfile.TemporaryDirectory() as root:
        fresh = _added_by_checks(lambda: timed_run(case.study, root, workers, count), useful)
        grown = _added_by_checks(lambda: timed_run(case.study, root, workers, 2 * count), useful)
    return {"fresh": fresh, "grown": grown}


def checks():
    for workers in (0, 2):
        with tempfile.TemporaryDirectory() as root:
            timed_run(study(), root, workers, 2)  # Imports, and starts the cluster.
        for case in _cases():
            shares = _shares_of(case, workers)
            shown = " | ".join(f"{kind} {share:.1%}" for kind, share in shares.items())
            missed = "" if max(shares.values()) <= MOST_ADDED_BY_CHECKS else " MISSED"
            print(
                f"added by the checks, {case.title}, workers={workers}: {shown} "
                f"(goal {MOST_ADDED_BY_CHECKS:.0%}{missed})",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        _fresh_and_again(*json.loads(sys.argv[2]))
    else:
        for part in (cells, widest, checks):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
