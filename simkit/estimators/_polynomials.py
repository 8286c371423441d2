"""Least-squares polynomials, for one data set or for many that are stacked on a leading axis.

numpy applies a matrix routine to each of a stack in turn, so both give the same digits.
"""

import itertools

import numpy as np

from simkit.estimators._checks import Floats

_WELL_CONDITIONED = 1e-5
"""The normal equations keep about 11 digits while their eigenvalues lie within this ratio."""


def fitted_polynomials(
    X: Floats, targets: Floats, X_test: Floats, degree: int, intercept: bool
) -> Floats:
    """Fit each row of `targets`, and return a row of predictions for each."""
    *sets, rows, features = X.shape
    # One row a feature, so that numpy's inner loops run along the long axis.
    terms = np.empty((*sets, features, rows + X_test.shape[-2]))
    training, testing = terms[..., :rows], terms[..., rows:]
    training[...], testing[...] = X.mT, X_test.mT
    if degree != 1:
        terms = _monomials(terms, rows, degree, intercept)
        training, testing = terms[..., :rows], terms[..., rows:]
    level = 0.0
    if intercept:
        terms -= terms[..., :1].copy()  # Exact for a constant feature, and for a large offset.
        terms -= np.add.reduce(training, axis=-1, keepdims=True) / rows
        level = np.add.reduce(targets, axis=-1, keepdims=True) / rows
    freedom = rows - 1 if intercept else rows
    return _predictions(training, targets - level, testing, freedom) + level


def _monomials(features: Floats, rows: int, degree: int, intercept: bool) -> Floats:
    """Multiply features that are scaled to [-1, 1]: the same polynomials, better conditioned."""
    *sets, count, points = features.shape
    training = features[..., :rows]
    low, high = np.minimum.reduce(training, axis=-1), np.maximum.reduce(training, axis=-1)
    scaled = features - ((low + high) / 2)[..., None]
    scaled /= np.where(high > low, (high - low) / 2, np.inf)[..., None]
    linear = scaled
    if not intercept:  # One factor of each term stays uncentred, to vanish at the origin.
        size = np.maximum(high, -low)
        linear = features / np.where(size > 0, size, np.inf)[..., None]
    linear, scaled = linear.swapaxes(0, -2), scaled.swapaxes(0, -2)  # Features come first.
    powers = [
        power
        for order in range(1, degree + 1)
        for power in itertools.combinations_with_replacement(range(count), order)
    ]
    terms = np.empty((*sets, len(powers), points))
    by_power = dict(zip(powers, terms.swapaxes(0, -2), strict=True))
    for power, term in by_power.items():
        if len(power) == 1:
            term[:] = linear[power[0]]
        else:
            np.multiply(by_power[power[:-1]], scaled[power[-1]], out=term)
    return terms


def _predictions(terms: Floats, targets: Floats, testing: Floats, freedom: int) -> Floats:
    """Solve for `terms`, whose rank is at most `freedom`, by the quickest method that is safe."""
    sizes = np.sqrt(np.einsum("...ij,...ij->...i", terms, terms))
    if np.count_nonzero(sizes) < sizes.size:
        sizes[sizes == 0] = 1.0
    if not 0 < terms.shape[-2] <= freedom:
        return _by_shortest(terms, targets, testing, sizes, freedom)
    by_row, transposed = sizes[..., None], terms.mT
    values, vectors = np.linalg.eigh(terms @ transposed / by_row.mT / by_row)
    by_rank = values.T
    is_safe = by_rank[0] > _WELL_CONDITIONED * by_rank[-1]
    unsafe = []
    if terms.ndim > 2:
        unsafe = np.flatnonzero(~is_safe).tolist()
        values[unsafe] = 1.0  # Those fits are replaced, and must not warn of a division by 0.
    elif not is_safe:
        return _by_shortest(terms, targets, testing, sizes, freedom)
    vectors /= by_row
    coefficients = (targets @ transposed @ vectors / values[..., None, :]) @ vectors.mT
    predictions: Floats = coefficients @ testing
    for one in unsafe:
        predictions[one] = _by_shortest(terms[one], targets[one], testing[one], sizes[one], freedom)
    return predictions


def _by_shortest(
    terms: Floats, targets: Floats, testing: Floats, sizes: Floats, freedom: int
) -> Floats:
    """Predict from the shortest coefficients that fit."""
    if terms.ndim > 2:
        stacked = zip(terms, targets, testing, sizes, strict=True)
        return np.array([_by_shortest(*one, freedom) for one in stacked])
    solution, _, rank, _ = np.linalg.lstsq(terms.T, targets.T)
    if rank < min(len(terms), freedom):  # A feature in tiny units may have passed for rounding.
        rescaled, _, true_rank, _ = np.linalg.lstsq(terms.T / sizes, targets.T)
        if true_rank > rank:
            solution = rescaled / sizes[:, None]
    return np.asarray(solution.T, np.float64) @ testing
