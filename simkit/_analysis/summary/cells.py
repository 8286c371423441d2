"""The stored replicates, addressed by flat cell number."""

import copy
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.uncertainty.arrays import Array, with_axes_moved, with_trailing_axes
from simkit._analysis.uncertainty.halves import HALVES, half_sums
from simkit._spec.decorators import BLOCK
from simkit._spec.outputs.lacking import is_lacking
from simkit._spec.outputs.text_outputs import (
    categories_by_dimension,
    categories_of,
    codes_of,
    is_text,
    with_categories_first,
)
from simkit._spec.outputs.volatile import producers_by_block
from simkit._spec.record import Record, Status


def describe(labels: Mapping[Any, Any]) -> str:
    """Return a cell as text, such as "n=10, estimator=t"."""
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def broadcast(variable: xr.Variable, sizes: Mapping[Any, int]) -> Array:
    """Return a variable's values over the dimensions in `sizes`, in their order."""
    if variable.dims == tuple(sizes):
        return variable.values
    return np.asarray(variable.set_dims(dict(sizes)).values)  # type: ignore[no-untyped-call]


class Distinct(NamedTuple):
    """Some cells without their broadcast copies."""

    cells: Array
    """The first cell of each set of copies."""
    copy_of: Array
    """For each of the original cells, the position in `cells` of the one that stands for it."""


class Cells:
    """Replicates, with the cell dimensions seen as one. Nothing large is copied.

    Attributes
    ----------
    status : ndarray
        By cell and replicate.
    series_number : ndarray
        By cell. Broadcast copies share a number.
    wanted : ndarray
        By cell, whether the study includes it.
    dependent : ndarray
        By cell, whether the replicates of a block are dependent.
    position : dict
        For each cell dimension, the index of each cell along it.
    categories : dict
        Those of each text output, by the dimension of the summary that they lie along.
    """

    def __init__(
        self,
        replicates: xr.Dataset,
        series: xr.DataArray,
        outputs: Iterable[str] = (),
        dependent: Array | bool = False,
    ) -> None:
        self.replicates = replicates
        self.outputs = {"status", *outputs}
        self.series = series
        self.dims = tuple(map(str, series.dims))
        self.size = series.size
        self.status = replicates.variables["status"].values.reshape(self.size, -1)
        self.series_number = series.values.ravel()
        self.wanted = self.series_number >= 0
        self.dependent = self.wanted & dependent
        indices = np.indices(series.shape).reshape(-1, self.size)
        self.position = dict(zip(self.dims, indices, strict=True))
        self.categories = categories_by_dimension(replicates)
        self._codes: dict[str, xr.Variable] = {}
        self._lacking: dict[str, xr.Variable | None] = {}
        self._counts: dict[str, Array] = {}

    @classmethod
    def of(cls, record: Record, dependent: Array | bool = False) -> "Cells":
        """Return the cells of a record."""
        return cls(record.replicates, record.series, map(str, record.returned.data_vars), dependent)

    @cached_property
    def completed(self) -> Array:
        """Whether each replicate of each cell has outputs."""
        return np.asarray((self.status == int(Status.OK)) | (self.status == int(Status.WARNED)))

    @cached_property
    def completed_count(self) -> Array:
        """How many replicates each cell completed."""
        return np.asarray(np.count_nonzero(self.completed, axis=1))

    @cached_property
    def blocks(self) -> Array:
        """By cell, the number of blocks if errors come from whole blocks, and else 0."""
        blocks = np.zeros(self.size, int)
        planned = self.status[self.dependent] != int(Status.ABSENT)
        absent_at_end = planned[:, ::-1].argmax(axis=1)
        blocks[self.dependent] = np.ceil((planned.shape[1] - absent_at_end) / BLOCK)
        return blocks

    def of_dgps(self, labels: Iterable[str]) -> Array:
        """Return which cells have one of some dgps. A study's only dgp may have the label ""."""
        return self._with_labels("dgp", labels)

    def of_estimators(self, labels: Iterable[str]) -> Array:
        """Return which cells have one of some estimators, or "" in a study that has none."""
        return self._with_labels("estimator", labels)

    def _with_labels(self, dim: str, labels: Iterable[str]) -> Array:
        if dim not in self.dims:
            return np.asarray(self.wanted & ("" in labels))
        chosen = np.isin(self.replicates[dim].values, list(labels))
        return np.asarray(self.wanted & chosen[self.position[dim]])

    def by_block(self, names: Iterable[object]) -> Array:
        """Return the cells in which any of some variables is a volatile output of batched calls.

        A timing is then one measurement for all the replicates of a block.
        """
        where = np.zeros(self.size, bool)
        for name in filter(self.replicates.variables.__contains__, names):
            for dgp, estimator in producers_by_block(self.replicates.variables[name].attrs):
                where |= self.of_dgps([dgp]) & self.of_estimators([estimator])
        return where

    def for_variables(self, names: Iterable[object]) -> "Cells":
        """Return these cells, with `dependent` as it is for a metric of some variables."""
        by_block = self.by_block(names)
        if not by_block.any():
            return self
        cells = copy.copy(self)
        cells.dependent = self.dependent | by_block
        vars(cells).pop("blocks", None)
        return cells

    def for_metric_of(self, names: Collection[str]) -> "Cells":
        """Return `for_variables`. For a metric of ``status``, all attempts count as `completed`."""
        if "status" not in names:
            return self.for_variables(names)
        for name in names:  # These are kept, so that no failure will pass for a lacking output.
            self.lacking(name)
        cells = copy.copy(self.for_variables(names))
        cells.completed, cells.completed_count = self.counted("attempted"), self.count("attempted")
        return cells

    def with_values(self, replicates: xr.Dataset) -> "Cells":
        """Return these cells, with their counts and gaps, but with other values in them."""
        cells = copy.copy(self)
        cells.replicates, cells._codes = replicates.copy(), {}
        for name, variable in self.replicates.data_vars.variables.items():
            if is_text(variable):  # Each category keeps its position, and any new one comes last.
                other = replicates.variables[name]
                cells.replicates[name] = with_categories_first(other, categories_of(variable))
        return cells

    @cached_property
    def outputs_unknown(self) -> bool:
        """Whether a dgp or estimator has no result at all, so that a name may yet be its output."""
        worked = (self.completed_count > 0) | (self.count("excluded") > 0)
        if not worked.any():
            return True
        return any(
            set(self.position[dim][self.wanted]) != set(self.position[dim][worked])
            for dim in {"dgp", "estimator"} & set(self.dims)
        )

    def counted(self, name: str) -> Array:
        """Return, by cell and replicate, whether it belongs to one of the counts.

        The counts are ``completed``, ``failed``, ``attempted`` (either of those, or excluded), and
        the name of any status, such as ``warned``, ``excluded`` or ``pending``.
        """
        if name == "completed":
            return self.completed
        # The statuses of replicates that ran start at OK, and those of failures at ERROR.
        if name == "attempted":
            return np.asarray((self.status >= int(Status.OK)) | self.counted("excluded"))
        if name == "failed":
            return np.asarray(self.status >= int(Status.ERROR))
        return np.asarray(self.status == int(Status[name.upper()]))

    def count(self, name: str) -> Array:
        """Return one of the counts, by cell."""
        if name == "completed":
            return self.completed_count
        if name not in self._counts:
            self._counts[name] = np.count_nonzero(self.counted(name), axis=1)
        return self._counts[name]

    def half_counts(self, name: str) -> Array:
        """Return one of the counts by half-sample and cell, on the scale of the whole."""
        counted = self.counted(name)
        counts = np.empty((HALVES, self.size))
        for blocks in np.unique(self.blocks).tolist():
            alike = self.blocks == blocks
            counts[:, alike] = half_sums(counted[alike].T, blocks)
        return counts

    def inner_sizes(self, name: str) -> dict[str, int]:
        """Return the dimensions of a variable that are neither cell dimensions nor replicate."""
        sizes = self.replicates.variables[name].sizes
        outer = (*self.dims, "replicate")
        return {str(dim): size for dim, size in sizes.items() if dim not in outer}

    def varies(self, name: str) -> bool:
        """Return whether a variable has a value for each replicate."""
        return "replicate" in self.replicates.variables[name].dims

    def size_of(self, dim: str) -> int:
        """Return the length of a dimension of the replicates, or of a text output's categories."""
        return len(self.categories[dim]) if dim in self.categories else self.replicates.sizes[dim]

    def is_text(self, name: str) -> bool:
        """Return whether a variable is a text output."""
        return is_text(self.replicates.variables[name])

    def numbers(self, name: str) -> xr.Variable:
        """Return a variable as numbers: text as positions among its categories, and -1 for none."""
        if not self.is_text(name):
            return self.replicates.variables[name]
        if name not in self._codes:
            self._codes[name] = codes_of(self.replicates.variables[name])
        return self._codes[name]

    def lacking(self, name: str) -> xr.Variable | None:
        """Return where a completed replicate lacks an element of a variable; None if none does."""
        if name not in self._lacking:
            variable = self.numbers(name)
            if self.is_text(name):
                no_text = (variable.values < 0).reshape(self.output(name).shape)
                flags = no_text & with_trailing_axes(self.completed, no_text.ndim)
                flags &= ~no_text.all(axis=1, keepdims=True)
            elif self.varies(name) and name != "status":
                flags = is_lacking(variable.values)
            else:
                flags = np.array(False)
            self._lacking[name] = None
            if flags.any():
                self._lacking[name] = xr.Variable(variable.dims, flags.reshape(variable.shape))
        return self._lacking[name]

    def may_gain_labels(self, dim: str) -> bool:
        """Return whether the labels along a dimension are seen to differ between replicates."""
        return dim in self.categories or any(
            dim in self.inner_sizes(name) and self.lacking(name) is not None
            for name in map(str, self.replicates.data_vars)
        )

    def output(self, name: str) -> Array:
        """Return an output by cell, replicate and its inner dimensions."""
        values = self.replicates.variables[name].values
        return values.reshape(*self.status.shape, *self.inner_sizes(name).values())

    def take(self, variable: xr.Variable, cells: Array) -> Array:
        """Return a variable in some cells, which replace its cell dimensions as the first axis."""
        shared = [dim for dim in self.dims if dim in variable.dims]
        axes = [variable.get_axis_num(dim) for dim in shared]
        values = with_axes_moved(variable.values, axes, range(len(axes)))
        if not shared:
            return np.broadcast_to(values, (len(cells), *values.shape))
        # One cell, or a run of them, may be most of the study, so those are returned as views.
        if len(cells) == 1:
            return values[*(self.position[dim][cells[0]] for dim in shared), None, ...]
        if len(shared) == len(self.dims) and values.flags.c_contiguous and _consecutive(cells):
            by_cell = values.reshape(self.size, *values.shape[len(shared) :])
            return by_cell[cells[0] : cells[-1] + 1]
        return values[tuple(self.position[dim][cells] for dim in shared)]

    def distinct(self, cells: Array, names: Iterable[str] = ()) -> Distinct:
        """Return one of each set of `cells` that are copies, and agree in the named variables."""
        if np.array_equal(self.series_number[cells], cells):  # Each is the first of its copies.
            return Distinct(cells, np.arange(len(cells)))
        # Copies share their outputs, but a known value can differ between them, or fail in one.
        telling_dims: set[object] = set()
        for name in set(names) - self.outputs:
            telling_dims.update(self.replicates.variables[name].dims)
        keys = [self.series_number, self.completed_count]
        keys += [self.position[dim] for dim in self.dims if dim in telling_dims]
        # The keys are folded into one number. Renumbering at each step keeps it from overflowing.
        combined = keys[0][cells]
        for key in keys[1:]:
            if key.min() < key.max():
                folded = combined * (key.max() + 1) + key[cells]
                _, combined = np.unique(folded, return_inverse=True)
        _, first, copy_of = np.unique(combined, return_index=True, return_inverse=True)
        return Distinct(cells[first], copy_of)

    def series_told_apart(self, key: Array) -> xr.DataArray:
        """Return `Record.series`, in which cells stay copies only if they agree in a `key`."""
        wanted = np.flatnonzero(self.wanted)
        pairs = np.column_stack([self.series_number, key])[wanted]
        _, first, copy_of = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        numbers = self.series_number.copy()
        numbers[wanted] = wanted[first][copy_of]  # As in any record, a set has its first position.
        return self.labelled(numbers)

    def labels(self, cell: int) -> dict[str, Any]:
        """Return a cell's label for each of its coordinates."""
        return {
            name: labels.item(*(self.position[dim][cell] for dim in dims))
            for name, (dims, labels) in self._coordinates.items()
        }

    @cached_property
    def _coordinates(self) -> dict[str, tuple[Any, Array]]:
        """The dimensions and labels of each coordinate, which xarray would convert at each use."""
        coords = self.series.coords.variables
        return {str(name): (each.dims, each.values) for name, each in coords.items()}

    def labelled(self, by_cell: Array) -> xr.DataArray:
        """Return one value for each cell as an array with the cells' labels."""
        return self.series.copy(data=by_cell.reshape(self.series.shape))

    def flat(self, variable: xr.Variable) -> Array:
        """Return a variable of the summary by cell and its inner dimensions."""
        return variable.values.reshape(self.size, *variable.shape[len(self.dims) :])

    def variable(
        self, values: Array, inner: Iterable[str] = (), leading: tuple[str, ...] = ()
    ) -> xr.Variable:
        """Undo the flattening of an array over the `leading` dimensions, cell, and `inner` ones."""
        cell_axis = len(leading)
        shape = (*values.shape[:cell_axis], *self.series.shape, *values.shape[cell_axis + 1 :])
        return xr.Variable((*leading, *self.dims, *inner), values.reshape(shape))


def _consecutive(numbers: Array) -> bool:
    return len(numbers) > 0 and bool((np.diff(numbers) == 1).all())
