"""Predictions from neighbours in order, at several k in one pass, and seeds for their ties.

Data sets lie along the first axis of `nearest`, of their training responses and of `out`. For each,
`nearest` has a row for each query from `first` on, and `out` a row for each k.
"""

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats, tie_breaker
from simkit._compiled.sfc64 import next_word

Indices = NDArray[np.intp]


@kernel(_nrt=False)
def running_votes(
    first: int,
    nearest: NDArray[np.int32],
    classes: Indices,
    k: Indices,
    seeds: NDArray[np.int64],
    tallies: Indices,
    leaders: Indices,
    out: Indices,
) -> None:
    """Write the class with most votes among the first k neighbours, for each k and query.

    Classes are ranked by their tally, and then by a random number drawn with their latest vote.
    Those numbers belong to the ranks of the neighbours and not to the classes, so renaming the
    labels renames the predictions and changes nothing else.
    """
    for one in range(len(nearest)):
        seed = seeds[one]
        for query in range(nearest.shape[1]):
            rows = nearest[one, query]
            best = 0
            leader = np.uintp(0)
            for rank in range(len(rows)):
                choice = np.uintp(classes[one, np.uint32(rows[rank])])
                tallies[choice] += 1
                drawn = tie_breaker(seed, first + query, rank)
                standing = tallies[choice] << 32 | drawn >> 20
                leaders[rank] = leader = choice if standing > best else leader
                best = max(best, standing)
            for level in range(len(k)):
                out[one, level, first + query] = leaders[np.uintp(k[level] - 1)]
            if len(tallies) <= len(rows):
                for i in range(len(tallies)):
                    tallies[i] = 0
            else:
                for row in rows:
                    tallies[classes[one, row]] = 0


@kernel(_nrt=False)
def running_means(
    first: int, nearest: NDArray[np.int32], y: Floats, k: Indices, sums: Floats, out: Floats
) -> None:
    """Write the mean response of the first k neighbours, for each k and query."""
    for one in range(len(nearest)):
        for query in range(nearest.shape[1]):
            rows = nearest[one, query]
            total = 0.0
            for rank in range(len(rows)):
                sums[rank] = total = total + y[one, np.uint32(rows[rank])]
            for level in range(len(k)):
                out[one, level, first + query] = sums[np.uintp(k[level] - 1)] / k[level]


@kernel(_nrt=False)
def draw_seeds(states: NDArray[np.uint64], seeds: NDArray[np.int64]) -> None:
    """Fill each column of `seeds` with the 53 bits of each ``random()`` from one SFC64 state."""
    for one in range(len(states)):
        state = states[one, 0], states[one, 1], states[one, 2], states[one, 3]
        for draw in range(len(seeds)):
            word, state = next_word(state)
            seeds[draw, one] = word >> np.uint64(11)
