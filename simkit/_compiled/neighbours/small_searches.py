"""The neighbours in each of many small data sets, in one call."""

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.brute_force import (
    empty_strip,
    empty_table,
    fill_table,
    search_table,
)
from simkit._compiled.neighbours.exact_order import Floats, Space, fill_distances, largest_magnitude
from simkit._compiled.neighbours.shortlist import (
    GREATEST_UNSCALED,
    LEAST_UNSCALED,
    PLAIN_SLACK,
    Integers,
    empty_shortlist,
)


@kernel()
def search_each(
    X: Floats,
    queries: Floats,
    norm: int,
    seeds: NDArray[np.int64],
    nearest: Integers,
    distances: Floats,
    is_searched: NDArray[np.bool_],
) -> None:
    """Fill `nearest`, and `distances` unless it is empty. Data sets lie along every first axis.

    A data set is left as it is if its coordinates are not finite, or would have to be scaled.
    """
    sets, rows, features = X.shape
    _, count, k = nearest.shape
    strip, table = empty_strip(rows, features), empty_table(count, rows)
    shortlist = empty_shortlist(rows, k)
    growth, margin = PLAIN_SLACK
    factor, margins = np.empty((1, features)), np.empty(count)
    for feature in range(features):
        factor[0, feature] = 1.0
    for query in range(count):
        margins[query] = margin
    for one in range(sets):
        of_rows, of_queries = largest_magnitude(X[one]), largest_magnitude(queries[one])
        is_bounded = of_rows < GREATEST_UNSCALED and of_queries < GREATEST_UNSCALED
        is_searched[one] = is_bounded and max(of_rows, of_queries) >= LEAST_UNSCALED
        if not is_searched[one]:
            continue
        space = Space(X[one], queries[one], factor, norm, seeds[one], np.int64(0))  # type: ignore[arg-type]
        fill_table(X[one], queries[one], norm, strip, table)
        search_table(space, np.int64(0), table, growth, margins, shortlist, nearest[one])  # type: ignore[arg-type]
        if len(distances):
            fill_distances(space, nearest[one], distances[one])
