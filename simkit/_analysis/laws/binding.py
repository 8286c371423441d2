"""The arguments of a law or a density, which may name what is fixed in a cell."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import broadcast
from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.binding import Parameters
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.stating.missing import why_missing

Sizes = Mapping[Any, int]
"""The dimensions of an output, but for ``replicate``. A position counts along all of them."""


def fixed_in_cells(replicates: xr.Dataset, sizes: Sizes) -> dict[str, xr.Variable]:
    """Return the factors, the other labels and the known values that an output's cells have."""
    fixed: dict[Hashable, xr.Variable] = {
        dim: xr.Variable(dim, np.arange(size)) for dim, size in sizes.items()
    }
    for name, variable in replicates.variables.items():
        is_foreign_label = name in replicates.coords and not set(variable.dims) <= set(sizes)
        if "replicate" not in variable.dims and not is_foreign_label:
            fixed[name] = variable
    return {str(name): variable for name, variable in fixed.items()}


class FixedArguments:
    """What a function gets at each position of an output.

    Attributes
    ----------
    variables
        Those of `fixed` that it names.
    numbers
        By position. Those with the same arguments share a number.
    """

    def __init__(
        self,
        subject: str,
        parameters: Parameters,
        fixed: Mapping[str, xr.Variable],
        replicates: xr.Dataset,
        sizes: Sizes,
        levels: Levels,
    ) -> None:
        for name in parameters.required:
            if name not in fixed and name in replicates.variables:
                raise StudyError(
                    f"{subject} names {name!r}, which changes from one replicate to the next, or "
                    "within a cell. It can name only factors and values that are fixed in a cell."
                )
            if name not in fixed:
                hint = why_missing(name, fixed) if name == "truth" else did_you_mean(name, fixed)
                raise StudyError(
                    f"{subject} names {name!r}, which is no factor or known value.{hint} It can "
                    f"name: {', '.join(fixed) or 'nothing'}."
                )
        self.variables = {name: fixed[name] for name in parameters.names if name in fixed}
        self._sizes = sizes
        self._levels = levels
        self.numbers = np.zeros(np.prod(list(sizes.values()), dtype=int), int)
        for variable in self.variables.values():
            codes = self._codes(variable)
            self.numbers, _ = pd.factorize(self.numbers * (codes.max() + 1) + codes)

    def _codes(self, variable: xr.Variable) -> Array:
        """Number a variable's distinct values, by position. A value may itself be an array."""
        shared = {dim: size for dim, size in variable.sizes.items() if dim in self._sizes}
        shape = list(shared.values())
        rows = variable.transpose(*shared, ...).values.reshape(np.prod(shape, dtype=int), -1)
        table = pd.DataFrame(rows)
        codes = table.groupby(list(table), dropna=False, sort=False).ngroup().to_numpy()
        return broadcast(xr.Variable(list(shared), codes.reshape(shape)), self._sizes).ravel()

    def value_at(self, position: int, variable: xr.Variable) -> Any:
        """Return any variable at one position: a Python scalar, or an array of what is left."""
        index = np.unravel_index(position, list(self._sizes.values()))
        by_dim = dict(zip(self._sizes, index, strict=True))
        values = variable.isel(by_dim, missing_dims="ignore").values
        return values.item() if values.ndim == 0 else values.copy()

    def at(self, position: int) -> dict[str, Any]:
        """Return the arguments at one position, with each level as it was written in the grid."""
        values = {name: self.value_at(position, each) for name, each in self.variables.items()}
        for name in values.keys() & self._levels.keys():
            values[name] = self._levels[name].get(values[name], values[name])
        return values
