"""Adds the error of a study's simulated values to a summary that has taken them as exact."""

import functools
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from simkit._analysis.lazy import broadcast, loaded
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.choosing import Metric
from simkit._analysis.summary.shifting import SHIFT, Retransform, Shifts, made_from_simulated
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import CellFact, MetricFact, Summary
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.simulated import error_of
from simkit._spec.errors import StudyError
from simkit._spec.record import Record

_MOST_SPREADS_RESOLVED = 5
"""If a value's error is more than this many times the spread of the outputs, the ladder may step
right over the narrow range in which their intervals cover it."""


def add_simulation_errors(
    summary: Summary,
    record: Record,
    cells: Cells,
    metrics: Mapping[str, Metric],
    known_names: Mapping[str, str],
    retransform: Retransform | None = None,
) -> None:
    """Widen the MCSEs in a summary, and keep what expressions need to do the same.

    `known_names` has each fixed value's name in the summary. `retransform` is given only if the
    transform takes a simulated value.
    """
    summary.retransform = retransform
    for name, repeats in record.repeats.items():
        summary.keep_metric_fact(MetricFact.REPEATS, name, repeats)
    # Values that are zero on every repeat have not been kept, and so must have no shifts.
    shifts = Shifts(summary.repeats())
    errors = {}
    for name in record.repeats:
        errors[name] = _error_of_value(name, record, shifts)
        if name in known_names:
            _add_to_known_value(summary, known_names[name], shifts.by_name.get(name), errors[name])
    users = {
        name: metric
        for name, metric in metrics.items()
        if retransform is not None or shifts.by_name.keys() & _inputs_of(metric)
    }
    for name, moves in _moves(summary, cells, users, shifts, retransform).items():
        _add_to_metric(summary, name, moves, shifts)
        metric = users[name]
        is_smooth = isinstance(metric, Standard) and not metric.is_proportion
        if not is_smooth:
            unresolved = _unresolved(cells, _inputs_of(metric), errors)
            summary.keep_metric_fact(MetricFact.UNRESOLVED, name, cells.variable(unresolved))
    for name, metric in metrics.items():
        if _inputs_of(metric).intersection(record.about.get("unfollowed", ())):
            summary.keep_metric_fact(MetricFact.UNFOLLOWED, name, cells.variable(cells.wanted))
    _mark_cells(summary, record, cells)


def _inputs_of(metric: Metric) -> set[str]:
    return set(metric.inputs.values() if isinstance(metric, Standard) else metric.inputs)


def _error_of_value(name: str, record: Record, shifts: Shifts) -> xr.Variable:
    template = record.repeats[name][0]
    if name not in shifts.by_name:
        return template.copy(data=np.zeros(template.shape))
    return template.copy(data=error_of(shifts.by_name[name].values, shifts.counts))


def _add_to_known_value(
    summary: Summary, name: str, shifts: xr.Variable | None, error: xr.Variable
) -> None:
    """Give a known value its MCSE, which is zero in any dgp that has it exactly."""
    value = summary.values.variables[name]
    variables = {}
    for other, variable in summary.values.data_vars.variables.items():
        variables[other] = variable
        if other == name:
            variables[f"{name}_mcse"] = error.copy(
                data=np.where(np.isnan(value.values), np.nan, error.values)
            )
    summary.values = xr.Dataset(variables, summary.values.coords)
    if shifts is not None:
        summary.keep_metric_fact(MetricFact.MOVES, name, shifts)


def _moves(
    summary: Summary,
    cells: Cells,
    metrics: Mapping[str, Metric],
    shifts: Shifts,
    retransform: Retransform | None,
) -> dict[str, Array]:
    """Return how far each metric moves, by shift, cell and its inner dimensions."""
    values = {name: cells.flat(summary.values.variables[name]) for name in metrics}
    recomputing = {name: _recomputing(metrics[name], cells, values[name]) for name in metrics}
    # The summary's own values may have been rounded otherwise, which would look like a move.
    unshifted = {name: recompute(cells) for name, recompute in recomputing.items()}
    moves = {name: np.full((shifts.size, *values[name].shape), np.nan) for name in metrics}
    for shift, known in enumerate(shifts.applied_to(cells.replicates)):
        try:
            replicates = (
                cells.replicates.assign(known) if retransform is None else retransform(known)
            )
        except StudyError:  # The transform may refuse a value that is far out, as a metric may.
            continue
        shifted = cells.with_values(replicates)
        for name, recompute in recomputing.items():
            with np.errstate(invalid="ignore"):
                moves[name][shift] = recompute(shifted) - unshifted[name]
    return {name: np.where(np.isfinite(values[name]), moves[name], 0) for name in metrics}


def _recomputing(metric: Metric, cells: Cells, value: Array) -> Callable[[Cells], Array]:
    """Return a function that computes a metric again, in the cells where it has a `value`."""
    where = np.asarray(np.isfinite(value).reshape(cells.size, -1).any(axis=1))
    if isinstance(metric, Standard):
        return functools.partial(metric.values, where=where)
    return metric.recomputing(cells, where, value.shape[1:])


def _add_to_metric(summary: Summary, name: str, moves: Array, shifts: Shifts) -> None:
    own = summary.values.variables[f"{name}_mcse"]
    moves = moves.reshape(shifts.size, *own.shape)
    summary.keep_metric_fact(MetricFact.MOVES, name, xr.Variable((SHIFT, *own.dims), moves))
    summary.keep_metric_fact(MetricFact.REPLICATE_MCSE, name, own)
    total = np.hypot(own.values, error_of(moves, shifts.counts))
    summary.values[f"{name}_mcse"] = own.copy(data=total)


def _unresolved(cells: Cells, inputs: set[str], errors: Mapping[str, xr.Variable]) -> Array:
    """Return the cells where a simulated value's error dwarfs the spread of a metric's inputs."""
    unresolved = np.zeros(cells.size, bool)
    with warnings.catch_warnings(action="ignore"):  # A cell may have no completed replicate.
        spreads = [
            loaded(cells.numbers(name).std("replicate"))
            for name in inputs - errors.keys()
            if cells.varies(name)
        ]
    for name in inputs & errors.keys():
        dwarfs_each = np.full(cells.size, bool(spreads))
        for spread in spreads:
            dwarfs = (spread > 0) & (errors[name] > _MOST_SPREADS_RESOLVED * spread)
            anywhere = dwarfs.any([dim for dim in dwarfs.dims if dim not in cells.dims])
            dwarfs_each &= broadcast(anywhere, cells.series.sizes).ravel()
        unresolved |= dwarfs_each
    return unresolved


def _mark_cells(summary: Summary, record: Record, cells: Cells) -> None:
    """Mark the cells whose outputs themselves were made from a simulated value."""
    simulated = record.about.get("simulated", [])
    scored = cells.of_dgps([value["dgp"] for value in simulated if value["scored"]])
    summary.keep_cell_fact(CellFact.SCORED_WITH_SIMULATED, cells.variable(scored))
    if made_from_simulated(record):
        transformed = cells.of_dgps([value["dgp"] for value in simulated])
        summary.keep_cell_fact(CellFact.TRANSFORMED_WITH_SIMULATED, cells.variable(transformed))


def notes_on_transforms(record: Record) -> list[str]:
    """Say which errors leave out that of a simulated value which a transform has used."""
    unfollowed = record.about.get("unfollowed", [])
    notes = []
    if followed := [name for name in made_from_simulated(record) if name not in unfollowed]:
        notes.append(
            f"The transform makes {', '.join(map(repr, followed))} from a simulated value. The "
            "MCSEs of metrics include its error. Those of functions of the replicates leave it "
            "out, and claims about such functions are left inconclusive."
        )
    if unfollowed:
        notes.append(
            f"A transform made {', '.join(map(repr, unfollowed))} from a simulated value, and "
            "stored results do not hold its code. The MCSEs of those outputs leave that value's "
            "error out, and claims about them are left inconclusive. To include it, pass the "
            "transform to reanalyse, or reanalyse the results of sk.run."
        )
    return notes


def notes_on_scores(record: Record) -> list[str]:
    """Say which errors the MCSEs lack, because a score has used the value on the workers."""
    scored = [value["name"] for value in record.about.get("simulated", []) if value["scored"]]
    return [
        f"The score takes the simulated {name}, whose error cannot be followed through it. The "
        "MCSEs of its outputs leave that error out, and claims about them are left inconclusive. "
        f"To include it, let a metric or the transform name {name!r}, and not the score."
        for name in dict.fromkeys(scored)
    ]
