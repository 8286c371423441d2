import dataclasses
import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from made_records import make_results, normal

import simkit as sk
from simkit._analysis.io import exports

LABELS = ["=1+1", "<b>&", "../x", "NA", "1e3", "007", "-x", 'é,"\n', ""]


def awkward():
    results = make_results(
        {"estimate": normal(2, len(LABELS), 120), "y": normal(2, len(LABELS), 120, 3)},
        {"n": [10, 20], "estimator": LABELS},
        own={"y": ["point"]},
        metrics={"middle": lambda estimate: np.median(estimate), "theory": lambda n: 1 / n},
        claims=[
            sk.claims.equal("@NA", lambda s: s.middle, 0, margin=1),
            sk.claims.less_than("NA", lambda s: s.bias / 0, 1),
        ],
        truth=0.0,
    )
    row = ["error", "=boom", np.int64(2), "007", {"n": np.int64(10), "estimator": "007"}, 5, "tb"]
    return dataclasses.replace(
        results, failures=pd.DataFrame([row], columns=results.failures.columns)
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    results, folder = awkward(), tmp_path_factory.mktemp("saved")
    exports.save(results, folder)
    return results, folder


def test_everything_comes_back_unchanged(saved):
    results, folder = saved
    loaded = exports.read(folder)
    assert not [f for f in psutil.Process().open_files() if f.path.startswith(str(folder))]
    for name in ("replicates", "summary", "series"):
        xr.testing.assert_identical(getattr(loaded, name), getattr(results, name))
    for name in ("failures", "verdicts", "contrasts"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(results, name))
    assert (loaded.about, loaded.metrics, loaded.folder) == (results.about, results.metrics, folder)
    before, after = (
        r.evaluate(lambda s: s.middle * s.mse + s.y + s.theory) for r in (results, loaded)
    )
    xr.testing.assert_identical(after, before)


def test_other_programs_can_read_the_files(saved):
    results, folder = saved
    with xr.open_dataset(folder / "summary.nc") as summary:
        xr.testing.assert_equal(summary, results.summary)
    json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    table = pd.read_csv(folder / "summary.csv", dtype=str, keep_default_na=False)
    expected = ["'=1+1", "<b>&", "../x", "NA", "'1e3", "'007", "'-x", 'é,"\n', ""]
    assert table.estimator[: len(LABELS)].tolist() == expected
    assert table.point.unique().tolist() == ["", "0", "1", "2"]
    assert (folder / "verdicts.csv").read_text().splitlines()[1].startswith("'@NA,holds")


def test_a_mixed_or_incomplete_set_of_files_is_noticed(saved, tmp_path):
    results, folder = saved
    assert exports.exported_run_id(folder) == results.about["run_id"]
    other = tmp_path / "other"
    exports.save(awkward(), other)
    for file in folder.iterdir():
        mixed = shutil.copytree(folder, tmp_path / file.name)
        # simkit does not read the tables back, so they may be moved or left behind.
        expected = results.about["run_id"] if file.suffix == ".csv" else None
        shutil.copy(other / file.name, mixed)
        assert exports.exported_run_id(mixed) == expected
        (mixed / file.name).unlink()
        assert exports.exported_run_id(mixed) == expected
    shutil.copy(folder / "summary.nc", other)
    with pytest.raises(sk.RunError, match="come from different runs"):
        exports.read(other)


def test_saving_holds_one_copy_of_the_replicates_at_most(tmp_path):
    results = make_results({"x": normal(2_000_000)})
    exports.save(results, tmp_path)
    tracemalloc.start()
    exports.save(results, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * results.replicates.nbytes


def test_displays_show_errors_and_escape_labels(saved):
    results, _ = saved
    assert "Results of 'made': 18 cells, 120 replicates" in repr(results)
    assert "±" in repr(results)
    assert "<b>" not in results._repr_html_()
    assert "&lt;b&gt;&amp;" in results._repr_html_()
