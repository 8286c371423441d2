"""The distances between points that a neighbour search can use."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simkit._compiled.neighbours.exact_order import L1, L2, LINF
from simkit._spec.reading.frames import (
    column_names,
    is_labelled,
    is_numbered_from_zero,
    match_labels,
)
from simkit.estimators._checks import Floats, finite, one_of

PLAIN_NORMS = {"l1": L1, "l2": L2, "linf": LINF}
_NORMS = PLAIN_NORMS | {"scaled": L2, "mahalanobis": L2}
_ROUNDING = 1e-13
"""Eigenvalues of a matrix with unit diagonal count as zero below this share of the largest."""


def by_feature(distance: Any, X: Any) -> Any:
    """Put weights that are labelled by feature in the order of the columns of `X`."""
    if isinstance(distance, str) or not is_labelled(distance):
        return distance
    names = column_names(X)
    # Weights that are only numbered from 0 were made from an array, and go by position.
    if names is None or all(map(is_numbered_from_zero, distance.axes)):
        return distance
    return match_labels(distance, [names, names], "distance", "data.X")


def norm_and_factor(distance: str | ArrayLike, X: Floats) -> tuple[int, Floats | None]:
    """Write a distance as ``norm(factor (x - z))``. A factor of one row stands for a diagonal."""
    if not isinstance(distance, str) and np.ndim(distance) > 0:
        return L2, _given_factor(finite(distance, "distance"), X.shape[1])
    one_of(distance, _NORMS, "distance")
    if distance not in ("scaled", "mahalanobis"):
        return _NORMS[str(distance)], None
    centred = X - X[0]  # Makes a constant feature exactly zero.
    centred -= centred.mean(axis=0)
    degrees = max(len(X) - 1, 1)
    if distance == "scaled":
        return L2, _reciprocal(np.sqrt(np.square(centred).sum(axis=0) / degrees))[None]
    sizes, values, vectors = _spectrum(centred.T @ centred / degrees)
    return L2, _reciprocal(np.sqrt(values.clip(0)))[:, None] * vectors.T * _reciprocal(sizes)


def _given_factor(weights: Floats, features: int) -> Floats:
    if weights.shape == (features,):
        if weights.min() < 0:
            raise ValueError(f"distance must have no negative weight, but has {weights.min():g}.")
        return np.sqrt(weights)[None]
    if weights.shape != (features, features):
        raise ValueError(
            f"distance must be a name, weights of shape ({features},) or a matrix of shape "
            f"({features}, {features}), not an array of shape {weights.shape}."
        )
    sizes, values, vectors = _spectrum(weights)
    asymmetry = abs(weights - weights.T) > 1e-6 * np.outer(sizes, sizes)
    if asymmetry.any() or values.min() < 0 or weights[sizes == 0].any():
        raise ValueError(
            f"distance must be a symmetric, positive semi-definite matrix, not\n{weights}"
        )
    return np.sqrt(values)[:, None] * vectors.T * sizes


def _spectrum(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Decompose at unit diagonal, so that the features' units do not decide the rank."""
    sizes = np.sqrt(abs(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix * _reciprocal(sizes) * _reciprocal(sizes)[:, None])
    values[abs(values) < _ROUNDING * values[-1]] = 0.0
    return sizes, values, vectors


def _reciprocal(values: Floats) -> Floats:
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)
