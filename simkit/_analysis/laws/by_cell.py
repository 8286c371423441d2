"""The argument ``law`` of a claim or a figure, as a distribution in each cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.laws.binding import FixedArguments, Sizes, fixed_in_cells
from simkit._analysis.laws.distribution import Distribution
from simkit._analysis.lazy import broadcast
from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.summary.cells import describe
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.binding import Parameters, parameters_of
from simkit._spec.errors import StudyError
from simkit._spec.stating.laws import LAW_FORMS, is_distribution, is_law


class LawByCell:
    """A law at each position of an output. `subject` names it in any error.

    It cannot name a metric, since no band holds around a law that was fitted to the same sample.

    Attributes
    ----------
    known
        The known values that it names.
    """

    def __init__(
        self, law: Any, subject: str, replicates: xr.Dataset, sizes: Sizes, levels: Levels
    ) -> None:
        if not is_law(law):
            raise StudyError(f"{subject} must be {LAW_FORMS}, but is {law!r:.80}.")
        self._law = law
        self._subject = subject
        self._sizes = sizes
        parameters = Parameters((), (), False) if is_distribution(law) else parameters_of(law)
        fixed = fixed_in_cells(replicates, sizes)
        self.arguments = FixedArguments(subject, parameters, fixed, replicates, sizes, levels)
        self.known = [name for name in self.arguments.variables if name in replicates.data_vars]
        self._required = parameters.required
        self._by_number: dict[int, Distribution] = {}

    def exists(self) -> Array:
        """Return, by position, whether the cell has all the known values that the law needs."""
        exists = np.ones(self.arguments.numbers.shape, bool)
        for name in set(self.known) & set(self._required):
            has_value = self.arguments.variables[name].notnull()
            has_value = has_value.any([dim for dim in has_value.dims if dim not in self._sizes])
            exists &= broadcast(has_value, self._sizes).ravel()
        return exists

    def at(self, position: int) -> Distribution:
        """Return the distribution at one position."""
        number = int(self.arguments.numbers[position])
        if number not in self._by_number:
            self._by_number[number] = self.with_values(position, {})
        return self._by_number[number]

    def with_values(self, position: int, replaced: Mapping[str, float]) -> Distribution:
        """Return the distribution at one position, if some known values were others."""
        arguments = self.arguments.at(position) | dict(replaced)
        for name in set(self.known) - set(self._required):
            if np.isnan(arguments[name]).all():  # The cell lacks it, so its default applies.
                del arguments[name]
        where = f" at {describe(arguments)}" if arguments else ""
        try:
            frozen = self._law if is_distribution(self._law) else self._law(**arguments)
        except Exception as error:
            problem = f"{type(error).__name__}{where}: {error}"
            raise StudyError(f"{self._subject} raised {problem}") from error
        if not is_distribution(frozen):
            raise StudyError(
                f"{self._subject} must return a frozen scipy distribution such as "
                f"scipy.stats.norm(0, 2), but{where} it returned {frozen!r:.80}."
            )
        distribution = Distribution(frozen)
        if distribution.median.ndim:
            raise StudyError(
                f"{self._subject} must be one distribution in each cell, but{where} its parameters "
                f"have the shape {distribution.median.shape}. For an array output, let a function "
                "name the dimension or a known value along it, as in lambda term: ..."
            )
        return distribution
