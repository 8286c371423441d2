"""Differences and ratios of a metric, on the replicates that both sides completed."""

import numpy as np
import xarray as xr

from simkit._analysis.expressions.evaluating import evaluate_marked, without_idle_mark
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.foreign import record_of
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.custom import Custom
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.summarise import summarise_again
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.errors import StudyError
from simkit._spec.record import Status


def compare(
    variants: Variants, metric: str, along: str, reference: object, *, ratio: bool, level: float
) -> xr.Dataset:
    """Compare each level of `along` with the reference. `completed` counts the replicates used."""
    combine = np.divide if ratio else np.subtract

    def contrast(s: xr.Dataset) -> xr.DataArray:
        return xr.DataArray(combine(s[metric], s[metric].sel({along: reference}, drop=True)))

    found, cells = evaluate_marked(contrast, variants, level), variants.cells
    over = variants.over(metric)
    counts = cells.variable(cells.count(over))
    if along not in cells.dims:
        return without_idle_mark(found).assign_coords(completed=counts)
    base = cells.series[along].values.tolist().index(reference)
    counts = counts.copy(data=np.minimum(counts.values, counts[{along: [base]}].values))
    # A failure rate is about the failures themselves, and an exact metric uses no replicates.
    if over == "completed" and metric in variants.random:
        for index in range(cells.series.sizes[along]):
            pair = [index, base]
            if (dropped := _unmatched(variants, along, pair)).any():
                matched = _without(variants, metric, {along: pair}, dropped)
                again = evaluate_marked(contrast, matched, level)
                for name, variable in found.data_vars.variables.items():
                    variable[{along: index}] = again.variables[name][{along: 0}]
                counts[{along: index}] = matched.summary.values.variables["completed"][{along: 0}]
    return without_idle_mark(found).assign_coords(completed=counts)


def _at(cells: Cells, values: Array, place: dict[str, list[int]]) -> Array:
    """Return an array by cell, and perhaps replicate, over the cell dimensions at some levels."""
    return np.asarray(cells.variable(values, ["replicate"][: values.ndim - 1])[place].values)


def _unmatched(variants: Variants, along: str, pair: list[int]) -> Array:
    """Return the replicates that one of two levels completed, on data where the other did not."""
    cells, place = variants.cells, {along: pair}
    axis = cells.dims.index(along)
    completed = _at(cells, cells.completed, place)
    paired = np.flip(_at(cells, cells.wanted, place), axis)
    if along != "estimator":
        data_cell = _at(cells, variants.summary.by_cell("data_cell"), place)
        paired = paired & (data_cell == np.flip(data_cell, axis))
    return np.asarray(completed & ~np.flip(completed, axis) & paired[..., None])


def _without(
    variants: Variants, name: str, place: dict[str, list[int]], dropped: Array
) -> Variants:
    """Return the variants of one metric at some levels, as if the `dropped` replicates failed."""
    summary, cells = variants.summary, variants.cells
    metric: Standard | Custom | None = summary.standard.get(name) or summary.custom.get(name)
    if metric is None:
        raise StudyError(
            f"compare must recompute {name!r} on the replicates that both sides completed, but "
            "stored results do not hold the code of a study's own metrics. Use the results of "
            "sk.run, which computes nothing twice."
        )
    inputs = metric.inputs.values() if isinstance(metric, Standard) else metric.inputs
    stored = [each for each in inputs if each in cells.replicates.data_vars]
    replicates = cells.replicates[[*stored, "status"]].isel(place)
    status = replicates["status"]
    replicates["status"] = status.copy(data=np.where(dropped, np.int8(Status.ERROR), status))
    outputs = [each for each in stored if {*status.dims} <= {*replicates[each].dims}]
    record = record_of(replicates, outputs, name)
    dependent = _at(cells, cells.dependent, place).ravel()
    return Variants(summarise_again(record, name, metric, dependent), replicates, record.series)
