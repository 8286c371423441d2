"""Some quantities on every variant of the summary, as named arrays.

An expression is called once for all the variants, so they lie along one axis of a single array.
This is the only module that knows which variant is at which position.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simkit._analysis.expressions.probes import Probe
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import HALVES

WAYS = 3
"""A probe, like the nudges and the identifying variants, moves its elements in this many ways."""
UNPAIRED = 32
"""The number of unpaired variants, if there are any."""


class ByVariant(NamedTuple):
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
    identifying: Array
    """With each element moved by amounts whose ratios identify it. A quantity that moves in the
    same ratios is a linear function of that element."""
    shifted: Array
    """With the simulated values shifted, as `uncertainty.simulated` describes."""
    unpaired: Array
    """With each level of a common factor on a half-sample of its own, as if it were independent."""
    probed: Mapping[Probe, Array]
    """With wild values in the elements of each probe."""


@dataclass(frozen=True)
class Layout:
    """The order of the variants for one summary.

    Attributes
    ----------
    patterns
        The number of ways in which elements are chosen to move: see `marking.patterns`.
    with_limits
        Whether there are variants for limits and tails. Most summaries need none.
    shifts
        The number of shifts of the simulated values. Most summaries have none.
    with_unpaired
        Whether there are unpaired variants, which only common random numbers call for.
    """

    patterns: int
    with_limits: bool
    shifts: int
    probes: tuple[Probe, ...]
    with_unpaired: bool = False

    def _lengths(self) -> list[int]:
        """Return how many variants each field of `ByVariant` has, with an entry for each probe."""
        ends = 2 * self.patterns if self.with_limits else 0
        tail_nudges = WAYS if self.with_limits else 0
        fields = [1, HALVES, 1, self.patterns, ends, ends, tail_nudges, WAYS, WAYS, self.shifts]
        unpaired = UNPAIRED if self.with_unpaired else 0
        return [*fields, unpaired] + [WAYS] * len(self.probes)

    @property
    def size(self) -> int:
        """The number of variants."""
        return sum(self._lengths())

    def split(self, stacked: Array) -> ByVariant:
        """Name the variants along the first axis. The fields are views, and can be filled in."""
        parts = iter(np.split(stacked, np.cumsum(self._lengths())[:-1]))
        return ByVariant(
            value=next(parts)[0, ...],
            halves=next(parts),
            uncorrected=next(parts)[0, ...],
            steps=next(parts),
            limits=next(parts),
            tails=next(parts),
            tail_nudges=next(parts),
            nudges=next(parts),
            identifying=next(parts),
            shifted=next(parts),
            unpaired=next(parts),
            probed=dict(zip(self.probes, parts, strict=True)),
        )

    def unmoved(self, value: Array) -> Array:
        """Return a new array that has `value` in every variant, to be `split` and filled in."""
        stacked = np.empty((self.size, *value.shape))
        stacked[...] = value
        return stacked

    def positions(self) -> ByVariant:
        """Return the position of each variant along the stacked axis."""
        return self.split(np.arange(self.size))
