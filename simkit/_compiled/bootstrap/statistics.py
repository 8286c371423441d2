"""Moments and quantiles of resamples, and their jackknife values in closed form."""

import math

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.intervals import EPSILON, mean_and_sd, minus
from simkit._compiled.jit import kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


@kernel()
def all_finite(values: Floats) -> bool:
    """Return whether no value is NaN or infinite."""
    finite = True
    for i in range(len(values)):
        finite &= math.isfinite(values[i])
    return finite


@kernel()
def means_and_constancy(values: Floats) -> tuple[Floats, NDArray[np.bool_], bool]:
    """Return each replicate's mean, whether its values are all equal, and whether any's are."""
    means = np.empty((len(values), 1))
    constant = np.empty(len(values), np.bool_)
    any_constant = False
    for replicate in range(len(values)):
        total, equal, first = 0.0, True, values[replicate, 0]
        for i in range(values.shape[1]):
            total += values[replicate, i]
            equal &= values[replicate, i] == first
        means[replicate, 0] = first if equal else total / values.shape[1]
        constant[replicate] = equal
        any_constant |= equal
    return means, constant, any_constant


@kernel(fastmath={"reassoc"})
def row_totals(values: Floats, rows: Integers) -> Floats:
    """Return the sum of each line's values."""
    totals = np.empty(rows.shape[:2])
    for replicate in range(len(rows)):
        sample, lines = values[replicate], rows[replicate]
        for line in range(len(lines)):
            total = 0.0
            for i in range(lines.shape[1]):
                total += sample[np.uint64(lines[line, i])]
            totals[replicate, line] = total
    return totals


@kernel(fastmath={"reassoc"})
def row_deviations(values: Floats, rows: Integers, of_squares: bool | np.bool_) -> Floats:
    """Return each line's sum of squared deviations: of its values, or of those squares in turn.

    Measuring from one of the line's own values avoids cancellation, whatever the others are.
    """
    size = rows.shape[2]
    sums = np.empty(rows.shape[:2])
    for replicate in range(len(rows)):
        sample, lines = values[replicate], rows[replicate]
        for line in range(len(lines)):
            origin = sample[lines[line, 0]]
            total = 0.0
            squares = 0.0
            for i in range(size):
                deviation = minus(sample[np.uint64(lines[line, i])], origin)
                total += deviation
                squares += deviation * deviation
            sums[replicate, line] = squares - total * total / size
            if of_squares:
                mean = origin + total / size
                variance = sums[replicate, line] / size
                squares = 0.0
                for i in range(size):
                    squares += (minus(sample[np.uint64(lines[line, i])], mean) ** 2 - variance) ** 2
                sums[replicate, line] = squares
    return sums


@kernel()
def quantiles_without_each(values: Floats, ordered: Floats, rank: int, fraction: float) -> Floats:
    """Return the quantile of the rest for each value: those above it move down one rank."""
    quantiles = np.empty(values.shape)
    upper = min(rank + 1, values.shape[1] - 2)
    for replicate in range(len(values)):
        in_order = ordered[replicate]
        for i in range(values.shape[1]):
            value = values[replicate, i]
            low = in_order[rank + 1] if value <= in_order[rank] else in_order[rank]
            high = in_order[upper + 1] if value <= in_order[upper] else in_order[upper]
            quantiles[replicate, i] = low + fraction * (high - low)
    return quantiles


@kernel()
def add_influences(left_out: Floats, sums: Floats) -> None:
    """Add to `sums` the squares and cubes of the influences that each line's jackknife gives."""
    for line in range(len(left_out)):
        values = left_out[line]
        mean, sd = mean_and_sd(values)
        if sd <= 4 * EPSILON * abs(mean) and math.isfinite(mean):  # Only rounding parts them.
            continue
        squares = cubes = 0.0
        for value in values:
            influence = (mean - value) * (1 - 1 / len(values))
            squares += influence * influence
            cubes += influence * influence * influence
        sums[line, 0] += squares
        sums[line, 1] += cubes


@kernel()
def influence_skews(sums: Floats, half: float) -> Floats:
    """Return cubes / (6 squares^1.5) for each line of `add_influences`, or 0 where squares is 0.

    `half` is 0.5. As a constant it would be compiled to a square root, which can round otherwise
    than the power that stored results have.
    """
    skews = np.zeros(len(sums))
    for line in range(len(sums)):
        squares, cubes = sums[line, 0], sums[line, 1]
        if squares != 0:
            skews[line] = cubes / squares / (6 * squares**half)
    return skews
