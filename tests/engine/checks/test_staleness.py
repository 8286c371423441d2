"""Nothing stale is kept in any cell, and nothing good is thrown away."""

import functools
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
import toys
from idioms import with_site_packages
from toys import assert_same, run

import simkit as sk

REGIONS = {"region": ["north", "south"]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hidden(name):
    """Read a number by a way that simkit cannot track: in C, from a file with no suffix."""
    with h5py.File(name) as file:
        return float(file.attrs["value"])


def hide(name, value):
    with h5py.File(name, "w") as file:
        file.attrs["value"] = value


def read_in_the_dgp():
    return lambda rng, region: rng.choice(np.loadtxt(f"{region}.txt"), 2)


def read_in_the_setup():
    return sk.DGP(
        lambda rng, setup: rng.choice(setup, 2), setup=lambda region: np.loadtxt(f"{region}.txt")
    )


@pytest.mark.parametrize("make", [read_in_the_dgp, read_in_the_setup])
def test_one_changed_row_of_an_undeclared_file_reruns_its_cells_alone(make, capsys):
    rows, study = np.arange(300.0), toys.study(grid=REGIONS, dgp=make(), replicates=400)
    for region in REGIONS["region"]:
        np.savetxt(f"{region}.txt", rows)
    first = run(study, "a")
    np.savetxt("south.txt", np.where(rows == 17, -1000, rows))
    second = run(study, "a")
    assert "reusing 400 results, and computing 400\n  400: the file south.txt changed" in (
        capsys.readouterr().err
    )
    assert not first.replicates.equals(second.replicates)
    assert_same(second, run(study, "b"))
    np.savetxt("south.txt", rows)
    assert_same(first, run(study, "a"))
    assert "reusing all" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
@pytest.mark.parametrize("cache", ["functools", "dict"])
def test_a_file_that_one_estimator_cached_counts_for_all_that_share_the_cache(cache, workers):
    memo = {}

    def load():
        return np.loadtxt("table.txt")

    def from_dict():
        if not memo:
            memo["table"] = load()
        return memo["table"]

    table = functools.cache(load) if cache == "functools" else from_dict
    estimators = dict.fromkeys("ab", lambda x: table()[int(x[0] > 2)])
    study = toys.study(estimators=estimators, replicates=300)
    for rare in (1, 9):
        np.savetxt("table.txt", [0, rare])
        largest = run(study, "a", workers=workers).replicates.estimate.max("replicate")
        assert (largest == rare).all()


def test_a_named_file_that_compiled_code_opens_is_tracked(capsys):
    def draw(rng, region):
        with h5py.File(f"{region}.h5") as file:
            return rng.choice(file["values"][:], 2)

    for last in (0, 1):
        for region in REGIONS["region"]:
            with h5py.File(f"{region}.h5", "w") as file:
                file["values"] = [*range(999), last if region == "south" else 0]
        run(toys.study(grid=REGIONS, dgp=draw), "a")
    assert "the file south.h5 changed" in capsys.readouterr().err


@pytest.mark.processes
def test_files_that_components_write_are_no_inputs(capsys):
    def through_files(x):
        with Path("log.txt").open("a") as log:
            print(len(Path("log.txt").read_text()), file=log)
        subprocess.run(f"echo {float(x[0])} > answer.txt", shell=True, check=True)
        return float(Path("answer.txt").read_text())

    for _ in range(2):
        run(toys.study(estimators={"e": through_files}, replicates=5), "a")
    assert capsys.readouterr().err.splitlines()[1:] == ["toy: reusing all 10 results"]


@pytest.mark.parametrize("edits", [["22"], ["22", "1"]])
def test_a_file_that_is_edited_during_a_run_does_not_mix_its_contents(edits, capsys):
    def fit(x):
        shift = float(Path("shift.txt").read_text())
        calls = hidden("calls") + 1
        hide("calls", calls)
        if calls % 100 == 0 and calls <= 100 * len(edits):
            # Through a descriptor, so that this is not seen as the study's own writing.
            os.ftruncate(editor, 0)
            os.lseek(editor, 0, os.SEEK_SET)
            os.write(editor, edits[int(calls) // 100 - 1].encode())
        return shift

    hide("calls", 0)
    editor = os.open("shift.txt", os.O_CREAT | os.O_WRONLY)
    os.write(editor, b"1")
    results = run(toys.study(grid={"n": [3]}, estimators={"e": fit}, replicates=400), "a")
    os.close(editor)
    assert (results.replicates.estimate == float(edits[-1])).all()
    assert "the file shift.txt changed during the run" in capsys.readouterr().err


def rarely(value):
    """Return an estimator that gives some value on 3% of the replicates."""
    return lambda x: value() if x[0] > 1.88 else 0.5


def cached_on_disk():
    if not Path("made.npy").is_file():
        np.save("made.npy", 1)
    return np.load("made.npy")


def from_a_database():
    with closing(sqlite3.connect("v" + "alues")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def set_the_database():
    with closing(sqlite3.connect("values")) as database:
        database.execute("PRAGMA user_version = 9")


@pytest.mark.parametrize(
    ("value", "edit"),
    [
        (cached_on_disk, lambda: np.save("made.npy", 9)),
        (lambda: 9 if Path("local.json").exists() else 1, lambda: Path("local.json").touch()),
        (from_a_database, set_the_database),
    ],
)
def test_other_ways_to_depend_on_a_file_are_followed(value, edit):
    study = toys.study(estimators={"e": rarely(value)}, replicates=250)
    run(study, "a")
    edit()
    assert (run(study, "a").replicates.estimate.max("replicate") == 9).all()


def test_a_variable_that_changes_one_cell_reruns_all_that_read_it(monkeypatch):
    def capped(x, cut):
        return float(os.environ["CAP"]) if x[0] > cut else x[0]

    grid = {"n": [3], "cut": [0, 3.3]}
    study = toys.study(grid=grid, estimators={"e": capped}, replicates=20_000)
    for cap in ("0", "1000"):
        monkeypatch.setenv("CAP", cap)
        results = run(study, "a")
    assert (results.replicates.estimate.max("replicate") == 1000).all()


@pytest.mark.processes
def test_a_project_that_moves_away_from_its_data_is_reused():
    toys.write(Path("home/data/p.txt"), "1")
    source = f"""
        import numpy as np, simkit as sk
        POPULATION = {str(Path("home/data/p.txt").absolute())!r}
        def draw(rng): return rng.normal(np.loadtxt(POPULATION))
        sk.run(sk.Study("s", grid={{}}, dgp=draw), workers=0)
    """
    run_script(source, "home/project")
    Path("home/papers").mkdir()
    Path("home/project").rename("home/papers/project")
    assert "reusing all" in run_script(source, "home/papers/project").stderr


@pytest.mark.processes
@pytest.mark.parametrize("in_the_project", ["the study's file", "a module"])
def test_a_copied_project_follows_its_own_data_when_its_dgp_stays_behind(in_the_project):
    toys.write(Path("shared/far/away/lab.py"), "def row(rng): return rng.integers(200)")
    look_up = """
        import numpy as np, pathlib
        POPULATION = pathlib.Path(__file__).parent / "population.txt"
        def look_up(row): return np.loadtxt(POPULATION)[row]
    """
    toys.write(Path("original/local.py"), look_up)
    source = f"""
        {look_up if in_the_project == "the study's file" else "from local import look_up"}
        import sys; sys.path.append({str(Path("shared/far/away").absolute())!r})
        import lab, simkit as sk
        study = sk.Study("s", grid={{}}, dgp=lab.row, estimators={{"e": look_up}})
        print(sk.run(study, workers=0).replicates.estimate.max().item())
    """
    toys.write(Path("original/population.txt"), "0\n" * 200)
    assert float(run_script(source, "original").stdout) == 0
    shutil.copytree("original", "copy")
    toys.write(Path("copy/population.txt"), "0\n" * 199 + "1\n")
    done = run_script(source, "copy")
    assert float(done.stdout) == 1
    assert "population.txt changed" in done.stderr


def test_rounding_is_allowed_where_most_estimates_lie_on_a_bound(capsys):
    estimators = {"e": lambda x: max(0, x[0] - 0.5) * (1 + hidden("error"))}
    for error in (0, 1e-6):
        hide("error", error)
        run(toys.study(grid={"n": range(1, 20)}, estimators=estimators, replicates=100), "a")
    assert "reusing all" in capsys.readouterr().err


@pytest.mark.parametrize("replicates", [40, 50])
def test_an_untracked_change_is_found_in_any_cell(replicates, capsys):
    study = toys.study(
        grid={"n": [3, 4, 5]},
        estimators={"e": lambda x: x[0] + (hidden("shift") if len(x) == 5 else 0)},
        replicates=40,
    )
    hide("shift", 0)
    run(study, "a")
    hide("shift", 1)
    again = run(study, "a", replicates=replicates)
    assert "estimator 'e' no longer reproduce" in capsys.readouterr().err
    assert_same(again, run(study, "b", replicates=replicates))


LIBRARY_STUDY = """
    import simkit as sk, mymethod
    study = sk.Study("s", grid={"n": [3, 5]}, dgp=lambda rng, n: rng.random(n),
                     estimators={"mine": mymethod.fit}, replicates=2000)
    print(sk.run(study, workers=0).summary.estimate.values.ravel().tolist())
"""


def run_script(source, folder=".", **variables):
    toys.write(Path(folder, "s.py"), source)
    environment = with_site_packages(Path.cwd()) | variables
    command = [sys.executable, "-B", "s.py"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.processes
def test_a_changed_dependency_is_verified_widely_and_each_piece_names_its_versions():
    def install(version, rare):
        toys.write(
            Path("site-packages/core.py"),
            f"__version__ = '{version}'\ndef f(x): return {rare} * (len(x) > 3 and x[0] < 0.03)",
        )

    toys.write(
        Path("site-packages/mymethod.py"), "import core\ndef fit(x): return x[1] + core.f(x)"
    )
    install("1.0", 100)
    before = json.loads(run_script(LIBRARY_STUDY).stdout)
    install("1.1", 0)
    done = run_script(LIBRARY_STUDY)
    assert "the library core changed" in done.stderr
    after = json.loads(done.stdout)
    assert after[0] == before[0]
    assert round(before[1]) >= 3
    assert round(after[1], 1) == 0.5
    assert run_script(LIBRARY_STUDY).stderr == "s: reusing all 4,000 results\n"
    with closing(sqlite3.connect("outputs/s/journal.sqlite")) as journal:
        query = """
            SELECT DISTINCT series, inputs FROM blocks JOIN provenance ON block = blocks.id
            JOIN origins ON origins.id = computed ORDER BY series
        """
        versions = [
            state
            for _, inputs in journal.execute(query)
            for kind, name, state in json.loads(inputs)
            if (kind, name) == ("version", "core")
        ]
    assert versions == ["1.0", "1.0", "1.1", "1.1"]


@pytest.mark.processes
def test_an_edit_that_cannot_be_looked_up_keeps_results_that_are_found_by_name():
    source = """
        import simkit as sk
        def fit_plain(x): return x
        def fit_shrunk(x): return x / 2 if x < 0.002 else x
        def caption(): return "One"
        def figure(): return caption(), fit_shrunk
        sk.run(sk.Study("s", grid={"way": ["plain", "shrunk"]}, dgp=lambda rng: rng.random(),
                        estimators={"e": lambda x, way: globals()[f"fit_{way}"](x)}), workers=0)
    """
    run_script(source)
    source = source.replace("One", "Two")
    assert "reusing all" in run_script(source).stderr
    said = run_script(source.replace("/ 2", "/ 3")).stderr
    assert "reusing 1,000 results, and computing 1,000\n  1,000: fit_shrunk changed" in said


@pytest.mark.parametrize(("change", "kept"), [(1e-6, True), (1e-2, False)])
def test_a_difference_is_rounding_if_it_is_negligible_beside_the_spread(change, kept, capsys):
    study = toys.study(estimators={"e": lambda x: x[0] + hidden("error")}, replicates=100)
    for error in (0, change):
        hide("error", error)
        run(study, "a")
    assert ("reusing all" in capsys.readouterr().err) == kept


@pytest.mark.parametrize(("error", "calls"), [(ValueError, 1), (OSError, 1), (OSError, 3)])
def test_a_passing_error_in_a_check_discards_nothing(error, calls, capsys):
    def fit(x):
        if left := hidden("errors"):
            hide("errors", left - 1)
            raise error("Stale file handle")
        return x[0]

    hide("errors", 0)
    run(toys.study(estimators={"e": fit}), "a")
    hide("errors", calls)
    run(toys.study(estimators={"e": fit}), "a", replicates=30)
    assert "reusing 40 results" in capsys.readouterr().err


def test_a_retry_runs_ordinary_errors_again():
    study = toys.study(estimators={"e": lambda x: 1 / hidden("divisor") if x[0] > 1 else x[0]})
    hide("divisor", 0)
    assert run(study, "a").summary.failed.sum() > 0
    hide("divisor", 1)
    assert_same(run(study, "a", retry=True), run(study, "b"))


HELD = """
    import os
    from pathlib import Path
    import numpy as np, pandas as pd, xarray as xr, simkit as sk
    from scipy import interpolate, sparse, spatial, stats
    from sklearn import ensemble, neighbors

    HERE = Path(__file__).parent
    POINTS = np.random.default_rng(0).random((80, 2))
    X, y = POINTS, POINTS[:, 0]
    HELD = {
        "path": HERE / "data" / "d.nc",
        "text": os.path.join(os.path.dirname(os.path.abspath(__file__)), "data"),
        "dataset": xr.open_dataset(HERE / "data/d.nc", engine="h5netcdf"),
        "chunked": xr.open_dataset(HERE / "data/d.nc", engine="h5netcdf", chunks=1).a,
        "archive": np.load(HERE / "data/d.npz"),
        "map": np.load(HERE / "data/d.npy", mmap_mode="r"),
        "tree": spatial.KDTree(X),
        "triangles": spatial.Delaunay(X),
        "nearest": interpolate.NearestNDInterpolator(X, y),
        "spline": interpolate.CubicSpline(np.arange(80), y),
        "density": stats.gaussian_kde(y),
        "sparse": sparse.csr_array(X),
        "neighbours": neighbors.KNeighborsRegressor(algorithm="kd_tree").fit(X, y),
        "forest": ensemble.RandomForestRegressor(2, random_state=0).fit(X, y),
        "groups": pd.DataFrame({"g": list("aab"), "v": [1, 2, 3]}).groupby("g"),
    }
    def holding(value): return lambda x: x + len((HERE / "data/d.txt").read_text()) + (value is x)
    sk.run(sk.Study("s", grid={}, dgp=lambda rng: rng.random(), replicates=3,
                    estimators={name: holding(value) for name, value in HELD.items()}), workers=0)
"""


@pytest.mark.processes
def test_an_unchanged_study_is_reused_whatever_it_holds_and_wherever_it_moves():
    import xarray as xr

    def write_data(folder, value):
        toys.write(Path(folder, "data/d.txt"), "text")
        xr.Dataset({"a": ("i", [1.0, value])}).to_netcdf(f"{folder}/data/d.nc", engine="h5netcdf")
        np.savez(f"{folder}/data/d.npz", a=[1.0])
        np.save(f"{folder}/data/d.npy", [1.0])

    write_data("old", 2.0)
    run_script(HELD, "old")
    Path("old").rename("new")
    assert run_script(HELD, "new").stderr == "s: reusing all 45 results\n"
    write_data("new", 3.0)
    said = run_script(HELD, "new").stderr
    assert "'dataset' changed" in said
    assert "'chunked' changed" in said


def test_status_and_report_say_when_the_results_are_not_the_files(simkit):
    source = """
        import numpy as np, simkit as sk
        study = sk.Study("s", grid={"n": [5]}, replicates=20,
                         dgp=lambda rng, n: rng.normal(1, np.loadtxt("sd.txt"), n)[0])
    """
    Path("sd.txt").write_text("1")
    toys.write(Path("a.py"), source)
    simkit("run", "a.py", "--workers", 0, "--no-report")
    assert "not those" not in simkit("status", "a.py").output
    for old, new, reason in [
        ("normal(1", "normal(7", "dgp '<lambda>' changed"),
        ("[5]", "[5, 6]", "they lack 1 cell of it"),
        ("replicates=20", "seed=3", "they have the seed 0, and it has 3"),
    ]:
        toys.write(Path("b.py"), source.replace(old, new))
        assert f"not those of this file: {reason}" in simkit("status", "b.py").output
    Path("sd.txt").write_text("2")
    assert "not those of this file: the file sd.txt changed" in simkit("report", "a.py").stderr
    assert "not those of this file" in Path("outputs/s/report.html").read_text()


def test_results_outlive_a_data_file_that_is_out_of_reach(capsys):
    study = toys.study(grid={"region": ["north"]}, dgp=read_in_the_dgp())
    np.savetxt("north.txt", [1, 2, 3])
    first = run(study, "a")
    Path("north.txt").unlink()
    assert_same(first, run(study, "a"))
    assert "north.txt changed or cannot be read" in capsys.readouterr().err
