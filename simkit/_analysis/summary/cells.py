"""The stored replicates, addressed by flat cell number."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.uncertainty.halves import HALVES, Array, half_sums
from simkit._spec.decorators import BLOCK
from simkit._spec.record import Status


def describe(labels: Mapping[Any, Any]) -> str:
    """Return a cell as text, such as "n=10, estimator=t"."""
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def broadcast(variable: xr.Variable, sizes: Mapping[Any, int]) -> Array:
    """Return a variable's values over the dimensions in `sizes`, in their order."""
    return np.asarray(variable.set_dims(dict(sizes)).values)  # type: ignore[no-untyped-call]


def _consecutive(numbers: Array) -> bool:
    return len(numbers) > 0 and bool((np.diff(numbers) == 1).all())


class Cells:
    """Replicates, with the cell dimensions seen as one. Nothing large is copied.

    Attributes
    ----------
    status : ndarray
        By cell and replicate.
    dependent : ndarray
        By cell, whether the replicates of a block are dependent.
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
        self.numbers = series.values.ravel()
        self.wanted = self.numbers >= 0
        self.dependent = self.wanted & dependent
        self.position = dict(
            zip(self.dims, np.indices(series.shape).reshape(-1, self.size), strict=True)
        )

    @cached_property
    def completed(self) -> Array:
        """Whether each replicate of each cell has outputs."""
        return np.asarray((self.status == int(Status.OK)) | (self.status == int(Status.WARNED)))

    @cached_property
    def completed_count(self) -> Array:
        """How many replicates each cell completed."""
        return self.count("completed")

    @cached_property
    def blocks(self) -> Array:
        """By cell, the number of blocks if errors come from whole blocks, and else 0."""
        blocks = np.zeros(self.size, int)
        wanted = self.status[self.dependent] != int(Status.ABSENT)
        length = wanted.shape[1] - wanted[:, ::-1].argmax(axis=1)
        blocks[self.dependent] = -(-length // BLOCK)
        return blocks

    def of_dgps(self, labels: Iterable[str]) -> Array:
        """Return which cells have one of some dgps. A study's only dgp may have the label ""."""
        if "dgp" not in self.dims:
            return np.asarray(self.wanted & ("" in labels))
        chosen = np.isin(self.series["dgp"].values, list(labels))
        return np.asarray(self.wanted & chosen[self.position["dgp"]])

    @cached_property
    def outputs_unknown(self) -> bool:
        """Whether a dgp or estimator has no result at all, so that a name may yet be its output."""
        worked = self.completed_count > 0
        return not worked.any() or any(
            set(self.position[dim][self.wanted]) != set(self.position[dim][worked])
            for dim in {"dgp", "estimator"} & set(self.dims)
        )

    def counted(self, name: str) -> Array:
        """Return, by cell and replicate, whether it belongs to one of the counts."""
        if name == "completed":
            return self.completed
        if name in ("failed", "attempted"):
            return np.asarray(self.status >= int(Status.ERROR if name == "failed" else Status.OK))
        return np.asarray(self.status == int(Status[name.upper()]))

    def count(self, name: str) -> Array:
        """Return one of the counts, by cell."""
        return np.asarray(np.count_nonzero(self.counted(name), axis=1))

    def half_counts(self, name: str) -> Array:
        """Return one of the counts by half-sample and cell, on the scale of the whole."""
        counted, counts = self.counted(name), np.empty((HALVES, self.size))
        for blocks in np.unique(self.blocks).tolist():
            alike = self.blocks == blocks
            counts[:, alike] = half_sums(counted[alike].T, blocks)
        return counts

    def own_sizes(self, name: str) -> dict[str, int]:
        """Return the dimensions of a variable that are neither cell dimensions nor replicate."""
        sizes = self.replicates.variables[name].sizes
        return {str(d): n for d, n in sizes.items() if d not in (*self.dims, "replicate")}

    def varies(self, name: str) -> bool:
        """Return whether a variable has a value for each replicate."""
        return "replicate" in self.replicates.variables[name].dims

    def take(self, variable: xr.Variable, cells: Array) -> Array:
        """Return a variable in some cells, which replace its cell dimensions as the first axis."""
        shared = [dim for dim in self.dims if dim in variable.dims]
        order = [variable.get_axis_num(dim) for dim in shared]
        values = np.moveaxis(variable.values, order, range(len(order)))
        if not shared:
            return np.broadcast_to(values, (len(cells), *values.shape))
        if len(cells) == 1:  # A view, since one cell may be most of the study.
            return values[*(self.position[dim][cells[0]] for dim in shared), None, ...]
        if len(shared) == len(self.dims) and values.flags.c_contiguous and _consecutive(cells):
            return values.reshape(self.size, *values.shape[len(shared) :])[cells[0] : cells[-1] + 1]
        return values[tuple(self.position[dim][cells] for dim in shared)]

    def distinct(self, cells: Array, names: Iterable[str]) -> tuple[Array, Array]:
        """Return one of each set of `cells` that agree in the named variables, and the way back."""
        # Copies share their outputs, but a known value can differ between them, or fail in one.
        exact = {
            d for name in {*names} - self.outputs for d in self.replicates.variables[name].dims
        }
        keys = [
            self.numbers,
            self.completed_count,
            *(self.position[d] for d in self.dims if d in exact),
        ]
        flat = np.zeros(len(cells), int)
        for key in keys:
            flat = np.unique(flat * (key.max() + 1) + key[cells], return_inverse=True)[1]
        _, first, inverse = np.unique(flat, return_index=True, return_inverse=True)
        return cells[first], inverse

    def labels(self, cell: int) -> dict[str, Any]:
        """Return a cell's label for each of its coordinates."""
        return {
            str(name): each.values.item(*(self.position[str(dim)][cell] for dim in each.dims))
            for name, each in self.series.coords.variables.items()
        }

    def variable(
        self, values: Array, own: Iterable[str] = (), first: tuple[str, ...] = ()
    ) -> xr.Variable:
        """Undo the flattening of an array over the `first` dimensions, cell, and its `own`."""
        shape = (*values.shape[: len(first)], *self.series.shape, *values.shape[len(first) + 1 :])
        return xr.Variable((*first, *self.dims, *own), values.reshape(shape))
