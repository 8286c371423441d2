"""Differences and ratios of any quantity, on the replicates that both sides completed.

`comparing` does this for a single metric, which it can compute on just the two levels.
A quantity may use any cell, so the whole summary is made again for each pair that needs it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import Expression, UnknownName, call
from simkit._analysis.expressions.evaluating import Evaluation, takes_replicates, without_idle_mark
from simkit._analysis.expressions.quantities import as_expression
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.lazy import broadcast
from simkit._analysis.reanalysis.matching import matched, matched_terms, needs_its_code
from simkit._analysis.summary.stored_summary import Summary
from simkit._spec.errors import StudyError
from simkit._spec.record import Record
from simkit._spec.stating.quantity import Quantity


def compare_quantity(
    variants: Variants,
    record: Record,
    quantity: Quantity,
    along: str,
    reference: object,
    *,
    ratio: bool,
    level: float,
) -> xr.Dataset:
    """Compare each level of `along` with the reference. `completed` counts the replicates used."""
    expression = as_expression(quantity, "The quantity")
    contrast = _against(expression, along, reference, np.divide if ratio else np.subtract)
    fewest = _against(lambda s: s["completed"], along, reference, np.minimum)
    is_along_terms = along not in variants.cells.series.coords
    match = matched_terms if is_along_terms else matched

    def on(variants: Variants) -> xr.Dataset:
        evaluated = Evaluation(contrast, variants, level).to_dataset()
        values = variants.summary.values
        if is_along_terms:
            values = values.assign(completed=_completed_by_term(variants.summary, along))
        counts = call(fewest, values)
        return evaluated.assign(completed=_beside(counts, evaluated["value"]))

    compared = on(variants)
    for label in dict.fromkeys(compared[along].values.tolist()):
        same = match(variants, record, along, among=[label, reference])
        if same is variants:
            continue
        try:
            on_same = on(same)
        except UnknownName as error:
            raise needs_its_code("compare", error.name, "both sides") from error
        is_other = compared[along].variable != label
        for name, variable in compared.data_vars.variables.items():
            replacement = broadcast(on_same.variables[name], variable.sizes)
            variable.values = np.where(broadcast(is_other, variable.sizes), variable, replacement)
    return without_idle_mark(compared.set_coords("completed"))


def _against(
    expression: Expression, along: str, reference: object, combine: Callable[..., Any]
) -> Expression:
    """Return the expression that combines each level of another with its reference level."""

    def of_summary(s: xr.Dataset) -> Any:
        values = expression(s)
        if not isinstance(values, xr.DataArray) or along not in values.xindexes:
            raise StudyError(f"must keep the levels of {along!r}, to be compared along them.")
        return combine(values, values.sel({along: reference}, drop=True))

    return (
        (lambda replicates: of_summary(replicates)) if takes_replicates(expression) else of_summary
    )


def _completed_by_term(summary: Summary, dim: str) -> xr.DataArray:
    """Return, by cell and term, the fewest replicates that any metric of that term is over."""
    completed = summary.values["completed"].broadcast_like(summary.values[dim])
    fewest = completed
    for name in summary.metrics_with_lacking:
        if dim in summary.values[name].dims:
            lacking = summary.values[name].copy(data=summary.lacking(name))
            lacking = lacking.max([other for other in lacking.dims if other not in completed.dims])
            fewest = fewest.clip(max=completed - lacking)
    return fewest


def _beside(counts: xr.DataArray, value: xr.DataArray) -> xr.Variable:
    """Return counts at the labels of a value: the least, along any dimension that it has lost."""
    fixed = {
        name: value[name].item()
        for name in counts.dims
        if name in value.coords and value[name].ndim == 0
    }
    counts = counts.sel(fixed, drop=True)
    lost = [dim for dim in counts.dims if dim not in value.dims]
    counts = counts.where(counts > 0).min(lost).fillna(0).astype(int) if lost else counts
    positions = {
        dim: [counts[dim].values.tolist().index(label) for label in value[dim].values.tolist()]
        for dim in counts.dims
        if not np.array_equal(counts[dim], value[dim])
    }
    return counts.variable.isel(positions)
