import numpy as np
import pytest
from made_records import make_record, normal

import simkit as sk
from simkit._analysis.analyse import analyse
from simkit._analysis.stopping import next_counts, planned_looks


def run(values, until, claims=()):
    """Grow prefixes of `values`, by cell and replicate, as a run would."""
    counts = np.full(len(values), until.start)
    while True:
        status = np.where(np.arange(counts.max()) < counts[:, None], 0, sk.Status.ABSENT)
        outputs = {"x": values[:, : counts.max()]}
        record = make_record(outputs, {"n": np.arange(len(values))}, status=status)
        results = analyse(record, claims=claims, looks=planned_looks(until))
        previous, counts = counts, next_counts(results, record, until, counts)
        if (counts == previous).all():
            return results, counts.tolist()


@pytest.mark.parametrize(("limit", "looks"), [(200, 1), (201, 2), (400, 2), (401, 3), (10**5, 10)])
def test_planned_looks(limit, looks):
    assert planned_looks(sk.until(decided=True, limit=limit)) == looks


def test_each_cell_doubles_until_it_meets_the_target_or_the_limit():
    values = normal(4, 5000) * np.c_[[0.1, 1.2, 2.4, 50]]
    results, counts = run(values, sk.until(mcse={"x": 0.05}, limit=5000))
    assert counts == [200, 800, 3200, 5000]
    assert (results.summary.x_mcse[:3] <= 0.05).all()


def test_a_zero_error_is_not_trusted_and_a_nan_is_not_chased():
    values = np.ones((2, 5000))
    values[1, 0] = np.nan
    assert run(values, sk.until(mcse={"x": 0.002}, limit=5000))[1] == [800, 200]


def test_all_cells_double_until_the_claims_are_decided():
    until = sk.until(decided=True, limit=20_000)
    claim = sk.claims.equal("c", lambda s: s.x.sel(n=0), 0, margin=0.1)
    results, counts = run(normal(2, 20_000), until, [claim])
    assert results.verdicts.verdict["c"] == "holds"
    assert 800 < counts[0] == counts[1] < 20_000
    hopeless = sk.claims.equal("c", lambda s: s.x / 0, 0, margin=0.1)
    assert run(normal(2, 20_000), until, [hopeless])[1] == [200, 200]


def test_an_unknown_metric_is_an_error():
    with pytest.raises(sk.StudyError, match=r"names 'X'.*Did you mean 'x'"):
        run(normal(1, 200), sk.until(mcse={"X": 0.1}))


def test_a_heavy_tail_stops_neither_rule():
    values = 1 / np.random.default_rng(0).random((1, 1600))
    assert run(values, sk.until(mcse={"x": 1e9}, limit=1600))[1] == [1600]
    claim = sk.claims.less_than("c", lambda s: s.x, 1e9)
    assert run(values, sk.until(decided=True, limit=1600), [claim])[1] == [1600]


def test_stopping_does_not_bias_a_lognormal_mean():
    results, _ = run(np.exp(2 * normal(300, 3200)), sk.until(mcse={"x": 1.0}, limit=3200))
    means = results.summary.x.values
    assert abs(means.mean() - np.exp(2)) < 3 * means.std() / np.sqrt(len(means))
