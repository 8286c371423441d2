"""A user's function of some replicates, in the form in which it can be examined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simkit._analysis.uncertainty.arrays import Array


@dataclass(frozen=True)
class Statistic:
    """A custom metric in one cell, or an expression of the replicates.

    Its code cannot be read, so it is known only by what it returns. Where it refuses an input,
    `on_replicates` and `with_altered_inputs` return values that are not finite.
    """

    value: Array
    count: int
    """The number of replicates that `value` comes from."""
    inputs: dict[str, Array]
    """The variables that it reads, each by replicate, cell and element."""
    on_replicates: Callable[[Array], Array]
    """Computes it on the replicates at some positions below `count`, which may repeat."""
    with_altered_inputs: Callable[[dict[str, Array]], Array]
    """Computes it on all the replicates, with other arrays in place of `inputs`."""
    terms: Array | None = None
    """Its terms: its value on each replicate alone. They are given if that was cheap to find."""
    guess_terms: Callable[[], Sequence[Array]] = tuple
    """Returns guesses at the terms, which may save a call for each replicate."""

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Each input by replicate and cell. An array is represented by its sum."""
        return {name: values.sum(axis=2) for name, values in self.inputs.items()}

    @cached_property
    def is_mean(self) -> Array:
        """Which elements are known to be the mean of their terms."""
        if self.terms is None:
            return np.zeros(self.value.shape, bool)
        return np.isclose(np.nanmean(self.terms, axis=0), self.value, rtol=1e-9, atol=0)
