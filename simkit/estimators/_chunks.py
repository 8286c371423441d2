"""What the learners share in computing a chunk of replicates at once, through `_spec.chunked`.

Each learner's `prepare` makes the ordinary checks on the example, which settles the arguments and
the shapes. What is left to check for each replicate is that its values are finite.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Floats, label_codes

Flags = NDArray[np.bool_]
States = NDArray[np.uint64]
Chunk = tuple[dict[str, NDArray[Any]], Flags]
"""A learner's outputs with replicates first, and which replicates they are right for."""


def as_floats(stacked: NDArray[Any]) -> Floats:
    """Return stacked values as the compiled loops take them."""
    return np.require(stacked, np.float64, ["C", "W"])


def stacked_inputs(data: TrainTest) -> tuple[Floats, Floats]:
    """Return a chunk's training and test inputs, as a matrix for each replicate."""
    return np.atleast_3d(as_floats(data.X)), np.atleast_3d(as_floats(data.X_test))


def are_finite(*stacked: Floats) -> Flags:
    """Return which replicates have only finite values."""
    flags = [np.isfinite(values).reshape(len(values), -1).all(axis=1) for values in stacked]
    return np.asarray(np.logical_and.reduce(flags))


def zeroed(stacked: Floats, is_kept: Flags) -> Floats:
    """Return values with zeros for some replicates, which then cause no warning."""
    if is_kept.all():
        return stacked
    values = stacked.copy()
    values[~is_kept] = 0.0
    return values


def stacked_classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the labels of a whole chunk in order, and each training row's index into them."""
    if y.dtype.kind not in "biu" and np.signbit(y[y == 0]).any():
        raise ValueError("0.0 and -0.0 are one label, which each replicate spells in its own way.")
    labels, codes = label_codes(y.ravel())
    return labels, codes.reshape(y.shape)
