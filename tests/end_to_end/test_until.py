"""`until` through the engine."""

import dataclasses

import xarray as xr

import simkit as sk


def noisy(rng, sd):
    return {"x": rng.normal(0, sd)}


def test_a_grown_study_stops_where_a_fresh_one_does(tmp_path):
    rule = sk.until(mcse={"x": 0.05}, limit=3000)
    study = sk.Study("noise", grid={"sd": [0.1, 1.2, 10]}, dgp=noisy, replicates=rule)
    options = {"workers": 0, "progress": False}
    fresh = sk.run(study, root=tmp_path / "fresh", **options)
    assert fresh.summary.completed.values.tolist() == [200, 800, 3000]
    assert (fresh.summary.x_mcse[:2] <= 0.05).all()

    earlier = dataclasses.replace(study, grid={"sd": [1.2, 0.1]}, replicates=1234)
    sk.run(earlier, root=tmp_path / "grown", **options)
    grown = sk.run(study, root=tmp_path / "grown", **options)
    xr.testing.assert_identical(grown.summary, fresh.summary)
    loaded = sk.load(grown.folder)
    xr.testing.assert_identical(*(r.evaluate(lambda s: s.x.max()) for r in (loaded, fresh)))
