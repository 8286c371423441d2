"""Predictions from neighbours in order, at several k in one pass.

`nearest` has a row for each query from `first` on, and `out` a row for each k.
"""

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats, tie_breaker

Indices = NDArray[np.intp]


@kernel(_nrt=False)
def running_votes(
    first: int,
    nearest: NDArray[np.int32],
    classes: Indices,
    k: Indices,
    seed: int,
    tallies: Indices,
    leaders: Indices,
    out: Indices,
) -> None:
    """Write the class with most votes among the first k neighbours, for each k and query.

    Classes are ranked by their tally, and then by a random number drawn with their latest vote.
    Those numbers belong to the ranks of the neighbours and not to the classes, so renaming the
    labels renames the predictions and changes nothing else.
    """
    for query in range(len(nearest)):
        rows = nearest[query]
        best = 0
        leader = np.uintp(0)
        for rank in range(len(rows)):
            choice = np.uintp(classes[np.uint32(rows[rank])])
            tallies[choice] += 1
            standing = tallies[choice] << 32 | tie_breaker(seed, first + query, rank) >> 20
            leaders[rank] = leader = choice if standing > best else leader
            best = max(best, standing)
        for level in range(len(k)):
            out[level, first + query] = leaders[np.uintp(k[level] - 1)]
        if len(tallies) <= len(rows):
            for i in range(len(tallies)):
                tallies[i] = 0
        else:
            for row in rows:
                tallies[classes[row]] = 0


@kernel(_nrt=False)
def running_means(
    first: int, nearest: NDArray[np.int32], y: Floats, k: Indices, sums: Floats, out: Floats
) -> None:
    """Write the mean response of the first k neighbours, for each k and query."""
    for query in range(len(nearest)):
        rows = nearest[query]
        total = 0.0
        for rank in range(len(rows)):
            sums[rank] = total = total + y[np.uint32(rows[rank])]
        for level in range(len(k)):
            out[level, first + query] = sums[np.uintp(k[level] - 1)] / k[level]
