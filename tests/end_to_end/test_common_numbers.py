"""Common random numbers: the streams that `sk.DGP(common=...)` pairs, and what is stored."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import simkit as sk


def run(study, root=None, **options):
    return sk.run(study, root=root, workers=0, progress=False, **options)


def shifted(rng, n, effect):
    return {"x": effect + rng.normal(size=n).mean()}


@sk.batched
def shifted_block(rng, size, n, effect):
    return {"x": effect + rng.normal(size=(size, n)).mean(axis=1)}


def shifted_by_globals(n, effect):
    return {"x": effect + np.random.normal(size=n).mean()}


def study_of(draw=shifted, common="effect", **changes):
    fields = {"grid": {"n": [2, 3], "effect": [0, 1]}, "replicates": 12} | changes
    return sk.Study("paired", dgp=sk.DGP(draw, common=common), **fields)


def noise(results):
    return results.replicates.x - results.replicates.effect


@pytest.mark.parametrize("draw", [shifted, shifted_block, shifted_by_globals])
def test_only_the_levels_of_a_common_factor_share_their_noise(draw):
    study = study_of(draw)
    drawn = noise(run(study))
    np.testing.assert_allclose(drawn.sel(effect=1), drawn.sel(effect=0), atol=1e-14)
    assert len(np.unique(drawn.sel(effect=0))) == 2 * 12
    assert sk.draw(study, 5, n=3, effect=1)["x"] - 1 == drawn.sel(n=3, effect=1, replicate=5)


def test_pairing_is_kept_through_every_stage():
    def setup(rng, effect):
        return rng.random()

    def draw(rng, setup):
        return {"fixed": setup, "drawn": rng.random()}

    @sk.sweeps("k")
    def estimator(step, data, rng, k):
        values = data | {"stepped": step, "estimated": rng.random()}
        return {name: np.full(len(k), value) for name, value in values.items()}

    def score(fixed, drawn, stepped, estimated):
        return {"x": [fixed, drawn, stepped, estimated]}

    def truth(rng, setup, effect):
        return effect + setup + rng.random()

    dgp = sk.DGP(draw, setup=setup, truth=sk.simulated(truth, repeats=4), common=["effect"])
    study = sk.Study(
        "stages",
        grid={"effect": [0, 1], "k": [1, 2]},
        dgp=dgp,
        steps={"step": lambda data, rng: rng.random()},
        estimators={"all": estimator},
        score=score,
        replicates=6,
    )
    results = run(study)
    x = results.replicates.x
    np.testing.assert_array_equal(x.sel(effect=0), x.sel(effect=1))
    np.testing.assert_array_equal(
        sk.replay(study, 3, effect=1, k=2).scores["all"]["x"],
        x.sel(effect=0, k=2, replicate=3).squeeze(),
    )
    # The truths differ by exactly 1 on every repeat, so their errors cancel.
    change = results.evaluate(lambda s: s.truth.sel(effect=1) - s.truth.sel(effect=0))
    assert change.value.item() == pytest.approx(1)
    assert change.mcse.item() < 1e-12 < results.summary.truth_mcse.min()

    x = run(replace(study, dgp=replace(dgp, common=()))).replicates.x
    assert (x.sel(effect=0) != x.sel(effect=1)).all()


def test_a_design_table_and_new_levels_get_the_same_streams(tmp_path):
    study = study_of()
    expected = noise(run(study, tmp_path)).sel(n=3, effect=0)
    grown = run(study.with_levels(effect=[0, 5]), tmp_path)
    np.testing.assert_allclose(noise(grown).sel(n=3, effect=5), expected, atol=1e-14)
    table = run(replace(study, grid=pd.DataFrame({"n": [2, 3], "effect": [0, 7]})))
    np.testing.assert_allclose(noise(table).isel(scenario=1), expected, atol=1e-14)


def test_adding_or_removing_common_never_reuses_other_streams(tmp_path, capsys):
    def truth(rng, effect):
        return rng.normal()

    def declared(common):
        dgp = sk.DGP(shifted, truth=sk.simulated(truth, repeats=3), common=common)
        return replace(study_of(), dgp=dgp)

    for common in ["effect", (), ["n", "effect"]]:
        stored = sk.run(declared(common), root=tmp_path, workers=0).replicates
        assert stored.equals(run(declared(common)).replicates)
    assert "dgp 'shifted' changed" in capsys.readouterr().err


def test_a_dgp_without_common_has_the_attributes_that_stored_versions_hash():
    for nothing in [(), [], None]:
        assert list(vars(sk.DGP(shifted, common=nothing))) == ["draw", "truth", "known", "setup"]


def test_a_built_in_dgp_is_paired_by_replace():
    dgp = replace(sk.dgps.ar1(), common="phi")
    study = sk.Study("ar", grid={"n": [5], "phi": [0.0, 0.5]}, dgp=dgp)
    innovations, series = (sk.draw(study, 2, phi=phi) for phi in (0.0, 0.5))
    np.testing.assert_allclose(series[1:] - 0.5 * series[:-1], innovations[1:])


@pytest.mark.parametrize(
    ("common", "message"),
    [
        ("efect", "lists 'efect', which is no factor of the study. Did you mean 'effect'?"),
        (["k"], "lists 'k', which is no factor of that dgp or its setup"),
        (True, "must list names of factors"),
        ([["n"]], "must list names of factors"),
    ],
)
def test_what_is_no_factor_of_the_dgp_is_refused(common, message):
    grid = {"n": [2], "effect": [0], "k": [1]}
    with pytest.raises(sk.StudyError, match=message):
        study_of(common=common, grid=grid, estimators={"e": lambda data, k: data})
