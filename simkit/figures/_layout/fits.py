"""One data set and what was fitted to it, as the figures of curves and boundaries need them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simkit._analysis.results import Results
from simkit._engine.replay import Replay
from simkit._spec.binding import parameters_of
from simkit._spec.errors import StudyError
from simkit._spec.train_test import TrainTest
from simkit.figures._layout.theme import colors, palette_for

Source = Replay | TrainTest
Fits = Mapping[str, Any] | None

MOST_VECTOR_POINTS = 5000
"""More training points than this are drawn as an image, which keeps a PDF small."""


def data_of(source: Source, inputs: int) -> TrainTest:
    """Return the supervised data, as given, after checking how many inputs they have."""
    data = source.data if isinstance(source, Replay) else source
    if not isinstance(data, TrainTest):
        raise StudyError(
            "The first argument must be an sk.TrainTest, or a replay whose data are one, but "
            f"the data are a {type(data).__name__}."
        )
    columns = points(data.X).shape[1]
    if columns != inputs:
        raise StudyError(f"This figure needs X with {inputs} column(s), but it has {columns}.")
    return data


def points(X: Any) -> Any:
    """Return inputs with a row for each point."""
    X = np.asarray(X, float)
    return X.reshape(len(X), -1)


def fits_of(source: Source, fits: Fits) -> dict[str, Any]:
    """Return the fits to draw: by default, every estimator of a replay that predicts."""
    if fits is None:
        by_estimator = source.outputs if isinstance(source, Replay) else {}
        return {
            label: outputs
            for label, outputs in by_estimator.items()
            if isinstance(outputs, Mapping) and "prediction" in outputs
        }
    if not isinstance(fits, Mapping):
        raise StudyError(f"fits must be a dict of label to fit, but is a {type(fits).__name__}.")
    return {str(label): fit for label, fit in fits.items()}


class Fitted(NamedTuple):
    """The points at which a fit is known, and its outputs there."""

    points: Any
    outputs: dict[str, Any]


def evaluate_fit(label: str, fit: Any, data: TrainTest, grid: Any) -> Fitted:
    """Ask a learner for predictions on the grid. Any other fit is known at the test points."""
    known_at = points(data.X_test)
    if callable(fit):
        known_at = grid
        on_grid = TrainTest(np.copy(data.X), np.copy(data.y), like_inputs(grid, data))
        if "rng" in parameters_of(fit, data_first=True).names:
            fit = fit(on_grid, rng=np.random.default_rng(0))  # The figure is the same each time.
        else:
            fit = fit(on_grid)
    outputs = fit if isinstance(fit, Mapping) else {"prediction": fit}
    shape = np.shape(outputs.get("prediction", 0))
    if shape[-1:] != (len(known_at),):
        raise StudyError(
            f"The fit {label!r} must have a prediction for each of {len(known_at)} points, but its "
            f"prediction has shape {shape}."
        )
    return Fitted(known_at, dict(outputs))


def like_inputs(grid: Any, data: TrainTest) -> Any:
    """Return a copy of the grid with as many axes as the training inputs have."""
    return grid.reshape(-1, *np.shape(data.X)[1:]).copy()


def fit_colors(source: Source, labels: list[str], results: Results | None) -> dict[str, str]:
    """Return the estimators' usual colours, and further ones for other fits."""
    if results is not None and "estimator" in results.summary.coords:
        usual = colors(results)
    elif isinstance(source, Replay) and fits_of(source, None):
        usual = palette_for(list(source.outputs))
    else:
        usual = {}
    others = [label for label in labels if label not in usual]
    # The colour of a study's only estimator is free for other fits, unless it is drawn too.
    keep_usual = len(usual) > 1 or len(others) < len(labels)
    return usual | palette_for(others, skip=len(usual) if keep_usual else 0)
