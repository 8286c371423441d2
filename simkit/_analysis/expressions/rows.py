"""Some quantities on every variant of the summary, as named arrays.

An expression is called once for all the variants, so they travel as the rows of a single array.
This is the only module that knows which row is which.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simkit._analysis.expressions.probes import Probe
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import HALVES

WAYS = 3
"""A probe, like the nudges and the signature, moves its elements in this many different ways."""


class Rows(NamedTuple):
    """Each field but `value` and `uncorrected` has its variants along the first axis."""

    value: Array
    """On the summary itself."""
    halves: Array
    """On each half-sample."""
    uncorrected: Array
    """Without corrections for the count, such as the divisor R - 1."""
    steps: Array
    """With elements moved by a few events that have not been seen."""
    limits: Array
    """With elements that move in jumps at the ends of their own intervals."""
    tails: Array
    """With elements moved as far as their heavy tails could take them."""
    tail_nudges: Array
    """With elements moved by one MCSE toward their heavy tails."""
    nudges: Array
    """With each element moved about as far as one ordinary replicate would move it."""
    signature: Array
    """With each element moved by amounts of its own."""
    probed: Mapping[Probe, Array]
    """With wild values in the elements of each probe."""


@dataclass(frozen=True)
class Layout:
    """The order of the rows for one summary.

    Attributes
    ----------
    patterns
        The number of ways in which elements are chosen to move: see `marking.patterns`.
    with_limits
        Whether there are rows for limits and tails. Most summaries need none.
    """

    patterns: int
    with_limits: bool
    probes: tuple[Probe, ...]

    def _lengths(self) -> list[int]:
        """Return the number of rows of each field of `Rows`, with one entry for each probe."""
        ends = 2 * self.patterns if self.with_limits else 0
        tail_nudges = WAYS if self.with_limits else 0
        fields = [1, HALVES, 1, self.patterns, ends, ends, tail_nudges, WAYS, WAYS]
        return fields + [WAYS] * len(self.probes)

    @property
    def size(self) -> int:
        """The number of rows."""
        return sum(self._lengths())

    def split(self, stacked: Array) -> Rows:
        """Name the rows of an array. The fields are views, so they can also be filled in."""
        parts = iter(np.split(stacked, np.cumsum(self._lengths())[:-1]))
        return Rows(
            value=next(parts)[0, ...],
            halves=next(parts),
            uncorrected=next(parts)[0, ...],
            steps=next(parts),
            limits=next(parts),
            tails=next(parts),
            tail_nudges=next(parts),
            nudges=next(parts),
            signature=next(parts),
            probed=dict(zip(self.probes, parts, strict=True)),
        )

    def unmoved(self, value: Array) -> Array:
        """Return a new array that has `value` in every row, ready to be `split` and filled in."""
        stacked = np.empty((self.size, *value.shape))
        stacked[...] = value
        return stacked

    def numbers(self) -> Rows:
        """Return the number of each row."""
        return self.split(np.arange(self.size))
