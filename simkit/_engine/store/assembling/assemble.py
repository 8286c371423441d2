"""Lays a journal's stored pieces out as the Datasets that a run's manifest describes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.plan import LEFT_OUT
from simkit._engine.store.assembling.arrays import (
    ArrayReader,
    Arrays,
    Integers,
    RowLayout,
    term_index,
)
from simkit._engine.store.assembling.dimensions import Axes, Dimensions
from simkit._engine.store.assembling.shapes import Shapes
from simkit._engine.store.assembling.uneven import without_unused
from simkit._engine.store.failures import Failure, FailureTally, as_frame, cell_at
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import NO_ENTRY, Manifest, fixed_values, slots_of
from simkit._engine.store.rows import StoredPiece
from simkit._engine.store.times import TimeTally, longest_first, usable_pieces
from simkit._spec.about import with_shareable_file
from simkit._spec.names import level_dimension
from simkit._spec.outputs.messages import Messages
from simkit._spec.outputs.text_outputs import text_variable
from simkit._spec.outputs.volatile import SECONDS, volatile_attributes
from simkit._spec.reading.text import recoded
from simkit._spec.record import STATUS_ATTRIBUTES, Record, Status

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
    reader = ArrayReader(journal, dimensions, length, tally, times, is_timed=is_timed)

    output_names = [name for name in dimensions.axes if name not in manifest["exact"]]
    outputs = reader.read(layout, output_names, count_dgp_incidents=True)
    exact = _exact_variables(manifest, dimensions, exact_layouts, reader, outputs)
    for cell in np.flatnonzero(counts < length).tolist():
        outputs.status[cell, counts[cell] :] = Status.ABSENT

    failures = tally.commonest_first()
    replicates, returned = _datasets(manifest, dimensions, outputs, exact)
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
        messages=_messages(reader.messages.texts, outputs, replicates["status"].shape),
    )
    return Assembled(record, failures)


def _messages(texts: list[str], outputs: Arrays, shape: tuple[int, ...]) -> Messages | None:
    return Messages(texts, outputs.messages.reshape(shape)) if any(texts) else None


def _as_text(codes: xr.Variable, categories: list[str], declared: list[str]) -> xr.Variable:
    """Return a text output, with the `declared` categories and then the others that occur in it.

    `categories` may have more, from stored replicates that this run does not use.
    """
    positions = codes.values[~np.isnan(codes.values)].astype(np.intp)
    occurring = [categories[position] for position in np.flatnonzero(np.bincount(positions))]
    kept = list(dict.fromkeys([*declared, *occurring]))
    kept_first = list(dict.fromkeys([*kept, *categories]))
    return text_variable(codes.dims, recoded(codes.values, categories, kept_first), kept)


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


def _exact_variables(
    manifest: Manifest,
    dimensions: Dimensions,
    layouts: dict[str, RowLayout],
    reader: ArrayReader,
    outputs: Arrays,
) -> dict[str, xr.Variable]:
    """Return the truth and the known values. Where one of them is lacking, mark `outputs` too."""
    variables = {}
    for name, table in manifest["exact"].items():
        if table["scored"] and name not in dimensions.axes:
            continue  # It served the score, and is no array of numbers with one shape.
        axes = dimensions.axes.setdefault(name, _SCALAR)
        fixed = _fixed_by_slot(manifest, name, dimensions)
        if name not in layouts:
            variables[name] = _variable(manifest, fixed, table["dims"], *axes.dims)
            continue
        # Its series repeats the incidents of its dgp, which the estimators' series have too.
        varying = reader.read(layouts[name], [name], count_dgp_incidents=False)
        is_fixed = np.array(table["series"]) == NO_ENTRY
        values = varying.values[name]
        values[is_fixed] = fixed[is_fixed, np.newaxis]
        varying.status[is_fixed] = Status.OK
        variables[name] = _variable(manifest, values, table["dims"], "replicate", *axes.dims)
        slots = slots_of(manifest["cell_coords"], table["dims"])
        if varying.messages.any():
            is_worse = varying.status[slots] > outputs.status
            np.copyto(outputs.messages, varying.messages[slots], where=is_worse)
        _share_status(varying.status[slots], outputs)
    return variables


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


def _share_status(of_exact_value: NDArray[np.int8], outputs: Arrays) -> None:
    """Give outputs the worse of two statuses, since they are no use without their exact value."""
    is_pending = (of_exact_value == Status.PENDING) | (outputs.status == Status.PENDING)
    np.maximum(outputs.status, of_exact_value, out=outputs.status)
    outputs.status[is_pending] = Status.PENDING
    is_lacking = (of_exact_value == Status.PENDING) | (of_exact_value > Status.WARNED)
    for values in outputs.values.values():
        values[is_lacking] = np.nan


def _datasets(
    manifest: Manifest, dimensions: Dimensions, outputs: Arrays, exact: dict[str, xr.Variable]
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return `Record.replicates` and `Record.returned`."""
    cell_dims = list(manifest["cell_coords"])
    replicates = {}
    returned = {}
    for name, values in outputs.values.items():
        dims = dimensions.axes[name].dims
        replicates[name] = _variable(manifest, values, cell_dims, "replicate", *dims)
        returned[name] = _variable(manifest, outputs.returned[name], cell_dims, *dims)
    replicates["status"] = _variable(manifest, outputs.status, cell_dims, "replicate")
    replicates["status"].attrs = dict(STATUS_ATTRIBUTES)
    coords = _coords_of_cells(manifest) | dimensions.labels
    _, length = outputs.status.shape
    return (
        xr.Dataset(replicates | exact, coords | {"replicate": np.arange(length)}),
        xr.Dataset(returned, coords),
    )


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
