"""Which cells have each stored variable, and where an output that they have is not a number."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from simkit._analysis.lazy import loaded
from simkit._analysis.summary import notes
from simkit._analysis.summary.cells import Cells, Slab
from simkit._analysis.summary.ownership import Ownership
from simkit._analysis.uncertainty.arrays import Array, with_axes_moved, with_trailing_axes
from simkit._spec.outputs.lacking import is_lacking
from simkit._spec.record import Record


class Availability:
    """Tells a metric that a cell lacks the inputs for from one whose inputs are NaN.

    Attributes
    ----------
    outputs
        The names of what the study's functions return.
    stored
        Those and the known values.
    present
        For each stored variable and ``status``, where it exists.
    notes
        How many values of each output are NaN, infinite or lacking.
    non_finite_notes
        Those of the `notes` that are about NaN and infinity.
    """

    def __init__(self, record: Record, cells: Cells) -> None:
        self.cells = cells
        self.outputs = [str(name) for name in record.returned.data_vars]
        self.stored = [str(name) for name in record.replicates.data_vars if name != "status"]
        self.present: dict[str, xr.Variable] = {"status": cells.variable(cells.wanted)}
        self.notes: list[str] = []
        self._ownership = Ownership.of(record.about)
        self._has_nan: dict[str, xr.Variable] = {}
        self._flat_present: dict[tuple[str, tuple[str, ...]], Array] = {}
        for name in self.stored:
            if name in self.outputs:
                self.present[name] = record.returned.variables[name]
                self._count_non_finite(name)
            else:
                known = record.replicates.variables[name].notnull()
                known = known.any("replicate") if cells.varies(name) else known
                self.present[name] = loaded(known)
        self.non_finite_notes = list(self.notes)
        self.notes += notes.on_lacking(self.stored, cells, self._ownership)

    def _count_non_finite(self, name: str) -> None:
        """Add notes on the NaN and infinite values of an output in completed replicates.

        Where the NaNs are is also kept, so that `blanked` can make the metrics there NaN.
        """
        cells = self.cells
        if cells.is_text(name):
            return
        inner = cells.inner_sizes(name)
        has_nan = np.zeros((cells.size, *inner.values()), bool)
        counts = {"NaN": np.zeros(cells.size, int), "infinite": np.zeros(cells.size, int)}
        for slab in cells.slabs([name]):
            values = cells.take(cells.numbers(name), *slab)
            if (non_finite := self._non_finite(name, values, slab)) is None:
                continue
            is_nan = non_finite & np.isnan(values)
            has_nan[slab.cells] |= is_nan.any(axis=1)
            for kind, where in (("NaN", is_nan), ("infinite", non_finite & ~is_nan)):
                counts[kind][slab.cells] += where.any(axis=tuple(range(2, where.ndim))).sum(axis=1)
        originals = cells.originals([name])
        if has_nan.any():
            self._has_nan[name] = cells.variable(has_nan[originals], inner)
        for kind, by_cell in counts.items():
            self.notes += notes.on_output(name, kind, by_cell[originals], cells, self._ownership)

    def _non_finite(self, name: str, values: Array, slab: Slab) -> Array | None:
        """Return where completed replicates returned NaN or infinity. None means nowhere."""
        cells = self.cells
        # Each step is a pass over all the replicates, so they end as soon as nothing is left.
        finite = np.isfinite(values)
        if finite.all():
            return None
        non_finite = ~finite
        non_finite &= with_trailing_axes(cells.counted("completed", *slab), values.ndim)
        if not non_finite.any():
            return None
        non_finite &= cells.take(self.present[name], slab.cells)[:, None]
        if cells.lacking(name) is not None:
            non_finite &= ~is_lacking(values)
        return np.asarray(non_finite)

    def anywhere(self, name: str) -> bool:
        """Return whether any cell has a variable."""
        return name in self.present and bool(self.present[name].values.any())

    def by_cell(self, names: Iterable[str]) -> dict[str, Array]:
        """Return, for each of some variables, whether each cell has it."""
        return {name: self._by_cell_and_inner(self.present[name], ()) for name in names}

    def defined(self, inputs: Iterable[str], inner: tuple[str, ...] = ()) -> Array:
        """Return where all of `inputs` exist, or may yet: a cell with no results is undecided."""
        cells = self.cells
        defined = np.ones((cells.size, *(cells.size_of(dim) for dim in inner)), bool)
        no_results = with_trailing_axes(cells.completed_count == 0, defined.ndim)
        for name in ("status", *inputs):
            if (name, inner) not in self._flat_present:
                self._flat_present[name, inner] = self._by_cell_and_inner(self.present[name], inner)
            present = self._flat_present[name, inner]
            if name != "status" and cells.varies(name):
                present = present | no_results
            defined &= present
        return defined

    def blanked(self, value: Array, inputs: Iterable[str], inner: tuple[str, ...]) -> Array:
        """Return a metric with NaN wherever an input has one, even if the metric skips NaNs."""
        for name in inputs:
            if name in self._has_nan:
                value = np.where(self._by_cell_and_inner(self._has_nan[name], inner), np.nan, value)
        return value

    def _by_cell_and_inner(self, flags: xr.Variable, inner: tuple[str, ...]) -> Array:
        """Return flags by cell and `inner` dimensions: true if any is, along their other ones."""
        values = self.cells.take(flags, np.arange(self.cells.size))
        dims = [str(dim) for dim in flags.dims if dim not in self.cells.dims]
        other_axes = tuple(axis for axis, dim in enumerate(dims, 1) if dim not in inner)
        values = with_trailing_axes(np.asarray(values.any(axis=other_axes)), 1 + len(inner))
        axes = [1 + inner.index(dim) for dim in dims if dim in inner]
        return with_axes_moved(values, range(1, 1 + len(axes)), axes)
