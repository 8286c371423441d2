"""Fitted curves on one data set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.words import plain
from simkit.figures._layout.canvas import Canvas
from simkit.figures._layout.fits import (
    Fits,
    Source,
    data_of,
    evaluate,
    fit_colors,
    fits_of,
    like_inputs,
    points,
)
from simkit.figures._layout.theme import FAINT, INK, theme

_GRID = 400
_MOST_VECTOR_POINTS = 5000


@theme()
def curves(
    source: Source,
    fits: Fits = None,
    *,
    truth: Callable[..., Any] | None = None,
    panels: bool = False,
    results: Results | None = None,
    xlabel: str = "Input x",
    ylabel: str = "Response y",
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one data set with a single input, the curves fitted to it, and the true curve.

    Parameters
    ----------
    source : Replay or TrainTest
    fits : dict, optional
        By label: a learner, which is called on the data with a fine grid as ``X_test``; its
        predictions at the data's own ``X_test``; or a dict of outputs, whose ``lower`` and
        ``upper`` make a band. Predictions with a row for each of many curves make a thin bundle.
        By default, the outputs of the replay's estimators.
    truth : callable, optional
        E[Y | x] as a function of inputs shaped like ``X``. By default, the data's ``mean_test``.
    panels : bool
        Give each fit its own panel.
    results : Results, optional
        Gives estimators their usual colours when the replay lacks some of them.
    xlabel, ylabel, title, ax
        As in `lines`.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> x = np.linspace(0, 1, 20)
    >>> data = sk.TrainTest(x, np.sin(6 * x), x)
    >>> figure = sk.figures.curves(data, {"line": sk.estimators.least_squares})
    """
    data = data_of(source, 1)
    X, chosen = points(data.X), fits_of(source, fits)
    everywhere = np.concatenate([X, points(data.X_test)])
    grid = np.linspace(everywhere.min(), everywhere.max(), _GRID)[:, None]
    palette = fit_colors(source, list(chosen), results)
    apart = panels and bool(chosen)
    canvas = Canvas.of(len(chosen) if apart else 1, ax, "There is one for each fit.")
    dots: dict[str, Any] = {"color": FAINT, "marker": "o", "linestyle": "", "markeredgewidth": 0}
    dots |= {"markersize": 4 if len(X) <= 300 else 2, "alpha": 0.55}
    canvas.add_key("Training data", **dots)
    for axes in canvas.axes:
        axes.plot(X[:, 0], data.y, rasterized=len(X) > _MOST_VECTOR_POINTS, **dots)
    for index, (label, fit) in enumerate(chosen.items()):
        axes = canvas.axes[index * apart]
        _draw_fit(axes, *evaluate(label, fit, data, grid), palette[label], plain(label))
        if apart:
            axes.set_title(plain(label, canvas.letters))
        else:
            canvas.add_key(plain(label), color=palette[label])
    if truth is not None or data.mean_test is not None:
        at = (points(data.X_test) if truth is None else grid)[:, 0]
        mean = np.ravel(data.mean_test if truth is None else truth(like_inputs(grid, data)))
        dashed: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.1}
        for axes in canvas.axes:
            axes.plot(np.sort(at), mean[np.argsort(at)], zorder=4, **dashed)
        canvas.add_key("True curve", **dashed)
    return canvas.finish(xlabel, ylabel, title)


def _draw_fit(ax: Axes, at: Any, outputs: dict[str, Any], color: str, label: str) -> None:
    order = np.argsort(at[:, 0])
    x, prediction = at[order, 0], np.asarray(outputs["prediction"], float)[..., order]
    if all(np.shape(outputs.get(end, 0)) == x.shape for end in ("lower", "upper")):
        lower, upper = (np.asarray(outputs[end])[order] for end in ("lower", "upper"))
        ax.fill_between(x, lower, upper, color=color, alpha=0.2, linewidth=0)
    if prediction.ndim == 1:
        marker = "o" * (len(x) < 3)
        ax.plot(x, prediction, color=color, linewidth=1.8, marker=marker, label=label, zorder=3)
        return
    # A bundle's wildest members would squash everything else, so it has no say in the limits.
    bundle = prediction.reshape(-1, len(x))
    limits = ax.dataLim.frozen()
    ax.plot(
        x, bundle.T, color=color, linewidth=0.6, alpha=max(0.1, len(bundle) ** -0.35), zorder=1.8
    )
    ax.dataLim.set(limits)
    for edge in np.quantile(bundle, [0.05, 0.95], axis=0):
        ax.update_datalim(np.column_stack([x, edge]))
