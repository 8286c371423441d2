"""A built-in measure and its error, from its terms in some cells."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, sum_of_squares
from simkit._analysis.uncertainty.halves import ROUNDING, block_sums, half_sums
from simkit._analysis.uncertainty.spread import Skew, Spread
from simkit._analysis.uncertainty.tails import heavy_tails, two_valued
from simkit.metrics import Recipe

_ENDLESS_COUNT = np.float64(1e300)
_COMPLEX_STEP = 2.0**-300


class Estimate(NamedTuple):
    """A measure, with its Monte Carlo standard error and its `Trait` bits."""

    value: Array
    mcse: Array
    traits: Array


class _Influence(NamedTuple):
    """What each replicate adds to a measure, times the count: ``factor * deviations``.

    The positive factor is kept apart, which saves a copy for a function of one mean.
    """

    deviations: Array
    factor: Array | float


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
            self.means = [term.mean(axis=0) for term in terms]
        else:
            self.count = used.sum(axis=0, dtype=float)
            self.means = [np.where(used, term, 0).sum(axis=0) / self.count for term in terms]

    @cached_property
    def deviations(self) -> list[Array]:
        """Each term less its mean, and 0 where it is not used. A proportion may need none."""
        deviations = [term - mean for term, mean in zip(self._terms, self.means, strict=True)]
        self._terms = ()  # They may be large.
        if self.complete:
            return deviations
        return [np.where(self.used, each, 0) for each in deviations]

    def estimate(self) -> Estimate:
        """Return the measure, its MCSE and its traits."""
        value = self.recipe.combine(self.count, *self.means)
        if self.recipe.error == "binomial":  # A proportion has no tail to look for.
            mcse = self._binomial_error(value)
            traits = np.zeros(value.shape, np.uint8)
        else:
            deviations = self._influence.deviations
            squares = sum_of_squares(deviations)
            mcse = self._error(value, squares)
            tails = heavy_tails(deviations, True if self.complete else self.used, squares)
            traits = np.where(mcse > ROUNDING * np.abs(value), tails, 0)
        mcse = np.where(mcse < np.spacing(np.abs(value)), 0.0, mcse)
        return Estimate(value, np.where(self.count > 1, mcse, np.nan), traits)

    def _binomial_error(self, value: Array) -> Array:
        if self.blocks:
            return self._error_between_blocks()
        return np.asarray(np.sqrt(value * (1 - value) / self.count))

    def _error(self, value: Array, squares: Array) -> Array:
        """Return the MCSE of anything but a proportion, given the squares of its influences."""
        if self.recipe.error == "halves":
            return Spread.of(value, self.on_halves()).mcse
        if self.blocks:
            return self._error_between_blocks()
        count = self.count
        return np.asarray(self._influence.factor * np.sqrt(squares / (count * (count - 1))))

    def on_halves(self) -> Array:
        """Return the measure on each half-sample."""
        counts = half_sums(self.used, self.blocks)
        shifted = [
            mean + half_sums(deviations, self.blocks) / counts
            for mean, deviations in zip(self.means, self.deviations, strict=True)
        ]
        return np.asarray(self.recipe.combine(counts, *shifted))

    def uncorrected(self) -> Array:
        """Return the measure as if the means were exact, with no correction for the count."""
        return np.asarray(self.recipe.combine(_ENDLESS_COUNT, *self.means))

    def event_size(self) -> Array:
        """Return how far one replicate moves the measure if its terms take two values, else 0."""
        deviations, factor = self._influence
        highest, lowest = deviations.max(axis=0), deviations.min(axis=0)
        variance = sum_of_squares(deviations) / self.count
        size = factor * (highest - lowest) / self.count
        return np.where(two_valued(highest, lowest, variance), size, 0)

    def skew(self) -> Skew:
        """Return the measure's skewness. It is NaN if only half-samples can tell it."""
        deviations = self._influence.deviations
        skew = Skew.of_sum(block_sums(deviations) if self.blocks else deviations)
        if self.recipe.error == "halves":
            return Skew.unknown(skew.value.shape)
        return Skew(np.nan_to_num(skew.value), np.nan_to_num(skew.error))

    @cached_property
    def _influence(self) -> _Influence:
        """The measure's linear approximation in its means, which is the delta method."""
        first_slope, *other_slopes = (self._slope(index) for index in range(len(self.means)))
        first, *others = self.deviations
        if not others and not (first_slope < 0).any():
            return _Influence(first, first_slope)
        rest = sum(slope * other for slope, other in zip(other_slopes, others, strict=True))
        return _Influence(np.asarray(first_slope * first + rest), 1.0)

    def _slope(self, index: int) -> Array:
        """Differentiate the measure by one of its means. A complex step is exact to rounding."""
        stepped = list(self.means)
        stepped[index] = stepped[index] + 1j * _COMPLEX_STEP
        return np.asarray(self.recipe.combine(self.count, *stepped).imag / _COMPLEX_STEP)

    def _error_between_blocks(self) -> Array:
        """Return the jackknife's error, which allows for a last block that is shorter."""
        sizes = block_sums(self.used)
        deviations, factor = self._influence
        moves = factor * block_sums(deviations) / (self.count - sizes)
        blocks = (sizes > 0).sum(axis=0)
        return np.where(blocks > 1, np.sqrt((moves**2).sum(axis=0) * (1 - 1 / blocks)), np.nan)
