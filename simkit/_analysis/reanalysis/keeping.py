"""Calls `keep` in each cell, and checks the mask that it returns."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import Levels, place_of
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.parts import Filler, PartMaker
from simkit._analysis.transforms.bound_function import BoundFunction
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.record import Record
from simkit._spec.roles import KEEP
from simkit._spec.stating.missing import unknown_name


class Rejected(NamedTuple):
    """The completed replicates that `keep` turns down, and notes on that."""

    where: xr.Variable
    notes: list[str]


def rejected_by(keep: Callable[..., Any], record: Record, levels: Levels) -> Rejected:
    """Apply `keep`. A cell that lacks a variable which it needs keeps all its replicates."""
    cells = Cells.of(record)
    availability = Availability(record, cells)
    bound = BoundFunction(keep, KEEP, "keep", availability, levels)
    # A run lets a name wait for an estimator that has no result yet. Nothing more will come here.
    if unknown := [name for name in bound.required if name not in bound.inputs]:
        offered = [*KEEP.variables_among(availability.stored), *map(str, cells.series.coords)]
        raise unknown_name("keep", unknown[0], offered)
    parts, maker = [], PartMaker(cells)
    for copies in bound.sets_of_copies():
        cell = copies[0]
        per_replicate, fixed = bound.inputs_in(cell)
        result = bound.call(cell, per_replicate | fixed)
        mask = _as_mask(result, int(cells.completed_count[cell]), place_of(cells, cell))
        if not mask.all():
            parts.append(maker.part(copies, cells.planned_in(cell), ~mask, False))
    slab_of = functools.partial(_rejected_in, Filler(parts))
    return Rejected(cells.made_by(slab_of, {}, bool), _notes_on_passed_over(bound))


def _rejected_in(filler: Filler, chosen: Array, rows: slice) -> Array:
    return filler.filled(np.zeros((len(chosen), rows.stop - rows.start), bool), chosen, rows)


def _as_mask(result: object, count: int, place: str) -> Array:
    """Return what `keep` returned as a truth value for each of `count` replicates."""
    mask = np.asarray(result)
    # An output such as `converged` was stored as 0.0 and 1.0. Integers could be positions.
    if mask.dtype.kind == "f" and np.isin(mask, (0, 1)).all():
        mask = mask.astype(bool)
    if mask.dtype.kind != "b":
        given = "None" if result is None else f"values of type {mask.dtype}"
        raise StudyError(
            f"keep must return True or False for each replicate, but returned {given}{place}. "
            "Return a comparison, such as abs(estimate) < 10 or converged == 1."
        )
    if mask.ndim == 0:
        return np.full(count, mask)
    if len(mask) != count:
        raise StudyError(
            f"keep must return True or False for each of the {count} completed replicates{place}, "
            f"but returned shape {mask.shape}. The replicates are the first axis."
        )
    if mask.ndim > 1:
        axes = 1 if mask.ndim == 2 else tuple(range(1, mask.ndim))
        raise StudyError(
            f"keep returned shape {mask.shape}{place}, but a replicate counts whole or not at all. "
            f"Reduce over its terms, as in (abs(estimate) < 10).all(axis={axes}). If a term may be "
            f"NaN or absent, write ~(abs(estimate) >= 10).any(axis={axes})."
        )
    return mask


def _notes_on_passed_over(keep: BoundFunction) -> list[str]:
    """Say where `keep` was not applied, for want of a variable."""
    cells = keep.cells
    passed_over = np.flatnonzero(cells.wanted & (cells.completed_count > 0) & ~keep.can_run())
    if not passed_over.size:
        return []
    first = passed_over[0]
    present = keep.availability.by_cell(keep.required)
    missing = next(name for name in keep.required if not present[name][first])
    return [
        f"keep was not applied in the cells that have no {missing!r}, first"
        f"{place_of(cells, first)}. To apply it there too, give that parameter a default, "
        f"as in {missing}=None."
    ]
