"""A built-in measure and its error, from its terms in some cells."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, total
from simkit._analysis.uncertainty.halves import ROUNDING, block_sums, half_sums
from simkit._analysis.uncertainty.spread import Skew, Spread
from simkit._analysis.uncertainty.tails import Scatter, heavy_tails, two_valued
from simkit.metrics import Recipe

_ENDLESS_COUNT = np.float64(1e300)
_COMPLEX_STEP = 2.0**-300
_ALL = slice(None)
_VALUES_AT_ONCE, _FEWEST_AT_ONCE = 2**16, 256
"""Temporaries of this many values stay in cache. A long output still gets this many replicates."""


class Estimate(NamedTuple):
    """A measure, with its Monte Carlo standard error and its `Trait` bits."""

    value: Array
    mcse: Array
    traits: Array


class Terms:
    """The quantities that a measure averages, by replicate, cell and its own dimensions.

    Only the `used` replicates count. `blocks` is the number of blocks if errors come from whole
    ones, and else 0.
    """

    def __init__(self, recipe: Recipe, terms: tuple[Array, ...], used: Array, blocks: int) -> None:
        self.recipe = recipe
        self._terms = terms
        self.used = used
        self.blocks = blocks
        self.complete = bool(used.all())
        if self.complete:  # The usual case, which needs no masked copies.
            self.count = np.full(used.shape[1:], float(len(used)))
            self.means = [total(term) / len(term) for term in terms]
        else:
            self.count = used.sum(axis=0, dtype=float)
            self.means = [total(np.where(used, term, 0)) / self.count for term in terms]

    def _deviations(self, rows: slice = _ALL) -> list[Array]:
        """Return each term less its mean in some replicates, and 0 where it is not used."""
        deviations = []
        for term, mean in zip(self._terms, self.means, strict=True):
            # A term of known values alone has one row for all the replicates.
            deviation = (term[rows] if len(term) > 1 else term) - mean
            deviations.append(
                deviation if self.complete else np.where(self.used[rows], deviation, 0)
            )
        return deviations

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
                tails = heavy_tails(
                    self._influence, True if self.complete else self.used, self._scatter
                )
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
        counts = half_sums(self.used, self.blocks)
        shifted = [
            mean + half_sums(deviations, self.blocks) / counts
            for mean, deviations in zip(self.means, self._deviations(), strict=True)
        ]
        return np.asarray(self.recipe.combine(counts, *shifted))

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
        skew = Skew.of_sum(block_sums(self._influence) if self.blocks else self._influence)
        if self.recipe.error == "halves":
            return Skew.unknown(skew.value.shape)
        return Skew(np.nan_to_num(skew.value), np.nan_to_num(skew.error))

    @cached_property
    def _influence(self) -> Array:
        """What each replicate adds to the measure, times the count, and over `_factor`."""
        return self._influence_in(_ALL)

    def _influence_in(self, rows: slice) -> Array:
        """Return the measure's linear approximation in its means, which is the delta method."""
        first, *others = self._deviations(rows)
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
        if len(self.used) <= stride:
            return Scatter.of(self._influence)
        starts = range(0, len(self.used), stride)
        return Scatter.joined(
            [Scatter.of(self._influence_in(slice(start, start + stride))) for start in starts]
        )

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
        sizes = block_sums(self.used)
        moves = self._factor * block_sums(self._influence) / (self.count - sizes)
        blocks = (sizes > 0).sum(axis=0)
        return np.where(blocks > 1, np.sqrt((moves**2).sum(axis=0) * (1 - 1 / blocks)), np.nan)
