"""A built-in measure and its error, from its terms in some cells."""

from functools import cached_property

import numpy as np

from simkit._analysis.uncertainty.halves import (
    ROUNDING,
    Array,
    Spread,
    block_sums,
    half_sums,
    skew_with_error,
)
from simkit._analysis.uncertainty.tails import heavy_tails, two_valued
from simkit.metrics import Recipe


class Terms:
    """The quantities that a measure averages, by replicate, cell and its own dimensions.

    Only the `used` replicates count. `blocks` is the number of blocks if errors come from whole
    ones, and else 0.
    """

    def __init__(self, recipe: Recipe, terms: tuple[Array, ...], used: Array, blocks: int) -> None:
        self.recipe, self.used, self.blocks = recipe, used, blocks
        self.complete = bool(used.all())
        if self.complete:
            self.count = np.full(used.shape[1:], float(len(used)))
            self.means = [term.mean(axis=0) for term in terms]
        else:
            self.count = used.sum(axis=0, dtype=float)
            self.means = [np.where(used, term, 0).sum(axis=0) / self.count for term in terms]
        self.deviations = [term - mean for term, mean in zip(terms, self.means, strict=True)]
        if not self.complete:
            self.deviations = [np.where(used, each, 0) for each in self.deviations]

    def estimate(self) -> tuple[Array, Array, Array]:
        """Return the measure, its MCSE and its traits."""
        count, error = self.count, self.recipe.error
        value = self.recipe.combine(count, *self.means)
        traits = np.zeros(value.shape, np.uint8)
        if error == "halves":
            mcse = Spread.of(value, self.on_halves()).mcse
        elif self.blocks:
            mcse = self._error_between_blocks()
        elif error == "binomial":
            mcse = np.sqrt(value * (1 - value) / count)
        if error != "binomial":
            influence, factor = self._influence
            squares = np.einsum("r...,r...->...", influence, influence)
            if error == "delta" and not self.blocks:
                mcse = factor * np.sqrt(squares / (count * (count - 1)))
            traits = heavy_tails(influence, self.complete or self.used, squares)
            traits = np.where(mcse > ROUNDING * np.abs(value), traits, 0)
        mcse = np.where(mcse < np.spacing(np.abs(value)), 0.0, mcse)
        return value, np.where(count > 1, mcse, np.nan), traits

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
        return np.asarray(self.recipe.combine(np.float64(1e300), *self.means))

    def event(self) -> Array:
        """Return how far one replicate moves the measure if its terms take two values, else 0."""
        influence, factor = self._influence
        highest, lowest = influence.max(axis=0), influence.min(axis=0)
        variance = np.einsum("r...,r...->...", influence, influence) / self.count
        return np.where(
            two_valued(highest, lowest, variance), factor * (highest - lowest) / self.count, 0
        )

    def skew(self) -> Array:
        """Return the measure's skewness and the error of that. NaN if only half-samples tell."""
        influence, _ = self._influence
        found = skew_with_error(block_sums(influence) if self.blocks else influence)
        return np.where(self.recipe.error == "halves", np.nan, np.nan_to_num(found))

    @cached_property
    def _influence(self) -> tuple[Array, Array | float]:
        """What each replicate adds to the measure, times the count: the delta method.

        It is an array and a positive factor, which saves a copy for a function of one mean.
        """
        slopes = [self._slope(index) for index in range(len(self.means))]
        if len(slopes) == 1 and not (slopes[0] < 0).any():
            return self.deviations[0], slopes[0]
        total = sum(s * d for s, d in zip(slopes[1:], self.deviations[1:], strict=True))
        return np.asarray(slopes[0] * self.deviations[0] + total), 1.0

    def _slope(self, index: int) -> Array:
        """Differentiate the measure by one of its means. A complex step is exact to rounding."""
        step = 2.0**-300
        stepped = [mean + 1j * step if i == index else mean for i, mean in enumerate(self.means)]
        return np.asarray(self.recipe.combine(self.count, *stepped).imag / step)

    def _error_between_blocks(self) -> Array:
        """Return the jackknife's error, which allows for a last block that is shorter."""
        sizes = block_sums(self.used)
        influence, factor = self._influence
        moves = factor * block_sums(influence) / (self.count - sizes)
        blocks = (sizes > 0).sum(axis=0)
        return np.where(blocks > 1, np.sqrt((moves**2).sum(axis=0) * (1 - 1 / blocks)), np.nan)
