"""Standard errors and confidence limits from bootstrap draws."""

import math

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

PERCENTILE, BASIC, NORMAL, BCA, STUDENTIZED = range(5)
BINS = 256
EPSILON = 2.0**-52


@kernel(fastmath={"reassoc"})
def mean_and_sd(values: Floats) -> tuple[float, float]:
    """Return the mean and the standard deviation, which is exactly 0 for equal values."""
    total = squares = 0.0
    for i in range(len(values)):
        total += minus(values[i], values[0])
    mean = values[0] + total / len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    return mean, math.sqrt(squares / (len(values) - 1))


@kernel()
def line_sds(values: Floats) -> Floats:
    """Return the standard deviation of each line."""
    sds = np.empty(len(values))
    for line in range(len(values)):
        sds[line] = mean_and_sd(values[line])[1]
    return sds


@kernel(fastmath=False)
def minus(value: float, origin: float) -> float:
    """Subtract strictly, so that a reordered sum cannot take the origin out of its terms."""
    return value - origin


@kernel()
def _sort_into_bins(
    values: Floats,
    centre: float,
    spread: float,
    bins: NDArray[np.uint8],
    ordered: Floats,
    starts: Integers,
) -> None:
    """Write values to `ordered` in bins over centre +- 4 spreads, and where each bin `starts`.

    An order statistic then needs one small bin, which is several times faster than a sort.
    """
    scale = BINS / (8 * spread)
    for i in range(len(values)):
        place = (values[i] - centre) * scale + BINS / 2
        place = place if place > 0 else 0.0
        bins[i] = np.int32(place if place < BINS - 1 else BINS - 1.0)
    for i in range(BINS + 1):
        starts[i] = 0
    for i in range(len(values)):
        starts[bins[i]] += 1
    for i in range(BINS):
        starts[i + 1] += starts[i]
    for i in range(len(values)):
        at = starts[bins[i]] - 1
        starts[bins[i]] = at
        ordered[np.uint64(at)] = values[i]


@kernel()
def _order_statistic(ordered: Floats, starts: Integers, rank: int) -> float:
    """Find the value of a rank, counted from 0, by Hoare's selection within its bin."""
    bin_index = 0
    step = BINS // 2
    while step:
        bin_index += step if starts[bin_index + step] <= rank else 0
        step //= 2
    first = starts[bin_index]
    last = starts[bin_index + 1] - 1
    # Quantiles of resamples have few distinct values, so a large bin is often one long tie.
    tied = ordered[rank] != 0  # Zeros can differ in their sign.
    for at in range(first, last + 1):
        tied &= ordered[np.uint64(at)] == ordered[rank]
    while first < last and not tied:
        pivot = ordered[rank]
        i = first
        j = last
        while i <= j:
            while ordered[i] < pivot:
                i += 1
            while pivot < ordered[j]:
                j -= 1
            if i <= j:
                ordered[i], ordered[j] = ordered[j], ordered[i]
                i, j = i + 1, j - 1
        if j < rank:
            first = i
        if rank < i:
            last = j
    return float(ordered[rank])


@kernel()
def _quantile(ordered: Floats, starts: Integers, probability: float) -> float:
    """Return order statistic (B + 1) p, interpolated, and held within the least and greatest."""
    if math.isnan(probability):
        return math.nan
    position = min(max((len(ordered) + 1) * probability, 1.0), float(len(ordered)))
    rank = int(position * (1 + 1e-12))  # (1 - 0.95) / 2 is not quite 0.025.
    below = _order_statistic(ordered, starts, rank - 1)
    if position - rank <= 1e-12 * position or below == -math.inf:
        return below
    above = _order_statistic(ordered, starts, rank)
    return above if above == math.inf else below + (position - rank) * (above - below)


@kernel()
def _normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


@kernel()
def _median_bias(draws: Floats, estimate: float, se: float) -> float:
    """Return BCa's z0. Draws that tie with the estimate, up to rounding, count as half below."""
    tolerance = 8 * EPSILON * abs(estimate) + (1e-10 * se if math.isfinite(se) else 0.0)
    halves = 0
    for i in range(len(draws)):
        halves += int(draws[i] < estimate - tolerance) + int(draws[i] <= estimate + tolerance)
    share = min(max(halves, 1), 2 * len(draws) - 1) / (2 * len(draws))
    z, step = 0.0, 1.0
    while abs(step) > 1e-8:  # From 0, Newton's method approaches the root from one side.
        step = (share - _normal_cdf(z)) * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        z += step
    return z


@kernel()
def _bca_probability(z: float, z0: float, acceleration: float) -> float:
    shrink = 1 - acceleration * (z0 + z)
    if shrink <= 0:  # Past the formula's pole, where it would jump to the other tail.
        return 1.0 if z0 + z > 0 else 0.0
    return _normal_cdf(z0 + (z0 + z) / shrink)


@kernel()
def limits(
    draws: Floats, estimates: Floats, accelerations: Floats, kinds: Integers, tails: Floats
) -> tuple[Floats, Floats]:
    """Return the standard errors of draws, and their limits by side, kind and level.

    All but the last two arguments, and the results, begin with the replicate and the component.
    `tails[level]` holds a tail's probability and its normal quantile. Studentized limits are left
    to the caller.
    """
    replicates, components, count = draws.shape
    errors = np.empty((replicates, components))
    ends = np.empty((replicates, components, 2, len(kinds), len(tails)))
    bins = np.empty(count, np.uint8)
    ordered = np.empty(count)
    starts = np.empty(BINS + 1, np.intp)
    for index in range(replicates * components):
        line = divmod(index, components)
        values, estimate, out = draws[line], estimates[line], ends[line]
        mean, se = mean_and_sd(values)
        errors[line] = se
        usable = 0 < se < math.inf
        centre, spread = (mean, se) if usable else (estimate, 1.0)
        _sort_into_bins(values, centre, spread, bins, ordered, starts)
        missing = False
        if not usable:
            for value in values:
                missing |= math.isnan(value)
        for i, kind in enumerate(kinds):
            z0 = _median_bias(values, estimate, se) if kind == BCA else 0.0
            for j in range(len(tails)):
                for side in range(2):
                    z = -tails[j, 1] if side else tails[j, 1]
                    # The basic interval reflects the draws, so a limit comes from the other tail.
                    upper_tail = side == 0 if kind == BASIC else side == 1
                    probability = 1 - tails[j, 0] if upper_tail else tails[j, 0]
                    if kind == BCA:
                        probability = _bca_probability(z, z0, accelerations[line])
                    if missing or kind == STUDENTIZED:
                        limit = math.nan
                    elif kind == NORMAL:
                        limit = estimate + z * se
                    else:
                        limit = _quantile(ordered, starts, probability)
                    out[side, i, j] = 2 * estimate - limit if kind == BASIC else limit
    return errors, ends
