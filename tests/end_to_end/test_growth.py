"""Only missing work runs, and nothing stale is kept."""

import dataclasses
import os

import numpy as np
import pytest
import toys
from toys import assert_same, run

import simkit as sk

CALLS = []
CHECKS = 4  # The most calls that a run's own checks add for one estimator.


def counting_mean(x):
    CALLS.append(len(x))
    return x.mean()


def calls_of(study, root):
    before = len(CALLS)
    run(study, root)
    return CALLS[before:]


def test_growth_costs_only_the_new_part(tmp_path):
    study = toys.study(estimators={"a": counting_mean}, replicates=100)
    assert 200 <= len(calls_of(study, tmp_path)) <= 200 + CHECKS
    for changes, new in [
        ({}, 0),
        ({"replicates": 150}, 100),
        ({"replicates": 50}, 0),
        ({"grid": {"n": [7, 5, 3]}}, 50),
        ({"estimators": {"b": counting_mean, "a": counting_mean}}, 150),
        ({"metrics": {"top": lambda estimate: estimate.max()}}, 0),
        ({"dgp": sk.DGP(toys.normal, truth=0)}, 0),
    ]:
        study = dataclasses.replace(study, **changes)
        assert new <= len(calls_of(study, tmp_path)) <= new + CHECKS


def test_a_rerun_with_nothing_to_do_starts_no_cluster(tmp_path, monkeypatch):
    first = run(toys.study(), tmp_path)
    monkeypatch.setattr("simkit._engine.pools.session.Session.pool", None)
    assert_same(first, sk.run(toys.study(), root=tmp_path))


STUDY = """
    import simkit as sk
    import helpers

    def lazy(x):
        from deep.er import tools
        return tools.twice(x[0])

    study = sk.Study(
        "s",
        grid={"n": [3]},
        dgp=lambda rng, n: rng.normal(size=n),
        estimators={"a": lambda x: helpers.centre(x), "b": lambda x: x[0], "c": lazy},
        replicates=10,
    )
"""
HELPERS = "SHIFT = 1\ndef centre(x): return x.mean() + SHIFT\ndef other(): return 1\n"


@pytest.mark.slow
def test_an_edit_reruns_what_it_touches_and_says_why(tmp_path, simkit):
    def rerun(file, text):
        toys.write(tmp_path / file, text)
        return simkit("run", "s.py", "--workers", 0, "--no-report").stderr

    toys.write(tmp_path / "helpers.py", HELPERS)
    toys.write(tmp_path / "deep/er/tools.py", "def twice(x): return 2 * x")
    assert "computing 30 results" in rerun("s.py", STUDY)
    before = sk.load("outputs/s").replicates.estimate
    assert "reusing all" in rerun("helpers.py", "# Note.\n" + HELPERS.replace("return 1", "pass"))
    said = rerun("helpers.py", HELPERS.replace("= 1", "= 2"))
    assert "reusing 20 results" in said
    assert "10: estimator 'a' changed (SHIFT)" in said
    moved = sk.load("outputs/s").replicates.estimate - before
    np.testing.assert_allclose(moved.mean(["n", "replicate"]), [1, 0, 0])
    assert "10: estimator 'c' changed (twice)" in rerun(
        "deep/er/tools.py", "def twice(x): return 3 * x"
    )
    assert "reusing all" in rerun("helpers.py", HELPERS)
    assert "20 superseded" in simkit("status").output
    assert "would delete 20" in simkit("prune", "s", "--dry-run").output
    assert "deleted 20" in simkit("prune", "s.py").output
    assert "reusing all" in rerun("s.py", STUDY)
    assert "30: dgp '<lambda>' changed" in rerun("s.py", STUDY.replace("normal", "random"))


def test_pruning_keeps_unused_levels_unless_asked(tmp_path, simkit):
    run(toys.study(), "outputs")
    run(toys.study(grid={"n": [3]}), "outputs")
    assert "deleted 0" in simkit("prune", "toy").output
    assert "deleted 20" in simkit("prune", "outputs/toy", "--unused").output


def test_an_edited_level_object_reruns_only_its_cells(tmp_path, capsys):
    def study(scale):
        grid = {"law": {"a": {"scale": 1}, "b": {"scale": scale}}}
        return toys.study(grid=grid, dgp=lambda rng, law: rng.normal(size=2, **law))

    run(study(2), tmp_path)
    run(study(3), tmp_path)
    assert "20: level 'b' of law changed" in capsys.readouterr().err


def test_a_declared_file_counts_by_its_contents(tmp_path, capsys):
    file = toys.write(tmp_path / "population.txt", "1 2 3")
    study = toys.study(dgp=sk.reads(file)(lambda rng, n: rng.choice(np.loadtxt(file), n)))
    run(study, tmp_path)
    file.write_text("1 2 3 ")
    run(study, tmp_path)
    assert "changed (the file population.txt)" in capsys.readouterr().err
    file.unlink()
    with pytest.raises(sk.StudyError, match="population.txt: No such file"):
        run(study, tmp_path)


@pytest.mark.parametrize("replicates", [20, 30])
@pytest.mark.parametrize("binary", [False, True])
def test_results_that_no_longer_reproduce_are_not_mixed_in(
    tmp_path, monkeypatch, capsys, replicates, binary
):
    def hidden(x):
        value = x.mean() + float(os.getenv("SIMKIT_TEST_SHIFT"))
        return value > 0 if binary else value

    study = toys.study(estimators={"hidden": hidden, "mean": toys.mean})
    monkeypatch.setenv("SIMKIT_TEST_SHIFT", "0")
    run(study, tmp_path / "a")
    monkeypatch.setenv("SIMKIT_TEST_SHIFT", "1")
    grown = run(study, tmp_path / "a", replicates=replicates)
    said = capsys.readouterr().err
    assert "estimator 'hidden' no longer reproduce" in said
    assert "reusing 40 results" in said
    assert_same(grown, run(study, tmp_path / "b", replicates=replicates))


def test_a_study_that_cannot_fit_is_refused_with_its_size(tmp_path):
    with pytest.raises(sk.StudyError, match="too large.*18.0TB"):
        run(toys.study(replicates=10**12), tmp_path)
    wide = toys.study(estimators={"e": lambda x: np.zeros(10**5)}, replicates=10**6)
    with pytest.raises(sk.StudyError, match="100,000 numbers take 1.60TB"):
        run(wide, tmp_path)


def shifted(x):
    return x.mean() + float(os.getenv("SIMKIT_TEST_SHIFT"))


def test_results_that_were_set_aside_come_back_when_they_reproduce(tmp_path, monkeypatch, capsys):
    study, seen = toys.study(estimators={"e": shifted}), {}
    for shift in "01201":
        monkeypatch.setenv("SIMKIT_TEST_SHIFT", shift)
        results = run(study, tmp_path)
        assert ("reusing all" in capsys.readouterr().err) == (shift in seen)
        assert_same(results, seen.setdefault(shift, results))
    assert len({float(results.summary.estimate.sum()) for results in seen.values()}) == 3


def test_a_level_that_returns_after_a_hidden_change_is_checked(tmp_path, monkeypatch):
    for shift, levels in [("0", [3]), ("1", [5]), ("1", [5, 3])]:
        monkeypatch.setenv("SIMKIT_TEST_SHIFT", shift)
        study = toys.study(grid={"n": levels}, estimators={"e": shifted})
        grown = run(study, tmp_path / "a")
    assert_same(grown, run(study, tmp_path / "b"))


def test_a_level_that_becomes_a_float_runs_again_only_if_that_matters(tmp_path, capsys):
    estimators = {
        "typed": lambda x, share: type(share) is int,
        "plain": lambda x, share: share * x[0],
    }
    for levels in ([2, 1], [2.0, 1.0, 0.5]):
        study = toys.study(grid={"n": [3], "share": levels}, estimators=estimators)
        grown = run(study, tmp_path / "a")
    assert "reusing 40 results" in capsys.readouterr().err
    assert_same(grown, run(study, tmp_path / "b"))


SHARED = """
    import logging
    import simkit as sk
    from sklearn.linear_model import Ridge

    MODEL, LOG = Ridge(), logging.getLogger(__name__)

    def slope(x):
        LOG.debug("fitting")
        return MODEL.fit(x[:, None], x).coef_[0]

    studies = [
        sk.Study(name, grid={}, dgp=lambda rng: rng.random(4), estimators={"e": slope},
                 replicates=5)
        for name in "ab"
    ]
    sk.run(studies[0])
    raise AssertionError("not reached by the command")
"""


def test_what_a_run_does_to_an_object_is_no_edit(tmp_path, simkit):
    toys.write(tmp_path / "s.py", SHARED)
    toys.write(tmp_path / "copy.py", SHARED)
    assert simkit("run", "s.py", "--workers", 0, "--no-report").exit_code == 0
    assert "b: reusing all" in simkit("run", "copy.py", "--study", "b", "--no-report").stderr


def test_pruning_spares_what_the_file_now_says(tmp_path, simkit):
    for source in (SHARED, SHARED.replace("[0]\n\n", "[0] + 1\n\n")):
        toys.write(tmp_path / "s.py", source)
        simkit("run", "s.py", "--workers", 0, "--no-report")
    assert "would delete 5" in simkit("prune", "s.py", "--dry-run").output
    toys.write(tmp_path / "s.py", SHARED)
    assert "a: deleted 0" in simkit("prune", "s.py").output


@pytest.mark.parametrize("retry", [False, True])
def test_failures_are_retried_in_every_round_of_until(tmp_path, monkeypatch, retry):
    def fragile(x):
        return x[0] / int(os.environ["SIMKIT_TEST_DIVISOR"]) if x[0] < 0 else x[0]

    rule = sk.until(mcse={"estimate": 1e-9}, start=50, limit=200)
    study = toys.study(estimators={"e": lambda x: fragile(x.tolist())}, replicates=rule)
    monkeypatch.setenv("SIMKIT_TEST_DIVISOR", "0")
    assert (run(study, tmp_path / "a").summary.failed > 50).all()
    # The changed variable has the errors found to be gone, with or without --retry.
    monkeypatch.setenv("SIMKIT_TEST_DIVISOR", "1")
    assert_same(run(study, tmp_path / "a", retry=retry), run(study, tmp_path / "b"))
