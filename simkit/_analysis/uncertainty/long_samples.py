"""Exact order statistics of a sample that is read in parts, and is never all in memory."""

from collections.abc import Callable, Iterable

import numpy as np

from simkit._analysis.uncertainty.arrays import Array

_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


def largest_values(parts: Iterable[Array], count: int) -> Array:
    """Return the `count` largest values, in descending order."""
    largest = np.empty(0)
    for part in parts:
        largest = np.concatenate([largest, part])
        if len(largest) > count:
            largest = np.partition(largest, -count)[-count:]
    return np.sort(largest)[::-1]


def value_at_rank(read: Callable[[], Iterable[Array]], rank: int) -> float:
    """Return the value that sorting would put at some position. There must be no NaN.

    Each pass counts the values by their next 16 bits, among those that agree with the answer so
    far, and so finds its next 16 bits.
    """
    found, digits = 0, 1 << _DIGIT_BITS
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(digits, int)
        for part in read():
            leading = _in_order_as_integers(part) >> np.uint64(shift)
            agreeing = leading[leading >> np.uint64(_DIGIT_BITS) == found]
            counts += np.bincount((agreeing % digits).astype(int), minlength=digits)
        digit = int(np.searchsorted(counts.cumsum(), rank, side="right"))
        rank -= int(counts[:digit].sum())
        found = found * digits + digit
    key = np.uint64(found)
    return float((key ^ _SIGN if key & _SIGN else ~key).view(np.float64))


def _in_order_as_integers(values: Array) -> Array:
    """Return the bits of some floats, altered so that they are in the same order as the floats."""
    bits = np.asarray(values, np.float64).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)
