"""Whether a few replicates carry a number, or its variance looks infinite.

Both are read from the influences: what each replicate adds to the number, with mean zero. For a
mean they are the deviations of its terms.
"""

import numpy as np

from simkit._analysis.uncertainty.halves import Array
from simkit._analysis.uncertainty.traits import Trait, marked

_LEAST_SHARE = 0.08
"""A tail is harmless unless one replicate has this share of the variance. The share falls to zero
as replicates are added if the variance is finite, and never does if it is not."""
_INFINITE_SHAPE = 0.45
"""A Pareto shape of 1/2 or more has no variance. The estimate of such a shape is a little low."""
_FEW = 3


def two_valued(highest: Array, lowest: Array, variance: Array) -> Array:
    """Return where influences take only two values: the case of equality of Bhatia and Davis."""
    return np.asarray((variance > 0) & (variance > -highest * lowest * (1 - 1e-9)))


def heavy_tails(influence: Array, used: Array | bool = True, squares: Array | None = None) -> Array:
    """Return the tail traits of numbers, from influences along the first axis.

    Influences that are not `used` must be zero. `squares` is the sum of their squares, if known.
    """
    shape = influence.shape[1:]
    traits = np.zeros(shape, np.uint8)
    if squares is None:
        squares = np.einsum("r...,r...->...", influence, influence)
    highest, lowest = influence.max(axis=0), influence.min(axis=0)
    if not (np.maximum(highest, -lowest) ** 2 > _LEAST_SHARE * squares).any():
        return traits
    count = np.broadcast_to(np.sum(used, axis=0) if np.ndim(used) else len(influence), shape)
    # Events of one size have a rule of their own. A lone event does not show that they all have
    # its size, unless that is a whole number.
    gap = highest - lowest
    repeated = (gap**2 < 0.75 * squares) | (np.abs(gap - np.round(gap)) < 1e-9 * gap)
    events = two_valued(highest, lowest, squares / count) & repeated
    for trait, sign, end in ((Trait.UPPER_TAIL, 1, highest), (Trait.LOWER_TAIL, -1, lowest)):
        suspects = np.asarray((end**2 > _LEAST_SHARE * squares) & ~events & (count >= 10))
        if suspects.any():
            values = sign * np.moveaxis(influence, 0, -1)[suspects]
            if np.ndim(used):
                values[~np.moveaxis(np.broadcast_to(used, influence.shape), 0, -1)[suspects]] = (
                    np.nan
                )
            with np.errstate(all="ignore"):
                traits[suspects] |= marked(_heavy_above(values, count[suspects]), trait)
    return traits


def _heavy_above(values: Array, count: Array) -> Array:
    """Return which rows have a heavy upper tail. Each has `count` numbers, and NaN elsewhere."""
    values.sort(axis=1)
    tail = np.minimum(count // 4, 4 * np.sqrt(count)).astype(int)

    def from_top(ranks: Array) -> Array:
        return np.take_along_axis(values, np.maximum(count[:, None] - 1 - ranks, 0), axis=1)

    ranks = np.arange(tail.max())
    excess = from_top(ranks) - from_top(tail[:, None])
    # Ties with the threshold are no part of the tail, or every count would look heavy.
    beyond = excess > 1e-9 * excess[:, :1]
    size = beyond.sum(axis=1)
    excess = np.where(beyond, excess, 0)
    # The generalised Pareto shape, by probability-weighted moments (Hosking and Wallis 1987).
    weights = 1 - 2 * ranks / (size[:, None] - 1)
    # Equal excesses have no spread, which rounding may make slightly negative.
    shape = 2 - excess.sum(axis=1) / np.abs((weights * excess).sum(axis=1))
    # The squares of normal values stay below these bounds in all but about one sample in 3000.
    infinite = shape > np.maximum(_INFINITE_SHAPE, 0.1 + 2.8 / np.sqrt(size))
    # A few values that keep recurring, as the squares of small counts do, have no shape to fit.
    distinct = (excess[:, :-1] - excess[:, 1:] > 1e-9 * excess[:, 1:]).sum(axis=1)
    infinite &= distinct > size / 4
    median = from_top(count[:, None] // 2)
    carried = (from_top(np.arange(_FEW)) - median).sum(axis=1)
    share = carried / np.nansum(np.abs(values - median), axis=1)
    return np.asarray(infinite | (share > np.maximum(0.5, 4.4 / np.sqrt(count))))
