"""One data set and what was fitted to it, as the figures of curves and boundaries need them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simkit._analysis.results import Results
from simkit._engine.replay import Replay
from simkit._spec.binding import parameters_of
from simkit._spec.errors import StudyError
from simkit._spec.train_test import TrainTest
from simkit.figures._layout.theme import colors, palette_for

Source = Replay | TrainTest
Fits = Mapping[str, Any] | None


def data_of(source: Source, inputs: int) -> TrainTest:
    """Return the supervised data, as given, after checking how many inputs they have."""
    data = source.data if isinstance(source, Replay) else source
    if not isinstance(data, TrainTest):
        raise StudyError(
            "The first argument must be an sk.TrainTest, or a replay whose data are one, but "
            f"the data are a {type(data).__name__}."
        )
    if (found := points(data.X).shape[1]) != inputs:
        raise StudyError(f"This figure needs X with {inputs} column(s), but it has {found}.")
    return data


def points(X: Any) -> Any:
    """Return inputs with a row for each point."""
    X = np.asarray(X, float)
    return X.reshape(len(X), -1)


def fits_of(source: Source, fits: Fits) -> dict[str, Any]:
    """Return the fits to draw: by default, every estimator of a replay that predicts."""
    if fits is None:
        outputs = source.outputs if isinstance(source, Replay) else {}
        return {
            label: each
            for label, each in outputs.items()
            if isinstance(each, Mapping) and "prediction" in each
        }
    if not isinstance(fits, Mapping):
        raise StudyError(f"fits must be a dict of label to fit, but is a {type(fits).__name__}.")
    return {str(label): fit for label, fit in fits.items()}


def evaluate(label: str, fit: Any, data: TrainTest, grid: Any) -> tuple[Any, dict[str, Any]]:
    """Return where a fit is known, and its outputs there. A learner is asked about the grid."""
    at = points(data.X_test)
    if callable(fit):
        at, seeded = grid, "rng" in parameters_of(fit, data_first=True).names
        asked = TrainTest(np.copy(data.X), np.copy(data.y), like_inputs(grid, data))
        fit = fit(asked, **({"rng": np.random.default_rng(0)} if seeded else {}))
    outputs = fit if isinstance(fit, Mapping) else {"prediction": fit}
    if np.shape(outputs.get("prediction", 0))[-1:] != (len(at),):
        raise StudyError(
            f"The fit {label!r} must have a prediction for each of {len(at)} points, but its "
            f"prediction has shape {np.shape(outputs.get('prediction', 0))}."
        )
    return at, dict(outputs)


def like_inputs(grid: Any, data: TrainTest) -> Any:
    """Return a copy of the grid with as many axes as the training inputs have."""
    return grid.reshape(-1, *np.shape(data.X)[1:]).copy()


def fit_colors(source: Source, labels: list[str], results: Results | None) -> dict[str, str]:
    """Return the estimators' usual colours, and further ones for other fits."""
    if results is not None and "estimator" in results.summary.coords:
        usual = colors(results)
    else:
        usual = palette_for(list(fits_of(source, None) and getattr(source, "outputs", {})))
    others = [label for label in labels if label not in usual]
    return usual | palette_for(others, len(usual) * (len(usual) > 1 or len(others) < len(labels)))
