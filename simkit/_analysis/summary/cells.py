"""The stored replicates, addressed by flat cell number."""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from simkit._analysis import lazy
from simkit._analysis.lazy import elementwise, is_lazy, loaded_at
from simkit._analysis.uncertainty.arrays import Array, with_axes_moved
from simkit._analysis.uncertainty.halves import HALVES, half_sums
from simkit._spec.decorators import BLOCK
from simkit._spec.lazy import Box, chunk_lengths, chunks_of, lazy_array
from simkit._spec.outputs.lacking import is_lacking
from simkit._spec.outputs.text_outputs import (
    CATEGORIES,
    categories_by_dimension,
    categories_of,
    codes_of,
    is_text,
    with_categories_first,
)
from simkit._spec.outputs.volatile import producers_by_block
from simkit._spec.record import Record, Status

EVERY_REPLICATE = slice(None)
_VALUES_WORTH_A_READ = 2**17
"""To read this many values in vain takes about as long as to start another read."""


def describe(labels: Mapping[Any, Any]) -> str:
    """Return a cell as text, such as "n=10, estimator=t"."""
    return ", ".join(f"{name}={label}" for name, label in labels.items())


class Distinct(NamedTuple):
    """Some cells without their broadcast copies."""

    cells: Array
    """The first cell of each set of copies."""
    copy_of: Array
    """For each of the original cells, the position in `cells` of the one that stands for it."""


class _Extents(NamedTuple):
    """What one pass over the status shows of each cell."""

    end: Array
    """The replicates from this one on are absent."""
    all_ok: Array
    """Whether all before that are OK, so that the status need not be read again."""


class Slab(NamedTuple):
    """Consecutive replicates of some cells, few enough to hold in memory."""

    cells: Array
    rows: slice


class Cells:
    """Replicates, with the cell dimensions seen as one. Nothing large is copied.

    Whatever goes through all the replicates does so by `slabs`. Those in memory are a single slab.

    Attributes
    ----------
    length : int
        That of the dimension ``replicate``.
    is_lazy : bool
        Whether the replicates have yet to be read.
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
        self.length = replicates.variables["status"].shape[-1]
        self.is_lazy = is_lazy(replicates)
        self.series_number = series.values.ravel()
        self.wanted = self.series_number >= 0
        self.dependent = self.wanted & dependent
        indices = np.indices(series.shape).reshape(-1, self.size)
        self.position = dict(zip(self.dims, indices, strict=True))
        self.categories = categories_by_dimension(replicates)
        self._codes: dict[str, xr.Variable] = {}
        self._lacking: dict[str, xr.Variable | None] = {}
        self._counts: dict[str, Array] = {}
        self._completed_is = "completed"

    @classmethod
    def of(cls, record: Record, dependent: Array | bool = False) -> "Cells":
        """Return the cells of a record."""
        return cls(record.replicates, record.series, map(str, record.returned.data_vars), dependent)

    @property
    def completed_count(self) -> Array:
        """How many replicates each cell completed."""
        return self.count("completed")

    @cached_property
    def blocks(self) -> Array:
        """By cell, the number of blocks if errors come from whole blocks, and else 0."""
        if not self.dependent.any():
            return np.zeros(self.size, int)
        return np.where(self.dependent, -(-self._extents.end // BLOCK), 0)

    @cached_property
    def _extents(self) -> _Extents:
        end, ok = np.zeros((2, self.size), int)
        for slab in self._cut(np.flatnonzero(self.wanted), np.full(self.size, self.length), 1):
            status = self.take(self.replicates.variables["status"], *slab)
            planned = status != int(Status.ABSENT)
            last = slab.rows.stop - planned[:, ::-1].argmax(axis=1)
            end[slab.cells] = np.where(planned.any(axis=1), last, end[slab.cells])
            ok[slab.cells] += _count_by_row(status == int(Status.OK))
        return _Extents(end, ok == end)

    def slabs(
        self, names: Collection[str] = ("status",), chosen: Array | None = None
    ) -> Iterator[Slab]:
        """Yield the slabs in which to read some variables, in the `chosen` cells or in all.

        They may have other cells too. Of all the cells, only the `originals` are sure to be there.
        """
        if not self.is_lazy:
            return self._cut(np.arange(self.size), np.full(self.size, self.length), 1)
        if chosen is None:
            chosen = np.unique(self.originals(names)[self.wanted])
        width = max(math.prod(self.inner_sizes(name).values()) for name in names)
        return self._cut(chosen, self._extents.end, width)

    def originals(self, names: Collection[str]) -> Array:
        """Return, by cell, the cell that stands for it in the `slabs` of some variables."""
        originals = np.arange(self.size)
        if self.is_lazy and "status" not in names:
            wanted = np.flatnonzero(self.wanted)
            distinct, copy_of = self.distinct(wanted, names)
            originals[wanted] = distinct[copy_of]
        return originals

    def _cut(self, chosen: Array, ends: Array, width: int) -> Iterator[Slab]:
        """Cut cells into slabs. They have `width` values in each replicate before their `ends`."""
        if not self.is_lazy:
            yield Slab(np.arange(self.size), slice(0, self.length))
            return
        chosen = chosen[ends[chosen] > 0]
        at_once = max(1, lazy.VALUES_READ_AT_ONCE // max(1, width * ends[chosen].max(initial=0)))
        for start in range(0, len(chosen), at_once):
            together = chosen[start : start + at_once]
            for rows in row_ranges(int(ends[together].max()), width * len(together)):
                yield Slab(together, rows)

    def ranges_of(self, cells: Array, width: int) -> list[slice]:
        """Return the ranges in which to read some cells, with `width` values a replicate each."""
        if not self.is_lazy:
            return [slice(0, self.length)]
        return row_ranges(int(self._extents.end[cells].max()), width * len(cells))

    def planned_in(self, cell: int) -> slice:
        """Return a range that holds all of one cell's replicates."""
        return slice(0, int(self._extents.end[cell]) if self.is_lazy else self.length)

    def anywhere(self, name: str, test: Callable[[Array], Array]) -> bool:
        """Return whether any of the `numbers` of a variable that `varies` passes a test."""
        variable = self.numbers(name)
        if not is_lazy(variable):
            return bool(test(variable.values).any())
        return any(test(self.take(variable, *slab)).any() for slab in self.slabs([name]))

    def in_any_replicate(self, name: str, test: Callable[[Array], Array]) -> Array:
        """Return, by cell and element, whether any of the `numbers` of a variable passes a test."""
        found = np.zeros((self.size, *self.inner_sizes(name).values()), bool)
        for slab in self.slabs([name]):
            found[slab.cells] |= test(self.take(self.numbers(name), *slab)).any(axis=1)
        return np.asarray(found[self.originals([name])])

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
        cells._completed_is = "attempted"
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

    def status(self, cells: Array, rows: slice = EVERY_REPLICATE) -> Array:
        """Return the status of some replicates, by cell and replicate."""
        if not self.is_lazy or not self._extents.all_ok[cells].all():
            return self.take(self.replicates.variables["status"], cells, rows)
        start, stop, _ = rows.indices(self.length)
        status = np.full((len(cells), stop - start), Status.OK, np.int8)
        ends = self._extents.end[cells]
        for index in np.flatnonzero(ends < stop):
            status[index, max(0, ends[index] - start) :] = Status.ABSENT
        return status

    def counted(self, name: str, cells: Array, rows: slice = EVERY_REPLICATE) -> Array:
        """Return whether some replicates belong to one of the counts, by cell and replicate.

        The counts are ``completed``, ``failed``, ``attempted`` (either of those, or excluded), and
        the name of any status, such as ``warned``, ``excluded`` or ``pending``.
        """
        return _belongs(self._meant_by(name), self.status(cells, rows))

    def completed_in(self, cell: int, rows: slice | None = None) -> Array:
        """Return whether one cell's replicates have outputs: some `rows`, or those `planned_in`."""
        rows = rows or self.planned_in(cell)
        if not self.is_lazy:  # This is asked many times in each of what may be a million cells.
            return _belongs(self._completed_is, self._status_by_cell[cell, rows])
        return np.asarray(self.counted("completed", np.array([cell]), rows)[0])

    @cached_property
    def _status_by_cell(self) -> Array:
        return self.replicates.variables["status"].values.reshape(self.size, -1)

    def counted_everywhere(self, name: str) -> xr.Variable:
        """Return `counted` for all the cells, as a variable that is as lazy as the status."""
        return self.made_by(partial(self.counted, name), {}, bool)

    def made_by(
        self, make: Callable[[Array, slice], Array], inner: Mapping[str, int], dtype: DTypeLike
    ) -> xr.Variable:
        """Return a variable of which `make` gives any slab. It is lazy if the replicates are.

        `make` is then pickled with the results, so it cannot be a local function.
        """
        dims = ("replicate", *inner)
        if not self.is_lazy:
            return self.variable(make(np.arange(self.size), slice(0, self.length)), dims)
        status = self.replicates.variables["status"]
        sizes = {str(dim): size for dim, size in status.sizes.items()}
        lengths = chunk_lengths(sizes, np.dtype(float).itemsize * max(1, math.prod(inner.values())))
        for dim, of_status in status.chunksizes.items():  # It has the same chunks, if those fit.
            lengths[str(dim)] = min(lengths[str(dim)], max(of_status))
        chunks = chunks_of({**sizes, **inner}, lengths)
        read = partial(_made_in_box, make, np.arange(self.size).reshape(self.series.shape))
        return xr.Variable((*self.dims, *dims), lazy_array(read, chunks, dtype))

    def _meant_by(self, name: str) -> str:
        return self._completed_is if name == "completed" else name

    def count(self, name: str) -> Array:
        """Return one of the counts, by cell."""
        name = self._meant_by(name)
        if name not in self._counts:
            count = np.zeros(self.size, int)
            for slab in self.slabs():
                count[slab.cells] += _count_by_row(self.counted(name, *slab))
            self._counts[name] = count
        return self._counts[name]

    def half_counts(self, name: str) -> Array:
        """Return one of the counts by half-sample and cell, on the scale of the whole."""
        counts = np.zeros((HALVES, self.size))
        for cells, rows in self.slabs(chosen=np.flatnonzero(self.count(name))):
            counted = self.counted(name, cells, rows)
            for blocks in np.unique(self.blocks[cells]).tolist():
                alike = self.blocks[cells] == blocks
                counts[:, cells[alike]] += half_sums(counted[alike].T, blocks, rows.start)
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
            text = self.replicates.variables[name]
            self._codes[name] = elementwise(partial(_codes, categories_of(text)), [text], np.int16)
        return self._codes[name]

    def lacking(self, name: str) -> xr.Variable | None:
        """Return where a completed replicate lacks an element of a variable; None if none does."""
        if name not in self._lacking:
            self._lacking[name] = None
            if self.is_text(name):
                self._lacking[name] = self._lacking_text(name)
            elif self.varies(name) and name != "status" and self.anywhere(name, is_lacking):
                self._lacking[name] = elementwise(is_lacking, [self.numbers(name)], bool)
        return self._lacking[name]

    def _lacking_text(self, name: str) -> xr.Variable | None:
        has_text = self.in_any_replicate(name, lambda codes: codes >= 0)
        returned = self.variable(has_text, self.inner_sizes(name))
        inputs = [self.numbers(name), self.counted_everywhere("completed"), returned]
        flags = elementwise(_lacks_text, inputs, bool)
        return flags if any(self.take(flags, *slab).any() for slab in self.slabs([name])) else None

    def may_gain_labels(self, dim: str) -> bool:
        """Return whether the labels along a dimension are seen to differ between replicates."""
        return dim in self.categories or any(
            dim in self.inner_sizes(name) and self.lacking(name) is not None
            for name in map(str, self.replicates.data_vars)
        )

    def take(self, variable: xr.Variable, cells: Array, rows: slice = EVERY_REPLICATE) -> Array:
        """Return a variable in some cells, which replace its cell dimensions as the first axis.

        If it has a value for each replicate, only some `rows` of those are taken.
        """
        if is_lazy(variable):
            return self._read(variable, cells, rows)
        values = self._from_memory(variable, cells)
        return values[:, rows] if "replicate" in variable.dims else values

    def _read(self, variable: xr.Variable, cells: Array, rows: slice) -> Array:
        """Return `take` of a lazy variable, from boxes that hold little beside the cells."""
        at = {dim: self.position[dim][cells] for dim in self.dims if dim in variable.dims}
        sides = {dim: slice(int(each.min()), int(each.max()) + 1) for dim, each in at.items()}
        cells_in_box = math.prod(side.stop - side.start for side in sides.values())
        sizes = {dim: size for dim, size in variable.sizes.items() if dim not in at}
        sizes["replicate"] = len(range(self.length)[rows])
        spare_values = (cells_in_box - len(cells)) * math.prod(sizes.values())
        if spare_values > _VALUES_WORTH_A_READ:
            halves = np.array_split(cells, 2)
            return np.concatenate([self._read(variable, half, rows) for half in halves])
        values = loaded_at(variable, sides | {"replicate": rows}).transpose(*at, ...).values
        if cells_in_box == 1:
            own_shape = values.shape[len(at) :]
            return np.broadcast_to(values.reshape(own_shape), (len(cells), *own_shape))
        return np.asarray(values[tuple(at[dim] - sides[dim].start for dim in at)])

    def _from_memory(self, variable: xr.Variable, cells: Array) -> Array:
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


def _belongs(count: str, status: Array) -> Array:
    """Return where a status belongs to one of the counts."""
    if count == "completed":
        return np.asarray((status == int(Status.OK)) | (status == int(Status.WARNED)))
    # The statuses of replicates that ran start at OK, and those of failures at ERROR.
    if count == "attempted":
        return np.asarray((status >= int(Status.OK)) | (status == int(Status.EXCLUDED)))
    if count == "failed":
        return np.asarray(status >= int(Status.ERROR))
    return np.asarray(status == int(Status[count.upper()]))


def _count_by_row(flags: Array) -> Array:
    """Count the true flags in each row. Without an axis, numpy is ten times as fast."""
    return np.asarray(np.count_nonzero(flags, axis=None if len(flags) == 1 else 1))


def _made_in_box(make: Callable[[Array, slice], Array], numbers: Array, box: Box) -> Array:
    """Return a part of `Cells.made_by`. `numbers` has the number of each cell, in its place."""
    cells, (rows, *own) = np.asarray(numbers[box[: numbers.ndim]]), box[numbers.ndim :]
    values = make(cells.ravel(), rows)[:, :, *own]
    return values.reshape(*cells.shape, *values.shape[1:])


def _lacks_text(codes: Array, completed: Array, returned: Array) -> Array:
    return np.asarray((codes < 0) & completed & returned)


def _codes(categories: list[str], text: Array) -> Array:
    dims = [str(axis) for axis in range(text.ndim)]
    return codes_of(xr.Variable(dims, text, {CATEGORIES: categories}, fastpath=True)).values


def row_ranges(end: int, width: int) -> list[slice]:
    """Cut the replicates before `end`, which have `width` values each, into whole blocks."""
    stride = max(1, lazy.VALUES_READ_AT_ONCE // max(1, width * BLOCK)) * BLOCK
    if end * width <= lazy.VALUES_READ_AT_ONCE:
        stride = max(1, end)
    return [slice(start, min(start + stride, end)) for start in range(0, end, stride)]


def _consecutive(numbers: Array) -> bool:
    return len(numbers) > 0 and bool((np.diff(numbers) == 1).all())
