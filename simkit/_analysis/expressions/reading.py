"""What the rows of some quantities say about them. `variants` describes the rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from simkit._analysis.expressions.variants import (
    HALF_ROWS,
    STEP_EVENTS,
    UNBOUNDED,
    Unproven,
    Variants,
)
from simkit._analysis.uncertainty.halves import Array, Spread


@dataclass(frozen=True)
class Reading:
    """Some quantities on every variant of the summary.

    Attributes
    ----------
    rounding
        Differences up to this are put down to floating point.
    """

    rows: Array
    variants: Variants
    rounding: Array | float = 0.0

    @property
    def value(self) -> Array:
        """The quantities themselves."""
        return np.asarray(self.rows[0])

    @property
    def uncorrected(self) -> Array:
        """The quantities without corrections for the count, such as the divisor R - 1."""
        return np.asarray(self.rows[self.variants.probe_rows("uncorrected").start])

    def spread(self) -> Spread:
        """Return their errors."""
        spread = Spread.of(self.value, self.rows[HALF_ROWS])
        # Half-samples are corrected for the whole count, where their own would move them further.
        with np.errstate(invalid="ignore"):
            correction = np.nan_to_num(self.value - self.uncorrected, posinf=0, neginf=0)
        shift = spread.shift + correction
        return spread._replace(shift=np.where(np.abs(shift) > self.rounding, shift, 0))

    def steady(self) -> Array:
        """Return whether they are the same in every half-sample."""
        with np.errstate(invalid="ignore"):
            return np.asarray(~(np.abs(self.rows[HALF_ROWS] - self.value) > self.rounding).any(0))

    def _largest_move(self, rows: slice) -> Array:
        with np.errstate(invalid="ignore"):
            moves = np.abs(self.rows[rows] - self.value)
            return np.asarray(np.where(moves > self.rounding, moves, 0).max(axis=0))

    def step(self) -> Array:
        """Return the most that one unseen event in each metric would move them."""
        return self._largest_move(self.variants.step_rows) / STEP_EVENTS

    def nudge(self) -> Array:
        """Return about how far one ordinary replicate in each metric could move them."""
        return self._largest_move(self.variants.probe_rows("nudge"))

    def tail_nudge(self) -> Array:
        """Return how far they move when each element with a heavy tail moves by its MCSE."""
        return self._largest_move(self.variants.probe_rows("tail_nudge"))

    def extent(self, rows: slice) -> Array:
        """Return how far below and above their value they go in the limit or tail rows."""
        with np.errstate(invalid="ignore"):
            moves = self.rows[rows] - self.value
            # A limit at which an expression is undefined, as a logarithm may be, is no limit.
            ends = [np.where(np.isnan(moves), np.inf, side * moves) for side in (-1, 1)]
            extent = np.max(ends, axis=1, initial=0)
        moved = (extent > self.rounding) & np.isfinite(self.value)
        return np.where(moved, np.where(extent > np.sqrt(UNBOUNDED), np.inf, extent), 0)

    def depends_on(self, probe: str | int | Unproven) -> Array:
        """Return whether they use the cells of a probe."""
        if probe not in self.variants.probes:
            return np.zeros(self.value.shape, bool)
        probed = self.rows[self.variants.probe_rows(probe)]
        same = np.isclose(probed, self.value, rtol=1e-11, atol=self.rounding, equal_nan=True)
        return np.asarray(~same.all(axis=0))

    def absent(self) -> Array:
        """Return whether they are NaN whatever the results: left out, or masked by the user."""
        wild = self.rows[self.variants.probe_rows("any")]
        return np.asarray(np.isnan(self.value) & np.isnan(wild).all(axis=0))

    def count(self) -> Array:
        """Return about the fewest completed replicates in the cells that they use."""
        count = np.full(self.value.shape, self.variants.most_replicates)
        numbered: Iterable[int] = (p for p in self.variants.probes if isinstance(p, int))
        for probe in sorted(numbered, reverse=True):
            count[self.depends_on(probe)] = probe
        return count
