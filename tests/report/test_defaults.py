import pytest
from shown import ARRAYS, DESIGN, crossed, results_of

from simkit._report.defaults import default_figures


@pytest.mark.parametrize(
    "make",
    [
        lambda: results_of(ARRAYS),
        lambda: results_of(DESIGN),
        lambda: crossed(by=-300),
        lambda: crossed(a=-30, b=-30),
        lambda: crossed(a=4, b=4, c=-4, d=4, by=-20),
        lambda: crossed(a=30, b=30, c=10),
    ],
)
def test_any_design_gets_a_default_figure_of_a_readable_size(make):
    _, _, draw = next(default_figures(make()))
    figure = draw()
    assert len(figure.axes) <= 7
    assert max(figure.get_size_inches()) < 11
    assert all(len(ax.lines) <= 25 for ax in figure.axes)
