"""How busy a cluster's workers are kept: up to 1,000 stand-ins, and 32 real ones.

``python benchmarks/clusters.py [curve] [rounds]``. The scheduler is real, and runs in this process
with simkit's settings, as it does for a batch profile.

The stand-ins are described in `stand_ins.py`. All is on loopback and without TLS, so no network is
simulated.
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import distributed
import psutil
from harness import duration
from stand_ins import ESTIMATE

import simkit as sk
from simkit._engine.pools.cluster import configured
from simkit._engine.pools.config import Config

SMALL_CLUSTERS, LARGE_CLUSTERS = (2, 10), (100, 1000)
REPLICATE_SECONDS = (0.001, 10)
RUN_SECONDS = 200
LEAST_BUSY = 0.9
REAL_WORKERS = 32
# On two cores, so many workers take up to 5 s to load a study, which must not look like a round.
ROUND_SECONDS = 15


@contextmanager
def cluster_of(real_workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        configured(Config()),
        distributed.LocalCluster(
            n_workers=real_workers, threads_per_worker=1, memory_limit=0, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def waiting_study(seconds, cells=1):
    def wait(rng, cell):
        rng.random()  # A dgp that ignores its rng gets an extra call, to see if it seeds itself.
        time.sleep(seconds)
        return ESTIMATE

    return sk.Study("waiting", grid={"cell": range(cells)}, dgp=wait)


@contextmanager
def memory_each_second():
    """Give a list that fills with the time and this process's memory."""
    readings, stop = [], threading.Event()

    def read():
        while not stop.wait(1):
            readings.append((time.time(), psutil.Process().memory_info().rss))

    threading.Thread(target=read).start()
    try:
        yield readings
    finally:
        stop.set()


def one_point(workers, seconds):
    """Print how busy some stand-ins were, from the start of a run to the end of its last task."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    replicates = round(workers * RUN_SECONDS / seconds)
    with cluster_of(0) as client, tempfile.TemporaryDirectory() as root:
        script = Path(__file__).with_name("stand_ins.py")
        arguments = script, client.scheduler.address, workers, seconds
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stand_ins:
            client.wait_for_workers(workers, timeout=300)
            study = waiting_study(seconds)
            start, cpu_before = time.time(), time.process_time()
            with memory_each_second() as readings:
                sk.run(study, client=client, root=root, replicates=replicates, progress=False)
            whole_run, cpu = time.time() - start, time.process_time() - cpu_before
            spans = json.loads(stand_ins.communicate()[0])
    computing = max(stop for _, stop in spans) - start
    busy = RUN_SECONDS / computing  # Only what is stored counts, and no call of a check.
    memory = [size / 1e6 for when, size in readings if when < start + computing]
    quarters = ", ".join(f"{memory[len(memory) * part // 4 - 1]:.0f}" for part in (1, 2, 3, 4))
    print(
        f"{workers} workers, replicates of {duration(seconds)}: {busy:.1%} busy "
        f"(goal {LEAST_BUSY:.0%}{'' if busy >= LEAST_BUSY else ' MISSED'}) | "
        f"{len(spans):,} tasks | memory after each quarter {quarters} MB | "
        f"then {duration(whole_run - computing)} to finish | "
        f"CPU of client and scheduler {duration(cpu)}",
        flush=True,
    )


def curve():
    """Run the smaller clusters at the same time, since they hardly use the processor."""

    def started(workers, seconds):
        return subprocess.Popen([sys.executable, __file__, "--point", str(workers), str(seconds)])

    small = [
        started(workers, seconds) for workers in SMALL_CLUSTERS for seconds in REPLICATE_SECONDS
    ]
    for process in small:
        process.wait()
    for workers in LARGE_CLUSTERS:
        for seconds in REPLICATE_SECONDS:
            started(workers, seconds).wait()


def rounds():
    """Print how many replicates' time a slow study takes on real workers, fresh and on growing."""
    with cluster_of(REAL_WORKERS) as client:
        for_imports = waiting_study(0.01, REAL_WORKERS)
        sk.run(for_imports, client=client, root=None, replicates=20, progress=False)
        for cells, first, more in ((1, 64, 32), (1, 32, 96), (8, 12, 4)):
            study = waiting_study(ROUND_SECONDS, cells)
            with tempfile.TemporaryDirectory() as root:
                for kind, new, total in (("fresh", first, first), ("grown", more, first + more)):
                    start = time.time()
                    sk.run(study, client=client, root=root, replicates=total, progress=False)
                    taken = (time.time() - start) / ROUND_SECONDS
                    ideal = math.ceil(cells * new / REAL_WORKERS)
                    missed = "" if round(taken) <= ideal + 1 else " MISSED"
                    print(
                        f"{cells} cells, {kind} by {new} replicates: {taken:.1f} rounds "
                        f"(ideal {ideal}, goal one more{missed})",
                        flush=True,
                    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--point"]:
        one_point(int(sys.argv[2]), float(sys.argv[3]))
    else:
        for part in (curve, rounds):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
