"""State and stray randomness are refused in any cell, and harmless state is not."""

import functools
import itertools
import sys
import time
import types

import numpy as np
import pytest
import toys
from scipy import stats
from sklearn.linear_model import Lasso
from toys import assert_same, run

import simkit as sk
from simkit._engine.checks import trials
from simkit._engine.running import checking


class Density:
    def __init__(self):
        self.bandwidth = None

    def __call__(self, x):
        if self.bandwidth is None:
            self.bandwidth = x.std()
        return np.exp(-((x / self.bandwidth) ** 2)).mean()


def first_of_each_size():
    seen = {}
    return lambda x: x[0] / seen.setdefault(len(x), x[1])


def one_entry_cache():
    cache = {}
    return lambda x: x[0] * cache.setdefault("critical value", len(x) ** 0.5)


def warm_start():
    model = Lasso(0.01, warm_start=True)
    return lambda x: model.fit(np.column_stack([x, x**3]), np.sin(x)).coef_[0]


def behind_the_last_level(function):
    return lambda x: function(x) if len(x) == 9 else x[0]


@pytest.mark.parametrize("levels", [[5, 9], [9, 5]])
@pytest.mark.parametrize("make", [Density, first_of_each_size, one_entry_cache, warm_start])
def test_an_estimator_that_remembers_is_refused_each_time(tmp_path, make, levels):
    study = toys.study(grid={"n": levels}, estimators={"e": make(), "mean": toys.mean})
    # scikit-learn 1.5 moves on from a warm start even on the same data, which a trial sees.
    cause = "from one call to the next" + ("|kept between calls" if make is warm_start else "")
    for _ in range(2):
        with pytest.raises(sk.StudyError, match=f"'e' at n=.*({cause})") as refusal:
            run(study, tmp_path)
    completed = sk.load(tmp_path / "toy").summary.completed
    kept = 0 if "on two runs" in str(refusal.value) else 20  # Trials come before all other work.
    assert completed.values.tolist() == [[0, kept], [0, kept]]


@pytest.mark.processes
def test_it_is_refused_on_workers_and_after_a_replay(tmp_path):
    study = toys.study(grid={"n": [5, 9]}, estimators={"e": behind_the_last_level(Density())})
    sk.replay(study, n=9)
    with pytest.raises(sk.StudyError, match="at n=9 is not reproducible"):
        run(study, tmp_path, workers=2)


def test_an_estimator_that_leans_on_another_is_refused(tmp_path):
    shared = types.SimpleNamespace(fit=0.0)

    def fits(x):
        shared.fit = x.mean()
        return shared.fit

    with pytest.raises(sk.StudyError, match="'uses'.* is not reproducible"):
        run(toys.study(estimators={"fits": fits, "uses": lambda x: 2 * shared.fit}), tmp_path)


@pytest.mark.parametrize(
    "stray",
    [
        lambda x: np.random.default_rng().random(),
        lambda x: np.random.default_rng().integers(5),
        lambda x: np.random.default_rng().random() if x[0] > 0.5 else x[0],
    ],
)
def test_an_unseeded_generator_is_refused_in_any_cell(tmp_path, stray):
    estimators = {"e": behind_the_last_level(stray)}
    with pytest.raises(sk.StudyError, match="at n=9 is not reproducible"):
        run(toys.study(grid={"n": [5, 9]}, estimators=estimators, replicates=3000), tmp_path)


def test_a_long_run_is_refused_before_most_of_its_work(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "_LONG_RUN_SECONDS", 0)
    calls = []
    stray = behind_the_last_level(lambda x: calls.append(x) or np.random.default_rng().random())
    with pytest.raises(sk.StudyError, match="at n=9 is not reproducible"):
        run(toys.study(grid={"n": [5, 9]}, estimators={"e": stray}, replicates=3000), tmp_path)
    assert len(calls) == 3


@pytest.mark.parametrize(
    "seeded",
    [
        lambda n: np.random.default_rng(0).normal(size=n),
        lambda n: np.random.Generator(np.random.PCG64(0)).normal(size=n),
        lambda n: stats.t.rvs(3, size=n, random_state=0),
    ],
)
def test_a_dgp_that_seeds_itself_is_refused_in_any_cell(tmp_path, seeded):
    study = toys.study(dgp=lambda rng, n: rng.normal(size=n) if n == 3 else seeded(n))
    with pytest.raises(sk.StudyError, match="at n=5 seeds itself"):
        run(study, tmp_path)


def test_a_degenerate_cell_is_not_taken_for_self_seeding(tmp_path):
    def draw(rng, sd):
        if sd == 0:
            return np.zeros(3)
        return stats.norm.rvs(scale=sd, size=3, random_state=np.random.default_rng(rng))

    assert run(toys.study(grid={"sd": [1, 0]}, dgp=draw), tmp_path).failures.empty


def test_a_setup_that_does_not_repeat_is_refused_in_any_cell(tmp_path):
    dgp = sk.DGP(
        lambda rng, setup: setup + rng.normal(size=2),
        setup=lambda n: np.random.default_rng().random() if n == 5 else 0,
    )
    with pytest.raises(sk.StudyError, match="at n=5 is not reproducible"):
        run(toys.study(dgp=dgp), tmp_path)


def closure_over_an_iterator(rng):
    values = iter(rng.normal(size=3))
    return lambda: next(values)


def closure_with_a_counter(rng):
    values, place = rng.normal(size=3), -1

    def take():
        nonlocal place
        place += 1
        return values[place]

    return take


class Sampler:
    def __init__(self, rng):
        self.take = closure_over_an_iterator(rng)

    def __call__(self):
        return self.take()


@pytest.mark.parametrize(
    "dgp",
    [
        closure_over_an_iterator,
        closure_with_a_counter,
        Sampler,
        pytest.param(
            lambda rng: functools.partial(next, itertools.cycle(rng.normal(size=3).tolist())),
            marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="It cannot be copied."),
        ),
        lambda rng: functools.partial(lambda pop: pop(), rng.normal(size=3).tolist().pop),
        lambda rng: (lambda sobol: lambda: sobol.random(1)[0, 0])(stats.qmc.Sobol(1, rng=rng)),
        lambda rng: rng.normal,
        lambda rng: stats.multivariate_normal(0, seed=rng).rvs,
    ],
)
def test_each_estimator_gets_its_own_copy_of_data_that_are_used_up(tmp_path, dgp):
    study = toys.study(grid={}, dgp=dgp, estimators=dict.fromkeys("abc", lambda take: take()))
    estimates = run(study, tmp_path).replicates.estimate.values
    assert (estimates == estimates[0]).all()
    assert np.unique(estimates).size == 20


@pytest.mark.processes
def test_harmless_state_is_accepted_and_is_no_edit(tmp_path, capsys):
    memo, model = {}, Lasso(0.01)
    estimators = {
        "memo": lambda x: x[0] * memo.setdefault(len(x), len(x) ** 0.5),
        "refitted": lambda x: model.fit(x[:, None], x).coef_[0],
    }
    first = run(toys.study(estimators=estimators), tmp_path / "a")
    assert sorted(memo) == [3, 5]
    run(toys.study(estimators=estimators), tmp_path / "a", replicates=30)
    assert "reusing 80 results" in capsys.readouterr().err
    assert_same(first, run(toys.study(estimators=estimators), tmp_path / "b", workers=1))


@pytest.mark.processes
def test_a_run_on_workers_leaves_the_users_objects_alone(tmp_path):
    memo = {}
    study = toys.study(estimators={"e": lambda x: x[0] * memo.setdefault(len(x), len(x))})
    run(study, tmp_path, workers=1)
    assert memo == {}


@pytest.mark.processes
def test_a_value_that_the_user_assigns_after_a_run_is_used(tmp_path):
    model = types.SimpleNamespace(beta=0)

    def draw(beta=None):
        if beta is not None:
            model.beta = beta
        return model.beta

    run(toys.study(grid={"beta": [1, 5]}, dgp=draw, estimators=None), tmp_path / "a")
    model.beta = 5
    without = toys.study(grid={}, dgp=draw, estimators=None)
    assert run(without, tmp_path / "b", workers=1).summary.estimate == 5


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_a_cell_that_inherits_from_either_neighbour_is_refused(tmp_path, workers):
    model = types.SimpleNamespace(df=30)

    def draw(rng, errors):
        if errors != "normal":
            model.df = 3
            time.sleep(0.002)  # The cell at fault is then the quickest, which is compared first.
        return rng.standard_t(model.df, 2)

    grid = {"errors": ["heavy", "normal", "skewed"]}
    with pytest.raises(sk.StudyError, match="errors='normal' is not reproducible"):
        run(toys.study(grid=grid, dgp=draw), tmp_path, workers=workers)


def test_state_in_the_dgp_sets_every_estimators_results_aside(tmp_path):
    first = {}

    def draw(rng, n):
        return (x := rng.normal(size=n)) - first.setdefault("centre", x.mean())

    with pytest.raises(sk.StudyError, match="or its dgp keeps something"):
        run(toys.study(dgp=draw, estimators={"a": toys.mean, "b": np.median}), tmp_path)
    assert sk.load(tmp_path / "toy").summary.completed.sum() == 0


def test_a_truth_that_reads_what_the_dgp_sets_is_refused_unless_it_sets_it_too(tmp_path):
    model = types.SimpleNamespace(beta=0)

    def effect(beta):
        model.beta = beta
        return model.beta

    def study(truth):
        dgp = sk.DGP(lambda beta: effect(beta), truth=truth)
        return toys.study(grid={"beta": [5, 1, 0]}, dgp=dgp, estimators=None)

    assert (run(study(effect), tmp_path).summary.bias == 0).all()
    with pytest.raises(sk.StudyError, match="truth of dgp.* another value once the dgp has run"):
        run(study(lambda beta: model.beta), tmp_path)


def test_an_estimator_that_needs_another_to_have_run_is_refused(tmp_path):
    shared = types.SimpleNamespace()

    def fits(x):
        shared.fit = x.mean()
        return shared.fit

    estimators = {"fits": fits, "uses": lambda x: 2 * shared.fit}
    with pytest.raises(sk.StudyError, match="'uses' at n=3 is not reproducible"):
        run(toys.study(grid={"n": [3]}, estimators=estimators), tmp_path)


class Connection:
    """Loses what it needs when it is pickled."""

    def __init__(self):
        self.handle = 3

    def __getstate__(self):
        return {}


@pytest.mark.processes
def test_what_does_not_survive_copying_runs_here_and_is_refused_on_workers(tmp_path):
    connection = Connection()
    study = toys.study(estimators={"e": lambda x: x[0] + (x[0] > 1 and connection.handle)})
    assert run(study, tmp_path / "a").failures.empty
    with pytest.raises(sk.StudyError, match="works in this process, but on a worker it raises"):
        run(study, tmp_path / "b", workers=1)


@pytest.mark.parametrize(("quick_seconds", "tags"), [(0, ["first"]), (60, ["first", "again"])])
def test_only_a_slow_estimator_that_has_passed_is_tried_once(
    tmp_path, monkeypatch, quick_seconds, tags
):
    monkeypatch.setattr(trials, "QUICK_REPLICATE_SECONDS", quick_seconds)
    tried = []
    checked = trials._checked

    def noting(plan, pieces, replicate):
        tried.append([piece.tag for piece in pieces])
        return checked(plan, pieces, replicate)

    monkeypatch.setattr(trials, "_checked", noting)
    for replicates in (2, 4):
        run(toys.study(estimators={"mean": toys.mean}, replicates=replicates), tmp_path)
    assert tried == [["first", "again"], tags]
