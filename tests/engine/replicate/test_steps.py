"""A step runs once for all its users, and each gets what it would get from calling it itself."""

import dataclasses
import warnings
import weakref
from collections import Counter

import numpy as np
import pytest
import toys
from toys import assert_same, run

import simkit as sk
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.progress import Progress

CALLS = Counter()


def scaled(x, m):
    CALLS[float(x[0]), m] += 1
    return m * x


def first(scaled):
    return scaled[0]


def lowest(scaled):
    scaled.sort()
    return scaled[0]


def study(**changes):
    parts = {
        "grid": {"n": [3], "m": [2, 5]},
        "steps": {"scaled": scaled},
        "estimators": {"lowest": lowest, "first": first, "plain": lambda x: x[0]},
    }
    return toys.study(**parts | changes)


def compute_without_checks(study, replicates):
    plan = Plan(study)
    dispatcher = Dispatcher(plan, InProcessPool(plan), Progress("", enabled=False))
    CALLS.clear()
    work = plan.work(range(len(plan.wanted)), range(replicates))
    return [piece for pieces in dispatcher.run([work]) for piece in pieces]


def estimates(results, label):
    return results.replicates.estimate.sel(estimator=label, drop=True)


def test_users_get_what_they_would_compute_themselves(tmp_path):
    shared = study(
        steps={"scaled": scaled, "shifted": lambda scaled, data: scaled + data[1]},
        estimators={"lowest": lowest, "first": first, "both": lambda x, shifted: shifted[0] - x[2]},
        score=lambda estimate, shifted: {"estimate": estimate + shifted[0]},
    )
    inline = study(
        steps=None,
        estimators={
            "lowest": lambda x, m: (m * x).min(),
            "first": lambda x, m: m * x[0],
            "both": lambda x, m: m * x[0] + x[1] - x[2],
        },
        score=lambda estimate, data, m: {"estimate": estimate + (m * data[0] + data[1])},
    )
    assert_same(run(shared, tmp_path / "a"), run(inline, tmp_path / "b"))


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_step_runs_once_at_each_level_though_tasks_are_out_of_time(monkeypatch, is_batched):
    monkeypatch.setattr("simkit._engine.replicate.execute._PATIENCE", -100)
    monkeypatch.setattr("simkit._engine.replicate.execute._ESTIMATORS_TO_DRAW", 0)
    other = sk.batched(lambda scaled: scaled[:, 1]) if is_batched else lowest
    compute_without_checks(study(estimators={"a": first, "plain": toys.mean, "b": other}), 256)
    assert len(CALLS) == 2 * 256
    assert set(CALLS.values()) == {1}


def test_a_step_has_a_stream_of_its_own_that_its_levels_share(tmp_path):
    def noise(x, rng, m):
        return m * rng.normal()

    estimators = {"a": lambda a: a, "again": lambda a: a, "b": lambda b: b, "own": noise}
    found = run(study(steps={"a": noise, "b": noise}, estimators=estimators), tmp_path)
    a, again, b, own = (estimates(found, label) for label in estimators)
    assert (a == again).all()
    assert (a != b).all()
    assert (a != own).all()
    np.testing.assert_allclose(a.sel(m=2) / 2, a.sel(m=5) / 5)


def test_a_step_may_draw_from_the_global_generator(tmp_path):
    noisy = study(steps={"scaled": lambda x, m: m * np.random.normal(size=2)})
    run(noisy, tmp_path / "a", replicates=7)
    assert_same(run(noisy, tmp_path / "a"), run(noisy, tmp_path / "b"))


@pytest.mark.parametrize("mix", [0b0010, 0b0011, 0b0100, 0b0101, 0b1000, 0b1010, 0b0001, 0b1111])
def test_batched_and_plain_stages_mix(tmp_path, mix):
    def marked(bit, function):
        return sk.batched(function) if mix >> bit & 1 else function

    blocks = sk.batched(lambda rng, n, size: rng.normal(size=(size, n)))
    parts = {"dgp": blocks if mix & 1 else toys.normal, "replicates": 5}
    mixed = study(
        steps={"scaled": marked(1, lambda x, m: m * x), "last": lambda scaled: scaled[-1]},
        estimators={"a": marked(2, lambda scaled: scaled[..., 0]), "b": lowest},
        score=marked(3, lambda estimate, last: {"estimate": estimate - last}),
        **parts,
    )
    run(mixed, tmp_path, replicates=3)
    found = run(mixed, tmp_path)
    for replicate in (0, 4):
        one = sk.replay(mixed, replicate, m=5)
        expected = 5 * one.data
        np.testing.assert_array_equal(one.steps["scaled"], expected)
        stored = found.replicates.estimate.sel(n=3, m=5, replicate=replicate)
        np.testing.assert_array_equal(stored, np.array([expected[0], min(expected)]) - expected[-1])


def test_a_plain_user_of_a_batched_step_runs_only_on_the_wanted_replicates():
    steps = {"doubled": sk.batched(lambda x: 2 * x)}
    estimators = {"e": lambda doubled, m: scaled(doubled, m)[0]}
    compute_without_checks(study(steps=steps, estimators=estimators), 3)
    assert CALLS.total() == 2 * 3


def test_a_batched_step_runs_once_though_its_block_takes_several_chunks(monkeypatch):
    monkeypatch.setattr("simkit._engine.pools.dispatch._OVERRUN", 0)

    @sk.batched
    def block(x):
        CALLS["blocks"] += 1
        return x

    steps = {"block": block, "scaled": lambda block, m: m * block}
    pieces = compute_without_checks(study(steps=steps), 300)
    assert CALLS == {"blocks": 2}
    by_series = {}
    for piece in sorted(pieces, key=lambda piece: piece.start):
        by_series.setdefault(piece.series, []).extend(piece.values[0])
    _, first_at_2, plain, *_ = (np.array(by_series[number]) for number in sorted(by_series))
    np.testing.assert_array_equal(first_at_2, 2 * plain)


def test_a_draw_that_a_batched_step_shares_is_found(tmp_path):
    steps = {"scaled": sk.batched(lambda x, rng, m: x + m * rng.normal())}
    assert run(study(steps=steps), tmp_path).about["shared_draws"] == [""]


def test_an_estimator_may_sweep_a_factor_of_its_step(tmp_path):
    @sk.sweeps("m", "k")
    def swept(scaled, m, k):
        return scaled[0] + 10 * m[:, None] + 100 * k

    estimators = {"swept": swept, "plain": lambda x, m, k: m * x[0] + 10 * m + 100 * k}
    found = run(study(grid={"n": [3], "m": [2, 5], "k": [1, 2]}, estimators=estimators), tmp_path)
    assert (estimates(found, "swept") == estimates(found, "plain")).all()


def test_a_failure_or_warning_marks_only_what_depends_on_it(tmp_path):
    def fragile(x, m):
        if m == 5 and x[0] > 0.5:
            raise ValueError("too large")
        if x[0] < -0.5:
            warnings.warn("small", stacklevel=1)
        return x

    estimators = {
        "plain": lambda x: x[0],
        "swept": sk.sweeps("k")(lambda later, k: later[0] * k),
        "direct": first,
    }
    declared = study(
        grid={"n": [3], "m": [2, 5], "k": [1, 2]},
        steps={"scaled": fragile, "later": lambda scaled: scaled},
        estimators=estimators,
    )
    found = run(declared, tmp_path)
    x, status = estimates(found, "plain"), found.replicates.status
    expected = 2 * ((x > 0.5) & (x.m == 5)) + (x < -0.5)
    assert set(expected.values.flat) == {0, 1, 2}
    assert (status.sel(estimator=["swept", "direct"]) == expected).all()
    assert (status.sel(estimator="plain") == 0).all()
    assert "in step 'scaled': ValueError: too large" in set(found.failures.message)


@pytest.mark.processes
def test_a_time_out_marks_only_what_depends_on_it(tmp_path):
    stuck_on = sk.replay(study(), 2, m=2).data[0]

    def hanging(x, m):
        while m == 5 and x[0] == stuck_on:
            pass
        return x

    found = run(study(steps={"scaled": hanging}, timeout=0.5, replicates=4), tmp_path)
    assert found.summary.failed.sel(n=3).values.tolist() == [[0, 0, 0], [1, 1, 0]]


def test_an_edit_or_a_new_estimator_reruns_only_what_depends_on_it(tmp_path, capsys):
    declared = study()
    run(declared, tmp_path)
    declared = dataclasses.replace(declared, estimators=declared.estimators | {"new": first})
    run(declared, tmp_path)
    assert "reusing 100 results, and computing 40" in capsys.readouterr().err
    run(dataclasses.replace(declared, steps={"scaled": lambda x, m: x / m}), tmp_path)
    said = capsys.readouterr().err
    assert "reusing 20 results" in said
    assert "120: step 'scaled' changed" in said


def test_a_renamed_step_has_another_stream_and_runs_again(tmp_path):
    def named(name):
        steps = {name: lambda x, rng, m: rng.normal()}
        return study(steps=steps, estimators={"e": lambda x, a=0, b=0: a + b})

    assert Plan(named("a")).wanted[0].version != Plan(named("b")).wanted[0].version


def test_a_file_that_a_step_reads_counts_for_each_user_and_no_other(tmp_path, capsys):
    file = toys.write(tmp_path / "weight.txt", "2")
    declared = study(steps={"scaled": lambda x, m: m * x * float(file.read_text())})
    run(declared, tmp_path)
    file.write_text("30")
    run(declared, tmp_path)
    assert "reusing 20 results, and computing 80" in capsys.readouterr().err


def test_a_step_that_keeps_state_is_refused(tmp_path):
    seen = []

    def remembering(x, m):
        seen.append(x[0])
        return m * x + seen[0]

    with pytest.raises(sk.StudyError, match="not reproducible"):
        run(study(steps={"scaled": remembering}), tmp_path)


@pytest.mark.parametrize("mark", [lambda function: function, sk.batched])
def test_large_steps_are_not_held_for_many_replicates_or_levels(mark):
    alive = weakref.WeakSet()

    class Large:
        def __deepcopy__(self, memo):
            twin = Large()
            alive.add(twin)
            return twin

    estimators = {
        "a": lambda large, k: len(alive),
        "failing": lambda large: 1 / 0,
    }
    declared = study(
        grid={"n": [3], "k": [1, 2], "m": range(10)},
        steps={"same": mark(lambda x: x), "large": lambda same, m: Large()},
        estimators=estimators,
    )
    pieces = compute_without_checks(declared, 40)
    assert 2 <= max(piece.values[0].max() for piece in pieces if piece.values) < 10


def test_all_mistakes_in_steps_are_listed_together():
    steps = {
        "n": toys.mean,
        "variance": toys.mean,
        "rng": toys.mean,
        "early": lambda x, late: x,
        "late": lambda late: late,
        "imputed": toys.mean,
        "swept": sk.sweeps("n")(lambda x, n: n),
    }
    with pytest.raises(sk.StudyError, match="7 mistakes") as caught:
        toys.study(
            dgp=sk.DGP(toys.normal, known={"variance": 1}),
            steps=steps,
            estimators={"e": lambda inputed, early, swept: 0},
        )
    for part in (
        "step 'n' has the name of a factor",
        "step 'variance' has the name of a known value",
        "step name 'rng' is reserved",
        "step 'early' names the later step 'late'",
        "step 'late' names itself",
        "nothing uses the step 'imputed'",
        "Did you mean 'inputed'?",
        "step 'swept' is marked @sk.sweeps",
    ):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([scaled], "steps must be a dict"),
        ({"scaled": 3}, "step 'scaled' must be a function"),
        ({"scaled": lambda rng, k: 0}, r"is 'rng', but a step gets the data .* f\(data, rng, "),
        ({"scaled": lambda n, k: 0}, "is 'n', but a step gets the data"),
        ({"scaled": scaled, 3: scaled}, "step name 3 must be a Python identifier"),
    ],
)
def test_steps_of_the_wrong_kind_are_refused(steps, message):
    with pytest.raises(sk.StudyError, match=message):
        study(steps=steps)
