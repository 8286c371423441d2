"""The errors of comparisons between cells that have common random numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit as sk

CRITICAL = stats.norm.ppf(0.95)


def run(study, root=None):
    return sk.run(study, root=root, workers=0, progress=False)


def z_tests(rng, effect):
    """Each of 300 elements is a study of its own, so one run shows how the errors are spread."""
    return {"rejects": effect + rng.normal(size=300) > CRITICAL}


def test_errors_and_intervals_of_a_paired_difference_match_the_binomial_law():
    # From the first level, about 0.4, 4 and 40 of the replicates change their decision.
    effects, count = np.array([2, 2.005, 2.05, 2.7]), 200
    dgp = sk.DGP(z_tests, common="effect")
    study = sk.Study("z", grid={"effect": effects}, dgp=dgp, replicates=count)
    compared = run(study).compare("rejects", along="effect", reference=2)
    power = stats.norm.sf(CRITICAL - effects)
    for effect, change in zip(effects[1:], power[1:] - power[0], strict=True):
        found = compared.sel(effect=effect)
        variances = found.mcse.values**2
        error = variances.std() / np.sqrt(variances.size)
        assert variances.mean() == pytest.approx(change * (1 - change) / count, abs=4 * error)
        misses = int(((found.lower > change) | (found.upper < change)).sum())
        assert misses <= stats.binom.ppf(0.999, variances.size, 0.05)


def fragile(rng, n, effect):
    noise = rng.normal()
    if effect == 1 and noise > 0.5:
        raise ValueError("diverged")
    return {"x": effect / 10 + noise}


GRID = {"n": [1, 2], "effect": [0, 1]}
TABLE = pd.DataFrame({"n": [1, 1, 2, 2], "effect": [0, 1, 0, 1]})


@pytest.mark.parametrize("grid", [GRID, TABLE], ids=["grid", "table"])
def test_paired_levels_are_compared_on_the_replicates_that_both_completed(grid, tmp_path):
    dgp = sk.DGP(fragile, common="effect")
    run(sk.Study("fragile", grid=grid, dgp=dgp, replicates=60), tmp_path)
    results = sk.load(tmp_path / "fragile")
    completed = results.summary.completed
    for quantity in ["x", lambda x: x]:
        compared = results.compare(quantity, along="effect", reference=0).sel(effect=1)
        np.testing.assert_allclose(compared.value, 0.1)
        np.testing.assert_array_equal(compared.completed, completed.sel(effect=1))
    # On its own replicates the level that fails on large noise would look the lower.
    assert (results.best("x", along="effect").level == 0).all()

    along_n = results.compare("x", along="n", reference=1).sel(n=2, effect=1)
    own = results.summary.x.sel(effect=1)
    assert along_n.value.item() == pytest.approx((own.sel(n=2) - own.sel(n=1)).item())
    assert not results.reanalyse(common=True).summary.excluded.any()


def test_only_the_dgp_that_has_common_is_matched():
    dgps = {"paired": sk.DGP(fragile, common="effect"), "apart": fragile}
    results = run(sk.Study("two", grid=GRID, dgp=dgps, replicates=60))
    compared = results.compare("x", along="effect", reference=0).value.sel(effect=1)
    own = results.summary.x.sel(dgp="apart")
    np.testing.assert_allclose(compared.sel(dgp="paired"), 0.1)
    np.testing.assert_allclose(compared.sel(dgp="apart"), own.sel(effect=1) - own.sel(effect=0))
    assert results.about["common"] == {"paired": {"paired": ["effect"], "independent": ["n"]}}

    table = sk.from_dataframe(results.to_dataframe(replicates=True))
    again = table.compare("x", along="effect", reference=0).value.sel(effect=1, dgp="paired")
    np.testing.assert_allclose(again, 0.1)


def test_until_grows_paired_cells_together_and_no_others():
    def scaled(rng, spread, scale):
        return {"x": spread * scale * rng.normal()}

    study = sk.Study(
        "grow",
        grid={"spread": [0.01, 1], "scale": [0.01, 1]},
        dgp=sk.DGP(scaled, common="scale"),
        replicates=sk.until(mcse={"x": 0.06}, start=100),
    )
    np.testing.assert_array_equal(run(study).summary.completed, [[100, 100], [400, 400]])


def test_paired_cells_are_not_pooled_as_evidence_that_blocks_are_dependent():
    @sk.batched
    def noise(rng, size, effect):
        return {"x": effect + rng.normal(size=size)}

    # If sixty copies of one sample were pooled as independent, its chance excess would look like a
    # shared draw at about one seed in five.
    dgp = sk.DGP(noise, common="effect")
    study = sk.Study("blocks", grid={"effect": range(60)}, dgp=dgp, replicates=1024)
    for seed in range(4):
        results = run(replace(study, seed=seed))
        plain = results.replicates.x.std("replicate", ddof=1) / np.sqrt(1024)
        np.testing.assert_allclose(results.summary.x_mcse, plain)
