"""How a statistic scatters over the half-samples: its error, and the shape of that error."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, sum_of_squares
from simkit._analysis.uncertainty.halves import BALANCED, MIRRORED, SIGNS


class Skew(NamedTuple):
    """The skewness of an estimate, and about how far that may itself be off."""

    value: Array
    error: Array

    @classmethod
    def of_sum(cls, influence: Array) -> "Skew":
        """Return that of a sum of independent influences, which lie along the first axis."""
        cubes = influence / np.sqrt(sum_of_squares(influence))
        cubes *= cubes * cubes
        return cls(cubes.sum(axis=0), np.sqrt(sum_of_squares(cubes)))

    @classmethod
    def of_sum_in_parts(cls, influences: Iterable[Array]) -> "Skew":
        """Return `of_sum` for influences that come in parts."""
        parts = [(cls.of_sum(part), sum_of_squares(part)) for part in influences]
        if len(parts) == 1:
            return parts[0][0]
        all_squares = sum(squares for _, squares in parts)
        value, squared_error = np.zeros((2, *np.shape(all_squares)))
        for skew, squares in parts:
            weight = (squares / all_squares) ** 1.5
            value += np.where(weight == 0, 0, weight * skew.value)
            squared_error += np.where(weight == 0, 0, weight * skew.error) ** 2
        return cls(value, np.sqrt(squared_error))

    @classmethod
    def unknown(cls, shape: tuple[int, ...]) -> "Skew":
        """Return one that is NaN throughout."""
        return cls(np.full(shape, np.nan), np.full(shape, np.nan))


class Spread(NamedTuple):
    """What the half-samples say about the error of some values."""

    mcse: Array
    skew: Array
    skew_error: Array
    """About how far the skew itself may be off."""
    roughness: Array
    """The share of the variance that is not linear in the groups."""
    finite_in_all_halves: Array
    """Whether the statistic is finite in every half-sample."""
    shift: Array
    """How much higher the statistic is, on average, with half the replicates."""
    concentration: Array
    """The largest share of the variance that one group has."""
    curvature: Array
    """For a function of one mean, its quadratic term at a distance of one standard error."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, value: Array, halves: Array) -> "Spread":
        """Measure how `halves` scatter around `value`."""
        deviations = halves - value
        finite = np.isfinite(deviations)
        deviations[~finite] = 0

        # A half-sample and its complement deviate oppositely as far as the statistic is linear.
        # That is their odd part, and what they have in common is their even part.
        paired = finite[:MIRRORED] & finite[BALANCED:]
        even = np.where(paired, (deviations[:MIRRORED] + deviations[BALANCED:]) / 2, 0)
        odd = (deviations[:MIRRORED] - deviations[BALANCED:]) / 2
        # Having half the replicates shifts some statistics, and that shift is not noise.
        shift = even.sum(axis=0) / paired.sum(axis=0)
        even_variance = np.where(paired, (even - shift) ** 2, 0).sum(axis=0) / paired.sum(axis=0)

        centred = np.where(finite[:BALANCED], deviations[:BALANCED] - shift, 0)
        usable = finite[:BALANCED].sum(axis=0)
        mcse = np.sqrt((centred**2).sum(axis=0) / usable)
        influence = np.tensordot(SIGNS.T, centred / mcse, axes=1)
        squares = influence * influence
        skew = Skew.of_sum(influence)

        def unless_constant(measured: Array) -> Array:
            return np.where(mcse > 4 * np.spacing(np.abs(value)), measured, 0.0)

        return cls(
            mcse=np.where(usable > BALANCED // 2, unless_constant(mcse), np.nan),
            skew=unless_constant(skew.value),
            skew_error=unless_constant(skew.error),
            roughness=unless_constant(even_variance / mcse**2),
            finite_in_all_halves=finite.all(axis=0),
            shift=np.nan_to_num(shift),
            concentration=unless_constant(squares.max(axis=0) / squares.sum(axis=0)),
            curvature=_curvature(even, odd),
        )


def _curvature(even: Array, odd: Array) -> Array:
    """Return the quadratic term of a statistic that is like the square of a mean, and else 0.

    The slope of a square near zero says little about how far up its interval reaches. For such a
    statistic, the even part of each mirrored pair is proportional to the square of its odd part.
    """
    shift, squares = even.mean(axis=0), odd * odd
    covariance = ((even - shift) * squares).mean(axis=0)
    fitted = covariance / squares.var(axis=0) * squares.mean(axis=0)
    fits = covariance**2 > 0.8 * even.var(axis=0) * squares.var(axis=0)  # An R² above 0.8.
    # A few blocks may give odd parts that all have one size, but for rounding. Nothing can be
    # fitted to those, and no true quadratic term is much larger than the even parts themselves.
    fits &= squares.std(axis=0) > 1e-6 * squares.mean(axis=0)
    fits &= np.abs(fitted) <= 2 * np.abs(even).max(axis=0)
    # At zero there is no odd part to follow. The even part is then chi-squared, with a mean below
    # its standard deviation, which that of an absolute value or a maximum is not.
    at_zero = (even.var(axis=0) > squares.mean(axis=0)) & (np.abs(shift) < 1.1 * even.std(axis=0))
    return np.asarray(np.select([fits, at_zero], [fitted, shift], 0.0))
