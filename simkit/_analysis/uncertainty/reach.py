"""How far an interval reaches on each side of a value: a t interval, and its corrections.

docs/claims.md lists the corrections under "The interval", and benchmarks/calibration.py is where
their constants were chosen. A `side` is -1 for below the value, and 1 for above it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.spread import Spread

_FEWEST_DEGREES = 8
"""Roughness costs degrees of freedom, down to this many."""
_MOST_STRETCH = 8
"""Skew makes one side of an interval at most this many times as long."""
_MOST_OPPOSITE_SKEW = 0.25
"""The side that the skew points away from grows by twice the skew, so by at most a half."""
_ORDINARY_SKEW_ERROR, _ORDINARY_SKEW_ERROR_OF_SQUARES = 9, 6
"""Each over the number of parts. Normal parts exceed the first in about one sample in 400."""
_SKEW_ERRORS = 3
"""A skew may be off by this many times the part of its error that nothing else explains."""
_CHANCE_SKEW = 3
"""A skew within this many standard errors of that of normal parts is put down to chance."""
_BIAS_PER_SHIFT = 5
"""The bias of a max, min or abs falls as 1/sqrt(R), so it is 1 / (sqrt(2) - 1) = 2.4 times the
shift of the half-samples. More is allowed, as the shift is least when one cell is an outlier."""


class Evidence(NamedTuple):
    """What is known of some values, beyond their `Spread`."""

    parts: Array | int
    """How many independent parts the spread was measured on: replicates, groups or blocks."""
    step: Array | float = 0.0
    """How far one event that has not been seen yet would move them."""
    bounded: Array | bool = False
    """Whether they are made of events of a known size, so that no longer tail can be hiding."""
    made_of_squares: Array | bool = False
    """Whether they are made of squares or worse, whose skew is never put down to chance."""


@np.errstate(all="ignore")
def reach(spread: Spread, evidence: Evidence, alpha: float) -> Array:
    """Return how far an interval of level ``1 - alpha`` extends below the value, and above it.

    Both are NaN for a statistic that is undefined on some half-sample.
    """
    degrees = evidence.parts - 1.0
    t = np.asarray(stdtrit(degrees, 1 - alpha / 2))
    # The error of a rough statistic is itself less certain, as if it had fewer parts.
    rough_degrees = np.maximum(1 / (1 / degrees + spread.roughness), _FEWEST_DEGREES)
    rough_t = stdtrit(np.minimum(degrees, rough_degrees), 1 - alpha / 2)
    for_unseen_events = evidence.step * np.log(2 / alpha)

    def on_side(side: int) -> Array:
        with_skew = spread.mcse * (rough_t + _errors_for_skew(spread, evidence, t, side))
        with_curvature = spread.mcse * t + side * spread.curvature * t**2
        for_bias = _BIAS_PER_SHIFT * np.maximum(-side * spread.shift, 0)
        length = np.maximum(np.maximum(with_skew, with_curvature) + for_bias, for_unseen_events)
        return np.where(spread.finite_in_all_halves, length, np.nan)

    return np.array([on_side(-1), on_side(1)])


def _errors_for_skew(spread: Spread, evidence: Evidence, t: Array, side: int) -> Array:
    """Return how many more MCSEs one side needs because the estimate is skewed."""
    for_skew_seen = np.maximum(side * spread.skew, 0) * t**2 / 2
    stretch = np.where(evidence.bounded, 1, _stretch_for_missed_tail(spread, evidence, t, side))
    return np.asarray(np.maximum(for_skew_seen, t * (stretch - 1)))


def _stretch_for_missed_tail(spread: Spread, evidence: Evidence, t: Array, side: int) -> Array:
    """Return how many times as long one side must be, in case the sample missed a tail."""
    belief = np.where(evidence.made_of_squares, 1, _belief_in_skew(spread, evidence.parts))
    # A sample that missed part of its tail shows less skew than its law has.
    feared_skew = np.maximum(belief * side * spread.skew + _hidden_skew(spread, evidence), 0)
    toward_skew = 1 / np.maximum(1 - feared_skew * t, 1 / _MOST_STRETCH)
    # The longer tail of the law may also be the one that the sample missed altogether.
    opposite_skew = belief * np.clip(-side * spread.skew, 0, _MOST_OPPOSITE_SKEW)
    return np.asarray(np.maximum(toward_skew, 1 + 2 * opposite_skew))


def _hidden_skew(spread: Spread, evidence: Evidence) -> Array:
    """Return the skew to fear on both sides. Two long tails may cancel in the sample's skew.

    A difference of losses has two such tails. They show as a large error of the skew.
    """
    ordinary = np.where(
        evidence.made_of_squares, _ORDINARY_SKEW_ERROR_OF_SQUARES, _ORDINARY_SKEW_ERROR
    )
    explained = np.maximum(ordinary / evidence.parts, np.abs(spread.skew))
    return np.asarray(_SKEW_ERRORS * np.maximum(spread.skew_error - explained, 0))


def _belief_in_skew(spread: Spread, parts: Array | int) -> Array:
    """Return 0 for a skew that chance explains, rising to 1 at one standard error beyond that."""
    standard_errors = np.abs(spread.skew) * parts / np.sqrt(6)
    return np.asarray(np.clip(standard_errors - _CHANCE_SKEW, 0, 1))


def unlike_normal(spread: Spread, parts: Array) -> Array:
    """Return where the parts are more skewed than normal ones, or have longer tails."""
    long_tails = spread.skew_error * parts > _ORDINARY_SKEW_ERROR
    return np.asarray(long_tails | (_belief_in_skew(spread, parts) > 0))
