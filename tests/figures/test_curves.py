import numpy as np
import pandas as pd
from shown import drawn

import simkit as sk
from simkit import figures


def sloped(rng):
    x, test = rng.random((2, 30))
    return sk.TrainTest(x, 2 * x + rng.normal(size=30), test, mean_test=2 * test)


STUDY = sk.Study(
    "sloped",
    grid={},
    dgp=sloped,
    estimators={
        "zero": lambda data: {"prediction": 0 * data.X_test},
        "square": lambda data: {"prediction": data.X_test**2},
    },
)


def test_curves_show_a_replays_predictions_in_order_and_the_truth():
    (ax,) = figures.curves(sk.replay(STUDY)).axes
    x, y = drawn(ax, "square")
    assert (np.diff(x) > 0).all()
    np.testing.assert_array_equal(y, x**2)
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), 2 * x)


def test_a_learner_is_asked_about_a_fine_grid_and_keeps_its_colour():
    (ax,) = figures.curves(sk.replay(STUDY), {"square": STUDY.estimators["square"]}).axes
    x, y = drawn(ax, "square")
    assert len(x) > 100
    np.testing.assert_array_equal(y, x**2)
    assert ax.lines[1].get_color() == figures.PALETTE[1]


def test_a_wild_member_of_a_bundle_does_not_set_the_limits():
    data = sk.replay(STUDY).data
    bundle = np.outer([*np.ones(50), 1e6], data.X_test)
    assert figures.curves(data, {"bundle": bundle}).axes[0].get_ylim()[1] < 10


def test_curves_of_more_estimators_than_the_palette_has_colours():
    labels = [f"fit {index}" for index in range(len(figures.PALETTE) + 1)]
    table = pd.DataFrame({"run": [0] * 9 + [1] * 9, "by": labels * 2, "estimate": np.arange(18.0)})
    results = sk.from_dataframe(table, replicate="run", estimator="by")
    x = np.arange(3.0)
    figure = figures.curves(sk.TrainTest(x, x, x), dict.fromkeys(labels, x), results=results)
    drawn_colors = {line.get_label(): line.get_color() for line in figure.axes[0].lines[1:]}
    assert drawn_colors == figures.colors(results)
