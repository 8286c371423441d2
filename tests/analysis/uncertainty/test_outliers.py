import numpy as np
import pytest
from made_records import make_results, normal
from scipy import stats

import simkit as sk
from simkit import claims as c
from simkit._analysis.io import exports

# Exponential values from which the top 3% are missing, as they are in one sample of 200 in 440.
SHORT_TAILED = np.random.default_rng(0).permutation(stats.expon.ppf(np.linspace(0.002, 0.97, 200)))


def skewness(x):
    deviations = x - x.mean()
    return (deviations**3).mean() / (deviations**2).mean() ** 1.5


@pytest.mark.parametrize("side", [lambda s: s.skew, lambda replicates: skewness(replicates.x)])
def test_a_sample_that_lacks_its_tail_does_not_refute_the_true_skewness(side):
    claims = [c.equal(str(truth), side, truth, margin=0.1) for truth in (2, 6)]
    results = make_results({"x": SHORT_TAILED}, metrics={"skew": skewness}, claims=claims)
    assert results.verdicts.verdict.tolist() == ["inconclusive", "refuted"]


@pytest.mark.parametrize("replicates", [30, 200, 2000])
def test_means_and_squares_get_no_allowance_for_an_outlier(replicates):
    x = np.stack([normal(replicates), np.random.default_rng(0).exponential(size=replicates)])
    metrics = {"own_mean": lambda x: x.mean(), "variance": lambda x: x.var(), "skew": skewness}
    summary = make_results({"x": x}, {"law": [0, 1]}, metrics=metrics).internals.variants.summary
    assert not summary.outlier_step("own_mean").any()
    assert not summary.outlier_step("variance").any()


def test_the_allowance_survives_the_exports(tmp_path):
    results = make_results({"x": SHORT_TAILED}, metrics={"skew": skewness})
    exports.save(results, tmp_path)
    loaded = sk.load(tmp_path).evaluate(lambda s: s.skew)
    assert loaded.identical(results.evaluate(lambda s: s.skew))
    assert loaded.upper > 2


def test_an_expression_of_many_cells_gets_the_allowance_in_each():
    def by_cell(replicates):
        deviations = replicates.x - replicates.x.mean("replicate")
        return (deviations**3).mean("replicate") / (deviations**2).mean("replicate") ** 1.5

    x = np.stack([np.roll(SHORT_TAILED, shift) for shift in range(20)])
    assert (make_results({"x": x}, {"cell": range(20)}).evaluate(by_cell).upper > 2).all()
