import numpy as np
import pytest
from shown import STUDY, results_of

from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_nested_loop_follows_the_order_given(results):
    top, _ = figures.nested_loop(results, "mse", order=["weight"]).axes
    expected = results.summary.mse.sel(estimator="shrunk").transpose("weight", "n").values.ravel()
    np.testing.assert_array_equal(top.lines[1].get_ydata()[::2], expected)
