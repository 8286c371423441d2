import numpy as np
import pandas as pd
import pytest
from shown import ARRAYS, DESIGN, results_of

import simkit as sk
from simkit._report.defaults import default_figures


def crossed(**sizes):
    levels = [[f"l{i}" for i in range(-n)] if n < 0 else range(1, n + 1) for n in sizes.values()]
    table = pd.MultiIndex.from_product([*levels, [0, 1]], names=[*sizes, "run"]).to_frame(
        index=False
    )
    table["loss"] = np.random.default_rng(0).random(len(table))
    by = "by" if "by" in sizes else None
    return sk.from_dataframe(
        table, replicate="run", estimator=by, factors=[n for n in sizes if n != "by"]
    )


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
