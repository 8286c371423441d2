"""What the bootstrap needs of a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.resampling import Rows, Seeds
from simkit.estimators._bootstrap.schemes import Scheme, resampled
from simkit.estimators._checks import Floats


class Statistic(ABC):
    """A statistic bound to the data of some replicates. A direct call has one.

    A sample's rows have the axes (replicate, resample, row), and the statistic's values have
    (replicate, component, resample).
    """

    estimate: Floats
    """By replicate and component."""
    shape: tuple[int, ...] = ()
    labels: Any = None
    """The labels along each axis of its value, if it has any."""
    width = 1
    """How many numbers one row of the data holds."""
    shortcut_has_rows = True
    """Whether `shortcut` gives the values of `evaluate` on the scheme's own resamples."""
    shortcut_needs_check = False
    """Whether `shortcut` squares the data, and so can overflow on values far from the greatest."""
    needs_own_call: NDArray[np.bool_] | None = None
    """The replicates whose draws would be rounded otherwise if they were bound alone."""

    @abstractmethod
    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        """Return the values on a batch of resamples, given each sample's rows."""

    def draws(self, scheme: Scheme, counts: Sequence[int], seeds: Seeds) -> list[Floats]:
        """Return, for each count, the values on the scheme's first resamples."""
        return resampled(self.evaluate, scheme, counts, self.width, seeds)

    def shortcut(self, scheme: Scheme, count: int, seeds: Seeds) -> Floats | None:
        """Return the draws, if there is a faster way than to evaluate resamples."""
        return None

    def left_out(self) -> list[Floats] | None:
        """Return each sample's jackknife values, up to a constant, if they have a closed form."""
        return None

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats | None:
        """Return the standard errors of resamples of independent rows, if there is a formula."""
        return None
