"""Small studies, and ways to run them, that the engine's tests share."""

import ctypes
import ctypes.util
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
import xarray as xr

import simkit as sk

WINDOWS = sys.platform == "win32"


def not_on_windows(reason):
    """Return the mark of a test that cannot run on Windows."""
    return pytest.mark.skipif(WINDOWS, reason=reason)


def polars():
    """Return polars, or skip the test where its binary cannot load."""
    if WINDOWS and ctypes.util.find_library("bcryptprimitives") is None:
        pytest.skip("polars needs Windows' bcryptprimitives.dll, which Wine 8 lacks.")
    import polars  # By a name in a string, every run would fingerprint all the test modules.

    return polars


def hang():
    """Stay for ten minutes in a C call that holds the GIL."""
    if WINDOWS:
        ctypes.PyDLL("kernel32").Sleep(600_000)
    else:
        ctypes.PyDLL(None).sleep(600)


def normal(rng, n):
    return rng.normal(size=n)


def mean(x):
    return x.mean()


def study(**changes):
    """Return the sample mean of normal data, with any part replaced."""
    parts = {"grid": {"n": [3, 5]}, "dgp": normal, "estimators": {"mean": mean}, "replicates": 20}
    return sk.Study(changes.pop("name", "toy"), **parts | changes)


def run(study, root, **options):
    where = {} if "client" in options else {"workers": 0}
    return sk.run(study, root=root, **where | options)


def assert_same(one, other):
    """Assert that two runs have bit-identical replicates, whatever the order of their labels."""
    one, other = one.replicates, other.replicates
    other = other.reindex_like(one).transpose(*one.dims)
    xr.testing.assert_identical(one.transpose(*one.dims), other)
    assert one.drop_vars("status").where(one.status == 0).notnull().to_dataarray().any()


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source), "utf-8")
    return path


def start(*arguments, cwd, **options):
    """Start the command in a process group of its own, as a shell would."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "simkit", *map(str, arguments)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        **options,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


def all_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))
