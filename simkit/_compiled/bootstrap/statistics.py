"""Moments and quantiles of resamples, and their jackknife values in closed form."""

import math

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.intervals import EPSILON, mean_and_sd, minus
from simkit._compiled.jit import kernel
from simkit._compiled.sfc64 import next_uniform, seeded

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

TABULATED_GAPS = 4


@kernel()
def all_finite(values: Floats) -> bool:
    """Return whether no value is NaN or infinite."""
    finite = True
    for i in range(len(values)):
        finite &= math.isfinite(values[i])
    return finite


@kernel()
def mean_and_constancy(values: Floats) -> tuple[float, bool]:
    """Return the mean, and whether all values are equal."""
    total, equal = 0.0, True
    for value in values:
        total += value
        equal &= value == values[0]
    return (values[0] if equal else total / len(values)), equal


@kernel(fastmath={"reassoc"})
def row_totals(values: Floats, rows: Integers) -> Floats:
    """Return the sum of each line's values."""
    totals = np.empty(len(rows))
    for line in range(len(rows)):
        total = 0.0
        for i in range(rows.shape[1]):
            total += values[np.uint64(rows[line, i])]
        totals[line] = total
    return totals


@kernel(fastmath={"reassoc"})
def row_deviations(values: Floats, rows: Integers, of_squares: bool) -> Floats:
    """Return each line's sum of squared deviations: of its values, or of those squares in turn.

    Measuring from one of the line's own values avoids cancellation, whatever the others are.
    """
    size = rows.shape[1]
    sums = np.empty(len(rows))
    for line in range(len(rows)):
        origin = values[rows[line, 0]]
        total = 0.0
        squares = 0.0
        for i in range(size):
            deviation = minus(values[np.uint64(rows[line, i])], origin)
            total += deviation
            squares += deviation * deviation
        sums[line] = squares - total * total / size
        if of_squares:
            mean = origin + total / size
            variance = sums[line] / size
            squares = 0.0
            for i in range(size):
                squares += (minus(values[np.uint64(rows[line, i])], mean) ** 2 - variance) ** 2
            sums[line] = squares
    return sums


@kernel()
def resampled_quantiles(
    ordered: Floats,
    count: int,
    seed: int,
    stream: int,
    first: int,
    cdf: Floats,
    guide: Integers,
    beyond: Floats,
    above: int,
    fraction: float,
) -> Floats:
    """Draw a quantile of each resample straight from the law of the ranks that it lies between.

    The lower rank, less `first`, has the distribution function `cdf`, which `guide` indexes. The
    upper rank exceeds it by more than g with probability `beyond[., g]`. It is the least of
    `above` values, which gives the rare longer gaps in closed form.
    """
    state = seeded(seed, stream)
    quantiles = np.empty(count)
    for line in range(count):
        uniform, state = next_uniform(state)
        at = np.uint64(guide[np.uint64(int(uniform * len(guide)))])
        while cdf[at] <= uniform:
            at += np.uint64(1)
        rank = first + int(np.int64(at))
        quantiles[line] = low = ordered[np.uint64(rank)]
        if fraction > 0:
            uniform, state = next_uniform(state)
            # Comparisons are added, since a branch on a random number is often mispredicted.
            for gap in range(TABULATED_GAPS):
                rank += uniform < beyond[at, gap]
            if uniform < beyond[at, TABULATED_GAPS - 1]:
                least = 1 - (uniform / beyond[at, TABULATED_GAPS - 1]) ** (1 / above)
                rank = min(rank + int(least * (len(ordered) - rank)), len(ordered) - 1)
            quantiles[line] = low + fraction * (ordered[np.uint64(rank)] - low)
    return quantiles


@kernel()
def quantiles_without_each(values: Floats, ordered: Floats, rank: int, fraction: float) -> Floats:
    """Return the quantile of the rest for each value: those above it move down one rank."""
    quantiles = np.empty(len(values))
    upper = min(rank + 1, len(values) - 2)
    for i, value in enumerate(values):
        low = ordered[rank + 1] if value <= ordered[rank] else ordered[rank]
        high = ordered[upper + 1] if value <= ordered[upper] else ordered[upper]
        quantiles[i] = low + fraction * (high - low)
    return quantiles


@kernel()
def influence_sums(left_out: Floats) -> tuple[float, float]:
    """Return the sums of squares and cubes of the influences that jackknife values estimate."""
    mean, sd = mean_and_sd(left_out)
    if sd <= 4 * EPSILON * abs(mean) and math.isfinite(mean):  # Only rounding tells them apart.
        return 0.0, 0.0
    squares = cubes = 0.0
    for value in left_out:
        influence = (mean - value) * (1 - 1 / len(left_out))
        squares += influence * influence
        cubes += influence * influence * influence
    return squares, cubes
