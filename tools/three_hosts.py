"""Runs a study on three hosts over TLS, cuts one's link, and compares with a local run.

Usage, as root on x86-64 Linux with iproute2: python tools/three_hosts.py

Each host is a network namespace, with a disk of its own mounted at the same path. The first has the
scheduler and the client, and the others have a worker each. One of those emulates an old processor.
All lie within namespaces that end with this script, and have no route to any other network.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from distributed import Client, Security

import simkit as sk

SCHEDULER = "tls://10.0.0.1:8786"
NO_PAGES = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
OLD_PROCESSOR = {
    "NUMBA_CPU_NAME": "nehalem",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config(mode="dicts")["SIMD Extensions"]["found"]),
    "OPENBLAS_CORETYPE": "Nehalem",
}
WORKERS = {"10.0.0.2": {}, "10.0.0.3": OLD_PROCESSOR}
TOLERANCE = 1e-12  # Processors round a matrix product differently, and that is all they may do.
PATIENCE_SECONDS = 180
FILES = {
    "population.py": "import numpy as np\nVALUES = np.random.default_rng(1).normal(size=500_000)\n",
    "study.py": """
import time
import numba
import numpy as np
import simkit as sk
from population import VALUES

def draw(rng, n):
    time.sleep(0.05)
    return rng.choice(VALUES, size=(n, 4))

@numba.njit
def total(x):
    return x.sum()

def slope(x):
    return np.linalg.lstsq(x[:, 1:], np.exp(x[:, 0]))[0][0]

estimators = {"first": lambda x: x[0, 0], "total": lambda x: total(x), "slope": slope}
study = sk.Study("s", grid={"n": [50, 200]}, dgp=draw, estimators=estimators, replicates=300)
""",
}


def shell(command: str) -> None:
    """Run some commands, which must succeed."""
    subprocess.run(["sh", "-ec", command], check=True)


def wait_until(condition: Callable[[], bool]) -> None:
    """Wait for a function to return something true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("A host did not get ready in time.")
        time.sleep(0.2)


def write_settings(file: Path) -> Any:
    """Write dask's settings for all hosts, and return the same keys for a client."""
    security = Security.temporary()  # type: ignore[no-untyped-call]
    pair = {"cert": security.tls_worker_cert, "key": security.tls_worker_key}
    tls = {"ca-file": security.tls_ca_file, "scheduler": pair, "worker": pair, "client": pair}
    comm = {"require-encryption": True, "tls": tls}
    # By default the scheduler waits five minutes for a silent worker.
    file.write_text(yaml.dump({"distributed": {"comm": comm, "scheduler": {"worker-ttl": "15s"}}}))
    return security


def start_worker(link: str, address: str, disk: Path, variables: dict[str, str]) -> None:
    """Start a worker on a host of its own, where an empty disk hides the client's files."""
    setup = f"""
        mount -t tmpfs none "$0"; cd "$0"
        ip link set lo up
        ip link add eth0 type veth peer name {link} netns 1
        ip address add {address}/24 dev eth0; ip link set eth0 up
        nsenter --target 1 --net ip link set {link} master switch up
        exec "$@"
    """
    worker = [sys.executable, "-m", "dask", "worker", SCHEDULER, "--nthreads", "1", *NO_PAGES]
    subprocess.Popen(
        ["unshare", "--net", "--mount", "sh", "-ec", setup, disk, *worker, "--name", link],
        env=os.environ | variables | {"TMPDIR": str(disk), "NUMBA_CACHE_DIR": str(disk)},
        stderr=subprocess.DEVNULL,
    )


def tasks_done(client: Any) -> Any:
    """Return how many tasks each connected worker has finished."""
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def run_on_three_hosts(disk: Path, security: Any) -> None:
    """Run the study, and cut the first worker off once both have done some of it."""
    shell("ip link set lo up; ip link add switch up type bridge")
    shell("ip address add 10.0.0.1/24 dev switch")
    scheduler = [sys.executable, "-m", "dask", "scheduler", "--host", SCHEDULER, *NO_PAGES]
    subprocess.Popen(scheduler, stderr=subprocess.DEVNULL)
    for number, (address, variables) in enumerate(WORKERS.items()):
        start_worker(f"link{number}", address, disk, variables)
    client: Any = Client(SCHEDULER, security=security, timeout=PATIENCE_SECONDS)  # type: ignore[no-untyped-call]
    with client:
        client.wait_for_workers(len(WORKERS), timeout=PATIENCE_SECONDS)
        print("The workers' disks hold:", client.run(lambda: sorted(map(str, Path().iterdir()))))
        run = simkit("--scheduler", SCHEDULER, "--root", "spread")
        wait_until(lambda: run.poll() is not None or min(tasks_done(client).values()) >= 8)
        if run.poll() is not None:
            sys.exit("The run ended before the link was cut.")
        print("Cutting the link to 10.0.0.2 after these tasks:", tasks_done(client))
        shell("ip link set link0 down")
        if run.wait(PATIENCE_SECONDS):
            sys.exit("The run failed.")
        print("Workers at the end:", list(client.nthreads()))


def simkit(*options: str) -> subprocess.Popen[bytes]:
    """Start a run of the study."""
    command = [sys.executable, "-m", "simkit", "run", "study.py", "--no-report", *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def compare() -> None:
    """Exit with an error unless the two runs have the same data, and estimates up to rounding."""
    spread, local = (sk.load(f"{root}/s").replicates for root in ("spread", "local"))
    differences = abs(spread.estimate - local.estimate).max(["n", "replicate"], skipna=False)
    print("Largest differences from the local run:", differences.to_series().to_dict())
    has_the_same_data = differences.sel(estimator="first") == 0
    if not (has_the_same_data and (differences < TOLERANCE).all()):
        sys.exit("The results differ.")


def main(folder: Path) -> None:
    """Do everything, as the first process of the namespaces."""
    disk = folder / "disk"
    disk.mkdir()
    os.chdir(disk)
    for name, source in FILES.items():
        Path(name).write_text(source)
    settings = folder / "dask.yaml"
    security = write_settings(settings)
    os.environ["DASK_CONFIG"] = str(settings)
    run_on_three_hosts(disk, security)
    del os.environ["DASK_CONFIG"]
    if simkit("--workers", "2", "--root", "local").wait():
        sys.exit("The local run failed.")
    compare()


if __name__ == "__main__":
    if len(sys.argv) > 1 and os.getpid() == 1:
        main(Path(sys.argv[1]))
    else:
        isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(subprocess.call([*isolated, sys.executable, "-u", __file__, scratch]))
