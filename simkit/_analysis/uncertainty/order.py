"""Limits for statistics that half-samples misjudge: quantiles, and whatever else moves in jumps.

The statistic is a black box that takes the positions of some replicates, so a quantile is known by
what it does. On one replicate it gives that replicate's term, and on a mixture of two replicates
it jumps from one term to the other at a share that tells its level.

Limits have the shape (2, len(SCORES), ...): the lower and the upper one at each normal score.
"""

import bisect
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.traits import Trait, marked

OnReplicates = Callable[[Array], Array]
"""Computes a statistic on the replicates at some positions."""

SCORES = np.arange(1, 41) / 5
"""Each limit misses as often as a normal value exceeds its score."""
_FEW_BEYOND = 30
"""With fewer replicates than this beyond a quantile, its error is far from normal."""
_MOST_JUMPS = 12
"""A statistic that changes fewer times than this over the sorted half-samples moves in jumps."""
_SHUFFLES, _PARTS = 4, 10


class Level(NamedTuple):
    """The level of a quantile, with the least and the most that it may be."""

    least: float
    value: float
    most: float


class Limited(NamedTuple):
    """The limits of a statistic, and the traits that say what kind they are."""

    limits: Array
    traits: Array


def no_limits(shape: tuple[int, ...]) -> Array:
    """Return the limits of a statistic that has none."""
    return np.full((2, len(SCORES), *shape), np.nan)


def score_index(alpha: float) -> int:
    """Return the position in `SCORES` of limits whose level is at least ``1 - alpha``."""
    return min(int(np.searchsorted(SCORES, -special.ndtri(alpha / 2))), len(SCORES) - 1)


def jumps(halves: Array) -> Array:
    """Return where a statistic takes only a few values over the half-samples."""
    changes = (np.diff(np.sort(halves, axis=0), axis=0) > 0).sum(axis=0)
    return np.asarray((changes < _MOST_JUMPS) & np.isfinite(halves).all(axis=0))


def quantile_level(
    on_replicates: OnReplicates, count: int, positions: Array, terms: Array
) -> Level | None:
    """Return the level of the quantile that a statistic is, or None if it is not one.

    `terms` are its values on each one of the replicates at `positions`. Of a statistic that is an
    array, the element whose terms have the widest range is tried.
    """
    terms = terms.reshape(len(positions), -1)
    finite = np.isfinite(terms)
    lows, highs = np.where(finite, terms, np.inf), np.where(finite, terms, -np.inf)
    ranges = highs.max(axis=0) - lows.min(axis=0)
    element = ranges.argmax()
    if not ranges[element] > 0:
        return None
    low, high = positions[lows[:, element].argmin()], positions[highs[:, element].argmax()]

    @functools.cache
    def rise(high_copies: int) -> float:
        """Return where the statistic of a mixture lies, from the low term (0) to the high (1)."""
        mixture = np.repeat([low, high], [count - high_copies, high_copies])
        share = (on_replicates(mixture).ravel()[element] - lows[:, element].min()) / ranges[element]
        return round(float(share), 9)

    # A quantile sits at one of the two terms in all mixtures but one. A mean never does.
    if rise(count // 3) not in (0, 1) and rise(2 * count // 3) not in (0, 1):
        return None
    first_to_rise = bisect.bisect(range(count), 0.0, key=rise)
    if first_to_rise == 0 or not 0 < rise(first_to_rise) <= 1:
        return None
    if rise(min(first_to_rise + 1, count)) != 1:
        return None
    level = (count - first_to_rise - 1 + rise(first_to_rise)) / (count - 1)
    # A quantile that does not interpolate is the same for a range of levels.
    slack = 1 / count if rise(first_to_rise) == 1 else 0
    return Level(max(level - slack, 0), level, min(level + slack, 1))


@functools.lru_cache(maxsize=64)
def _ranks(count: int, level: Level) -> tuple[Array, Array]:
    """Return the ranks of the lower and upper limits, from 1. 0 or ``count + 1`` is no limit."""
    misses, counts = special.ndtr(-SCORES), np.arange(count + 1)
    lower = np.searchsorted(special.bdtr(counts, count, level.least), misses)
    from_top = np.searchsorted(special.bdtr(counts, count, 1 - level.most), misses)
    return lower, count + 1 - from_top


def quantile_limits(terms: Array, level: Level, value: Array) -> Limited:
    """Return the limits and traits of a quantile of `terms`, in which NaN stands for a gap.

    Elements whose `value` is not that quantile have no traits, and NaN for limits.
    """
    ordered = np.sort(terms.reshape(len(terms), -1), axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    limits = no_limits((value.size,))
    traits = np.zeros(value.size, np.uint8)
    for count in np.unique(counts[counts > 1]).tolist():
        chosen = counts == count
        limits[..., chosen], traits[chosen] = _limits_without_gaps(
            ordered[:count, chosen], level, value.ravel()[chosen]
        )
    return Limited(limits.reshape(2, len(SCORES), *value.shape), traits.reshape(value.shape))


def _limits_without_gaps(ordered: Array, level: Level, value: Array) -> Limited:
    """Return a quantile's limits, which are order statistics of its terms, and its traits.

    `ordered` has the sorted values of the replicates, by rank and element, and has no NaN. `level`
    is the quantile's probability. That was only inferred from how a user's function behaves, so an
    element whose `value` does not lie at the implied rank is something else, and gets neither.
    """
    count = len(ordered)
    infinity = np.full((1, len(value)), np.inf)
    by_rank = np.vstack([-infinity, ordered, infinity])

    rank = round(1 + level.value * (count - 1))
    slack = 1e-9 * np.abs(value)
    term_below, term_above = by_rank[max(rank - 1, 1)], by_rank[min(rank + 1, count)]
    is_quantile = (term_below - slack <= value) & (value <= term_above + slack)

    # There is a pair of ranks for each confidence level that is kept, and the last is the widest.
    lower_ranks, upper_ranks = _ranks(count, level)
    lower = np.minimum(by_rank[lower_ranks], value)
    upper = np.maximum(by_rank[upper_ranks], value)

    within_widest = by_rank[max(lower_ranks[-1], 1) : min(upper_ranks[-1], count) + 1]
    tied = (within_widest[1:] == within_widest[:-1]).any(axis=0)
    extreme = min(level.value, 1 - level.value) * count < _FEW_BEYOND
    traits = marked(True, Trait.QUANTILE) | marked(tied | extreme, Trait.COARSE)
    traits |= marked(np.isinf(lower[score_index(0.05)]), Trait.LOWER_TAIL)
    traits |= marked(np.isinf(upper[score_index(0.05)]), Trait.UPPER_TAIL)
    return Limited(np.where(is_quantile, [lower, upper], np.nan), np.where(is_quantile, traits, 0))


def jump_limits(on_replicates: OnReplicates, count: int, value: Array, where: Array) -> Limited:
    """Return limits and traits, in some elements, for a statistic that jumps but is no quantile.

    Half-samples reach about 2.5 standard errors, and a jump may lie just beyond that. A tenth of
    the replicates scatters three times as far, so the limits are the extremes over 40 tenths.
    """
    rng = np.random.default_rng(0)
    parts = min(_PARTS, max(2, count // 10))  # A short run gets fewer parts, of ten or so each.
    results = [value]
    for _ in range(_SHUFFLES):
        results += [
            on_replicates(np.sort(part)) for part in np.array_split(rng.permutation(count), parts)
        ]
    finite = np.where(np.isfinite(results), results, value)
    lowest, highest = finite.min(axis=0), finite.max(axis=0)
    where = where & ~np.isclose(lowest, highest, rtol=1e-11, atol=0, equal_nan=True)
    ends = np.where(where, [lowest, highest], np.nan)
    return Limited(np.repeat(ends[:, None], len(SCORES), axis=1), marked(where, Trait.COARSE))
