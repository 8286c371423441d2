import pickle

import numpy as np
import pandas as pd
import pytest
from made_records import make_results, normal
from scipy import stats

import simkit as sk

X = normal(2, 3, 600) + normal(2, 1, 600, seed=1)
COORDS = {"n": [1, 2], "estimator": ["a", "b", "c"]}
FAILED = np.zeros(X.shape, bool)
FAILED[0, 0], FAILED[:, 1] = X[0, 0] < -2, X[:, 1] > 1.5
METRICS = {"mae": lambda estimate, truth: np.abs(estimate - truth).mean()}


@pytest.fixture(scope="module")
def results():
    status = np.where(FAILED, sk.Status.ERROR, 0)
    return make_results({"estimate": X}, COORDS, status=status, truth=0.0, metrics=METRICS)


@pytest.mark.parametrize(("metric", "power"), [("mse", 2), ("mae", 1)])
def test_each_pair_uses_the_replicates_that_both_completed(results, metric, power):
    found = results.compare(metric, reference="a")
    for n, estimator in np.ndindex(2, 3):
        both = ~FAILED[n, 0] & ~FAILED[n, estimator]
        gaps = abs(X[n, estimator, both]) ** power - abs(X[n, 0, both]) ** power
        cell = found.isel(n=n, estimator=estimator)
        assert cell.completed == both.sum()
        assert cell.value.item() == pytest.approx(gaps.mean())
        assert cell.mcse.item() == pytest.approx(stats.sem(gaps), rel=0.25)


def test_a_failure_rate_is_compared_over_every_attempt(results):
    found = results.compare("failure_rate", reference="c")
    np.testing.assert_allclose(found.value, FAILED.mean(axis=-1))
    assert (found.completed == 600).all()


def test_without_the_code_only_a_standard_measure_can_be_matched(results):
    copy = pickle.loads(pickle.dumps(results))
    assert copy.compare("mse", reference="a").identical(results.compare("mse", reference="a"))
    with pytest.raises(sk.StudyError, match="must recompute 'mae'.*results of sk.run"):
        copy.compare("mae", reference="a")


def sample(rng, n):
    return rng.normal(size=n)


def fussy_mean(x, limit):
    if abs(x.mean()) > limit:
        raise RuntimeError("did not converge")
    return x.mean()


def test_levels_are_matched_only_if_they_share_their_data(tmp_path):
    grid = {"n": [4, 9], "limit": [0.6, 99.0]}
    dgp = sk.DGP(sample, truth=0.0)
    study = sk.Study("s", grid=grid, dgp=dgp, estimators={"m": fussy_mean}, replicates=200)
    results = sk.load(sk.run(study, root=tmp_path, workers=0, progress=False).folder)
    np.testing.assert_allclose(
        results.compare("mse", along="limit", reference=99, ratio=True).value, 1
    )
    mse = results.summary.mse
    np.testing.assert_allclose(results.compare("mse", along="n", reference=4).value, mse - mse[0])


@pytest.mark.parametrize("with_failures", [False, True])
@pytest.mark.parametrize("reference", ["cauchy", "normal"])
def test_a_heavy_tail_on_either_side_of_a_ratio_is_marked(reference, with_failures):
    names = ["cauchy", "normal"]
    x = np.stack([np.random.default_rng(0).standard_cauchy(500), normal(500)])
    status = np.zeros(x.shape)
    status[1, 0] = sk.Status.ERROR if with_failures else sk.Status.OK
    results = make_results({"estimate": x}, {"estimator": names}, status=status, truth=0.0)
    ratios = results.compare("mse", reference=reference, ratio=True)
    assert ratios.heavy_tail.values.tolist() == [name != reference for name in names]
    light = results.evaluate(lambda s: s.mse.sel(estimator="normal"))
    assert list(light) == ["value", "mcse", "lower", "upper"]


@pytest.fixture(scope="module")
def with_terms():
    def coefficients(rng):
        terms = pd.Series(rng.normal(size=3), ["a", "b", "c"])
        return {"estimate": terms if terms["a"] > -0.5 else terms[:2], "first": terms["a"]}

    study = sk.Study("terms", grid={}, dgp=sk.DGP(coefficients, truth=0), replicates=60)
    return sk.run(study, root=None, workers=0, progress=False)


@pytest.mark.parametrize(
    "quantity",
    ["bias", lambda bias: bias, lambda replicates: replicates.estimate.mean("replicate")],
)
def test_terms_are_compared_on_the_replicates_that_have_both(with_terms, quantity):
    estimate = with_terms.replicates.estimate
    gaps = estimate - estimate.sel(term="a", drop=True)
    found = with_terms.compare(quantity, along="term", reference="a")
    np.testing.assert_allclose(found.value, gaps.mean("replicate"))
    np.testing.assert_array_equal(found.completed, gaps.count("replicate"))
    assert found.completed.min() < 60


def test_a_metric_without_terms_cannot_be_compared_along_them(with_terms):
    with pytest.raises(sk.StudyError, match="'first' has no levels of 'term' to compare"):
        with_terms.compare("first", along="term", reference="a")


def test_estimators_that_have_always_agreed_may_yet_differ():
    results = make_results({"estimate": X[:, [0, 0, 1]]}, COORDS, truth=0.0)
    found = results.compare("mse", reference="a")
    width = found.upper - found.lower
    assert (width.sel(estimator="a") == 0).all()
    assert (width.sel(estimator="b") > 0).all()
    assert (width.sel(estimator="b") < width.sel(estimator="c")).all()
