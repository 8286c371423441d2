"""Kernel-weighted means and local linear fits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.local_plane import plane_at
from simkit._compiled.neighbours.exact_order import Floats

BOX, EPANECHNIKOV, GAUSSIAN = range(3)

_NEGLIGIBLE = -460.0
"""Log weights below this are zero: products with them could be subnormal, and very slow."""
_TAYLOR = tuple((1 / math.factorial(j), 1 / math.factorial(j + 1)) for j in range(10, -1, -2))
"""The series of exp in pairs of terms, which halves the chain of dependent operations."""
_ROUNDER = 1.5 * 2.0**52
"""Adding this rounds a number to an integer, and leaves that in the lowest bits."""
_STRIP = 512
"""Training points whose products are summed while they are in the cache."""


class Scratch(NamedTuple):
    """Working memory, shared by the test points of one call."""

    squares: Floats
    weights: Floats
    gaps: Floats
    weighted: Floats
    moments: Floats
    vectors: Floats


def empty_scratch(rows: int, features: int) -> Scratch:
    """Allocate for so many training rows, and features that get a slope."""
    size = features + 1
    # A vectorised sum goes one by one, and rounds otherwise, if what it writes lies just after what
    # it reads. The unused first strip keeps the others that far from any other array.
    strips = np.empty((size + 2, _STRIP))
    return Scratch(
        squares=np.empty(rows),
        weights=np.empty(rows),
        gaps=strips[1:-1],
        weighted=strips[-1],
        moments=np.empty((size + 1, size)),
        vectors=np.empty((2 * size + 3, size)),
    )


@kernel(_nrt=False, fastmath={"contract"})
def _exp(x: float) -> float:
    """Return 2^j e^r with |r| <= ln(2) / 2. Unlike the C library's exp, this vectorises."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    remainder = x - (rounded - _ROUNDER) * math.log(2)
    series = 0.0
    for even, odd in _TAYLOR:
        series = series * (remainder * remainder) + (even + odd * remainder)
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > _NEGLIGIBLE else 0.0


@kernel(_nrt=False)
def _weigh(squares: Floats, least: float, bandwidth: float, shape: int, weights: Floats) -> None:
    """Write the kernel's weights. Gaussian ones are relative to the greatest, so never all 0."""
    edge = bandwidth * bandwidth
    if shape == BOX:
        for i in range(len(squares)):
            weights[i] = 1.0 if squares[i] <= edge else 0.0
    elif shape == EPANECHNIKOV:
        for i in range(len(squares)):
            weights[i] = max(edge - squares[i], 0.0) * (1 / edge)
    else:
        for i in range(len(squares)):
            weights[i] = _exp((least - squares[i]) * (0.5 / edge))


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel(_nrt=False, fastmath={"reassoc"})
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@kernel(_nrt=False, fastmath={"reassoc"})
def _centre(column: Floats, origin: float, weights: Floats, gap: Floats, weighted: Floats) -> float:
    """Write `column` less `origin`, plain and weighted, and return the weighted sum."""
    total = 0.0
    for i in range(len(weights)):
        gap[i] = difference = column[i] - origin
        weighted[i] = product = difference * weights[i]
        total += product
    return total


@kernel(_nrt=False)
def _fit(
    columns: Floats, start: int, weights: Floats, anchor: int, point: Floats, scratch: Scratch
) -> float:
    """Fit to the points from `start` on, with a slope for each feature that `scratch` allows.

    Moments are taken about `anchor`, the point of greatest weight. That keeps their digits wherever
    the data lie, and makes the variance of identical values exactly 0.
    """
    mass = _sum(weights)
    moments = scratch.moments
    gaps = scratch.gaps
    if mass == 0:
        return np.nan
    slopes = len(gaps) - 1
    if slopes == 0:
        return _dot(weights, columns[-1, start:]) / mass
    for a in range(slopes + 2):
        for b in range(slopes + 1):
            moments[a, b] = 0.0
    for first in range(0, len(weights), _STRIP):
        strip = weights[first : first + _STRIP]
        weighted = scratch.weighted[: len(strip)]
        for a in range(slopes + 1):
            column, origin = columns[a, start + first :], columns[a, anchor]
            moments[-1, a] += _centre(column, origin, strip, gaps[a], weighted)
            for b in range(min(a + 1, slopes)):
                moments[a, b] += _dot(weighted, gaps[b])
    means = moments[-1]
    offset = scratch.vectors[-1]
    for a in range(slopes + 1):
        means[a] /= mass
        for b in range(min(a + 1, slopes)):
            moments[a, b] = moments[b, a] = moments[a, b] / mass - means[a] * means[b]
    for a in range(slopes):
        offset[a] = point[a] - columns[a, anchor] - means[a]
    rise = plane_at(moments, offset[:slopes], scratch.vectors)
    return columns[-1, anchor] + (means[-1] + rise)  # type: ignore[no-any-return]


@kernel(_nrt=False)
def _measure(columns: Floats, start: int, stop: int, point: Floats, out: Floats) -> int:
    """Write the squared distances of the points from `start` to `stop`, and return the nearest."""
    squares = out[start:stop]
    for feature in range(len(point)):
        column = columns[feature, start:]
        coordinate = point[feature]
        for i in range(len(squares)):
            squares[i] = (squares[i] if feature else 0.0) + (column[i] - coordinate) ** 2
    # Squares order as their bits do, and a minimum of integers vectorises.
    bits = squares.view(np.int64)
    least = bits[0]
    for i in range(len(bits)):
        least = min(least, bits[i])
    for i in range(len(bits)):
        if bits[i] == least:
            break
    return start + i


@kernel(_nrt=False)
def smooth(
    columns: Floats,
    points: Floats,
    bandwidths: Floats,
    shape: int,
    windows: NDArray[np.intp],
    scratch: Scratch,
    out: Floats,
) -> None:
    """Write the fit at each bandwidth and point, or NaN where no training point has weight.

    `columns` holds the features and then the response. For a point and a bandwidth, `windows` has a
    range of training points that includes all with any weight.
    """
    widest = np.argmax(bandwidths)
    for query in range(len(points)):
        point = points[query]
        start = windows[0, widest, query]
        stop = windows[1, widest, query]
        anchor = _measure(columns, start, stop, point, scratch.squares) if start < stop else 0
        for level in range(len(bandwidths)):
            start, stop = windows[0, level, query], windows[1, level, query]
            squares = scratch.squares[start:stop]
            weights = scratch.weights[start:stop]
            _weigh(squares, scratch.squares[anchor], bandwidths[level], shape, weights)
            out[level, query] = _fit(columns, start, weights, anchor, point, scratch)
