"""Each component gets its own time. The clock is one that only the components move."""

import dataclasses
import html
import sys

import numpy as np
import pytest
import toys
import xarray as xr
from toys import run

import simkit as sk
from simkit._engine.replicate import ledger, steps, stopwatch


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Keep the time in `sys`, where every copy of a program finds it, and no fingerprint does."""
    monkeypatch.setattr(sys, "test_clock", [0.0], raising=False)
    for module in (ledger, steps, stopwatch):
        monkeypatch.setattr(module, "perf_counter", lambda: sys.test_clock[0])


@sk.pinned("1")
def spend(seconds):
    sys.test_clock[0] += seconds


def draw(rng):
    spend(1)
    return rng.normal(size=3)


def prepare(x, m):
    spend(m)
    return x


def refine(prepared):
    spend(100)
    return prepared


def slow(x):
    spend(5)
    return x[0]


def direct(prepared):
    spend(2)
    return prepared[0]


def study(**changes):
    parts = {
        "grid": {"m": [10, 20]},
        "dgp": draw,
        "steps": {"prepared": prepare, "refined": refine},
        "estimators": {
            "bare": toys.mean,
            "slow": slow,
            "direct": direct,
            "both": lambda refined, prepared: refined[0],
        },
        "timed": True,
    }
    return toys.study(**parts | changes)


def lone(estimator, **changes):
    return study(**{"grid": {}, "steps": None, "estimators": {"e": estimator}} | changes)


def test_seconds_are_those_of_the_call_and_its_steps_and_not_of_the_score(tmp_path):
    def score(estimate, refined):
        spend(1000)
        return {"error": estimate}

    found = run(study(score=score), tmp_path)
    assert found.summary.seconds.values.tolist() == [[0, 5, 12, 110], [0, 5, 22, 120]]
    assert found.summary.error.notnull().all()
    xr.testing.assert_identical(sk.load(tmp_path / "toy").summary, found.summary)


def test_each_replicate_has_its_own_time_and_a_failure_has_none(tmp_path):
    def uneven(x):
        spend(abs(x[0]))
        if x[0] < 0:
            raise ValueError
        return x[0]

    replicates = run(lone(uneven), tmp_path).replicates
    assert 0 < replicates.seconds.count() < 20
    np.testing.assert_allclose(replicates.seconds, replicates.estimate)


@pytest.mark.slow
def test_status_check_and_the_report_give_each_its_own_time(tmp_path, simkit, monkeypatch):
    declared = study(timed=False, dgp=sk.DGP(draw, truth=lambda data: spend(3) or 0))
    found = run(declared, "outputs")
    spent = found.about["seconds_by_component"]
    assert spent["estimator 'bare'"] == pytest.approx(0)
    assert spent["estimator 'slow'"] == pytest.approx(20 * 5)
    assert spent["estimator 'direct'"] == pytest.approx(2 * 20 * 2)
    assert spent["the exact value 'truth'"] == pytest.approx(20 * 3)
    # The first replicate is computed in parts, since each estimator is tried on it alone.
    assert spent["step 'prepared'"] == pytest.approx(20 * 30, abs=30)
    assert spent["the dgp"] == pytest.approx(20, abs=6)
    assert found.about["seconds"] == pytest.approx(sum(spent.values()))
    status = simkit("status").output
    assert "slow: 20 ok; 1.7 min" in status
    assert "the exact value 'truth': 60 s" in status
    assert "estimator 'slow': 1.7 min" in html.unescape(sk.report(found).read_text("utf-8"))

    monkeypatch.setattr(sys, "test_study", study(), raising=False)
    toys.write(tmp_path / "s.py", "import sys\nstudy = sys.test_study")
    checked = simkit("check", "s.py").output
    assert "prepared: used by step 'refined', estimator 'direct', estimator 'both'" in checked
    assert "estimator 'direct': prepared (step)" in checked
    for line in ("the dgp: 1 s", "estimator 'slow': 5 s", "step 'prepared': 30 s"):
        assert line in checked


def test_an_import_is_in_no_replicates_time(tmp_path, monkeypatch):
    library = """
        import importlib, sys
        sys.test_clock[0] += 50
        def load(name):
            importlib.import_module(name)
    """
    for name in ("by_statement", "by_name"):
        toys.write(tmp_path / "site-packages" / f"{name}.py", library)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")

    def importing(x):
        import by_statement

        by_statement.load("by_name")
        return slow(x)

    assert (run(lone(importing), tmp_path).replicates.seconds == 5).all()


@pytest.mark.slow
def test_compilation_is_off_the_clock():
    import numba
    from numba.extending import overload

    def stub():
        raise NotImplementedError

    @overload(stub)
    def while_compiling():
        spend(50)
        return lambda: 1

    watch = stopwatch.Stopwatch()
    with watch.running():
        watch.timing(lambda: spend(numba.njit(lambda: stub())()))()
    assert watch.laps == [1]
    assert watch.was_mostly_loading


def test_turning_timed_on_reruns_what_lacks_times_and_turning_it_off_loses_nothing(
    tmp_path, capsys
):
    timed, untimed = study(), study(timed=False)
    plain = run(untimed, tmp_path)
    first = run(timed, tmp_path, replicates=10)
    assert "60: stored without times" in capsys.readouterr().err
    toys.assert_same(run(untimed, tmp_path), plain)
    toys.assert_same(run(timed, tmp_path, replicates=10), first)
    assert capsys.readouterr().err.count("reusing all") == 2
    grown = run(timed, tmp_path)
    assert "reusing 60 results" in capsys.readouterr().err
    toys.assert_same(grown, run(timed, tmp_path / "fresh"))
    xr.testing.assert_identical(grown.replicates.drop_vars("seconds"), plain.replicates)


def test_swept_levels_each_have_the_whole_call_and_a_note_says_so(tmp_path):
    swept = sk.sweeps("k")(lambda x, k: slow(x) * k)
    found = run(lone(swept, grid={"k": [1, 2, 3]}), tmp_path)
    assert (found.replicates.seconds == 5).all()
    assert any("levels of k share one call of estimator 'e'" in note for note in found.notes)


def test_the_error_of_a_batched_time_comes_from_whole_blocks(tmp_path):
    @sk.batched
    def batched(x):
        spend(256 * abs(x[0, 0]))
        return x[:, 1]

    declared = lone(
        batched,
        replicates=8 * 256,
        metrics={"own": lambda seconds: seconds.mean()},
        transform=lambda seconds: {"minutes": seconds / 60},
    )
    found = run(declared, tmp_path)
    by_block = found.replicates.seconds.values[0, ::256]
    expected = by_block.std(ddof=1) / np.sqrt(8)
    assert found.summary.seconds_mcse.item() == pytest.approx(expected, rel=0.1)
    assert found.summary.own_mcse.item() == pytest.approx(expected, rel=0.1)
    assert found.summary.minutes_mcse.item() == pytest.approx(expected / 60, rel=0.1)
    assert any("share one batched call of estimator 'e'" in note for note in found.notes)

    loaded = sk.load(tmp_path / "toy")
    untimed = run(
        dataclasses.replace(declared, timed=False, metrics=None, transform=None), tmp_path
    )
    assert found.summary.estimate_mcse == untimed.summary.estimate_mcse
    for of_time in (lambda s: s.seconds, lambda replicates: replicates.seconds.mean("replicate")):
        interval = loaded.evaluate(of_time)
        assert (interval.upper - interval.lower).item() > 4 * expected
    for of_estimate in (
        lambda s: s.estimate,
        lambda replicates: replicates.estimate.mean("replicate"),
    ):
        xr.testing.assert_allclose(loaded.evaluate(of_estimate), untimed.evaluate(of_estimate))


@pytest.mark.parametrize(
    ("estimator", "score"),
    [
        (lambda x: {"estimate": x[0], "seconds": 1}, None),
        (lambda x: {"estimate": x[0], "seconds": 1}, lambda estimate: {"error": estimate}),
        (toys.mean, lambda estimate: {"seconds": estimate}),
    ],
)
def test_an_output_of_ones_own_named_seconds_is_refused(tmp_path, estimator, score):
    with pytest.raises(sk.StudyError, match="returns 'seconds', which timed=True adds itself"):
        run(lone(estimator, score=score), tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"timed": "yes"}, "timed must be True or False"),
        ({"estimators": None}, "the study has none"),
        ({"grid": {"seconds": [1]}}, "the name of a factor"),
        ({"score": lambda seconds: {}}, "Name it in a transform or a metric"),
    ],
)
def test_a_study_that_cannot_be_timed_is_refused(changes, message):
    with pytest.raises(sk.StudyError, match=message):
        lone(toys.mean, **changes)
