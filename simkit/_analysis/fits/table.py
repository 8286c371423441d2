"""Replicates as a table with a row for each fit, or for each of its terms."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.expressions.variants import Variants
from simkit._analysis.fits.layout import PLAIN_TEXT, header_of
from simkit._analysis.lazy import broadcast, loaded, require_memory
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.ownership import distinct_positions
from simkit._analysis.summary.tables import frame_of, nullable
from simkit._analysis.uncertainty.arrays import Array, up_to_last
from simkit._spec.lazy import computed
from simkit._spec.outputs.text_outputs import TEXT_DTYPE, categories_of
from simkit._spec.record import STATUS_WORDS, Record, Status

_BYTES_PER_ENTRY = 24
"""An entry takes 8 bytes, and as much again for its position and for pandas' copy."""


def table_of_fits(variants: Variants, record: Record) -> pd.DataFrame:
    """Return the table of `Results.to_dataframe`, in the order that `layout` describes."""
    cells = _in_memory(variants.cells)
    returned = {str(name): each for name, each in record.returned.data_vars.variables.items()}
    stored = map(str, cells.replicates.data_vars)
    known = [name for name in stored if name != "status" and name not in returned]
    labels, distinct = _distinct_cells(variants, cells, list(returned), known)
    status = cells.status(distinct)
    has_run = ~np.isin(status, [Status.ABSENT, Status.PENDING])
    # A gap that an unfinished run left would be read back as a failed fit whose row was deleted.
    is_gap = (status == Status.PENDING) & up_to_last(has_run)
    position, replicate = np.nonzero(has_run | is_gap)
    rows = _Rows(cells, returned, known, distinct[position], replicate)

    columns = {header_of(str(name)): each.array.take(rows.cell) for name, each in labels.items()}
    columns["replicate"] = rows.replicate
    for dim, positions in rows.along.items():
        terms = nullable(pd.Series(cells.replicates[dim].values))
        columns[header_of(dim)] = terms.array.take(positions, allow_fill=True)
    words = {int(status): word for word, status in STATUS_WORDS.items()}
    columns["status"] = (
        pd.Series(cells.status(np.arange(cells.size))[rows.cell, rows.replicate])
        .map(words)
        .astype("str")
    )
    columns |= {header_of(name): rows.column(name) for name in returned}
    if (lacking := rows.names_lacking()).notna().any():
        columns["lacking"] = lacking
    columns["message"] = _messages(record, rows.cell, rows.replicate)
    columns |= {header_of(name): rows.column(name) for name in known}
    table = pd.DataFrame(columns)
    table.attrs[PLAIN_TEXT] = True
    return table


def _in_memory(cells: Cells) -> Cells:
    """Return the cells with all their replicates read, if memory can hold the table of those."""
    if not cells.is_lazy:
        return cells
    widths = [math.prod(cells.inner_sizes(str(name)).values()) for name in cells.replicates]
    rows = int(cells.count("attempted")[cells.distinct(np.flatnonzero(cells.wanted)).cells].sum())
    columns = len(cells.series.coords) + len(widths) + 2
    require_memory(
        cells.replicates.nbytes + _BYTES_PER_ENTRY * rows * max(widths) * columns,
        "The table with a row for each fit",
        "Select from results.replicates, which reads only what is selected, and call "
        "to_dataframe() on that.",
    )
    return Cells(loaded(cells.replicates), cells.series)


def _distinct_cells(
    variants: Variants, cells: Cells, outputs: list[str], known: list[str]
) -> tuple[pd.DataFrame, Array]:
    """Return each cell's own labels, and the positions of the cells that are not copies."""
    wanted = cells.labelled(cells.wanted)
    # Exports of format 1 do not say what a known value depends on, but its values show it.
    contents = [
        cells.numbers(name).sum("replicate") if cells.varies(name) else cells.numbers(name)
        for name in ("status", *known)
    ]
    owned = variants.summary.ownership.owned(wanted, [*outputs, *known], contents)
    labels = frame_of(wanted, {})
    for name, flags in owned.items():
        if not flags.values.all():
            labels[name] = nullable(labels[name]).where(broadcast(flags, wanted.sizes).ravel())
    return labels, distinct_positions(wanted, owned)


def _messages(record: Record, cell: Array, replicate: Array) -> pd.Series:
    if record.messages is None:
        return pd.Series(np.nan, index=range(len(cell)), dtype=TEXT_DTYPE)
    numbers = computed(record.messages.numbers).reshape(record.series.size, -1)[cell, replicate]
    texts = pd.Series([np.nan, *record.messages.texts[1:]], dtype=TEXT_DTYPE)
    return texts.take(numbers).reset_index(drop=True)


class _Rows:
    """The rows of some fits.

    Outputs that have the same dimensions share rows, with one for each element that the fit
    returned. A fit that returned nothing has a single row.

    Attributes
    ----------
    cell, replicate
        Those of each row.
    along
        By dimension of the arrays, each row's position along it, or -1.
    """

    def __init__(
        self,
        cells: Cells,
        returned: dict[str, xr.Variable],
        known: list[str],
        cell: Array,
        replicate: Array,
    ) -> None:
        self._cells = cells
        self._returned = returned
        self._dims = {name: tuple(cells.inner_sizes(name)) for name in (*returned, *known)}
        shapes = list(dict.fromkeys(self._dims[name] for name in returned))
        for name in known:
            if not any(set(self._dims[name]) <= set(dims) for dims in shapes):
                shapes.append(self._dims[name])

        blocks = [self._block(dims, cell, replicate) for dims in sorted(shapes, key=len)]
        has_rows = np.zeros(len(cell), bool)
        for block in blocks:
            has_rows[block["_fit"]] = True
        blocks.append(pd.DataFrame({"_fit": np.flatnonzero(~has_rows)}))
        rows = pd.concat(blocks).fillna(-1).astype(int).sort_values("_fit", kind="stable")
        fit = rows.pop("_fit").to_numpy()
        self.cell, self.replicate = cell[fit], replicate[fit]
        self.along = {str(dim): positions.to_numpy() for dim, positions in rows.items()}

    def _block(self, dims: tuple[str, ...], cell: Array, replicate: Array) -> pd.DataFrame:
        """Return the fit and the positions of each row that has just some dimensions."""
        cells = self._cells
        sizes = {dim: cells.size_of(dim) for dim in dims}
        has_value = np.zeros((len(cell), *sizes.values()), bool)
        for name in (name for name, own in self._dims.items() if own == dims):
            if name in self._returned:
                present = cells.take(self._returned[name], cell)
                if (lacking := cells.lacking(name)) is not None:
                    present = present & ~self._of_fits(lacking, cell, replicate)
            else:
                present = ~np.isnan(self._of_fits(cells.numbers(name), cell, replicate))
            has_value |= present
        has_value[~cells.counted("completed", np.arange(cells.size))[cell, replicate]] = False
        return pd.DataFrame(dict(zip(("_fit", *dims), np.nonzero(has_value), strict=True)))

    def _of_fits(self, variable: xr.Variable, cell: Array, replicate: Array) -> Array:
        """Return a variable by fit, and then along its own dimensions."""
        index = {dim: self._cells.position[dim][cell] for dim in self._cells.dims}
        return _picked(variable, index | {"replicate": replicate}, len(cell))

    def _of_rows(self, name: str, variable: xr.Variable, fill: Any) -> Array:
        """Return a variable of `name` on the rows that it belongs on, and `fill` on the others."""
        belongs = np.ones(len(self.cell), bool)
        for dim, positions in self.along.items():
            if dim in self._dims[name]:
                belongs &= positions >= 0
            elif name in self._returned:  # A known value is repeated beside each term.
                belongs &= positions < 0
        index = {dim: self._cells.position[dim][self.cell] for dim in self._cells.dims}
        index |= {"replicate": self.replicate, **self.along}
        return np.where(belongs, _picked(variable, index, len(self.cell)), fill)

    def column(self, name: str) -> Any:
        """Return an output or a known value. Text is categorical, which keeps its order."""
        cells = self._cells
        if cells.is_text(name):
            categories = pd.Index(categories_of(cells.replicates.variables[name]))
            return pd.Categorical.from_codes(
                self._of_rows(name, cells.numbers(name), -1), categories
            )
        values = self._of_rows(name, cells.numbers(name), np.nan)
        return np.where(np.isnan(values), np.nan, values)

    def names_lacking(self) -> pd.Series:
        """Return the names of what each row lacks. A blank alone could be a NaN of the fit's."""
        names = pd.Series("", index=range(len(self.cell)), dtype=TEXT_DTYPE)
        for name in self._dims:
            lacking = self._cells.lacking(name)
            if lacking is not None and not self._cells.is_text(name):
                names = names.mask(self._of_rows(name, lacking, False), names + f" {name}")
        return names.str.strip().where(names != "")


def _picked(variable: xr.Variable, index: dict[str, Array], count: int) -> Array:
    """Return a variable at `count` points along those of its first dimensions that `index` has."""
    points = tuple(index[str(dim)] for dim in variable.dims if dim in index)
    if not points:
        return np.broadcast_to(variable.values, (count, *variable.shape))
    return np.asarray(variable.values[points])
