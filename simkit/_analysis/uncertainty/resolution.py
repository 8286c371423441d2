"""How far one more event would move a statistic that counts events."""

from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import ROUNDING

_HALVES_CHECKED = 16
"""The totals of this many half-samples are never all whole numbers by chance."""
_WHOLE = 1e-6
_LARGEST_TOTAL = 1e9
"""A larger total has too few decimals left to show that it is a whole number."""


class Resolution(NamedTuple):
    """The smallest change that some values can make."""

    step: Array
    """Its sign points toward 1/2, so that a proportion which takes it stays within [0, 1]."""
    proportion: Array
    """Whether the value looks like a proportion."""


@np.errstate(all="ignore")
def resolution(value: Array, halves: Array, count: Array, half_counts: Array) -> Resolution:
    """Return how far one more event would move each value, and whether it is a proportion.

    The step is 1/R for a mean of whole numbers. A value that never varied may hide a rare event
    too, which is taken to be of the value's own size, or 1 if that is 0. Other steps are 0.
    """
    size = np.abs(value)
    constant = ~(np.abs(halves - value) > ROUNDING * size).any(axis=0) & np.isfinite(value)
    counts_events = ~constant & _is_mean_of_whole_numbers(value, halves, count, half_counts)
    event_size = np.select([constant & (size > 0), constant | counts_events], [size, 1.0], 0.0)
    step = event_size / count
    step = np.where(value > 0.5, -step, step)
    proportion = np.where(constant, (value == 0) | (value == 1), counts_events & (size <= 1))
    return Resolution(np.where(np.isfinite(step), step, 0.0), proportion)


def _is_mean_of_whole_numbers(
    value: Array, halves: Array, count: Array, half_counts: Array
) -> Array:
    """Return where a value seems to count events, so that one more would move it by 1/R.

    Its total, the value times the count, is then a whole number, in the half-samples too.
    """
    total = value * count
    whole = (np.abs(total) < _LARGEST_TOTAL) & (np.abs(total - np.round(total)) < _WHOLE)
    # Half-samples count each of their members twice.
    half_totals = halves[:_HALVES_CHECKED] * half_counts[:_HALVES_CHECKED] / 2
    whole_in_halves = ~(np.abs(half_totals - np.round(half_totals)) > _WHOLE).any(axis=0)
    # Tiny values are all within rounding of the whole number 0, which shows nothing.
    has_an_event = (np.abs(half_totals) > 0.5).any(axis=0)
    return np.asarray(whole & whole_in_halves & has_an_event)
