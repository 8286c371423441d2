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

from simkit._analysis.uncertainty.halves import Array
from simkit._analysis.uncertainty.traits import Trait, marked

Statistic = Callable[[Array], Array]

SCORES = np.arange(1, 41) / 5
"""Each limit misses as often as a normal value exceeds its score."""
_FEW_BEYOND = 30
"""With fewer replicates than this beyond a quantile, its error is far from normal."""
_MOST_JUMPS = 12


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


def rung(alpha: float) -> int:
    """Return the position in `SCORES` of limits whose level is at least ``1 - alpha``."""
    return min(int(np.searchsorted(SCORES, -special.ndtri(alpha / 2))), len(SCORES) - 1)


def jumps(halves: Array) -> Array:
    """Return where a statistic takes only a few values over the half-samples."""
    changes = (np.diff(np.sort(halves, axis=0), axis=0) > 0).sum(axis=0)
    return np.asarray((changes < _MOST_JUMPS) & np.isfinite(halves).all(axis=0))


def quantile_level(on: Statistic, count: int, positions: Array, terms: Array) -> Level | None:
    """Return the level of the quantile that a statistic is, or None if it is not one.

    `terms` are its values on each one of the replicates at `positions`.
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
        mixture = np.repeat([low, high], [count - high_copies, high_copies])
        share = (on(mixture).ravel()[element] - lows[:, element].min()) / ranges[element]
        return round(float(share), 9)

    if not {rise(count // 3), rise(2 * count // 3)} & {0, 1}:
        return None
    first = bisect.bisect(range(count), 0.0, key=rise)
    if first == 0 or not 0 < rise(first) <= 1 or rise(min(first + 1, count)) != 1:
        return None
    level = (count - first - 1 + rise(first)) / (count - 1)
    # One that does not interpolate is the same for a range of levels.
    slack = 1 / count if rise(first) == 1 else 0
    return Level(max(level - slack, 0), level, min(level + slack, 1))


@functools.lru_cache(maxsize=64)
def _ranks(count: int, level: Level) -> Array:
    """Return the ranks of the limits, from 1. A rank of 0 or ``count + 1`` is no limit."""
    misses, counts = special.ndtr(-SCORES), np.arange(count + 1)
    lower = np.searchsorted(special.bdtr(counts, count, level.least), misses)
    from_top = np.searchsorted(special.bdtr(counts, count, 1 - level.most), misses)
    return np.stack([lower, count + 1 - from_top])


def quantile_limits(terms: Array, level: Level, value: Array) -> Limited:
    """Return the limits and traits of a quantile of `terms`, in which NaN stands for a gap.

    Elements whose `value` is not that quantile have no traits, and NaN for limits.
    """
    ordered = np.sort(terms.reshape(len(terms), -1), axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    limits = np.full((2, len(SCORES), value.size), np.nan)
    traits = np.zeros(value.size, np.uint8)
    for count in np.unique(counts[counts > 1]).tolist():
        chosen = counts == count
        found = value.ravel()[chosen]
        ends = np.full((1, len(found)), np.inf)
        ranked = np.vstack([-ends, ordered[:count, chosen], ends])
        middle = round(1 + level.value * (count - 1))
        near = ranked[[max(middle - 1, 1), min(middle + 1, count)]]
        slack = 1e-9 * np.abs(found)
        fits = (near[0] - slack <= found) & (found <= near[1] + slack)
        ranks = _ranks(count, level)
        lower, upper = np.minimum(ranked[ranks[0]], found), np.maximum(ranked[ranks[1]], found)
        around = ranked[max(ranks[0, -1], 1) : min(ranks[1, -1], count) + 1]
        tied = (around[1:] == around[:-1]).any(axis=0)
        extreme = min(level.value, 1 - level.value) * count < _FEW_BEYOND
        each = marked(True, Trait.QUANTILE) | marked(tied | extreme, Trait.COARSE)
        each |= marked(np.isinf(lower[rung(0.05)]), Trait.LOWER_TAIL)
        each |= marked(np.isinf(upper[rung(0.05)]), Trait.UPPER_TAIL)
        limits[..., chosen] = np.where(fits, [lower, upper], np.nan)
        traits[chosen] = np.where(fits, each, 0)
    return Limited(limits.reshape(2, len(SCORES), *value.shape), traits.reshape(value.shape))


def jump_limits(on: Statistic, count: int, value: Array, where: Array) -> Limited:
    """Return limits and traits, in some elements, for a statistic that jumps but is no quantile.

    Half-samples reach about 2.5 standard errors, and a jump may lie just beyond that. A tenth of
    the replicates scatters three times as far, so the limits are the extremes over 40 tenths.
    """
    rng = np.random.default_rng(0)
    parts = min(10, max(2, count // 10))
    tenths = [part for _ in range(4) for part in np.array_split(rng.permutation(count), parts)]
    found = np.stack([value, *(on(np.sort(part)) for part in tenths)])
    found = np.where(np.isfinite(found), found, value)
    ends = np.stack([found.min(axis=0), found.max(axis=0)])
    where = where & ~np.isclose(ends[0], ends[1], rtol=1e-11, atol=0, equal_nan=True)
    limits = np.repeat(np.where(where, ends, np.nan)[:, None], len(SCORES), axis=1)
    return Limited(limits, marked(where, Trait.COARSE))
