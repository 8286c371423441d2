"""Large replicates stay on disk. Here a few hundred bytes count as large."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import pandas as pd
import pytest
import toys
import xarray as xr
from toys import run

import simkit as sk
from simkit._analysis.io import exports
from simkit._analysis.io.netcdf.flat import runs_of
from simkit._engine.store import journal, rows
from simkit._engine.store.assembling.assemble import assemble
from simkit._spec import lazy


@pytest.fixture
def make_large(monkeypatch):
    def patch(chunk_bytes=200):
        monkeypatch.setattr(lazy, "LAZY_ABOVE_BYTES", 0)
        monkeypatch.setattr(lazy, "CHUNK_BYTES", chunk_bytes)
        monkeypatch.setattr(journal, "_ROW_BYTES", 100)

    return patch


def sample_mean(data):
    if data[0] > 1.2:
        raise ValueError("no truth")
    return data.mean()


def uneven(x, k):
    if x[1] > 1:
        raise ValueError("too large")
    if x[1] < -1:
        warnings.warn("too small", stacklevel=1)
    terms = {"b": x[0], "a": k * x[1]} if x[2] > 0.8 else {"a": np.nan if x[2] < -1 else x[1]}
    return {"estimate": x[0], "terms": pd.Series(terms), "sign": "up" if x[0] > 0 else "down"}


def awkward():
    """Return a study with failures, text, lacking terms, and broadcast and left-out cells."""
    return toys.study(
        grid={"n": [3, 5], "k": [1, 2]},
        where=lambda n, k: (n, k) != (3, 1),
        dgp=sk.DGP(toys.normal, truth=sample_mean),
        estimators={"uneven": uneven, "mean": toys.mean},
        replicates=30,
    )


def assert_same_bits(lazy_replicates, expected, scheduler="synchronous"):
    along = [v for v in lazy_replicates.data_vars.values() if "replicate" in v.dims]
    assert all(variable.chunks for variable in along)
    read = lazy_replicates.compute(scheduler=scheduler)
    xr.testing.assert_identical(read, expected)
    for name, variable in expected.variables.items():
        assert read[name].dtype == variable.dtype
        if variable.dtype.kind == "f":
            assert read[name].values.tobytes() == variable.values.tobytes()


def messages_of(results):
    texts, numbers = results.internals.record.messages
    return np.array(texts)[lazy.computed(numbers)].tolist()


@pytest.mark.parametrize("chunk_bytes", [1000, 5000], ids=["parts of cells", "runs of cells"])
def test_lazy_replicates_are_those_in_memory(tmp_path, make_large, chunk_bytes):
    small = run(awkward(), tmp_path / "small")
    small_loaded = sk.load(small.folder)
    assert not small.replicates.chunks
    assert not small_loaded.replicates.chunks
    assert set(np.unique(small.replicates.status)) == {-2, 0, 1, 2}
    make_large(chunk_bytes)
    large = run(awkward(), tmp_path / "large")
    loaded = sk.load(large.folder)
    assert_same_bits(large.replicates, small.replicates, "threads")
    assert_same_bits(loaded.replicates, small_loaded.replicates, "threads")
    assert large.replicates.chunksizes == loaded.replicates.chunksizes
    assert messages_of(large) == messages_of(loaded) == messages_of(small)
    pd.testing.assert_frame_equal(large.failures, small.failures)
    xr.testing.assert_identical(large.internals.record.returned, small.internals.record.returned)
    files = [xr.load_dataset(each.folder / "replicates.nc") for each in (small, large)]
    xr.testing.assert_equal(*files)


@pytest.mark.parametrize("index", [7, -1, slice(3, 19, 4), slice(None, None, -3), slice(5, 5)])
def test_any_slice_has_the_values_of_the_whole(index):
    whole = np.arange(60.0).reshape(3, 20)
    array = lazy.lazy_array(whole.__getitem__, ((2, 1), (8, 8, 4)), float)
    np.testing.assert_array_equal(lazy.computed(array[1:, index]), whole[1:, index])


@pytest.mark.parametrize("box", [np.s_[0:2, 0:3, 0:4], np.s_[1:2, 1:3, 0:4], np.s_[0:2, 1:3, 1:3]])
def test_the_runs_of_a_box_are_its_flat_positions(box):
    positions = [position for each in runs_of(box, (2, 3, 4)) for position in each]
    assert positions == np.arange(24).reshape(2, 3, 4)[box].ravel().tolist()


def test_a_slice_reads_only_its_own_chunk(tmp_path, make_large, monkeypatch):
    make_large(chunk_bytes=90)
    estimate = run(toys.study(replicates=50), tmp_path).replicates.estimate
    assert estimate.chunks == ((1, 1), (1,), (10,) * 5)
    read, decode = [], rows.decode_part

    def noting(*arguments, **options):
        read.append(decode(*arguments, **options))
        return read[-1]

    monkeypatch.setattr(rows, "decode_part", noting)
    estimate.sel(n=5, replicate=25).compute()
    assert 1 <= sum(len(piece.status) for piece in read) <= 10


def test_storing_never_uses_the_default_scheduler(tmp_path, make_large):
    def users_cluster(*_, **__):
        raise AssertionError("sent to the default scheduler")

    make_large(5000)
    results = run(awkward(), tmp_path)
    with dask.config.set(scheduler=users_cluster), journal.open_journal(results.folder) as opened:
        assert assemble(opened, opened.manifest()).record.replicates.status.chunks
        exports.save(results, tmp_path / "again")


def test_a_study_without_a_root_stays_in_memory(make_large):
    make_large()
    assert not run(toys.study(), None).replicates.chunks


def test_a_run_keeps_its_values_until_they_are_pruned(tmp_path, make_large):
    make_large()
    first = run(toys.study(), tmp_path)
    expected = first.replicates.compute()
    run(toys.study(replicates=40), tmp_path)
    edited = run(toys.study(estimators={"mean": lambda x: x.mean() + 1}), tmp_path)
    assert_same_bits(pickle.loads(pickle.dumps(first.replicates)), expected)
    with journal.open_journal(edited.folder) as opened:
        in_use = opened.manifest()["series"]
        opened.delete([row.id for row in opened.series.rows() if row.id not in in_use])
    with pytest.raises(sk.RunError, match="no longer has them"):
        first.replicates.estimate.compute()
    np.testing.assert_allclose(edited.replicates.estimate, expected.estimate + 1)


def test_a_replaced_folder_gives_an_error_and_no_other_numbers(tmp_path, make_large):
    make_large()
    first = run(toys.study(), tmp_path)
    held = first, sk.load(first.folder)

    def assert_refused():
        for results in held:
            for name in ("estimate", "status"):
                with pytest.raises(sk.RunError, match="no longer has them.*sk.load"):
                    results.replicates[name].compute()

    shutil.rmtree(first.folder)
    assert_refused()
    run(toys.study(seed=1), tmp_path)
    assert_refused()


def test_lazy_results_outlast_a_change_of_directory(tmp_path, make_large, monkeypatch):
    make_large()
    monkeypatch.chdir(tmp_path)
    results, loaded = run(toys.study(), "here"), sk.load("here/toy")
    monkeypatch.chdir(tmp_path / "here")
    xr.testing.assert_equal(results.replicates.compute(), loaded.replicates.compute())


@pytest.mark.parametrize(
    "folder",
    sorted(Path(__file__).parents[1].glob("formats/**/replicates.nc")),
    ids=lambda path: path.parent.name,
)
def test_the_exports_of_earlier_releases_open_lazily(tmp_path, folder, make_large):
    copy = shutil.copytree(folder.parent, tmp_path / "study")
    expected = sk.load(copy)
    make_large(chunk_bytes=expected.replicates.nbytes // 3)
    assert_same_bits(sk.load(copy).replicates, expected.replicates)


def test_the_limit_is_the_free_disk_and_stored_results_need_none(tmp_path, monkeypatch):
    def leave_free(size):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))

    study = toys.study(estimators={"e": lambda x: np.zeros(100)}, replicates=1000)
    size = 2 * 1000 * 801 + 1000 * 8
    leave_free(int(1.5 * size))
    with pytest.raises(sk.StudyError, match="1.60MB for the journal and 1.61MB for the exports"):
        run(study, tmp_path)
    leave_free(2 * size)
    run(study, tmp_path)
    leave_free(size)
    run(study, tmp_path)
    leave_free(size - 1)
    with pytest.raises(sk.StudyError, match="needs 1.61MB for the exports.*You may delete it"):
        run(study, tmp_path)


def test_without_a_root_the_limit_is_the_memory_of_the_container(monkeypatch):
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 5 * 10**8)
    with pytest.raises(sk.StudyError, match="720MB of memory, and there is 500MB. Use a root"):
        run(toys.study(replicates=10**7), None)


_INTERRUPTED_EXPORT = """
    import sys
    import simkit as sk
    from simkit._analysis.io.netcdf import image
    from simkit._spec import lazy

    lazy.LAZY_ABOVE_BYTES, lazy.CHUNK_BYTES = 0, 200
    write, chunks_written = image._Gap.__setitem__, []

    def write_until_it_happens(gap, box, values):
        chunks_written.append(box)
        if len(chunks_written) == 3:
            {event}
        write(gap, box, values)

    image._Gap.__setitem__ = write_until_it_happens
    sys.path.insert(0, {tests!r})
    import toys
    toys.run(toys.study(replicates=60), "outputs", progress=False)
"""
_KILL = "import psutil; psutil.Process().kill()"
_FILL_THE_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
_NEEDS_A_SIZE_LIMIT = toys.not_on_windows("Windows has no limit on the size of a process's files.")


@pytest.mark.processes
@pytest.mark.parametrize(
    "event",
    [_KILL, pytest.param(_FILL_THE_DISK, marks=_NEEDS_A_SIZE_LIMIT)],
    ids=["kill", "full disk"],
)
def test_an_interrupted_export_loses_nothing(tmp_path, event, capsys):
    folder = run(toys.study(), tmp_path / "outputs").folder
    earlier = (folder / "replicates.nc").read_bytes()
    source = _INTERRUPTED_EXPORT.format(event=event, tests=str(Path(toys.__file__).parent))
    script = toys.write(tmp_path / "script.py", source)
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    if event == _KILL:
        # On Windows, psutil's kill leaves the number of SIGTERM as the exit code.
        killed = signal.SIGTERM if toys.WINDOWS else -signal.SIGKILL
        assert ended.returncode == killed, ended.stderr
        assert list(folder.glob(".*.tmp"))
    else:
        assert "The journal has every result" in ended.stderr
    assert (folder / "replicates.nc").read_bytes() == earlier
    expected = run(toys.study(replicates=60), None)
    toys.assert_same(sk.load(folder), expected)
    run(toys.study(replicates=60), tmp_path / "outputs")
    assert "reusing all 120 results" in capsys.readouterr().err
    assert not list(folder.glob(".*.tmp"))
    toys.assert_same(sk.load(folder), expected)


def test_retried_replicates_and_times_are_read_as_in_memory(tmp_path, make_large, monkeypatch):
    def fragile(x):
        if x[0] > float(os.environ["SIMKIT_TEST_LIMIT"]):
            raise ValueError("too large")
        return x.mean()

    study = toys.study(estimators={"e": fragile}, timed=True)
    monkeypatch.setenv("SIMKIT_TEST_LIMIT", "0")
    failed_at_first = run(study, tmp_path).summary.failed.sum()
    monkeypatch.setenv("SIMKIT_TEST_LIMIT", "1")
    small = run(study, tmp_path, retry=True)
    assert 0 < small.summary.failed.sum() < failed_at_first
    make_large(chunk_bytes=120)
    with journal.open_journal(small.folder) as opened:
        pieces = [piece for each in opened.stored_pieces().values() for piece in each]
        assert sum(piece.replicates for piece in pieces) > small.replicates.status.size
        large = assemble(opened, opened.manifest()).record
    assert_same_bits(large.replicates, small.replicates)
    pd.testing.assert_frame_equal(large.failures, small.failures)
