"""Cuts the replicates into portions of a modest size, for the built-in measures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis import lazy
from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array, with_axes_moved, with_trailing_axes
from simkit._spec.decorators import BLOCK

_VALUES_AT_ONCE = 2**16
"""Cells are handled together up to this many values, so that the temporaries stay in cache."""
_MOST_VALUES_OF_A_CELL = 2**21
"""A cell with more values than this is split along its first inner dimension."""


class Portion(NamedTuple):
    """Some cells, the replicates in one of their counts, and a part of a measure's dimensions."""

    cells: Cells
    chosen: Array
    over: str
    inner: dict[str, int]
    part: tuple[slice, ...]

    def ranges(self) -> Iterator[tuple[slice, Array]]:
        """Yield ranges of replicates, and whether each of those counts, ready to broadcast."""
        sizes = list(self.inner.values())
        if self.part:
            sizes[0] = len(range(sizes[0])[self.part[0]])
        for rows in self.cells.ranges_of(self.chosen, math.prod(sizes)):
            counted = _without_unused_end(self.cells.counted(self.over, self.chosen, rows).T)
            if len(counted):
                used = slice(rows.start, rows.start + len(counted))
                yield used, with_trailing_axes(counted, 2 + len(sizes))

    def arranged(self, variable: xr.Variable, rows: slice) -> Array:
        """Return a variable by replicate, cell and the inner dimensions, ready to broadcast."""
        inner = list(self.inner)
        dims = [str(dim) for dim in variable.dims if dim not in (*self.cells.dims, "replicate")]
        # Its dimensions match the measure's by name if they can, and else by position.
        by_name = set(dims) <= set(inner)
        axes = [inner.index(dim) for dim in dims] if by_name else list(range(len(inner)))
        if self.part and 0 in axes:
            variable = variable.isel({dims[axes.index(0)]: self.part[0]})
        values = self.cells.take(variable, self.chosen, rows)
        values = values.swapaxes(0, 1) if "replicate" in variable.dims else values[None]
        values = with_trailing_axes(values, 2 + len(inner))
        return with_axes_moved(values, range(2, 2 + len(dims)), [2 + axis for axis in axes])


def portions(cells: Cells, chosen: Array, count: str, inner: dict[str, int]) -> Iterator[Portion]:
    """Yield the portions of those of some cells that have any replicate in one of the counts."""
    chosen = np.sort(chosen[cells.count(count)[chosen] > 0])
    width = math.prod(inner.values())
    values_per_cell = max(1, cells.length * width)
    if cells.is_lazy:
        # Reads are best large, and cut between replicates, since those are stored whole.
        cells_at_once = max(1, lazy.VALUES_READ_AT_ONCE // values_per_cell)
        parts = _parts_of_a_cell(inner, min(cells.length, BLOCK) * width)
    else:
        cells_at_once = max(1, _VALUES_AT_ONCE // values_per_cell)
        parts = _parts_of_a_cell(inner, values_per_cell)
    for together in _cells_together(chosen, cells.blocks, cells_at_once):
        for part in parts:
            yield Portion(cells, together, count, inner, part)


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
    return used[: np.flatnonzero(used.any(axis=1)).max(initial=-1) + 1]
