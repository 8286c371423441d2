"""Differences and ratios of a metric, on the replicates that both sides completed."""

import dataclasses

import numpy as np
import xarray as xr

from simkit._analysis.expressions.evaluating import Evaluation, without_idle_mark
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.foreign import record_of
from simkit._analysis.lazy import loaded, selected
from simkit._analysis.reanalysis.matching import on_same_replicates, paired_groups
from simkit._analysis.scenarios.arrays import selectable
from simkit._analysis.summary.choosing import Metric
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.summary.summarise import summarise_again
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.record import Record


def compare(
    variants: Variants, metric: str, along: str, reference: object, *, ratio: bool, level: float
) -> xr.Dataset:
    """Compare each level of `along` with the reference. `completed` counts the replicates used."""
    combine = np.divide if ratio else np.subtract
    cells, averaged_over = variants.cells, variants.summary.averaged_over(metric)
    dim, positions, references = _pairs(variants.summary.values, along, reference)
    if dim not in (dims := variants.summary.values[metric].dims):
        raise StudyError(
            f"{metric!r} has no levels of {along!r} to compare. Its dimensions are: "
            f"{', '.join(map(str, dims)) or 'none'}."
        )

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
        groups = cells.variable(paired_groups(cells, variants.summary, dim))
        for index, both in enumerate(zip(positions.tolist(), references.tolist(), strict=True)):
            matched = _matched(variants, metric, groups, dim, list(both))
            if matched is None:
                continue
            first, second = (0, 1) if dim in cells.dims else both
            on_matched = evaluate(matched, np.array([first]), np.array([second]))
            for name, variable in compared.data_vars.variables.items():
                variable[{dim: index}] = on_matched.variables[name][{dim: 0}]
            counts[{dim: index}] = _counts(matched, metric)[{dim: [first, second]}].min(dim)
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


def _matched(
    variants: Variants, name: str, groups: xr.Variable, dim: str, both: list[int]
) -> Variants | None:
    """Return the variants of one metric on the replicates that two levels both have.

    Along a cell dimension they have only those two levels. None if the replicates match already.
    """
    cells, summary = variants.cells, variants.summary
    pair = {dim: both} if dim in cells.dims else {}
    completed = cells.counted_everywhere("completed")
    first, second = (completed.isel({dim: level}, missing_dims="ignore") for level in both)
    completed_alike = not loaded((first != second).any())
    if both[0] == both[1] or (completed_alike and name not in summary.metrics_with_lacking):
        return None
    own_cells = _record_of_inputs(variants, name, pair)
    record = on_same_replicates(own_cells, groups[pair].values.ravel(), {} if pair else {dim: both})
    if record is own_cells:
        return None
    metric = {name: _metric_named(name, summary)}
    dependent = cells.variable(cells.dependent)[pair].values.ravel()
    again = summarise_again(record, metric, dependent, _retransform(variants, name, pair))
    places = cells.variable(summary.by_cell(CellFact.PLACE_IN_FAMILY))
    again.keep_cell_fact(CellFact.PLACE_IN_FAMILY, places[pair])
    return Variants(again, record.replicates, record.series)


def _record_of_inputs(variants: Variants, name: str, pair: dict[str, list[int]]) -> Record:
    """Return a record of just what a metric is computed from, at two levels."""
    summary, every = variants.summary, variants.cells.replicates
    inputs = summary.ownership.by_metric.get(name, every.data_vars)
    stored = [str(source) for source in inputs if source in every.data_vars and source != "status"]
    replicates = selected(every[[*stored, *summary.repeats(), "status"]], pair)
    dims_of_output = set(replicates["status"].dims)
    outputs = [source for source in stored if dims_of_output <= set(replicates[source].dims)]
    repeats = {
        source: variable.isel(pair, missing_dims="ignore")
        for source, variable in summary.repeats().items()
    }
    return dataclasses.replace(record_of(replicates, outputs, name), repeats=repeats)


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
