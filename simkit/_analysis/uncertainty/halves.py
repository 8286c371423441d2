"""Monte Carlo errors from fixed half-samples of the replicates.

Replicate r is in group r mod 100, and a half-sample is 50 of the groups. The first 99 are the rows
of a Hadamard matrix, so for a mean they give exactly the variance between groups, and each group's
influence can be recovered. Unlike leaving one group out, they also work for medians. The rest are
complements of the first ones: a half and its complement deviate equally and oppositely unless the
statistic is nonlinear, which measures how rough it is.

Where the replicates of a block are dependent, whole blocks take the place of replicates. Functions
here then take the number of `blocks`, which is otherwise 0.

Arrays here have the half-samples along their first axis.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from simkit._spec.decorators import BLOCK

Array = NDArray[Any]

GROUPS = 100
_BALANCED = GROUPS - 1
_MIRRORED = 29
HALVES = _BALANCED + _MIRRORED
ROUNDING = 1e-13
"""Relative differences below this are put down to floating point."""
_FEWEST_DEGREES = 8
"""Roughness costs degrees of freedom, down to this many."""
_MOST_STRETCH = 8
"""Skew makes one side of an interval at most this many times as long."""
_ORDINARY_SKEW_ERROR, _ORDINARY_SKEW_ERROR_OF_SQUARES = 9, 6
"""Each over the number of parts. Normal parts exceed the first in about one sample in 400."""
_SKEW_ERRORS = 3
_BIAS_PER_SHIFT = 5
"""The bias of a max, min or abs falls as 1/sqrt(R), so it is 1 / (sqrt(2) - 1) = 2.4 times the
shift of the half-samples. More is allowed, as the shift is least when one cell is an outlier."""


def _hadamard_rows() -> Array:
    """Return the 99 balanced rows of Paley's second construction, over the field of 49."""
    real, imaginary = np.divmod(np.arange(49), 7)
    norm = ((real[:, None] - real) ** 2 + (imaginary[:, None] - imaginary) ** 2) % 7
    conference = 1 - np.eye(50)
    conference[1:, 1:] = np.array([0, 1, 1, -1, 1, -1, -1])[norm]
    matrix = np.kron(conference, [[1, 1], [1, -1]]) + np.kron(np.eye(50), [[1, -1], [-1, -1]])
    rows = (matrix * matrix[0])[1:]
    # Scrambled, so that the first few groups, which are all that a short run has, split evenly.
    rows = rows[np.arange(_BALANCED) * 40 % _BALANCED][:, (np.arange(GROUPS) * 37 + 11) % GROUPS]
    return np.asarray(rows * (-1) ** np.arange(_BALANCED)[:, None])


_SIGNS = _hadamard_rows()
MEMBERS: Array = np.vstack([_SIGNS, -_SIGNS[:_MIRRORED]]) > 0
"""Whether each half-sample holds each group."""


@functools.cache
def _members(blocks: int) -> Array:
    """Return whether each half-sample holds each group. Few blocks are a group each."""
    if not 0 < blocks < GROUPS:
        return MEMBERS
    # Columns of the Hadamard matrix would leave some halves empty, so these are even splits.
    places = np.random.default_rng(blocks).random((_BALANCED, blocks)).argsort(axis=1)
    first = places < (blocks + np.arange(_BALANCED)[:, None] % 2) // 2
    return np.vstack([first, ~first[:_MIRRORED]])


def half_samples(replicates: Array, blocks: int = 0) -> Iterator[Array]:
    """Yield, for each half-sample, the positions of its members among some replicate numbers."""
    members = _members(blocks)
    groups = (replicates // BLOCK if blocks else replicates) % members.shape[1]
    return (np.flatnonzero(each[groups]) for each in members)


def block_sums(values: Array) -> Array:
    """Sum over the first axis in each block."""
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), BLOCK), dtype=float))


def half_sums(values: Array, blocks: int = 0) -> Array:
    """Sum over the first axis in each half-sample. Its members count twice, to keep the scale."""
    members = _members(blocks)
    values, size = block_sums(values) if blocks else values, members.shape[1]
    whole = len(values) - len(values) % size
    groups = values[:whole].reshape(whole // size, size, *values.shape[1:]).sum(axis=0, dtype=float)
    groups[: len(values) - whole] += values[whole:]
    return np.tensordot(2.0 * members, groups, axes=1)


def group_influences(value: Array, halves: Array) -> Array:
    """Return what each group adds to a statistic, by group. They sum to zero."""
    deviations = halves - value
    shift = (deviations[:_MIRRORED] + deviations[_BALANCED:]).mean(axis=0) / 2
    return np.tensordot(_SIGNS.T / GROUPS, deviations[:_BALANCED] - shift, axes=1)


def slopes_between(moves: Array, others: Array) -> Array:
    """Return the ratio of two sets of moves where it is the same in every row, and else NaN."""
    with np.errstate(all="ignore"):
        slope = (moves * others).sum(axis=0) / (others * others).sum(axis=0)
        misfit = np.abs(moves - slope * others).max(axis=0)
        return np.where(misfit < 1e-7 * np.abs(moves).max(axis=0), slope, np.nan)


def size_factor(once: Array, twice: Array) -> float:
    """Return what puts a statistic of half the replicates on the scale of all of them.

    `twice` is the statistic with every replicate repeated. That doubles a count, for example, and
    leaves a mean alone.
    """
    with np.errstate(all="ignore"):
        powers = np.log2(np.ravel(twice / once))
    powers = powers[np.isfinite(powers)]
    power = np.round(2 * powers[0]) / 2 if powers.size else 0.0
    return float(2**power) if np.allclose(powers, power, rtol=0, atol=0.1) else 1.0


def skew_with_error(influence: Array) -> tuple[Array, Array]:
    """Return the skewness of a sum of independent influences, and the error of that estimate."""
    scale = np.sqrt(np.einsum("r...,r...->...", influence, influence))
    cubes = influence / scale
    cubes *= cubes * cubes
    return cubes.sum(axis=0), np.sqrt(np.einsum("r...,r...->...", cubes, cubes))


def _curvature(even: Array, odd: Array) -> Array:
    """Return the quadratic term of a statistic that is like the square of a mean, and else 0.

    The slope of a square near zero says little about how far up its interval reaches. `even` and
    `odd` are the parts of the deviations of mirrored halves.
    """
    shift, squares = even.mean(axis=0), odd * odd
    covariance = ((even - shift) * squares).mean(axis=0)
    follows = covariance**2 > 0.8 * even.var(axis=0) * squares.var(axis=0)
    fitted = covariance / squares.var(axis=0) * squares.mean(axis=0)
    # A few blocks may give odd parts that all have one size, but for rounding. Nothing can be
    # fitted to those, and no true quadratic term is much larger than the even parts themselves.
    follows &= squares.std(axis=0) > 1e-6 * squares.mean(axis=0)
    follows &= np.abs(fitted) <= 2 * np.abs(even).max(axis=0)
    # At zero there is no odd part to follow. The even part is then chi-squared, with a mean below
    # its standard deviation, which that of an absolute value or a maximum is not.
    at_zero = (even.var(axis=0) > squares.mean(axis=0)) & (np.abs(shift) < 1.1 * even.std(axis=0))
    return np.where(follows, fitted, np.where(at_zero, shift, 0.0))


class Spread(NamedTuple):
    """What the half-samples say about the error of some values."""

    mcse: Array
    skew: Array
    roughness: Array
    """The share of the variance that is not linear in the groups."""
    stable: Array
    """Whether the statistic is finite in every half-sample."""
    shift: Array
    """How much higher the statistic is, on average, with half the replicates."""
    concentration: Array
    """The largest share of the variance that one group has."""
    skew_error: Array
    """About how far the skew itself may be off."""
    curvature: Array
    """For a function of one mean, its quadratic term at a distance of one standard error."""

    @classmethod
    def of(cls, value: Array, halves: Array) -> "Spread":
        """Measure how `halves` scatter around `value`."""
        with np.errstate(all="ignore"):
            deviations = halves - value
            finite = np.isfinite(deviations)
            deviations[~finite] = 0
            paired = finite[:_MIRRORED] & finite[_BALANCED:]
            even = paired * (deviations[:_MIRRORED] + deviations[_BALANCED:]) / 2
            # Having half the replicates shifts some statistics, and that shift is not noise.
            shift = even.sum(axis=0) / paired.sum(axis=0)
            rough = (paired * (even - shift) ** 2).sum(axis=0) / paired.sum(axis=0)
            centred = finite[:_BALANCED] * (deviations[:_BALANCED] - shift)
            usable = finite[:_BALANCED].sum(axis=0)
            mcse = np.sqrt((centred**2).sum(axis=0) / usable)
            influence = np.tensordot(_SIGNS.T, centred / mcse, axes=1)
            squares = influence * influence
            skew, skew_error = skew_with_error(influence)
            varies = mcse > 4 * np.spacing(np.abs(value))
            return cls(
                np.where(usable > _BALANCED // 2, np.where(varies, mcse, 0.0), np.nan),
                np.where(varies, skew, 0.0),
                np.where(varies, rough / mcse**2, 0.0),
                finite.all(axis=0),
                np.nan_to_num(shift),
                np.where(varies, squares.max(axis=0) / squares.sum(axis=0), 0.0),
                np.where(varies, skew_error, 0.0),
                _curvature(even, (deviations[:_MIRRORED] - deviations[_BALANCED:]) / 2),
            )

    def reach(
        self,
        count: Array,
        step: Array,
        alpha: float,
        *,
        bounded: Array | bool = False,
        squares: Array | bool = False,
        groups: Array | int = GROUPS,
    ) -> tuple[Array, Array]:
        """Return how far an interval of level ``1 - alpha`` extends below and above the value.

        It is a t interval, widened on the side that the skew points to and on the side that a
        plug-in bias points away from. Where one replicate can move the value by `step`, it is wide
        enough for events that have not been seen yet.

        The spread was measured on `count` independent parts in at most `groups` groups. `bounded`
        values come from events of a known size, so no longer tail can be hiding behind their skew.
        The skew of `squares` is never put down to chance.
        """
        with np.errstate(all="ignore"):
            parts = np.minimum(count, groups)
            degrees = parts - 1.0
            reduced = np.maximum(1 / (1 / degrees + self.roughness), _FEWEST_DEGREES)
            smooth = stdtrit(degrees, 1 - alpha / 2)
            t = stdtrit(np.minimum(degrees, reduced), 1 - alpha / 2)
            ordinary = np.where(squares, _ORDINARY_SKEW_ERROR_OF_SQUARES, _ORDINARY_SKEW_ERROR)
            # Two long tails, as a difference of losses has, may cancel in the sample's skew.
            explained = np.maximum(ordinary / parts, np.abs(self.skew))
            doubt = _SKEW_ERRORS * np.maximum(self.skew_error - explained, 0)
            clear = np.where(squares, 1, self._clearly_skewed(parts))

            def side(sign: int) -> Array:
                lean = np.maximum(sign * self.skew, 0)
                # A sample that missed part of its tail shows less skew than its law has.
                feared = np.maximum(clear * sign * self.skew + doubt, 0)
                stretch = 1 / np.maximum(1 - feared * smooth, 1 / _MOST_STRETCH)
                # And the longer tail of its law may be the one that it missed altogether.
                away = clear * np.clip(-sign * self.skew, 0, 0.25)
                stretch = np.where(bounded, 1, np.maximum(stretch, 1 + 2 * away))
                errors = t + np.maximum(lean * smooth**2 / 2, smooth * (stretch - 1))
                curved = self.mcse * smooth + sign * self.curvature * smooth**2
                bias = _BIAS_PER_SHIFT * np.maximum(-sign * self.shift, 0)
                reach = np.maximum(self.mcse * errors, curved) + bias
                reach = np.maximum(reach, step * np.log(2 / alpha))
                return np.where(self.stable, reach, np.nan)

            return side(-1), side(1)

    def unlike_normal(self, parts: Array) -> Array:
        """Return where the parts are more skewed than normal ones, or have longer tails."""
        long_tails = self.skew_error * parts > _ORDINARY_SKEW_ERROR
        return np.asarray(long_tails | (self._clearly_skewed(parts) > 0))

    def _clearly_skewed(self, parts: Array) -> Array:
        """Return 0 for a skew within three errors of that of normal parts, and 1 beyond four."""
        return np.asarray(np.clip(np.abs(self.skew) * parts / np.sqrt(6) - 3, 0, 1))


def resolution(
    value: Array, halves: Array, count: Array, half_counts: Array
) -> tuple[Array, Array]:
    """Return how far one more event would move each value, and whether it is a proportion.

    The step is 1/R for a mean of whole numbers. A value that never varied may hide a rare event
    too, which is taken to be of the value's own size, or 1 if that is 0. Other steps are 0.
    """
    with np.errstate(all="ignore"):
        size = np.abs(value)
        constant = ~(np.abs(halves - value) > ROUNDING * size).any(axis=0) & np.isfinite(value)
        totals = halves[:16] * half_counts[:16] / 2
        whole = ~(np.abs(totals - np.round(totals)) > 1e-6).any(axis=0) & ~constant
        whole &= (size * count < 1e9) & (np.abs(value * count - np.round(value * count)) < 1e-6)
        whole &= (np.abs(totals) > 0.5).any(axis=0)
        step = np.where(constant, np.where(size > 0, size, 1), whole) / count
        proportion = np.where(constant, (value == 0) | (value == 1), whole & (size <= 1))
    return np.where(np.isfinite(step), np.where(value > 0.5, -step, step), 0.0), proportion
