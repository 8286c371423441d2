"""A node's value, and how much each cut of it along one feature gains.

``rows[start:stop]`` are the node's rows in the order of the feature, and `column` holds the
feature by row. Both criteria write ``gains[i]`` for the cut after position ``i``, -1 where no cut
is allowed, and return the largest. They work downward and stop at the node's lowest value, so the
zeros of a sparse feature cost nothing, and their gains are left unwritten. Positions are unsigned,
which spares every index the test for a negative value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Array = NDArray[Any]
ONE = np.uint64(1)

TIED = 1 - 1e-11
"""Gains within this ratio are equal: two features may add one partition in different orders."""
NEGLIGIBLE = 1e-24
"""What rounding can make of no gain at all."""

CORNERS = np.exp(2j * np.pi * np.arange(3) / 3) * np.sqrt(2 / 3)
"""Three points as far apart as class indicators are. Their sum of squares is thus Gini's index,
and is much quicker to scan."""


@kernel(inline="always")
def any_best(scores: Array, start: Any, stop: Any, best: float, uniform: float) -> Any:
    """Return one of the positions that tie for `best`, each for an equal range of `uniform`."""
    # Both loops add their comparisons, which lets them run without branches.
    least = best * TIED - NEGLIGIBLE
    ties = 0
    for i in range(start, stop):
        ties += scores[i] >= least
    skipped = int(uniform * ties)
    seen = 0
    position = np.int64(start)
    for i in range(start, stop):
        seen += scores[i] >= least
        position += seen <= skipped
    return position


@kernel(inline="always")
def centre(
    rows: Array, start: Any, stop: Any, y: Array, weights: Array, residuals: Array
) -> tuple[float, float, float]:
    """Return a node's weight, mean and spread, and write its weighted residuals in spreads.

    Working from one of the node's own values keeps every digit, whatever the scale of `y`.
    """
    origin = y[rows[start]]
    total = 0.0
    shift = 0.0
    spread = 0.0
    for i in range(start, stop):
        row = rows[i]
        total += weights[row]
        shift += weights[row] * (y[row] - origin)
        spread = max(spread, abs(y[row] - origin))
    shift /= total
    for i in range(start, stop):
        row = rows[i]
        residuals[row] = weights[row] * (y[row] - origin - shift) / spread
    return total, origin + shift, spread


@kernel(inline="always")
def count_classes(
    rows: Array, start: Any, stop: Any, codes: Array, weights: Array, in_node: Array, uniform: float
) -> tuple[float, float, float]:
    """Return a node's weight, its commonest class and 0 if it is pure, else 1."""
    for code in range(len(in_node)):
        in_node[code] = 0.0
    total, most = 0.0, 0.0
    for i in range(start, stop):
        row = rows[i]
        total += weights[row]
        in_node[codes[row]] += weights[row]
        most = max(most, in_node[codes[row]])
    return total, float(any_best(in_node, 0, len(in_node), most, uniform)), np.float64(most < total)


@kernel(inline="always")
def centre_corners(
    rows: Array,
    start: Any,
    stop: Any,
    codes: Array,
    weights: Array,
    in_node: Array,
    total: float,
    residuals: Array,
) -> None:
    """Write a node's weighted residuals, with its classes at `CORNERS`."""
    mean = 0j
    for code in range(len(in_node)):
        mean += in_node[code] / total * CORNERS[code]
    for i in range(start, stop):
        row = rows[i]
        residuals[row] = weights[row] * (CORNERS[codes[row]] - mean)


@kernel(inline="always")
def squared_error_gains(
    rows: Array,
    start: Any,
    stop: Any,
    column: Array,
    weights: Array,
    residuals: Array,
    total: float,
    min_leaf: float,
    gains: Array,
) -> float:
    """Give the fall in the sum of squares, over `total`, from weighted residuals that sum to 0.

    Complex residuals are points of a plane.
    """
    right = 0.0
    residual = 0.0
    best = -1.0
    i = stop - ONE
    lowest = column[rows[start]]
    value = column[rows[stop - ONE]]
    while value > lowest:
        row = rows[i]
        above = value
        i -= ONE
        value = column[rows[i]]
        right += weights[row]
        residual += residuals[row]
        left = total - right
        allowed = (value < above) & (min(left, right) >= min_leaf)
        gain = (residual.real**2 + residual.imag**2) / (left * right)
        gains[i] = gain = gain if allowed else -1.0
        best = max(best, gain)
    return best


@kernel(inline="always")
def gini_gains(
    rows: Array,
    start: Any,
    stop: Any,
    column: Array,
    weights: Array,
    codes: Array,
    in_node: Array,
    on_right: Array,
    total: float,
    min_leaf: float,
    gains: Array,
) -> float:
    """Give the same for the indicators of the classes, whose sum of squares is Gini's index.

    With class weights T in the node and R on the right, the squared residual is
    ``|R - T right / total|^2``. Expanded, it changes in constant time as a row moves right.
    """
    node_square = 0.0
    for code in range(len(in_node)):
        on_right[code] = 0.0
        node_square += in_node[code] * in_node[code]
    right = 0.0
    right_square = 0.0
    product = 0.0
    best = -1.0
    i = stop - ONE
    lowest = column[rows[start]]
    value = column[rows[stop - ONE]]
    while value > lowest:
        row = rows[i]
        above = value
        i -= ONE
        value = column[rows[i]]
        weight = weights[row]
        code = codes[row]
        right += weight
        right_square += weight * (2 * on_right[code] + weight)
        product += weight * in_node[code]
        on_right[code] += weight
        left = total - right
        allowed = (value < above) & (min(left, right) >= min_leaf)
        square = total * (total * right_square - 2 * right * product) + right * right * node_square
        gain = abs(square) / (total * total * left * right)
        gains[i] = gain = gain if allowed else -1.0
        best = max(best, gain)
    return best
