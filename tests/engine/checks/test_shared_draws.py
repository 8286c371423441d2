import numpy as np
import pytest
from scipy import stats
from toys import run

import simkit as sk
from simkit._engine.checks import shared_draws
from simkit._engine.plan.plan import Plan
from simkit._engine.store.journal import open_journal


@sk.batched
def independent(rng, sd, size):
    return {"y": rng.normal(size=(size, 5))}


@sk.batched
def shifted(rng, sd, size):
    return {"y": rng.normal(0, sd) + rng.normal(size=(size, 5))}


@sk.batched
def scaled(rng, sd, size):
    return {"y": rng.lognormal(0, sd) * rng.normal(size=(size, 5))}


@sk.batched
def mean(data):
    return data["y"].mean(axis=1)


@sk.batched
def noisy_mean(data, rng):
    return data["y"].mean(axis=1) + rng.normal()


@sk.batched
def shifted_without_rng(sd, size):
    return {"y": np.random.normal(0, sd) + np.random.normal(size=(size, 5))}


def plain_mean(data):
    return data["y"].mean()


def study(dgp=independent, estimator=mean, **changes):
    parts = {
        "grid": {"sd": [0, 1]},
        "claims": [sk.claims.less_than("small", lambda s: s.estimate, 10)],
        "replicates": 200,
    }
    return sk.Study("s", dgp=dgp, estimators={"mean": estimator}, **parts | changes)


@pytest.mark.parametrize(
    "parts",
    [
        {"dgp": shifted},
        {"dgp": scaled},
        {"dgp": shifted, "estimator": plain_mean},
        {"estimator": noisy_mean},
        {"dgp": shifted_without_rng},
        pytest.param({"estimator": noisy_mean, "timeout": 60}, marks=pytest.mark.processes),
    ],
)
def test_a_single_block_that_shares_a_draw_has_no_error_and_no_verdict(parts, tmp_path):
    results = run(study(**parts), tmp_path)
    assert results.summary.estimate_mcse.isnull().all()
    assert results.verdicts.verdict.tolist() == ["inconclusive"]
    (tmp_path / "s/results.json").unlink()
    assert sk.load(tmp_path / "s").summary.estimate_mcse.isnull().all()


@pytest.mark.parametrize("estimator", [mean, plain_mean])
def test_a_single_block_of_independent_replicates_keeps_its_error(estimator, tmp_path):
    @sk.batched
    def draw(rng, sd, size):
        seeded = np.random.default_rng(rng.integers(2**32))
        fixed = {"x": np.ones((size, 2)), "group": np.full(size, "a")}
        return fixed | {"y": sd * seeded.normal(size=(size, 4))}

    results = run(study(draw, estimator), tmp_path)
    assert results.summary.estimate_mcse.sel(sd=1) == pytest.approx(0.5 / 200**0.5, rel=0.2)


def test_with_two_blocks_only_the_dgp_at_fault_is_named_and_no_more_is_stored(tmp_path):
    results = run(study({"good": independent, "bad": shifted}, replicates=500), tmp_path)
    assert results.about["shared_draws"] == ["bad"]
    with open_journal(tmp_path / "s") as journal:
        assert {max(p.stop for p in pieces) for pieces in journal.stored_pieces().values()} == {500}


def test_a_rerun_gives_the_same_answer_and_starts_no_pool(tmp_path, monkeypatch):
    # There are two rounds here, each of which needs an answer.
    growing = study(shifted, replicates=sk.until(mcse={"estimate": 1e-9}, start=200, limit=400))
    assert run(growing, tmp_path).about["shared_draws"] == [""]
    monkeypatch.setattr("simkit._engine.pools.session.Session.pool", None)
    assert sk.run(growing, root=tmp_path).about["shared_draws"] == [""]


def test_an_edit_is_tested_afresh(tmp_path):
    answers = [run(study(dgp), tmp_path).about["shared_draws"] for dgp in (independent, shifted)]
    assert answers == [[], [""]]


def chosen(levels, count, **parts):
    """Return the levels that are tested, each with its replicates of a block."""
    plan = Plan(study(grid={"sd": levels}, **parts))
    per_block = shared_draws.series_to_test(plan, [count] * len(plan.data_cells))
    return {levels[number]: replicates for number, replicates in per_block.items()}


def test_the_study_alone_decides_what_is_tested():
    levels = list(range(100, 200))
    assert chosen(levels, 200) == chosen(levels[::-1], 200) == {100: 256, 149: 256, 199: 256}
    assert len(chosen(list(range(1000)), 200)) == 8
    assert chosen(levels, 1536) == {}
    assert chosen(levels, 200, dgp=lambda rng, sd: {"y": rng.normal(size=5)}) == {}


def test_a_plain_estimator_gets_whole_blocks_only_where_they_add_little():
    assert set(chosen(list(range(100)), 200, estimator=plain_mean).values()) == {256}
    assert chosen([1], 200, estimator=plain_mean) == {1: 32}
    assert chosen([1], 20, estimator=plain_mean) == {1: 20}
    assert chosen([1], 4, estimator=plain_mean) == {}


def test_the_p_value_is_scipys_with_ties_and_unequal_groups():
    rng = np.random.default_rng(0)
    values, groups = rng.integers(6, size=90).astype(float), rng.choice([0, 2, 5], size=90)
    expected = stats.kruskal(*(values[groups == group] for group in (0, 2, 5))).pvalue
    assert shared_draws._kruskal_wallis(values, groups) == pytest.approx(expected)


@pytest.mark.parametrize("forgetful", "abcde")
def test_a_draw_that_is_shared_at_one_label_is_found_at_any(forgetful, tmp_path):
    @sk.batched
    def draw(law, size):
        shift = np.random.normal() if law == forgetful else 0
        return {"y": shift + np.random.normal(size=(size, 5))}

    about = run(study(draw, grid={"law": list("abcde")}), tmp_path).about
    assert about["shared_draws"] == about["drawn_in_blocks"] == [""]


def test_the_lowest_and_the_highest_level_are_tested():
    plan = Plan(study(grid={"sd": [200, 5, 1000, 30, 90]}))
    tested = shared_draws.series_to_test(plan, [200] * 5)
    levels = [plan.program.keys(plan.wanted[number].series.levels)["sd"] for number in tested]
    assert levels == [5, 90, 1000]
