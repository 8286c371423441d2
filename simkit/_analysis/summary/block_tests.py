"""Tests of whether the replicates within a block are independent, for one variable at a time.

Arrays named `blocks` and `seen` are by cell, block, and replicate within the block.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.decorators import BLOCK

_FALSE_ALARM = 1e-5
_MOST_KURTOSIS = 25
"""With more, a block's mean is too far from normal to be tested."""
_SORTED_VALUES = 4096
"""Quantiles come from a sample of at most about this many values of each cell."""
_LAG_SCORE = 6
"""A correlation of this many standard errors does not arise by chance, at any of the lags."""
_LAG_CELLS, _LAG_BLOCKS, _FEWEST_PAIRS = 16, 8, 50


class _ChiSquared(NamedTuple):
    """A statistic for the variance between blocks. It has 0 degrees where it cannot be tested."""

    statistic: Array
    degrees: Array


class Excess(NamedTuple):
    """The variance between blocks over what independence implies, and its degrees of freedom."""

    ratio: float = 0.0
    degrees: float = 0.0


@dataclass
class BlockEvidence:
    """The tests made on one dgp. `excess` is that of the variable in which it is largest."""

    p_values: list[float] = field(default_factory=list)
    excess: Excess = field(default_factory=Excess)

    @property
    def dependent(self) -> bool:
        """Whether any test rejects independence, by the Bonferroni bound over all of them."""
        return bool(self.p_values) and min(self.p_values) * len(self.p_values) < _FALSE_ALARM

    def test(self, values: Array, family: Array) -> None:
        """Test a variable, by cell and replicate, in level and spread, and for order in a block."""
        padded = np.pad(values, ((0, 0), (0, -values.shape[1] % BLOCK)), constant_values=np.nan)
        blocks = padded.reshape(len(values), -1, BLOCK)
        seen = np.isfinite(blocks)
        sample = _Sample.of(padded, values.shape[1])

        # A variable that is nearly always the same is dependent if a block is mostly otherwise.
        most_unusual = (seen & (blocks != sample.median)).sum(axis=2).max(axis=1)
        if ((sample.low == sample.high).ravel() & (most_unusual > BLOCK // 2)).any():
            self.p_values.append(0.0)

        # Clipping keeps one outlier from passing for a block that differs.
        clipped = np.clip(blocks, sample.low, sample.high) - sample.median
        excess = self._test_excess(_between_blocks(clipped, seen), family)
        if excess.ratio > self.excess.ratio or not self.excess.degrees:
            self.excess = excess
        self._test_excess(_between_blocks(np.abs(clipped), seen), family)

        # Stratified draws make whole blocks agree too well. With ties they may do so by chance.
        in_whole_blocks = seen & seen.all(axis=2, keepdims=True)
        statistic, degrees = _between_blocks(clipped, in_whole_blocks)
        tested = sample.continuous & (degrees > 0)
        self._add(special.chdtr(degrees[tested], statistic[tested]))

        first_few = np.s_[:_LAG_CELLS, :_LAG_BLOCKS]
        if _largest_lag_score(clipped[first_few], seen[first_few]) > _LAG_SCORE:
            self.p_values.append(0.0)

    def _add(self, p_values: Array) -> None:
        """Add a family of tests, as its Bonferroni bound."""
        if p_values.size:
            self.p_values.append(float(p_values.min()) * p_values.size)

    def _test_excess(self, by_cell: _ChiSquared, family: Array) -> Excess:
        """Test for blocks that differ too much, in each cell and then in all cells together."""
        tested = by_cell.degrees > 0
        if not tested.any():
            return Excess()
        statistic, degrees = by_cell.statistic[tested], by_cell.degrees[tested]
        self._add(special.chdtrc(degrees, statistic))
        # Cells that share their random numbers count as one between them.
        weights = 1 / np.bincount(family[tested])[family[tested]]
        pooled, pooled_degrees = float(weights @ statistic), float(weights @ degrees)
        self._add(np.atleast_1d(special.chdtrc(pooled_degrees, pooled)))
        return Excess(pooled / pooled_degrees, pooled_degrees)


class _Sample(NamedTuple):
    """Each cell's 5%, 50% and 95% quantiles, shaped to broadcast against its blocks."""

    low: Array
    median: Array
    high: Array
    continuous: Array
    """By cell, whether the values have hardly any ties."""

    @classmethod
    def of(cls, padded: Array, length: int) -> "_Sample":
        stride = 1 + length // _SORTED_VALUES * 2  # Odd, so that it takes both members of a pair.
        taken = padded[:, ::stride]
        ordered = np.sort(np.where(np.isfinite(taken), taken, np.nan), axis=1)
        count = np.isfinite(ordered).sum(axis=1, keepdims=True)
        ranks = (count * [0.05, 0.5, 0.95]).astype(int)
        low, median, high = np.take_along_axis(ordered, ranks, axis=1).T[..., None, None]
        distinct = (np.diff(ordered, axis=1) > 0).sum(axis=1)
        return cls(low, median, high, continuous=distinct > 0.9 * count.ravel())


def _standardised(blocks: Array, seen: Array) -> tuple[Array, Array]:
    """Return each cell's deviations in units of their standard deviation, and their kurtosis."""
    count = seen.sum(axis=(1, 2), keepdims=True)
    blocks = np.where(seen, blocks, 0)
    deviations = np.where(seen, blocks - blocks.sum(axis=(1, 2), keepdims=True) / count, 0)
    squares = deviations * deviations
    variance = squares.sum(axis=(1, 2), keepdims=True) / count
    only_rounding = variance < 1e-20 * np.abs(blocks).max(axis=(1, 2), keepdims=True) ** 2
    variance[only_rounding] = np.nan
    kurtosis = np.einsum("cbr,cbr->c", squares, squares) / (count * variance**2).ravel()
    return deviations / np.sqrt(variance), kurtosis


def _between_blocks(blocks: Array, seen: Array) -> _ChiSquared:
    """Return each cell's chi-squared statistic for the differences between its block means."""
    scores, kurtosis = _standardised(blocks, seen)
    sizes = seen.sum(axis=2)
    statistic = (scores.sum(axis=2) ** 2 / np.maximum(sizes, 1)).sum(axis=1)
    degrees = (sizes > 0).sum(axis=1) - 1
    return _ChiSquared(statistic, np.where(kurtosis < _MOST_KURTOSIS, degrees, 0))


def _largest_lag_score(blocks: Array, seen: Array) -> float:
    """Return the strongest sign that being above the median carries over within a block."""
    scores, kurtosis = _standardised(np.sign(blocks), seen)
    balanced = kurtosis < 3  # Signs that are mostly the same would give scores far from normal.

    def products_by_lag(values: Array) -> Array:
        power = np.abs(fft.rfft(values[balanced], 2 * BLOCK)) ** 2
        return np.asarray(fft.irfft(power.sum(axis=1))[:, 1 : BLOCK // 2 + 1])

    pairs = products_by_lag(seen)
    lag_scores = np.abs(products_by_lag(scores) / np.sqrt(pairs))
    return float(lag_scores.max(where=pairs > _FEWEST_PAIRS, initial=0))
