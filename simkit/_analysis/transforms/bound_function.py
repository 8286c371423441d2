"""A transform or `keep`, matched with what it names, to be called once in each distinct cell."""

import hashlib
import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from simkit._analysis.lazy import is_lazy
from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import (
    Inputs,
    Levels,
    inputs_in,
    known_value_in,
    levels_in,
    place_of,
)
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError, describe
from simkit._spec.marks import marks_of
from simkit._spec.roles import Role, label_arguments
from simkit._spec.stating.missing import unknown_name
from simkit._spec.whole_floats import explain_whole_floats


class BoundFunction:
    """A user's function of one cell's completed replicates. `title` names it in messages.

    Attributes
    ----------
    inputs, factors
        The stored variables and the labels that it names.
    required
        Those of the inputs that it has no default for.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        role: Role,
        title: str,
        availability: Availability,
        levels: Levels,
    ) -> None:
        self._function = function
        self._title = title
        self._levels = levels
        self.availability = availability
        self.cells = availability.cells
        parameters = role.parameters(function)
        variables = role.variables_among(availability.stored)
        coordinates = [str(name) for name in self.cells.series.coords]
        self.inputs = [name for name in parameters.names if name in variables]
        self.factors = [name for name in parameters.names if name in coordinates]
        absent = [name for name in parameters.required if name not in coordinates]
        self._absent_labels = role.supply(absent, label_arguments())
        self.required = [name for name in absent if name not in self._absent_labels]
        self._present = availability.by_cell(self.inputs)
        self._width = sum(math.prod(self.cells.inner_sizes(name).values()) for name in self.inputs)
        self._check_names([*variables, *coordinates])

    def _check_names(self, offered: list[str]) -> None:
        """Refuse a name that nothing returns, unless an estimator without results may yet."""
        for name in (*self.required, *marks_of(self._function).needs_somewhere):
            if name not in offered and not self.cells.outputs_unknown:
                raise unknown_name(self._title, name, offered)

    def can_run(self) -> Array:
        """Return the cells that have a completed replicate, and all that the function needs."""
        can_run = self.cells.wanted & (self.cells.completed_count > 0)
        for name in self.required:
            can_run &= self._present.get(name, False)
        return np.asarray(can_run)

    def sets_of_copies(self) -> list[Array]:
        """Return the cells that the function can run in, by what it would be given there."""
        cells = self.cells
        known = [name for name in self.inputs if name not in cells.outputs]
        by_arguments: dict[Hashable, list[int]] = {}
        for cell in np.flatnonzero(self.can_run()).tolist():
            labels = cells.labels(cell) if self.factors else {}
            key = (
                cells.series_number[cell],
                cells.completed_count[cell],
                *(labels[factor] for factor in self.factors),
                *(self._identity(name, cell) for name in known),
            )
            by_arguments.setdefault(key, []).append(cell)
        return [np.array(copies) for copies in by_arguments.values()]

    def _identity(self, name: str, cell: int) -> bytes:
        """Return what two cells share if they have the same values of a known variable."""
        cells, variable = self.cells, self.cells.replicates.variables[name]
        if not is_lazy(variable):
            return known_value_in(cells, name, cell).tobytes()
        digest, one = hashlib.sha256(), np.array([cell])
        for rows in cells.ranges_of(one, math.prod(cells.inner_sizes(name).values())):
            digest.update(cells.take(variable, one, rows).tobytes())
        return digest.digest()

    def ranges_in(self, cell: int) -> list[slice]:
        """Return the ranges of a cell's replicates in which to read the function's inputs."""
        return self.cells.ranges_of(np.array([cell]), self._width)

    def inputs_in(self, cell: int, rows: slice | None = None) -> Inputs:
        """Return the stored variables that the function gets in a cell, or in some of its rows."""
        return inputs_in(self.cells, cell, self._present, rows)

    def call(self, cell: int, arrays: Mapping[str, Array]) -> object:
        """Return the function's result on some arrays, at the levels of a cell."""
        levels = levels_in(self.cells, cell, self.factors, self._levels)
        # Every call gets copies, since a function may well alter its arguments.
        copies = {name: values.copy() for name, values in arrays.items()}
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return self._function(**copies, **levels, **self._absent_labels)
        except Exception as error:
            message = f"{self._title} raised{place_of(self.cells, cell)}: {describe(error)}"
            raise StudyError(
                f"{message}\n{explain_whole_floats(error, levels)}".rstrip()
            ) from error
