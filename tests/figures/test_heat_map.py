import numpy as np
import pytest
from shown import STUDY, results_of

from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_heat_map_places_each_cell_and_writes_its_error(results):
    ax = figures.heat_map(results, "bias", "n", "weight", select={"estimator": "shrunk"}).axes[0]
    expected = results.summary.bias.sel(estimator="shrunk").transpose("weight", "n")
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    for text in ax.texts:
        value, mcse = text.get_text().replace("\N{MINUS SIGN}", "-").split()
        assert abs(float(value) - expected.values[text.get_position()[::-1]]) < float(mcse[1:-1])
    assert len(ax.texts) == 6
