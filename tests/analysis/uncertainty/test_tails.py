import numpy as np
import pytest
from made_records import make_results, normal

import simkit as sk
from simkit import claims as c
from simkit._analysis.io import exports
from simkit._analysis.uncertainty.tails import heavy_tails
from simkit._analysis.uncertainty.traits import Trait

NO_MEAN = 39 / np.random.default_rng(0).chisquare(2, 512)


def flagged(values):
    return heavy_tails(values - values.mean(axis=0))


@pytest.mark.parametrize("replicates", [30, 100, 200, 1000])
def test_ordinary_terms_are_hardly_ever_flagged(replicates):
    rng, shape = np.random.default_rng(0), (replicates, 1000)
    light = [normal(*shape) ** 2, rng.exponential(size=shape), 1.0 * rng.poisson(2, shape)]
    counts = rng.binomial(10, 0.3, shape)
    light += [10.0 * (rng.random(shape) < 0.01), (counts - counts.mean(axis=0)) ** 2]
    assert max((flagged(each) > 0).mean() for each in light) <= 0.004


def test_terms_without_a_mean_are_flagged_on_their_own_side():
    values = 1 / np.random.default_rng(0).random((1000, 300))
    assert (flagged(values) == Trait.UPPER_TAIL).mean() > 0.98
    assert (flagged(-values) == Trait.LOWER_TAIL).mean() > 0.98


@pytest.mark.parametrize(
    "side",
    [
        lambda s: s.risk,
        lambda s: np.exp(np.log(s.risk)) + s.other**2,
        lambda s: s.own,
        lambda replicates: replicates.risk.mean("replicate"),
    ],
)
def test_a_claim_that_the_tail_could_overturn_is_open_and_promises_nothing(side):
    claims = [c.less_than("finite", side, 1e6), c.greater_than("positive", side, -300)]
    outputs, metrics = (
        {"risk": NO_MEAN, "other": normal(512)},
        {"own": lambda risk: abs(risk).sum() / len(risk)},
    )
    verdicts = make_results(outputs, metrics=metrics, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["inconclusive", "holds"]
    assert "heavy tail" in verdicts.reason["finite"]
    assert np.isnan(verdicts.replicates_needed["finite"])


def test_a_tail_matters_only_where_it_is_used_and_does_not_cancel():
    claims = [
        c.less_than("elsewhere", lambda s: s.other, 1),
        c.equal("cancels", lambda s: s.risk, lambda s: s.twin, margin=1),
    ]
    outputs = {"risk": NO_MEAN, "other": normal(512), "twin": NO_MEAN + normal(512)}
    assert (make_results(outputs, claims=claims).verdicts.verdict == "holds").all()


def test_an_over_tilted_sampler_neither_refutes_the_truth_nor_forgets_that_it_is_a_probability():
    z = 9 + normal(5000)
    claims = [
        c.equal("true", lambda s: s.p, 1e-5, margin=1e-6),
        c.less_than("small", lambda s: s.p, 0.05),
    ]
    results = make_results({"p": (z > 4.265) * np.exp(40.5 - 9 * z)}, claims=claims)
    assert results.verdicts.verdict.tolist() == ["inconclusive", "holds"]
    assert "heavy tail" in results.verdicts.reason["true"]


def test_the_mark_is_in_the_notes_and_tables_and_survives_the_exports(tmp_path):
    results = make_results({"risk": np.stack([normal(512), NO_MEAN])}, {"p": [10, 39]})
    exports.save(results, tmp_path)
    for each in (results, sk.load(tmp_path)):
        (note,) = each.notes
        assert "risk (1 cell, first at p=39)" in note
        assert each.to_dataframe().query("heavy_tail").p.tolist() == [39]
        assert np.isinf(each.evaluate(lambda s: s.risk).upper).values.tolist() == [False, True]
        assert repr(each).count("?") == 1


@pytest.mark.parametrize(
    "side",
    [
        lambda s: s.x.min("cell"),
        lambda s: s.x.median("cell"),
        lambda s: np.log(s.x.min("cell")) / 10,
        lambda s: s.x.min("cell") - s.other.mean("cell"),
        lambda replicates: replicates.x.mean("replicate").min("cell"),
    ],
)
def test_picking_among_cells_that_all_lack_a_mean_does_not_hide_the_tail(side):
    for seed in range(4):
        x = 1 / np.random.default_rng(seed).random((20, 2000))
        outputs, claims = {"x": x, "other": normal(20, 2000)}, [c.less_than("c", side, 1000)]
        results = make_results(outputs, {"cell": range(20)}, claims=claims)
        assert results.to_dataframe().query("metric == 'x'").heavy_tail.all()
        assert "heavy tail" in results.verdicts.reason["c"]


def test_a_mark_on_one_of_many_points_is_lost_in_their_mean():
    x = normal(512, 400)
    x[:, 0] = NO_MEAN / NO_MEAN.std()
    claims = [c.less_than("c", lambda s: s.x.mean("point"), 1)]
    results = make_results({"x": x}, own={"x": ["point"]}, claims=claims)
    assert results.to_dataframe().heavy_tail.sum() == 1
    assert results.verdicts.verdict["c"] == "holds"


def test_a_long_sample_has_the_traits_that_sorting_it_gives(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.standard_t(np.linspace(1, 3, 60), size=(12_000, 60))
    # The counts go down to the fewest that are tested.
    used = rng.random(values.shape) < rng.permutation(np.geomspace(1e-3, 1, 60))
    influence = np.where(used, values - values.mean(axis=0, where=used), 0)
    found = heavy_tails(influence, used)
    monkeypatch.setattr("simkit._analysis.uncertainty.tails._MOST_SORTED", len(values))
    np.testing.assert_array_equal(found, heavy_tails(influence, used))
    assert 0 < np.count_nonzero(found) < len(found)
