"""Which predicted labels are wrong, for every built-in that counts a classifier's errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.reading.frames import is_from


def misclassified(
    predicted: NDArray[Any], labels: NDArray[Any], field: str, trained_on: Any = None
) -> NDArray[Any]:
    """Return whether each prediction is wrong, or NaN where it or its label is missing.

    `labels` is the data's `field`. A label that only `trained_on` holds is still a label.
    """
    if predicted.dtype.kind in "biu" and labels.dtype.kind in "biu":
        return np.asarray(predicted != labels)
    absent, unknown = _missing(predicted), _missing(labels)
    if np.count_nonzero(absent) or np.count_nonzero(unknown):
        predicted, labels, present = np.broadcast_arrays(predicted, labels, ~(absent | unknown))
        wrong = np.full(predicted.shape, np.nan)
        wrong[present] = misclassified(predicted[present], labels[present], field, trained_on)
        return wrong
    if predicted.size and _kind(predicted) is not _kind(labels):
        raise ValueError(
            f"error_rate needs labels of one kind, but prediction holds {predicted.item(0)!r} "
            f"and data.{field} holds {labels.item(0)!r}."
        )
    if predicted.dtype.kind in "fO":
        _refuse_fractions(predicted, labels, trained_on)
    return np.asarray(predicted != labels)


def _missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    if labels.dtype.kind != "O":
        return np.isnan(labels) if labels.dtype.kind == "f" else np.zeros(labels.shape, bool)
    flags = [
        type(label) is not str
        and (label is None or is_from(label, "pandas.api.typing", "NAType") or label != label)
        for label in labels.flat
    ]
    return np.array(flags, bool).reshape(labels.shape)


def _kind(labels: NDArray[Any]) -> type:
    """Return str or bytes for text, neither of which ever equals any other label."""
    first = labels.item(0)
    if isinstance(first, str):
        return str
    return bytes if isinstance(first, bytes) else object


def _refuse_fractions(predicted: NDArray[Any], labels: NDArray[Any], trained_on: Any) -> None:
    """Refuse averages and probabilities, which would all count as errors."""
    if predicted.dtype.kind == "O":
        predicted = np.array([x for x in predicted.flat if isinstance(x, float | np.floating)])
    fractional = np.rint(predicted) != predicted
    if not np.count_nonzero(fractional):
        return
    # A whole number may be a class that these data happen to lack, so only fractions are judged.
    known = {*labels.ravel().tolist(), *np.asarray(trained_on).ravel().tolist()}
    if not known.issuperset(predicted[fractional].tolist()):
        # No value in the message, so that a study groups these failures as one.
        raise ValueError(
            "error_rate needs labels, but prediction holds fractions that are not among the "
            "data's labels, as averages of labels and probabilities are. Combine classifiers with "
            "combine='vote', turn probabilities into labels, or score them with squared_error."
        )
