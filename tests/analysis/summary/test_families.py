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


def contaminated(rng, p):
    noise, is_outlier, size = rng.normal(size=300), rng.random(300) < p, rng.exponential(8, 300)
    if rng.random() < 20 * p:  # So that `compare` has to match the replicates of some levels.
        raise ValueError("diverged")
    return {"x": noise + is_outlier * size}


def test_intervals_cover_a_difference_that_few_replicates_show():
    # There are 0.3, 1 and 3 outliers to be expected.
    dgp = sk.DGP(contaminated, common="p")
    study = sk.Study("rare", grid={"p": [0, 0.001, 0.0033, 0.01]}, dgp=dgp, replicates=300)
    results = run(study)
    for quantity in ["x", lambda x: x]:
        found = results.compare(quantity, along="p", reference=0)
        misses = ((found.lower > 8 * found.p) | (found.upper < 8 * found.p)).sum("x_dim_0")
        assert (misses <= stats.binom.ppf(0.999, 300, 0.05)).all()


def test_paired_levels_that_have_always_agreed_are_no_identity(tmp_path):
    def draw(rng, p):
        return {"estimate": rng.normal() + 1e4 * (rng.random() < p)}

    def mean(replicates):
        return replicates.estimate.mean("replicate")

    def change(s):
        return s.bias.sel(p=1e-6) - s.bias.sel(p=0)

    def parts(s):
        return s.bias**2 + s.empirical_se**2 * (s.completed - 1) / s.completed

    # The bias rises by 0.01, though no replicate shows it.
    claims = [
        sk.claims.decreasing("false", "bias", along="p", margin=0.001),
        sk.claims.decreasing("false, of the replicates", mean, along="p", margin=0.001),
        sk.claims.equal("true", "change", 0.01, margin=0.001),
        sk.claims.equal("true within a wide margin", "change", 0.01, margin=0.5),
        sk.claims.equal("an identity within each level", "mse", parts, margin=1e-9),
    ]
    dgp = sk.DGP(draw, truth=0, common="p")
    fields = {"grid": {"p": [0, 1e-6]}, "derived": {"change": change}, "replicates": 200}
    results = run(sk.Study("agree", dgp=dgp, claims=claims, **fields), tmp_path)
    assert results.summary.change == 0
    assert results.verdicts.verdict.tolist() == 3 * ["inconclusive"] + 2 * ["holds"]
    assert results.verdicts.identity.tolist() == 4 * [False] + [True]

    unpaired = np.sqrt((results.summary.bias_mcse**2).sum()).item()
    loaded = sk.load(tmp_path / "agree").evaluate("change")
    assert loaded.upper.item() == pytest.approx(1.96 * unpaired, rel=0.4)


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
