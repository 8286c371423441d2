"""Whether a few replicates carry a number, or its variance looks infinite.

Both are read from the influences: what each replicate adds to the number, with mean zero. For a
mean they are the deviations of its terms.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, sum_of_squares
from simkit._analysis.uncertainty.long_samples import largest_values, value_at_rank
from simkit._analysis.uncertainty.traits import Trait, marked

_LEAST_SHARE = 0.08
"""A tail is harmless unless one replicate has this share of the variance. The share falls to zero
as replicates are added if the variance is finite, and never does if it is not."""
_INFINITE_SHAPE = 0.45
"""A Pareto shape of 1/2 or more has no variance. The estimate of such a shape is a little low."""
_FEW_REPLICATES = 3
_FEWEST_FOR_A_TAIL = 10
_TIE = 1e-9
"""Values that differ by less than this share of their size count as equal."""
_SHORT_AXIS = 32
"""To find extremes across a shorter axis takes longer than to copy the values in another order."""
_MOST_SORTED = 10_000
"""Of a longer sample, it is quicker to put in order only what the tests look at."""
_MOST_GATHERED = 2**24
"""At most this many influences are copied at once. A longer sample is read several times."""


class Influences(NamedTuple):
    """Those of some replicates, along the first axis. Any that are not `used` are zero."""

    values: Array
    used: Array | bool


class Scatter(NamedTuple):
    """The extremes of some influences along their first axis, and the sum of their squares."""

    highest: Array
    lowest: Array
    squares: Array

    @classmethod
    def of(cls, influence: Array) -> "Scatter":
        """Measure some influences."""
        # numpy's innermost loop runs along the axis that is closest in memory, however short.
        is_narrow = influence.ndim > 2 and influence.shape[-1] < min(len(influence), _SHORT_AXIS)
        laid_out = np.asfortranarray(influence) if is_narrow else influence
        return cls(laid_out.max(axis=0), laid_out.min(axis=0), sum_of_squares(influence))

    @classmethod
    def joined(cls, parts: Sequence["Scatter"]) -> "Scatter":
        """Return that of all the influences in some parts."""
        highest, lowest, squares = zip(*parts, strict=True)
        return cls(np.max(highest, axis=0), np.min(lowest, axis=0), np.sum(squares, axis=0))

    def has_large_share(self) -> Array:
        """Return where one influence has enough of the variance for a tail to matter."""
        largest = np.maximum(self.highest, -self.lowest)
        return np.asarray(largest**2 > _LEAST_SHARE * self.squares)


def two_valued(highest: Array, lowest: Array, variance: Array) -> Array:
    """Return where influences take only two values.

    The variance is at most ``-highest * lowest``, with equality only then (Bhatia and Davis).
    """
    return np.asarray((variance > 0) & (variance > -highest * lowest * (1 - _TIE)))


def heavy_tails(influence: Array, used: Array | bool = True) -> Array:
    """Return the tail traits of numbers, from influences along the first axis.

    Influences that are not `used` must be zero.
    """
    scatter = Scatter.of(influence)
    # Nearly all numbers stop here, which spares them a sort of their replicates.
    if not scatter.has_large_share().any():
        return np.zeros(influence.shape[1:], np.uint8)
    count = np.sum(used, axis=0) if np.ndim(used) else np.array(len(influence))
    return heavy_tails_in_parts(lambda: [Influences(influence, used)], scatter, count)


def heavy_tails_in_parts(
    read: Callable[[], Iterable[Influences]], scatter: Scatter, count: Array
) -> Array:
    """Return `heavy_tails` of influences that `read` yields in parts, of which `count` are used."""
    highest, lowest, squares = scatter
    traits = np.zeros(np.shape(squares), np.uint8)
    count = np.broadcast_to(count, traits.shape).astype(int)
    testable = ~_events_of_one_size(highest, lowest, squares, count) & (count >= _FEWEST_FOR_A_TAIL)
    for trait, sign, extreme in ((Trait.UPPER_TAIL, 1, highest), (Trait.LOWER_TAIL, -1, lowest)):
        suspects = np.flatnonzero((extreme**2 > _LEAST_SHARE * squares) & testable)
        at_once = max(1, _MOST_GATHERED // int(count.max(initial=1)))
        for start in range(0, len(suspects), at_once):
            chosen = np.zeros(traits.shape, bool)
            chosen.flat[suspects[start : start + at_once]] = True
            with np.errstate(all="ignore"):
                heavy = _heavy_above(partial(_rows_of, read, chosen, sign), count[chosen])
            traits[chosen] |= marked(heavy, trait)
    return traits


def _rows_of(read: Callable[[], Iterable[Influences]], chosen: Array, sign: int) -> Iterator[Array]:
    """Yield each part of some numbers' influences, with a row for each, and NaN in the gaps."""
    for influence, used in read():
        values = sign * np.moveaxis(influence, 0, -1)[chosen]
        if np.ndim(used):
            present = np.moveaxis(np.broadcast_to(used, influence.shape), 0, -1)[chosen]
            values[~present] = np.nan
        yield values


def _events_of_one_size(highest: Array, lowest: Array, squares: Array, count: Array) -> Array:
    """Return where the terms are rare events of one size, which have a rule of their own.

    A lone event does not show that all such events have its size, unless that is a whole number.
    """
    size = highest - lowest
    repeated = size**2 < 0.75 * squares  # One of two events would have half of the squares.
    whole = np.abs(size - np.round(size)) < _TIE * size
    return np.asarray(two_valued(highest, lowest, squares / count) & (repeated | whole))


def _heavy_above(read: Callable[[], Iterable[Array]], count: Array) -> Array:
    """Return which rows have a heavy upper tail. Each has `count` numbers, and NaN elsewhere."""
    if count.max() > _MOST_GATHERED:
        return _long_row_is_heavy(lambda: (part[~np.isnan(part)] for part in read()), count)
    values = _side_by_side(read(), count)
    if values.shape[1] <= _MOST_SORTED:
        values.sort(axis=1)
    else:
        for row, length in zip(values, count, strict=True):
            _order_median_and_tail(row, length)
    median = _from_top(values, count, count[:, None] // 2)
    distance = np.nansum(np.abs(values - median), axis=1)
    top = _from_top(values, count, np.arange(_tail_length(count).max() + 1))
    return _tail_is_heavy(top, count, median, distance)


def _side_by_side(parts: Iterable[Array], count: Array) -> Array:
    """Join the parts of some rows. Their gaps may be many, so those of several are closed up."""
    parts = iter(parts)
    first, second = next(parts), next(parts, None)
    if second is None:
        return first
    joined, filled = np.full((len(count), count.max()), np.nan), np.zeros(len(count), int)
    for part in itertools.chain([first, second], parts):
        for index, row in enumerate(part):
            numbers = row[~np.isnan(row)]
            joined[index, filled[index] : filled[index] + len(numbers)] = numbers
            filled[index] += len(numbers)
    return joined


def _long_row_is_heavy(read: Callable[[], Iterable[Array]], count: Array) -> Array:
    """Return `_heavy_above` for a single row with no gaps, which is never all in memory."""
    top = largest_values(read(), _tail_length(count).item() + 1)
    median = value_at_rank(read, count.item() - 1 - count.item() // 2)
    distance = sum(np.abs(part - median).sum() for part in read())
    return _tail_is_heavy(top[None], count, np.array([[median]]), np.array([distance]))


def _tail_is_heavy(top: Array, count: Array, median: Array, distance: Array) -> Array:
    """Test samples, each by its `top` values, descending, and its total `distance` from its median.

    Only the first values of a row, down to the threshold of its tail, need be in order.
    """
    few = _carried_by_few(top, count, median, distance)
    return np.asarray(_variance_looks_infinite(top, count) | few)


def _order_median_and_tail(row: Array, count: Array) -> None:
    """Put the median of a row's `count` numbers, and their tail, where sorting would put them."""
    middle, threshold = count - 1 - count // 2, count - 1 - _tail_length(count)
    row.partition(threshold)
    row[threshold:].sort()
    row[:threshold].partition(middle)


def _tail_length(count: Array) -> Array:
    return np.asarray(np.minimum(count // 4, 4 * np.sqrt(count)).astype(int))


def _from_top(ordered: Array, count: Array, ranks: Array) -> Array:
    """Return the values of some ranks in each sorted row, where the largest has rank 0."""
    return np.take_along_axis(ordered, np.maximum(count[:, None] - 1 - ranks, 0), axis=1)


def _variance_looks_infinite(top: Array, count: Array) -> Array:
    """Return where the upper tail falls off too slowly for the variance to be finite.

    Each row of `top` has the largest of `count` values, in descending order. A generalised Pareto
    law is fitted to that tail.
    """
    tail_length = _tail_length(count)
    ranks = np.arange(tail_length.max())
    excess = top[:, ranks] - np.take_along_axis(top, tail_length[:, None], axis=1)
    # Ties with the threshold are no part of the tail, or every count would look heavy.
    beyond = excess > _TIE * excess[:, :1]
    size = beyond.sum(axis=1)
    excess = np.where(beyond, excess, 0)

    # The generalised Pareto shape, by probability-weighted moments (Hosking and Wallis 1987).
    # Equal excesses have no spread, which rounding may make slightly negative: hence the abs.
    weights = 1 - 2 * ranks / (size[:, None] - 1)
    shape = 2 - excess.sum(axis=1) / np.abs((weights * excess).sum(axis=1))
    # The squares of normal values stay below this bound in all but about one sample in 3000.
    most_by_chance = 0.1 + 2.8 / np.sqrt(size)
    # A few values that keep recurring, as the squares of small counts do, have no shape to fit.
    distinct = (excess[:, :-1] - excess[:, 1:] > _TIE * excess[:, 1:]).sum(axis=1)
    return np.asarray((shape > np.maximum(_INFINITE_SHAPE, most_by_chance)) & (distinct > size / 4))


def _carried_by_few(top: Array, count: Array, median: Array, distance: Array) -> Array:
    """Return where the largest few values make up most of all the distance from the median."""
    share = (top[:, :_FEW_REPLICATES] - median).sum(axis=1) / distance
    most_by_chance = 4.4 / np.sqrt(count)  # In a small sample, any three are a large share.
    return np.asarray(share > np.maximum(0.5, most_by_chance))
