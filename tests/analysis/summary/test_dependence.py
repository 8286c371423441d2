import dataclasses

import numpy as np
import pytest
from made_records import make_record, normal
from scipy import stats

import simkit as sk
from simkit import claims as c
from simkit._analysis.analyse import analyse

BLOCKS = 8
UNIFORM = np.random.default_rng(0).random((BLOCKS, 256))
SHARED = normal(BLOCKS, 1, seed=1)
DEPENDENT = {
    "a shared shift": normal(BLOCKS, 256) + 0.5 * SHARED,
    "a shared scale": normal(BLOCKS, 256) * np.exp(0.5 * SHARED),
    "neighbouring pairs": np.exp(np.dstack([UNIFORM[:, :128], 1 - UNIFORM[:, :128]])),
    "mirrored halves": np.exp(np.hstack([UNIFORM[:, :128], 1 - UNIFORM[:, :128]])),
    "strata": (UNIFORM.argsort(axis=1) + np.random.default_rng(1).random(UNIFORM.shape)) / 256,
}


def batched(values, coords=None, **options):
    record = make_record({"x": values}, coords)
    about = record.about | {"batched": [""], "drawn_in_blocks": [""]}
    return analyse(dataclasses.replace(record, about=about), **options)


@pytest.mark.parametrize("values", DEPENDENT.values(), ids=DEPENDENT)
def test_errors_come_from_whole_blocks(values):
    results = batched(values.ravel(), metrics={"own": lambda x: np.mean(x**3)})
    blocks = values.reshape(BLOCKS, -1)
    error = stats.sem(blocks.mean(axis=1))
    assert results.summary.x_mcse.item() == pytest.approx(error)
    assert "whole blocks" in results.notes[0]
    found = results.evaluate(lambda s: s.x)
    assert (found.upper - found.lower).item() >= 2 * stats.t.ppf(0.975, BLOCKS - 1) * error
    # From 99 random splits of the blocks, which is right to about 7%.
    on_replicates = results.evaluate(lambda replicates: replicates.x.mean("replicate"))
    assert on_replicates.mcse.item() == pytest.approx(error, rel=0.25)
    cubes = stats.sem((blocks**3).mean(axis=1))
    assert results.summary.own_mcse.item() == pytest.approx(cubes, rel=0.25)


@pytest.mark.parametrize("replicates", [200, 257, 512, 3000])
def test_independent_replicates_keep_their_formula(replicates):
    rng, shape = np.random.default_rng(0), (4, replicates)
    for _ in range(10):
        events = [1.0 * (rng.random(shape) < share) for share in (0.004, 0.06, 0.5)]
        for values in (rng.normal(size=shape), rng.standard_cauchy(shape), *events):
            mcse = batched(values, {"n": range(4)}).summary.x_mcse
            np.testing.assert_allclose(mcse, stats.sem(values, axis=1))


def test_one_block_cannot_refute_what_a_shared_draw_would_explain():
    claims = [c.equal("c", lambda s: s.x, 0, margin=0.1)]
    row = batched(2 + normal(200), claims=claims).verdicts.iloc[0]
    assert (row.verdict, row.replicates_needed) == ("inconclusive", 1024)
    assert "too few blocks" in row.reason
    assert batched(2 + normal(1024), claims=claims).verdicts.verdict.iloc[0] == "refuted"


@pytest.mark.parametrize("replicates", [200, 500])
def test_with_one_or_two_blocks_only_a_clear_claim_holds(replicates):
    x = normal(replicates)
    error = stats.sem(x)
    claims = [c.less_than(str(gap), lambda s: s.x, x.mean() + gap * error) for gap in (4, 12)]
    verdicts = batched(x, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["inconclusive", "holds"]
    assert "too few blocks" in verdicts.reason["4"]


def test_the_few_blocks_of_one_dgp_do_not_widen_the_claims_about_another():
    status = np.zeros((2, 1024))
    status[0, 200:] = sk.Status.ABSENT
    record = make_record({"x": 1 + normal(2, 1024)}, {"dgp": ["short", "long"]}, status=status)
    about = record.about | {"batched": ["short", "long"], "drawn_in_blocks": ["short", "long"]}
    claims = [c.equal("c", lambda s: s.x, 0, margin=0.1)]
    results = analyse(dataclasses.replace(record, about=about), claims=claims)
    assert results.contrasts.verdict.tolist() == ["inconclusive", "refuted"]


def antithetic(count, seed):
    uniform = np.random.default_rng(seed).random(count // 2)
    return np.stack([uniform, 1 - uniform], axis=1).ravel()


@pytest.mark.parametrize(
    "side",
    [
        lambda s: s.x,
        lambda s: s.own,
        lambda s: s.total / 2560,
        lambda replicates: replicates.x.mean("replicate"),
        lambda replicates: 1 / (1 / replicates.x.mean("replicate")) + replicates.x.std("replicate"),
    ],
)
def test_dependent_blocks_do_not_hide_an_infinite_mean(side):
    metrics = {"own": lambda x: x.mean(), "total": lambda x: x.sum()}
    for seed in range(3):
        claims = [c.less_than("c", side, 1e6)]
        results = batched(1 / antithetic(2560, seed), metrics=metrics, claims=claims)
        assert "whole blocks" in results.notes[0]
        assert "heavy tail" in results.verdicts.reason["c"]


def test_a_quantile_of_dependent_replicates_has_an_open_end_but_no_exact_interval():
    metrics = {"middle": lambda x: np.median(x), "top": lambda x: np.quantile(x, 0.9999)}
    results = batched((normal(BLOCKS, 256) + SHARED).ravel(), metrics=metrics)
    middle = results.evaluate(lambda s: s.middle)
    assert middle.upper - middle.lower > 4 * stats.sem(SHARED.ravel()) * 0.75
    assert results.evaluate(lambda s: s.top).upper == np.inf


def test_blocks_that_cancel_exactly_but_for_the_last_give_a_modest_interval():
    for seed in range(5):
        draws = normal(4, 128, seed=seed)
        results = batched(np.hstack([draws, -draws]).ravel()[:1000])
        found = results.evaluate(lambda s: s.x)
        assert found.upper - found.lower < 100 * found.mcse


@sk.batched
def forgetful(rng, size):
    return {"x": rng.normal() + rng.normal(size=size)}


@sk.batched
def careful(rng, size):
    return {"x": rng.normal(size=size)}


def test_only_the_dgp_at_fault_changes_and_until_waits_for_enough_blocks(tmp_path):
    rule = sk.until(mcse={"x": 10}, start=1024)
    study = sk.Study("s", grid={}, dgp={"bad": forgetful, "good": careful}, replicates=rule)
    results = sk.run(study, root=tmp_path, workers=0, progress=False)
    assert results.summary.completed.values.tolist() == [2048, 1024]
    bad, good = results.replicates.x.values
    expected = [stats.sem(bad.reshape(-1, 256).mean(axis=1)), stats.sem(good[:1024])]
    for each in (results, sk.load(results.folder)):
        np.testing.assert_allclose(each.evaluate(lambda s: s.x).mcse, expected)
