"""Lays a journal's stored pieces out as the Datasets that a run's manifest describes."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.plan import LEFT_OUT
from simkit._engine.store.assembling.arrays import Integers, RowLayout, term_index
from simkit._engine.store.assembling.contents import Contents, ExactRows, Layouts, read_into_memory
from simkit._engine.store.assembling.dimensions import Axes, Dimensions
from simkit._engine.store.assembling.lazily import read_lazily
from simkit._engine.store.assembling.shapes import Shapes
from simkit._engine.store.assembling.uneven import without_unused
from simkit._engine.store.failures import Failure, FailureTally, as_frame, cell_at
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import NO_ENTRY, Manifest, fixed_values, slots_of
from simkit._engine.store.rows import StoredPiece
from simkit._engine.store.times import TimeTally, longest_first, usable_pieces
from simkit._spec.about import with_shareable_file
from simkit._spec.lazy import computed, is_large, is_lazy, on_each_chunk, parts_of
from simkit._spec.names import level_dimension
from simkit._spec.outputs.text_outputs import text_variable
from simkit._spec.outputs.volatile import SECONDS, volatile_attributes
from simkit._spec.reading.text import recoded
from simkit._spec.record import STATUS_ATTRIBUTES, Record

_SCALAR = Axes(dims=(), shape=())


class Assembled(NamedTuple):
    """What is stored of one run."""

    record: Record
    failures: list[Failure]
    """The rows of `Record.failures`, each with all that is known of its incident."""


@collector_paused()
def assemble(journal: Journal, manifest: Manifest, project: Path | None = None) -> Assembled:
    """Return what is stored of the run that a manifest describes.

    Journals of earlier releases hold absolute paths. Those in the `project` count from there.
    """
    about = with_shareable_file(manifest["about"])
    by_series = usable_pieces(journal.stored_pieces(), manifest)
    series = np.array(manifest["series"], dtype=np.int64)
    data_cell = np.array(manifest["data_cell"], dtype=np.int64)
    counts = np.where(data_cell == LEFT_OUT, 0, np.array(manifest["counts"])[data_cell])
    length = int(counts.max())

    layout = RowLayout(series, counts, cells=np.arange(len(series)), by_series=by_series)
    exact_layouts = _layouts_of_exact_values(manifest, counts, by_series)
    dimensions = _find_dimensions(manifest, layout, exact_layouts)
    tally = FailureTally(manifest["cell_coords"], project)
    is_timed = about.get("timed", False) and any(stored.completed for stored in layout.stored)
    if is_timed:
        dimensions.axes[SECONDS] = _SCALAR
    times = TimeTally(manifest)
    times.add_repeats(journal, by_series)
    fixed = _fixed_exact_values(manifest, dimensions)
    exact_rows = {
        name: ExactRows(
            exact_layouts[name],
            slots_of(manifest["cell_coords"], manifest["exact"][name]["dims"]),
            fixed[name],
        )
        for name in fixed
        if name in exact_layouts
    }
    layouts = Layouts(manifest, layout, exact_rows, dimensions, length, is_timed)
    stays_on_disk = journal.is_on_disk and is_large(layouts.size_in_bytes)
    read = read_lazily if stays_on_disk else read_into_memory
    contents = read(journal, layouts, tally, times)

    failures = tally.commonest_first()
    replicates, returned = _datasets(manifest, dimensions, contents, fixed)
    if uneven := layout.uneven.union(*(exact.uneven for exact in exact_layouts.values())):
        replicates, returned = without_unused(replicates, returned, uneven, manifest["coords"])
    for name, categories in dimensions.categories.items():
        if name in replicates:
            declared = list(map(str, manifest["coords"].get(level_dimension(name), ())))
            replicates[name] = _as_text(replicates.variables[name], categories, declared)
    for name in {SECONDS, *about.get("volatile", ())}.intersection(map(str, returned.data_vars)):
        replicates[name].attrs |= volatile_attributes(about.get("computed_by_block", ()))
    by_component = longest_first(times.by_component)
    cells = _over_cells(manifest, data_cell)
    record = Record(
        replicates=replicates,
        returned=returned,
        series=cells.copy(deep=False, data=_numbered_by_first_cell(series).reshape(cells.shape)),
        data_cell=cells,
        failures=as_frame(failures),
        about=about | {"seconds": times.seconds, "seconds_by_component": by_component},
        repeats=_repeats(manifest, dimensions),
        messages=contents.messages if any(contents.messages.texts) else None,
    )
    return Assembled(record, failures)


def _as_text(codes: xr.Variable, categories: list[str], declared: list[str]) -> xr.Variable:
    """Return a text output, with the `declared` categories and then the others that occur in it.

    `categories` may have more, from stored replicates that this run does not use.
    """
    positions: set[int] = set()
    for part in parts_of(codes):
        values = computed(codes[part].data)
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
        positions.update(np.flatnonzero(counts).tolist())
    occurring = [categories[position] for position in sorted(positions)]
    kept = list(dict.fromkeys([*declared, *occurring]))
    kept_first = list(dict.fromkeys([*kept, *categories]))
    recode = functools.partial(recoded, categories=categories, wider=kept_first)
    return text_variable(codes.dims, on_each_chunk(recode, codes.data, np.float64), kept)


def _layouts_of_exact_values(
    manifest: Manifest, counts: Integers, by_series: Mapping[int, list[StoredPiece]]
) -> dict[str, RowLayout]:
    """Return a layout, with a row for each slot, for each exact value that varies by replicate."""
    kept_cells = np.flatnonzero(np.array(manifest["series"]) != LEFT_OUT)
    layouts = {}
    for name, table in manifest["exact"].items():
        series = np.array(table["series"])
        if (series == NO_ENTRY).all():
            continue
        slot_of_cell = slots_of(manifest["cell_coords"], table["dims"])
        slots, first = np.unique(slot_of_cell[kept_cells], return_index=True)
        first_cell = np.zeros(len(series), dtype=np.int64)
        first_cell[slots] = kept_cells[first]
        layouts[name] = RowLayout(series, counts[first_cell], first_cell, by_series)
    return layouts


def _find_dimensions(
    manifest: Manifest, outputs: RowLayout, exact_layouts: dict[str, RowLayout]
) -> Dimensions:
    """Work out each variable's axes from the stored shapes, so that arrays can be made for them."""
    shapes = Shapes(manifest)

    def add(layout: RowLayout, exact_name: str | None) -> None:
        # Outputs and terms take the order of the earliest replicates, however work was split.
        for stored in sorted(layout.stored, key=lambda s: (layout.first_row[s.series], s.start)):
            if not shapes.is_new(stored.series, stored.outputs, stored.start):
                continue
            if exact_name is None:
                title = f"cell {cell_at(manifest['cell_coords'], layout.first_row[stored.series])}"
            else:
                title = f"the {exact_name}"
            is_exact = exact_name is not None
            shapes.add(stored.series, stored.outputs, stored.start, title, exact=is_exact)

    add(outputs, None)
    for name, layout in exact_layouts.items():
        add(layout, name)
    return shapes.dimensions(is_final=True)


def _fixed_exact_values(
    manifest: Manifest, dimensions: Dimensions
) -> dict[str, NDArray[np.float64]]:
    """Return `_fixed_by_slot` of the truth and of each known value that is kept."""
    fixed = {}
    for name, table in manifest["exact"].items():
        if table["scored"] and name not in dimensions.axes:
            continue  # It served the score, and is no array of numbers with one shape.
        dimensions.axes.setdefault(name, _SCALAR)
        fixed[name] = _fixed_by_slot(manifest, name, dimensions)
    return fixed


def _fixed_by_slot(manifest: Manifest, name: str, dimensions: Dimensions) -> NDArray[np.float64]:
    """Return an exact value in each slot where it is fixed, and NaN in the others."""
    table = manifest["exact"][name]
    shape = dimensions.axes[name].shape
    distinct = np.full((len(table["values"]), *shape), np.nan)
    for row, (output, value) in enumerate(fixed_values(manifest, name)):
        distinct[row, *term_index(output, dimensions)] = value
    entries = np.array(table["entries"])
    has_entry = entries != NO_ENTRY
    by_slot = np.full((len(entries), *shape), np.nan)
    by_slot[has_entry] = distinct[entries[has_entry]]
    return by_slot


def _repeats(manifest: Manifest, dimensions: Dimensions) -> dict[str, xr.Variable]:
    """Return `Record.repeats`."""
    variables = {}
    for name, table in manifest["exact"].items():
        count = max((len(fixed.get("repeats", ())) for fixed in table["values"]), default=0)
        if not count or name not in dimensions.axes:
            continue
        axes, dim = dimensions.axes[name], f"_repeat_of_{name}"
        by_slot = np.full((len(table["entries"]), count, *axes.shape), np.nan)
        entries = np.array(table["entries"])
        for entry, (output, _) in enumerate(fixed_values(manifest, name)):
            if repeats := table["values"][entry].get("repeats"):
                padded = np.full((count, *axes.shape), np.nan)
                padded[: len(repeats), *term_index(output, dimensions)] = repeats
                by_slot[entries == entry] = padded
        variable = _variable(manifest, by_slot, table["dims"], dim, *axes.dims)
        variables[name] = variable.transpose(dim, ...)
    return variables


def _datasets(
    manifest: Manifest,
    dimensions: Dimensions,
    contents: Contents,
    fixed: dict[str, NDArray[np.float64]],
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return `Record.replicates` and `Record.returned`."""
    cell_dims = list(manifest["cell_coords"])
    replicates = {}
    returned = {}
    for name, flags in contents.returned.items():
        dims = dimensions.axes[name].dims
        replicates[name] = xr.Variable((*cell_dims, "replicate", *dims), contents.values[name])
        returned[name] = _variable(manifest, flags, cell_dims, *dims)
    attributes = dict(STATUS_ATTRIBUTES)
    replicates["status"] = xr.Variable((*cell_dims, "replicate"), contents.status, attributes)
    for name, by_slot in fixed.items():
        slot_dims, dims = manifest["exact"][name]["dims"], dimensions.axes[name].dims
        if name in contents.values:
            replicates[name] = xr.Variable((*slot_dims, "replicate", *dims), contents.values[name])
        else:
            replicates[name] = _variable(manifest, by_slot, slot_dims, *dims)
    coords = _coords_of_cells(manifest) | dimensions.labels
    length = contents.status.shape[-1]
    # An array of the replicates' numbers would be as large as a cell.
    numbers = pd.RangeIndex(length) if is_lazy(contents.status) else np.arange(length)
    return xr.Dataset(replicates, coords | {"replicate": numbers}), xr.Dataset(returned, coords)


def _variable(
    manifest: Manifest, array: NDArray[Any], cell_dims: list[str], *other_dims: str
) -> xr.Variable:
    """Unfold the first axis of an array into some of the cell dimensions."""
    cell_shape = [len(manifest["cell_coords"][dim]) for dim in cell_dims]
    return xr.Variable((*cell_dims, *other_dims), array.reshape((*cell_shape, *array.shape[1:])))


def _coords_of_cells(manifest: Manifest) -> dict[str, Any]:
    columns = {name: ("scenario", labels) for name, labels in manifest["scenario_columns"].items()}
    return {**manifest["cell_coords"], **columns}


def _over_cells(manifest: Manifest, by_position: Integers) -> xr.DataArray:
    variable = _variable(manifest, by_position, list(manifest["cell_coords"]))
    return xr.DataArray(variable, xr.Coordinates(_coords_of_cells(manifest)))


def _numbered_by_first_cell(series: Integers) -> Integers:
    """Replace the journal's ids, which depend on the study's history, with positions of cells."""
    _, first_cell, inverse = np.unique(series, return_index=True, return_inverse=True)
    return np.where(series == LEFT_OUT, LEFT_OUT, first_cell[inverse])
