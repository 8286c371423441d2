"""Cuts the replicates into portions of a modest size, for the built-in measures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array, with_axes_moved, with_trailing_axes

_VALUES_AT_ONCE = 2**16
"""Cells are handled together up to this many values, so that the temporaries stay in cache."""
_MOST_VALUES_OF_A_CELL = 2**21
"""A cell with more values than this is split along its first inner dimension."""


class Portion(NamedTuple):
    """Some cells, their first replicates, and a part of a measure's inner dimensions."""

    cells: Cells
    chosen: Array
    counted: Array
    """Whether each replicate counts, by replicate and cell, ready to broadcast."""
    inner: dict[str, int]
    part: tuple[slice, ...]

    def arranged(self, variable: xr.Variable) -> Array:
        """Return a variable by replicate, cell and the inner dimensions, ready to broadcast."""
        inner = list(self.inner)
        dims = [str(dim) for dim in variable.dims if dim not in (*self.cells.dims, "replicate")]
        # Its dimensions match the measure's by name if they can, and else by position.
        by_name = set(dims) <= set(inner)
        axes = [inner.index(dim) for dim in dims] if by_name else list(range(len(inner)))
        if self.part and 0 in axes:
            variable = variable.isel({dims[axes.index(0)]: self.part[0]})
        values = self.cells.take(variable, self.chosen)
        if "replicate" in variable.dims:
            values = values.swapaxes(0, 1)[: len(self.counted)]
        else:
            values = values[None]
        values = with_trailing_axes(values, 2 + len(inner))
        return with_axes_moved(values, range(2, 2 + len(dims)), [2 + axis for axis in axes])


def portions(cells: Cells, chosen: Array, count: str, inner: dict[str, int]) -> Iterator[Portion]:
    """Yield the portions of those of some cells that have any replicate in one of the counts."""
    counted = cells.counted(count)
    chosen = np.sort(chosen[cells.count(count)[chosen] > 0])
    values_per_cell = max(1, counted.shape[1] * math.prod(inner.values()))
    cells_at_once = max(1, _VALUES_AT_ONCE // values_per_cell)
    for together in _cells_together(chosen, cells.blocks, cells_at_once):
        used = with_trailing_axes(_without_unused_end(counted[together].T), 2 + len(inner))
        for part in _parts_of_a_cell(inner, values_per_cell):
            yield Portion(cells, together, used, inner, part)


def _cells_together(chosen: Array, blocks: Array, most: int) -> Iterator[Array]:
    """Yield the chosen cells, at most `most` at a time, and only ones with as many blocks."""
    for count in np.unique(blocks[chosen]):
        alike = chosen[blocks[chosen] == count]
        for start in range(0, len(alike), most):
            yield alike[start : start + most]


def _parts_of_a_cell(inner: dict[str, int], values_per_cell: int) -> list[tuple[slice, ...]]:
    """Return indices into the inner dimensions: one for the whole, unless the cell is too large."""
    if not inner or values_per_cell <= _MOST_VALUES_OF_A_CELL:
        return [()]
    length = next(iter(inner.values()))
    stride = max(1, length * _MOST_VALUES_OF_A_CELL // values_per_cell)
    return [(slice(start, start + stride),) for start in range(0, length, stride)]


def _without_unused_end(used: Array) -> Array:
    """Drop the last replicates if no cell uses them, as when other cells ran for longer."""
    if used[-1].any():
        return used
    return used[: np.flatnonzero(used.any(axis=1))[-1] + 1]
