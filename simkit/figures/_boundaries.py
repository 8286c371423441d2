"""Decision boundaries on one data set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from simkit._present.words import label_text, plain
from simkit._spec.errors import StudyError
from simkit.figures._layout.canvas import Canvas
from simkit.figures._layout.fits import Fits, Source, data_of, evaluate, fits_of, points
from simkit.figures._layout.theme import INK, MARKERS, PALETTE, palette_for, theme

_MOST_CLASSES = 12


@theme()
def boundaries(
    source: Source,
    fits: Fits = None,
    *,
    truth: Callable[..., Any] | None = None,
    resolution: int = 200,
    xlabel: str = "First input",
    ylabel: str = "Second input",
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one data set with two inputs, and a panel of decision regions for each classifier.

    Parameters
    ----------
    source : Replay or TrainTest
    fits : dict, optional
        By label: a learner, which is called on the data with a fine grid as ``X_test``, or its
        predictions at the data's own ``X_test``, where each pixel takes the nearest point's. With
        two classes, predictions may be scores, which are cut halfway between the labels. By
        default, the outputs of the replay's estimators.
    truth : callable, optional
        P(Y = 1 | x), or the Bayes rule's label, as a function of an array of points. Its boundary
        is dashed in every panel.
    resolution : int
        Grid points along each axis.
    xlabel, ylabel, title, ax
        As in `lines`.

    Examples
    --------
    >>> import functools, numpy as np, simkit as sk
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> data = sk.TrainTest(X, (X[:, 0] > 0).astype(int), X)
    >>> nearest = functools.partial(sk.estimators.knn_classifier, k=1)
    >>> figure = sk.figures.boundaries(data, {"1-NN": nearest}, truth=lambda X: X[:, 0] > 0)
    """
    data = data_of(source, 2)
    X, y, chosen = points(data.X), np.asarray(data.y), fits_of(source, fits)
    classes = np.unique(y)
    if len(classes) > _MOST_CLASSES:
        raise StudyError(f"y must have at most {_MOST_CLASSES} classes, but has {len(classes)}.")
    if not isinstance(resolution, int) or not 2 <= resolution <= 2000:
        raise StudyError(
            f"resolution must be a whole number from 2 to 2000, but is {resolution!r}."
        )
    span = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    low, high = X.min(axis=0) - 0.05 * span, X.max(axis=0) + 0.05 * span
    across, up = np.linspace(low, high, resolution).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    names = [f"Class {label_text(each)}" for each in classes.tolist()]
    palette = list(palette_for(names).values())
    size = (3.1, 3.1) if len(chosen) > 1 else (4.2, 4.0)
    canvas = Canvas.of(len(chosen) or 1, ax, "There is one for each fit.", size=size)

    def outline(axes: Axes, scores: Any, **line: Any) -> None:
        for score in scores[1:] if len(scores) == 2 else scores:
            if score.min() < 0.5 < score.max():
                axes.contour(across, up, score.reshape(resolution, -1), [0.5], **line)

    for axes, (label, fit) in zip(canvas.axes, chosen.items(), strict=False):
        at, outputs = evaluate(label, fit, data, grid)
        prediction = np.asarray(outputs["prediction"])
        if at is not grid:
            from scipy.spatial import KDTree

            prediction = prediction[KDTree(at / span).query(grid / span)[1]]
        scores = _scores(label, prediction, classes)
        axes.imshow(
            scores.argmax(axis=0).reshape(resolution, -1),
            ListedColormap(palette),
            vmin=-0.5,
            vmax=len(classes) - 0.5,
            extent=(low[0], high[0], low[1], high[1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
            alpha=0.16,
        )
        outline(axes, scores, colors=INK, linewidths=0.9)
        axes.set_title(plain(label, canvas.letters))
    bayes = None
    if truth is not None:
        best = np.asarray(truth(grid.copy()))
        shares = (
            len(classes) == 2 and best.dtype.kind in "biuf" and ((best >= 0) & (best <= 1)).all()
        )
        bayes = _scores("truth", best, np.arange(2) if shares else classes)
    for index, (each, name) in enumerate(zip(classes, names, strict=True)):
        dots: dict[str, Any] = {
            "color": palette[index],
            "marker": MARKERS[2 * index % 11],
            "linestyle": "",
        }
        dots |= {"markersize": 3.6 if len(X) <= 500 else 1.8, "markeredgewidth": 0}
        canvas.add_key(plain(name), **dots | {"markersize": 5})
        for axes in canvas.axes:
            axes.plot(*X[y == each].T, rasterized=len(X) > 5000, **dots)
    for axes in canvas.axes:
        if bayes is not None:
            outline(axes, bayes, colors=PALETTE[6], linewidths=1.3, linestyles="--")
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        axes.grid(False)
    if chosen:
        canvas.add_key("Fitted boundary", color=INK, linewidth=0.9)
    if bayes is not None:
        canvas.add_key("Bayes boundary", color=PALETTE[6], linewidth=1.3, linestyle="--")
    return canvas.finish(xlabel, ylabel, title)


def _scores(label: str, prediction: Any, classes: Any) -> Any:
    """Return, by class and point, a score that is over a half where that class is predicted."""
    if len(classes) == 2 and classes.dtype.kind in "biuf" and prediction.dtype.kind in "biuf":
        first, second = classes.astype(float)
        score = (prediction.astype(float) - first) / (second - first)
        return np.stack([1 - score, score])
    scores = prediction == classes[:, None]
    if not scores.any(axis=0).all():
        raise StudyError(
            f"{label!r} must predict one of the labels {classes.tolist()}, but predicts "
            f"{prediction[~scores.any(axis=0)].tolist()[0]!r}."
        )
    return scores.astype(float)
