import numpy as np
import pytest
from shown import STUDY, results_of

from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_lollipop_rows_match_their_labels(results):
    select, reference = {"weight": 0.5}, {"coverage": 0.95}
    bias, coverage = figures.lollipop(
        results, ["bias", "coverage"], select=select, reference=reference
    ).axes
    labels = [each.get_text() for each in bias.get_yticklabels()]
    value, row = coverage.lines[1].get_xydata().T
    assert [labels[int(i)] for i in row] == [f"n = {n}, shrunk" for n in (4, 16, 64)]
    np.testing.assert_array_equal(value, results.summary.coverage.sel(**select, estimator="shrunk"))
    assert [ax.lines[-1].get_xdata()[0] for ax in (bias, coverage)] == [0, 0.95]
