"""What the bootstrap needs of a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from simkit._compiled.bootstrap.resampling import Rows
from simkit.estimators._bootstrap.schemes import Scheme
from simkit.estimators._checks import Floats


class Statistic(ABC):
    """A statistic bound to its data. Its values have one line for each of its components."""

    estimate: list[float]
    shape: tuple[int, ...] = ()
    labels: Any = None
    """The labels along each axis of its value, if it has any."""
    width = 1
    """How many numbers one row of the data holds."""
    shortcut_has_rows = True
    """Whether `shortcut` gives the values of `evaluate` on the scheme's own resamples."""

    @abstractmethod
    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        """Return the values on a batch of resamples, given each sample's rows."""

    def shortcut(self, scheme: Scheme, count: int, seed: int) -> Floats | None:
        """Return the draws, if there is a faster way than to evaluate resamples."""
        return None

    def left_out(self) -> list[Floats] | None:
        """Return each sample's jackknife values, up to a constant, if they have a closed form."""
        return None

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats | None:
        """Return the standard errors of resamples of independent rows, if there is a formula."""
        return None
