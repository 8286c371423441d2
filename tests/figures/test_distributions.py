import numpy as np
import pytest
from shown import ARRAYS, HEAVY_TAIL, STUDY, of_estimates, results_of, texts

from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_distributions_show_the_mean_of_the_completed_replicates():
    results, cell = results_of(HEAVY_TAIL), {"n": 4, "estimator": "it's fragile"}
    (ax,) = figures.distributions(results, select=cell).axes
    expected = results.summary.sel(cell)
    ((left, _), (right, _)) = ax.containers[0].lines[2][0].get_segments()[0]
    assert (left + right) / 2 == pytest.approx(expected.estimate.item())
    assert (right - left) / 2 == pytest.approx(1.96 * expected.estimate_mcse.item())


def test_heavy_tails_leave_the_histogram_legible_and_to_scale():
    values = np.random.default_rng(0).standard_cauchy(5000)
    figure = figures.distributions(of_estimates(values))
    heights, edges, _ = figure.axes[0].patches[0].get_data()
    assert edges[-1] < 15
    assert heights @ np.diff(edges) == pytest.approx(
        np.mean((values >= edges[0]) & (values <= edges[-1]))
    )
    assert any("beyond the axis" in text for text in texts(figure))


def test_values_on_a_lattice_fill_their_bins_evenly():
    figure = figures.distributions(of_estimates(np.tile(np.arange(24) / 7, 20)))
    heights = figure.axes[0].patches[0].get_data()[0]
    np.testing.assert_allclose(heights, heights[0])


def test_array_outputs_get_a_colour_or_panel_for_each_element():
    figure = figures.distributions(results_of(ARRAYS), col="term", select={"n": 4})
    assert [ax.lines[-1].get_xdata()[0] for ax in figure.axes] == [2, 1]
