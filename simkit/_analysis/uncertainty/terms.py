"""A built-in measure and its error, from its terms in some cells."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, total
from simkit._analysis.uncertainty.halves import ROUNDING, block_sums, half_sums
from simkit._analysis.uncertainty.spread import Skew, Spread
from simkit._analysis.uncertainty.tails import Influences, Scatter, heavy_tails_in_parts, two_valued
from simkit.metrics import Recipe

_ENDLESS_COUNT = np.float64(1e300)
_COMPLEX_STEP = 2.0**-300
_VALUES_AT_ONCE, _FEWEST_AT_ONCE = 2**16, 256
"""Temporaries of this many values stay in cache. A long output still gets this many replicates."""


class Estimate(NamedTuple):
    """A measure, with its Monte Carlo standard error and its `Trait` bits."""

    value: Array
    mcse: Array
    traits: Array


class Stretch:
    """The terms of consecutive replicates, by replicate, cell and a measure's own dimensions.

    Only the `used` replicates count. The first has the number `start`, and begins a block.
    """

    def __init__(self, terms: tuple[Array, ...], used: Array, start: int = 0) -> None:
        self.terms = terms
        self.used = used
        self.start = start
        self.complete = bool(used.all())  # The usual case, which needs no masked copies.

    def totals(self) -> list[Array]:
        """Return the count, then the sum of each term, then the number of values in each sum."""
        if self.complete:
            count = np.full(self.used.shape[1:], float(len(self.used)))
            return [count, *map(total, self.terms), *(np.array(len(term)) for term in self.terms)]
        count = self.used.sum(axis=0, dtype=float)
        sums = [total(np.where(self.used, term, 0)) for term in self.terms]
        return [count, *sums, *[count] * len(sums)]

    def deviations(self, means: list[Array]) -> list[Array]:
        """Return each term less its mean, and 0 where it is not used."""
        deviations = [term - mean for term, mean in zip(self.terms, means, strict=True)]
        if self.complete:
            return deviations
        return [np.where(self.used, deviation, 0) for deviation in deviations]

    def cut(self, stride: int) -> Iterator["Stretch"]:
        """Yield it in parts of some length."""
        for start in range(0, len(self.used), stride):
            part, rows = copy.copy(self), slice(start, start + stride)
            # A term of known values alone has one row for all the replicates.
            part.terms = tuple(term[rows] if len(term) > 1 else term for term in self.terms)
            part.used, part.start = self.used[rows], self.start + start
            yield part


def _added(parts: Iterable[list[Array]]) -> list[Array]:
    """Add up lists of arrays, position by position."""
    return reduce(lambda first, second: list(map(np.add, first, second)), parts)


class Terms:
    """The quantities that a measure averages, which need not all be in memory.

    `read` yields them anew for each pass. `blocks` is the number of blocks if errors come from
    whole ones, and else 0.
    """

    def __init__(self, recipe: Recipe, read: Callable[[], Iterable[Stretch]], blocks: int) -> None:
        self.recipe = recipe
        self.blocks = blocks
        self._read = read
        self._only: Stretch | None = None
        self.count, *totals = _added(stretch.totals() for stretch in self._first_pass())
        sums, lengths = totals[: len(totals) // 2], totals[len(totals) // 2 :]
        self.means: list[Array] = list(map(np.divide, sums, lengths))

    def _first_pass(self) -> Iterator[Stretch]:
        """Yield the stretches. If there is only one, it is kept for the later passes."""
        for index, stretch in enumerate(self._read()):
            self._only = None if index else stretch
            yield stretch

    def _stretches(self) -> Iterable[Stretch]:
        return self._read() if self._only is None else [self._only]

    def estimate(self) -> Estimate:
        """Return the measure, its MCSE and its traits."""
        value = self.recipe.combine(self.count, *self.means)
        if self.recipe.error == "binomial":  # A proportion has no tail to look for.
            mcse = self._binomial_error(value)
            traits = np.zeros(value.shape, np.uint8)
        else:
            mcse = self._error(value)
            tails = np.zeros(value.shape, np.uint8)
            if self._scatter.has_large_share().any():
                tails = heavy_tails_in_parts(self._influences, self._scatter, self.count)
            traits = np.where(mcse > ROUNDING * np.abs(value), tails, 0)
        mcse = np.where(mcse < np.spacing(np.abs(value)), 0.0, mcse)
        return Estimate(value, np.where(self.count > 1, mcse, np.nan), traits)

    def _binomial_error(self, value: Array) -> Array:
        if self.blocks:
            return self._error_between_blocks()
        return np.asarray(np.sqrt(value * (1 - value) / self.count))

    def _error(self, value: Array) -> Array:
        """Return the MCSE of anything but a proportion."""
        if self.recipe.error == "halves":
            return Spread.of(value, self.on_halves()).mcse
        if self.blocks:
            return self._error_between_blocks()
        count, squares = self.count, self._scatter.squares
        return np.asarray(self._factor * np.sqrt(squares / (count * (count - 1))))

    def on_halves(self) -> Array:
        """Return the measure on each half-sample."""
        counts, *sums = _added(
            [
                half_sums(values, self.blocks, stretch.start)
                for values in (stretch.used, *stretch.deviations(self.means))
            ]
            for stretch in self._stretches()
        )
        shifted = [mean + each / counts for mean, each in zip(self.means, sums, strict=True)]
        return np.asarray(self.recipe.combine(counts, *shifted))

    def half_counts(self) -> Array:
        """Return the replicates that each half-sample uses, on the scale of the whole."""
        (counts,) = _added(
            [half_sums(stretch.used, self.blocks, stretch.start)] for stretch in self._stretches()
        )
        return counts

    def uncorrected(self) -> Array:
        """Return the measure as if the means were exact, with no correction for the count."""
        return np.asarray(self.recipe.combine(_ENDLESS_COUNT, *self.means))

    def event_size(self) -> Array:
        """Return how far one replicate moves the measure if its terms take two values, else 0."""
        highest, lowest, squares = self._scatter
        size = self._factor * (highest - lowest) / self.count
        return np.where(two_valued(highest, lowest, squares / self.count), size, 0)

    def skew(self) -> Skew:
        """Return the measure's skewness. It is NaN if only half-samples can tell it."""
        influences = map(self._influence_in, self._stretches())
        skew = Skew.of_sum_in_parts(map(block_sums, influences) if self.blocks else influences)
        if self.recipe.error == "halves":
            return Skew.unknown(skew.value.shape)
        return Skew(np.nan_to_num(skew.value), np.nan_to_num(skew.error))

    def _influences(self) -> Iterator[Influences]:
        for stretch in self._stretches():
            yield Influences(self._influence_in(stretch), stretch.complete or stretch.used)

    def _influence_in(self, stretch: Stretch) -> Array:
        """Return what each replicate adds to the measure, times the count, and over `_factor`.

        That is the measure's linear approximation in its means, which is the delta method.
        """
        first, *others = stretch.deviations(self.means)
        if self._rises_with_one_mean:
            return first
        first_slope, *other_slopes = self._slopes
        rest = sum(slope * other for slope, other in zip(other_slopes, others, strict=True))
        return np.asarray(first_slope * first + rest)

    @cached_property
    def _scatter(self) -> Scatter:
        """That of the influences. Those of a long run are never all in memory for it."""
        values_per_replicate = max(1, *(mean.size for mean in self.means))
        stride = max(_FEWEST_AT_ONCE, _VALUES_AT_ONCE // values_per_replicate)
        if self._only is not None and len(self._only.used) <= stride:
            return Scatter.of(self._influence_in(self._only))

        def of_stretch(stretch: Stretch) -> Scatter:
            parts = stretch.cut(stride)
            return Scatter.joined([Scatter.of(self._influence_in(part)) for part in parts])

        return reduce(lambda *both: Scatter.joined(both), map(of_stretch, self._stretches()))

    @cached_property
    def _slopes(self) -> list[Array]:
        return [self._slope(index) for index in range(len(self.means))]

    @cached_property
    def _rises_with_one_mean(self) -> bool:
        return len(self._slopes) == 1 and not (self._slopes[0] < 0).any()

    @property
    def _factor(self) -> Array | float:
        """The positive slope that is kept out of the influences, to save a pass over them."""
        return self._slopes[0] if self._rises_with_one_mean else 1.0

    def _slope(self, index: int) -> Array:
        """Differentiate the measure by one of its means. A complex step is exact to rounding."""
        stepped: list[Array] = list(self.means)
        stepped[index] = stepped[index] + 1j * _COMPLEX_STEP
        return np.asarray(self.recipe.combine(self.count, *stepped).imag / _COMPLEX_STEP)

    def _error_between_blocks(self) -> Array:
        """Return the jackknife's error, which allows for a last block that is shorter."""
        squares, blocks = _added(map(self._moves_without_blocks, self._stretches()))
        return np.where(blocks > 1, np.sqrt(squares * (1 - 1 / blocks)), np.nan)

    def _moves_without_blocks(self, stretch: Stretch) -> list[Array]:
        """Return the sum of the squared moves from leaving out each block, and the blocks used."""
        sizes = block_sums(stretch.used)
        moves = self._factor * block_sums(self._influence_in(stretch)) / (self.count - sizes)
        return [(moves**2).sum(axis=0), (sizes > 0).sum(axis=0)]
