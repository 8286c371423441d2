"""Lays the journal's blocks out as the Dataset that a run's manifest describes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from simkit._engine.plan.work import Incident, Output
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._engine.store.manifest import Manifest, fixed_values, slots_of
from simkit._engine.store.shapes import Axes, Shapes
from simkit._spec.grid import Label
from simkit._spec.record import FAILURE_COLUMNS, STATUS_ATTRIBUTES, Record, Status

Integers = NDArray[np.int64]
_KINDS = {
    Status.WARNED: "warning",
    Status.ERROR: "error",
    Status.TIMEOUT: "timeout",
    Status.CRASH: "crash",
}


class _Assembly:
    def __init__(self, journal: Journal, manifest: Manifest) -> None:
        self.journal, self.manifest = journal, manifest
        self.cell_coords: dict[str, list[Label]] = manifest["cell_coords"]
        self.shape = tuple(map(len, self.cell_coords.values()))
        self.series = np.array(manifest["series"], dtype=np.int64)
        self.data_cell = np.array(manifest["data_cell"], dtype=np.int64)
        self.counts = np.array([*manifest["counts"], 0], dtype=np.int64)[self.data_cell]
        self.length = int(self.counts.max())
        self.blocks = journal.blocks()
        self.seconds = 0.0
        self.incidents: dict[tuple[Status, str, str | None], list[Any]] = {}
        self.axes: dict[str, Axes] = {}
        self.labels: dict[str, list[Label]] = {}

    def cell(self, position: int) -> dict[str, Label]:
        index = np.unravel_index(position, self.shape) if self.shape else ()
        return {
            dim: labels[i] for (dim, labels), i in zip(self.cell_coords.items(), index, strict=True)
        }

    def used_blocks(
        self, series: Integers, counts: Integers
    ) -> tuple[dict[int, int], list[StoredPiece]]:
        """Return the first row of each series, and its blocks within the count, newest first."""
        ids, first = np.unique(series, return_index=True)
        rows = {int(ids[i]): int(first[i]) for i in np.argsort(first) if ids[i] >= 0}
        return rows, [
            block
            for id_, row in rows.items()
            for block in reversed(self.blocks.get(id_, ()))
            if block.start < counts[row]
        ]

    def find_axes(self, varying: dict[str, tuple[Integers, Integers]]) -> None:
        shapes = Shapes(self.manifest)
        for name, (series, counts) in {"": (self.series, self.counts), **varying}.items():
            rows, blocks = self.used_blocks(series, counts)
            # Outputs and terms take the order of the earliest replicates, however work was split.
            for block in sorted(blocks, key=lambda block: (rows[block.series], block.start)):
                if shapes.is_new(block.series, block.outputs, block.start):
                    title = f"the {name}" if name else f"cell {self.cell(rows[block.series])}"
                    shapes.add(block.series, block.outputs, block.start, title, exact=bool(name))
        self.axes, self.labels = shapes.resolve()

    def terms(self, output: Output) -> tuple[Any, ...]:
        """Return the index of an output's own labels along its dimension, if it has labels."""
        if output.labels is None:
            return ()
        places = {
            str(label): i for i, label in enumerate(self.labels[self.axes[output.name].dims[0]])
        }
        return ([places[str(label)] for label in output.labels],)

    def fill(
        self, series: Integers, counts: Integers, names: list[str], cells: Integers
    ) -> tuple[NDArray[np.int8], dict[str, NDArray[np.float64]], dict[str, NDArray[np.bool_]]]:
        """Return the status, values and returned flags of rows. `cells` has a cell for each row."""
        size = len(series)
        status = np.full((size, self.length), Status.PENDING, dtype=np.int8)
        values = {n: np.full((size, self.length, *self.axes[n].shape), np.nan) for n in names}
        returned = {n: np.zeros((size, *self.axes[n].shape), dtype=bool) for n in names}
        rows, blocks = self.used_blocks(series, counts)
        for piece in self.journal.pieces(blocks):
            row = rows[piece.series]
            span = slice(piece.start, min(piece.stop, counts[row]))
            length = span.stop - span.start
            free = status[row, span] == Status.PENDING
            np.copyto(status[row, span], piece.status[:length], where=free)
            self.seconds += piece.seconds * length / len(piece.status)
            whole = free.all()
            done = not piece.incidents or (free & (piece.status[:length] <= Status.WARNED)).any()
            for output, stored in zip(piece.outputs if done else (), piece.values, strict=False):
                terms = self.terms(output)
                returned[output.name][(row, *terms)] = True
                target = values[output.name][row, span]
                if whole:
                    target[:, *terms] = stored[:length]
                else:
                    target[np.ix_(free, *terms)] = stored[:length][free]
            for incident, replicates in piece.incidents.items():
                kept = [r for r in replicates if r < span.stop and free[r - span.start]]
                # A known value's series repeats its dgp's notes, which the estimators have too.
                if kept and (series is self.series or not incident.message.startswith("in dgp")):
                    self.incident(incident, int(cells[row]), kept)
        for row in np.flatnonzero(series >= 0).tolist():
            if (source := rows[series[row]]) != row:
                for array in (status, *values.values(), *returned.values()):
                    array[row] = array[source]
        return status, values, returned

    def incident(self, incident: Incident, position: int, replicates: list[int]) -> None:
        estimators = self.cell_coords.get("estimator")
        estimator = str(estimators[position % len(estimators)]) if estimators else None
        first = (position, min(replicates), incident.traceback)
        entry = self.incidents.setdefault(
            (incident.status, incident.message, estimator), [0, first]
        )
        entry[:] = entry[0] + len(replicates), min(entry[1], first)

    def failures(self) -> pd.DataFrame:
        ordered = sorted(
            self.incidents.items(), key=lambda item: (-item[1][0], item[1][1], item[0][1])
        )
        rows = [
            (_KINDS[status], message, count, estimator, self.cell(position), replicate, traceback)
            for (status, message, estimator), (count, (position, replicate, traceback)) in ordered
        ]
        return pd.DataFrame(rows, columns=list(FAILURE_COLUMNS))

    def variable(
        self, name: str, dims: list[str], array: NDArray[Any], *between: str
    ) -> xr.Variable:
        shape = [len(self.cell_coords[dim]) for dim in dims]
        own = self.axes[name].dims if name in self.axes else ()
        return xr.Variable((*dims, *between, *own), array.reshape((*shape, *array.shape[1:])))


def assemble(journal: Journal, manifest: Manifest) -> Record:
    """Return what is stored of the run that a manifest describes."""
    job = _Assembly(journal, manifest)
    cell_dims, exacts = list(job.cell_coords), manifest["exact"]
    kept = np.flatnonzero(job.series >= 0)
    cell_of_slot, varying = {}, {}
    for name, exact in exacts.items():
        cell_of_slot[name] = np.zeros(len(exact["series"]), dtype=np.int64)
        cell_of_slot[name][slots_of(job.cell_coords, exact["dims"])[kept[::-1]]] = kept[::-1]
        if max(exact["series"]) >= 0:
            varying[name] = np.array(exact["series"]), job.counts[cell_of_slot[name]]
    job.find_axes(varying)
    outputs = [name for name in job.axes if name not in exacts]
    status, values, returned = job.fill(job.series, job.counts, outputs, np.arange(len(job.series)))

    variables = {}
    for name, exact in exacts.items():
        if exact["scored"] and name not in job.axes:
            continue
        job.axes.setdefault(name, Axes((), ()))
        table = np.full((len(exact["values"]) + 1, *job.axes[name].shape), np.nan)
        for row, (output, value) in enumerate(fixed_values(manifest, name)):
            table[row, *job.terms(output)] = value
        array = table[exact["entries"]]
        if name not in varying:
            variables[name] = job.variable(name, exact["dims"], array)
            continue
        series, counts = varying[name]
        own_status, own, _ = job.fill(series, counts, [name], cell_of_slot[name])
        own[name][series < 0], own_status[series < 0] = array[series < 0, None], Status.OK
        variables[name] = job.variable(name, exact["dims"], own[name], "replicate")
        # A replicate without its known value is no use to any estimator.
        theirs = own_status[slots_of(job.cell_coords, exact["dims"])]
        status = np.where(
            np.minimum(status, theirs) < 0, Status.PENDING, np.maximum(status, theirs)
        ).astype(np.int8)
        for output_values in values.values():
            output_values[(theirs < Status.OK) | (theirs > Status.WARNED)] = np.nan
    for row in np.flatnonzero(job.counts < job.length).tolist():
        status[row, job.counts[row] :] = Status.ABSENT

    coords: dict[str, Any] = dict(job.cell_coords)
    coords |= {name: ("scenario", labels) for name, labels in manifest["scenario_columns"].items()}
    cells = xr.Dataset(coords=coords)
    coords |= job.labels
    stored = {name: job.variable(name, cell_dims, values[name], "replicate") for name in outputs}
    stored["status"] = job.variable("status", cell_dims, status, "replicate")
    stored["status"].attrs = dict(STATUS_ATTRIBUTES)
    return Record(
        replicates=xr.Dataset(stored | variables, coords | {"replicate": np.arange(job.length)}),
        returned=xr.Dataset({n: job.variable(n, cell_dims, returned[n]) for n in outputs}, coords),
        series=xr.DataArray(_renumbered(job.series).reshape(job.shape), cells.coords, cell_dims),
        data_cell=xr.DataArray(job.data_cell.reshape(job.shape), cells.coords, cell_dims),
        failures=job.failures(),
        about=manifest["about"] | {"seconds": job.seconds},
    )


def _renumbered(series: Integers) -> Integers:
    """Number series by their first cell, since journal ids depend on the study's history."""
    _, first, inverse = np.unique(series, return_index=True, return_inverse=True)
    return np.where(series < 0, -1, first[inverse])
