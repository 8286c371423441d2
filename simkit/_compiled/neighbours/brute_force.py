"""Nearest neighbours from a table of every approximate distance."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats, Space
from simkit._compiled.neighbours.lanes import LANES, lanes_at_most, lowest_bit
from simkit._compiled.neighbours.shortlist import (
    PADDING,
    Integers,
    Shortlist,
    finish,
    limit_for,
    measure,
)

_STRIP_POINTS = 264


@register_jitable  # type: ignore[untyped-decorator]
def empty_strip(rows: int, features: int) -> Floats:
    """Allocate the strip that `fill_table` works in."""
    return np.empty((features + 1, min(rows, _STRIP_POINTS)))


@register_jitable  # type: ignore[untyped-decorator]
def empty_table(queries: int, rows: int) -> Integers:
    """Allocate a row of keys for each query, padded to a whole number of lanes."""
    table = np.empty((queries, (rows + LANES - 1) // LANES * LANES), np.int32)
    table[:, rows:] = PADDING
    return table


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def centre_with_norms(points: Floats, centre: Floats, out: NDArray[np.float32]) -> None:
    """Write each point less `centre`, followed by its squared length and a 1."""
    features = len(centre)
    for row in range(len(points)):
        total = 0.0
        for feature in range(features):
            out[row, feature] = gap = points[row, feature] - centre[feature]
            total += gap * gap
        out[row, features], out[row, features + 1] = total, 1.0


@kernel(_nrt=False)
def fill_table(points: Floats, queries: Floats, norm: int, strip: Floats, table: Integers) -> None:
    """Write the key of every point for each query, a `strip` of points at a time.

    The strip stays in the cache. It has a row for each feature, and one more for the totals.
    """
    for start in range(0, len(points), strip.shape[1]):
        part = points[start : start + strip.shape[1]]
        for i in range(len(part)):
            for feature in range(part.shape[1]):
                strip[feature, i] = part[i, feature]
        totals = strip[-1, : len(part)]
        for query in range(len(queries)):
            measure(strip, 0, queries[query], norm, totals, table[query, start:])


@kernel(_nrt=False)
def search_table(
    space: Space,
    first: int,
    table: Integers,
    growth: float,
    margins: Floats,
    shortlist: Shortlist,
    out: Integers,
) -> None:
    """Find the neighbours of the queries from `first` on, given their keys in padded rows.

    Each row of keys is split into groups. The k-th least of the groups' minima is at least the k-th
    least key, and with several times k groups it is little more. So one vector pass gives a tight
    limit.
    """
    k = out.shape[1]
    width = table.shape[1]
    groups = min(len(space.X), (4 * k + LANES - 1) // LANES * LANES)
    minima = shortlist.keys
    for offset in range(len(table)):
        query = first + offset
        keys = table[offset]
        for i in range(groups):
            minima[i] = keys[i]
        for start in range(groups, width, groups):
            stretch = keys[start : start + groups]
            for i in range(len(stretch)):
                minima[i] = min(minima[i], stretch[i])
        slack = growth, margins[query]
        limit = limit_for(minima, groups, k, slack)
        count = int(np.intp(0))  # Given a literal 0, numba would compile `finish` twice.
        for start in range(0, width, LANES):
            wanted = lanes_at_most(keys, start, limit)
            while wanted:
                row, place = np.uintp(start + lowest_bit(wanted)), np.uintp(count)
                shortlist.keys[place] = keys[row]
                shortlist.rows[place] = row
                wanted, count = wanted & (wanted - 1), count + 1
        finish(space, query, shortlist, count, slack, out[query])
