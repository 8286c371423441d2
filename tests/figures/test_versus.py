import numpy as np
import pytest
from shown import HEAVY_TAIL, STUDY, results_of

from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_versus_pairs_the_replicates_that_both_completed():
    results = results_of(HEAVY_TAIL)
    (ax,) = figures.versus(results, "mean", "it's fragile", select={"n": 4}).axes
    x, y = ax.lines[0].get_xydata().T
    assert len(x) == results.summary.completed.sel(n=4).min()
    np.testing.assert_array_equal(x, y)


def test_versus_keeps_a_factor_that_only_one_estimator_uses(results):
    figure = figures.versus(results, "mean", "shrunk", select={"n": 4}, difference=True)
    means = results.summary.estimate.sel(n=4, estimator="mean").values
    heights = [ax.lines[2].get_ydata()[0] for ax in figure.axes]
    np.testing.assert_allclose(heights, means * [-0.5, -0.1])
