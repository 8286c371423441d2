"""Differences and ratios of a metric, on the replicates that both sides completed."""

import dataclasses

import numpy as np
import xarray as xr

from simkit._analysis.expressions.evaluating import Evaluation, without_idle_mark
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.foreign import record_of
from simkit._analysis.scenarios.arrays import selectable
from simkit._analysis.summary.cells import Cells, broadcast
from simkit._analysis.summary.choosing import Metric
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.summary.summarise import summarise_again
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.outputs.lacking import LACKING
from simkit._spec.outputs.text_outputs import is_text
from simkit._spec.record import Status


def compare(
    variants: Variants, metric: str, along: str, reference: object, *, ratio: bool, level: float
) -> xr.Dataset:
    """Compare each level of `along` with the reference. `completed` counts the replicates used."""
    combine = np.divide if ratio else np.subtract
    cells, averaged_over = variants.cells, variants.summary.averaged_over(metric)
    dim, positions, references = _pairs(variants.summary.values, along, reference)

    def evaluate(variants: Variants, positions: Array, references: Array) -> xr.Dataset:
        def contrast(s: xr.Dataset) -> xr.DataArray:
            return xr.DataArray(
                combine(s[metric][{dim: positions}], s[metric].variable[{dim: references}])
            )

        return Evaluation(contrast, variants, level).to_dataset()

    compared = evaluate(variants, positions, references)
    counts = _counts(variants, metric)
    if dim not in counts.dims or dim in cells.categories:  # Its levels have the same replicates.
        return without_idle_mark(compared).assign_coords(completed=counts)

    own, of_reference = counts[{dim: positions}], counts[{dim: references}]
    counts = own.copy(data=np.minimum(own.values, of_reference.values))
    # A failure rate is about the failures themselves, and an exact metric uses no replicates.
    if averaged_over == "completed" and metric in variants.random_variables:
        for index, both in enumerate(zip(positions.tolist(), references.tolist(), strict=True)):
            matched = _matched(variants, metric, dim, list(both))
            if matched is None:
                continue
            first, second = (0, 1) if dim in cells.dims else both
            on_matched = evaluate(matched, np.array([first]), np.array([second]))
            for name, variable in compared.data_vars.variables.items():
                variable[{dim: index}] = on_matched.variables[name][{dim: 0}]
            counts[{dim: index}] = _counts(matched, metric).isel(
                {dim: first}, missing_dims="ignore"
            )
    return without_idle_mark(compared).assign_coords(completed=counts)


def _counts(variants: Variants, metric: str) -> xr.Variable:
    """Return the replicates behind a metric: by cell, and by element if some lack a term."""
    cells, summary = variants.cells, variants.summary
    if metric not in summary.metrics_with_lacking:
        return cells.variable(cells.count(summary.averaged_over(metric)))
    defined = summary.defined[metric]
    counts = variants.sampling.replicates_behind(metric).reshape(defined.shape)
    return defined.copy(data=np.where(defined.values, counts, 0))


def _pairs(summary: xr.Dataset, along: str, reference: object) -> tuple[str, Array, Array]:
    """Return a dimension, the positions along it that have a reference, and that of each one's."""
    labels = selectable(summary)[along]
    (dim,) = labels.dims
    every = xr.DataArray(np.arange(labels.size), labels.coords, labels.dims)
    at_reference = every.sel({along: reference}, drop=True)
    positions, references = xr.broadcast(*xr.align(every, at_reference))
    return str(dim), positions.values, references.values


def _at_levels(cells: Cells, values: Array, pair: dict[str, list[int]]) -> Array:
    """Return an array by cell, and perhaps replicate, over the cell dimensions at two levels."""
    inner = ["replicate"] if values.ndim > 1 else []
    return np.asarray(cells.variable(values, inner)[pair].values)


def _paired_cells(variants: Variants, along: str, pair: dict[str, list[int]]) -> Array:
    """Return the cells at two levels whose random numbers the other level has too."""
    cells, axis = variants.cells, variants.cells.dims.index(along)
    paired = np.flip(_at_levels(cells, cells.wanted, pair), axis)
    if along != "estimator":
        family = _at_levels(cells, variants.summary.by_cell(CellFact.FAMILY), pair)
        paired = paired & (family == np.flip(family, axis))
    return np.asarray(paired)


def _matched(variants: Variants, name: str, dim: str, both: list[int]) -> Variants | None:
    """Return the variants of one metric on the replicates that two levels both have.

    Along a cell dimension they have only those two levels. None if the replicates match already.
    """
    cells = variants.cells
    pair = {dim: both} if dim in cells.dims else {}
    completed = _at_levels(cells, cells.completed, pair)
    paired, dropped = np.ones(completed.shape[:-1], bool), np.zeros(completed.shape, bool)
    if pair:
        paired = _paired_cells(variants, dim, pair)
        dropped = completed & ~np.flip(completed, cells.dims.index(dim)) & paired[..., None]
    has_gaps = name in variants.summary.metrics_with_lacking and paired.any() and len(set(both)) > 1
    if not dropped.any() and not has_gaps:
        return None

    metric = _metric_named(name, variants.summary)
    inputs = metric.inputs.values() if isinstance(metric, Standard) else metric.inputs
    stored = [source for source in inputs if source in cells.replicates.data_vars]
    replicates = cells.replicates[[*stored, *variants.summary.repeats(), "status"]].isel(pair)
    status = replicates["status"]
    replicates["status"] = status.copy(data=np.where(dropped, np.int8(Status.ERROR), status))
    for source in stored:
        gaps = cells.lacking(source)
        if gaps is not None and dim in gaps.dims:
            is_paired = xr.Variable(cells.dims, paired)
            shared = gaps[{dim: both}].any(dim) & is_paired
            two_levels = {dim: [0, 1] if pair else both}
            replicates[source] = _with_gaps(replicates.variables[source], two_levels, shared)
    outputs = [source for source in stored if set(status.dims) <= set(replicates[source].dims)]
    repeats = {
        source: variable.isel(pair, missing_dims="ignore")
        for source, variable in variants.summary.repeats().items()
    }
    record = dataclasses.replace(record_of(replicates, outputs, name), repeats=repeats)
    dependent = _at_levels(cells, cells.dependent, pair).ravel()
    summary = summarise_again(record, {name: metric}, dependent, _retransform(variants, name, pair))
    return Variants(summary, replicates, record.series)


def _retransform(variants: Variants, name: str, pair: dict[str, list[int]]) -> Retransform | None:
    """Return `Summary.retransform` at two levels, if a metric moves with a simulated value."""
    summary, retransform = variants.summary, variants.summary.retransform
    if not summary.takes_retransformed(name):
        return None
    if retransform is None:
        raise StudyError(
            f"compare must recompute {name!r} on the replicates that both sides completed, but "
            "stored results do not hold the code of the transform, which takes a simulated value. "
            "Use the results of sk.run, which computes nothing twice."
        )

    def at_the_pair(known: dict[str, xr.Variable]) -> xr.Dataset:
        whole = {source: variants.cells.replicates.variables[source].copy() for source in known}
        for source, variable in whole.items():
            variable[{dim: at for dim, at in pair.items() if dim in variable.dims}] = known[source]
        return retransform(whole).isel(pair)

    return at_the_pair


def _with_gaps(
    variable: xr.Variable, levels: dict[str, list[int]], gaps: xr.Variable
) -> xr.Variable:
    """Return a copy of a variable that is lacking in some `gaps`, at some of its levels."""
    # A truth that cells share has to keep its values for those that are not paired.
    gaps = gaps.all([dim for dim in gaps.dims if dim not in variable.dims])
    result = variable.copy()
    chosen, gap_value = variable[levels], np.nan if is_text(variable) else LACKING
    result[levels] = np.where(broadcast(gaps, chosen.sizes), gap_value, chosen.values)
    return result


def _metric_named(name: str, summary: Summary) -> Metric:
    """Return the definition of a metric, so that it can be computed on fewer replicates."""
    if name in summary.standard:
        return summary.standard[name]
    if name in summary.custom:
        return summary.custom[name]
    raise StudyError(
        f"compare must recompute {name!r} on the replicates that both sides completed, but "
        "stored results do not hold the code of a study's own metrics. Use the results of "
        "sk.run, which computes nothing twice."
    )
