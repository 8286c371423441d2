"""The least-squares plane from a covariance matrix, which may be singular."""

import numpy as np

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats

_FLAT = 1e-11
"""A feature adds no direction if the others explain all but this share of its variance."""


@kernel(_nrt=False)
def plane_at(covariance: Floats, offset: Floats, vectors: Floats) -> float:
    """Return ``slope . offset``, for the shortest slope that solves the normal equations.

    `covariance` has the features and then the response. It is overwritten, as is `offset`.
    """
    features = len(offset)
    variances, pivots = vectors[0], vectors[1]
    factor, basis = vectors[2 : 2 + features], vectors[2 + features : 2 + 2 * features]
    for a in range(features):
        variances[a] = covariance[a, a]
    rank = 0
    while rank < features:  # Cholesky's method, taking the least explained feature first.
        pivot = -1
        share = _FLAT
        for a in range(features):
            if covariance[a, a] > share * variances[a] > 0:
                pivot = a
                share = covariance[a, a] / variances[a]
        if pivot < 0:
            break
        row = factor[rank]
        scale = 1 / np.sqrt(covariance[pivot, pivot])
        for a in range(features + 1):
            row[a] = covariance[pivot, a] * scale
        for a in range(features):
            for b in range(features + 1):
                covariance[a, b] -= row[a] * row[b]
        pivots[rank] = pivot
        variances[pivot] = 0.0
        rank = rank + 1
    if rank < features:
        _project(offset, factor[:rank], basis)
    rise = 0.0
    for step in range(rank):
        row = factor[step]
        pivot = int(pivots[step])
        coordinate = offset[pivot] / row[pivot]
        for a in range(features):
            offset[a] -= coordinate * row[a]
        rise += coordinate * row[features]
    return rise


@kernel(_nrt=False)
def _project(offset: Floats, directions: Floats, basis: Floats) -> None:
    """Keep the part of `offset` that lies in the span of `directions`, by Gram-Schmidt."""
    features, rank = len(offset), len(directions)
    for step in range(rank + 1):
        residual = basis[step]
        for a in range(features):
            residual[a] = directions[step, a] if step < rank else offset[a]
        for earlier in range(step):
            along, length = 0.0, 0.0
            for a in range(features):
                along += residual[a] * basis[earlier, a]
                length += basis[earlier, a] ** 2
            for a in range(features):
                residual[a] -= along / length * basis[earlier, a]
    for a in range(features):
        offset[a] -= basis[rank, a]
