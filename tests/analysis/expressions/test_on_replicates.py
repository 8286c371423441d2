import numpy as np
import pytest
from made_records import make_results, normal

import simkit as sk

COORDS = {"n": [1, 2, 3], "estimator": ["a", "b"]}
X = normal(3, 2, 400)


def wins(replicates):
    x = replicates.estimate
    return (x.sel(estimator="a") > x.sel(estimator="b")).mean("replicate")


def test_a_share_has_the_binomial_error_and_a_count_that_times_r():
    results = make_results({"estimate": X}, COORDS)
    share = results.evaluate(wins)
    count = results.evaluate(lambda replicates: (replicates.estimate > 0).sum("replicate"))
    np.testing.assert_allclose(share.value, (X[:, 0] > X[:, 1]).mean(axis=-1))
    np.testing.assert_allclose(share.mcse, 0.5 / 20, rtol=0.25)
    np.testing.assert_allclose(count.mcse, 0.5 * 20, rtol=0.25)


def test_missing_replicates_do_not_count_as_losses():
    status = np.zeros(X.shape, int)
    status[0, :, 100:] = sk.Status.ABSENT
    status[1, 1, ::3] = sk.Status.ERROR
    status[2, 1] = sk.Status.ABSENT
    results = make_results({"estimate": X}, COORDS, status=status)
    won = X[:, 0] > X[:, 1]
    expected = [won[0, :100].mean(), won[1, status[1, 1] == 0].mean(), np.nan]
    found = results.evaluate(wins)
    np.testing.assert_allclose(found.value, expected)
    assert found.mcse[0] == pytest.approx(0.05, rel=0.1)
    means = results.evaluate(lambda replicates: replicates.estimate.mean("replicate"))
    np.testing.assert_allclose(means.value, results.summary.estimate)


def test_claims_on_replicates_see_failures_and_rare_events():
    status = np.zeros(X.shape, int)
    status[1, 1, 5] = sk.Status.ERROR

    def never(replicates):
        return (replicates.estimate.sel(n=1) > 9).mean("replicate")

    claims = [
        sk.claims.equal("all", wins, 0.5, margin=0.15),
        sk.claims.equal("clean", lambda replicates: wins(replicates).sel(n=1), 0.5, margin=0.15),
        sk.claims.at_most("never", never, 0, margin=0.001),
        sk.claims.equal("both never", never, never, margin=0.001),
    ]
    verdicts = make_results({"estimate": X}, COORDS, status=status, claims=claims).verdicts
    assert verdicts.verdict.tolist() == ["inconclusive", "holds", "inconclusive", "inconclusive"]
    assert verdicts.cell["all"] == "n=2"
