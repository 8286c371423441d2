"""Which cells an expression uses, found before they have run.

The expression is called on a stand-in for the results, which holds random numbers. As in a probe,
some cells then get wild values: if the expression changes, it uses one of them. A condition on the
real values can hide a cell from this, so `swayed_by` checks the outcome on the real results.
"""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.expressions.calling import (
    Expression,
    agree,
    call,
    exact_and_quiet,
    missing_dimensions,
    missing_variable,
    values_like,
)
from simkit._analysis.expressions.evaluating import takes_replicates
from simkit._analysis.lazy import broadcast, first_replicates, loaded
from simkit._analysis.results import Results
from simkit._analysis.uncertainty.arrays import Array

_WILD_FACTORS = (1e6, -1e6, 0.0, None)
"""Values are sent each way, for a minimum or a maximum, and to 0, which is the status OK. None
stands for the values of other cells, which can pass a narrow condition."""
_REPLICATES = 8
"""A stand-in needs no more than it takes to have a spread."""


def argument_for(expression: Expression, results: Results) -> xr.Dataset:
    """Return the Dataset that an expression takes."""
    return results.replicates if takes_replicates(expression) else results.summary


class StandIn:
    """Random numbers in place of results, for the variables that one expression names.

    Parameters
    ----------
    cells
        An array with the labels of the cells.
    known
        The names of the truth and the known values, which are no outcome of any one cell.
    like
        Real results of the same study, which show each variable's dimensions. Without them a
        variable has those of the cells, and any other that the expression selects along.

    Attributes
    ----------
    result
        The expression on the stand-in, or None if it cannot be computed there.
    """

    def __init__(
        self,
        expression: Expression,
        cells: xr.DataArray,
        known: Collection[str],
        like: Results | None = None,
    ) -> None:
        self._expression, self._cells, self._known = expression, cells, known
        self._like = None if like is None else first_replicates(argument_for(expression, like))
        self._inner: dict[Hashable, Any] = {}
        if self._like is not None:
            inner_dims = [dim for dim in self._like.dims if dim not in cells.dims]
            self._inner = {dim: self._like[dim].values for dim in inner_dims}
        if takes_replicates(expression):
            self._inner["replicate"] = np.arange(_REPLICATES)
        self._names: list[str] = []
        self.result = self._first_result()

    def _first_result(self) -> xr.DataArray | None:
        """Call the expression, and add whatever it asks for until it succeeds."""
        while True:
            try:
                self._data = self._dataset()
                with exact_and_quiet():
                    return call(self._expression, self._data)
            except Exception as error:
                if not self._add_what_is_missing(error):
                    return None

    def _add_what_is_missing(self, error: Exception) -> bool:
        """Add the variable or labels that an error is about, and return whether there are any."""
        name = missing_variable(error)
        if name is not None and name not in self._names:
            self._names.append(name)
            return True
        if self._like is not None:
            return False
        has_grown = False
        for dim, labels in missing_dimensions(error).items():
            present = list(self._inner.get(dim, []))
            new = [label for label in labels if label not in present]
            if new and dim not in self._cells.coords:
                self._inner[dim] = [*present, *new]
                has_grown = True
        return has_grown

    def _is_known(self, name: Hashable) -> bool:
        return str(name).removesuffix("_mcse") in self._known

    def _dataset(self) -> xr.Dataset:
        rng = np.random.default_rng(0)
        data = xr.Dataset(coords=self._cells.coords).assign_coords(self._inner)
        for name in self._names:
            dims = [*self._cells.dims, *self._inner]
            if self._like is not None:
                dims = list(self._like[name].dims)
            elif self._is_known(name):
                dims = [dim for dim in dims if dim != "estimator"]
            shape = [data.sizes[dim] for dim in dims]
            if self._like is not None and self._like[name].dtype.kind not in "biuf":
                data[name] = dims, rng.choice(pd.unique(self._like[name].values.ravel()), shape)
            else:
                data[name] = dims, rng.uniform(size=shape)
        return data

    def _moves(self, cells: Array) -> Iterator[Array]:
        """Yield which elements change, for each way of giving wild values to some cells."""
        assert self.result is not None
        chosen = np.zeros(self._cells.size, bool)
        chosen[cells] = True
        outcomes = [name for name in self._names if not self._is_known(name)]
        in_cells = self._cells.variable.copy(data=chosen.reshape(self._cells.shape))
        return _moves(self._expression, self.result, self._data, outcomes, in_cells)

    def cells_used(self, cells: Array) -> list[int]:
        """Return those of some flat positions of cells that any element of the result uses."""
        if not any(moved.any() for moved in self._moves(cells)):
            return []
        if len(cells) == 1:
            return [cells.item()]
        return [cell for half in np.array_split(cells, 2) for cell in self.cells_used(half)]

    def users(self, cells: Array) -> Iterator[tuple[int, Array]]:
        """Yield each of some cells that is used, with the positions of the elements that use it."""
        for cell in self.cells_used(cells):
            yield cell, np.flatnonzero(np.any(list(self._moves(np.array([cell]))), axis=0))


def swayed_by(expression: Expression, results: Results, withheld: Array) -> Array:
    """Return which elements of an expression would change if the `withheld` cells had values.

    `withheld` is by flat cell, and the answer is by flat element.
    """
    data, series = loaded(argument_for(expression, results)), results.series.variable
    with exact_and_quiet():
        result = call(expression, data)
    in_cells = series.copy(data=withheld.reshape(series.shape))
    moves = _moves(expression, result, data, list(data.data_vars), in_cells)
    return np.asarray(np.any(list(moves), axis=0))


def _moves(
    expression: Expression,
    result: xr.DataArray,
    data: xr.Dataset,
    names: Collection[Hashable],
    in_cells: xr.Variable,
) -> Iterator[Array]:
    """Yield, for each kind of wild value in some cells of some variables, what has changed."""
    rng = np.random.default_rng(1)
    for factor in _WILD_FACTORS:
        altered = {name: _wild(data.variables[name], in_cells, factor, rng) for name in names}
        with exact_and_quiet():
            values = values_like(result, expression, data.assign(altered))
        yield ~agree(values, result.values.astype(float)).ravel()


def _wild(
    variable: xr.Variable, in_cells: xr.Variable, factor: float | None, rng: np.random.Generator
) -> xr.Variable:
    """Return a variable with wild values wherever all the cells that share them are chosen."""
    lacking = [dim for dim in in_cells.dims if dim not in variable.dims]
    chosen = broadcast(in_cells.all(lacking), variable.sizes)
    values = variable.values
    if factor is not None and values.dtype.kind in "biuf":
        wild = factor * rng.uniform(1, 2, variable.shape)
    elif chosen.all():
        wild = values
    else:
        wild = rng.choice(values[~chosen], variable.shape)
    return variable.copy(data=np.where(chosen, wild, values))
