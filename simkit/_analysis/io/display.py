"""What figures and tables need to know of results, beyond the public attributes."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.expressions.evaluating import Evaluation, on_variants, variants_for
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.lazy import loaded
from simkit._analysis.results import Results
from simkit._analysis.scenarios.arrays import selectable, without_made_up_names
from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.summary.calling.stored_levels import levels_stored_in
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.ownership import Owned
from simkit._analysis.summary.standard import Standard
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.terms import Stretch, Terms
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.declaring.claim import Claim
from simkit._spec.outputs.text_outputs import is_text
from simkit._spec.stating.quantity import Quantity
from simkit.metrics import RECIPES

_LEVEL, _Z = 0.95, 1.96


class Shown(NamedTuple):
    """A quantity, and what there is to show of its error."""

    value: xr.DataArray
    mcse: xr.DataArray
    heavy_tail: xr.DataArray
    mcse_bound: xr.DataArray
    """What to show in place of an MCSE of zero, for a value that is not exact. Elsewhere 0."""
    owned: Owned


class Estimated(NamedTuple):
    """Plain arrays of values, with their MCSEs and whether each has a heavy tail."""

    value: Array
    mcse: Array
    heavy_tail: Array


class SampleMean(NamedTuple):
    """A mean over one cell's replicates."""

    value: float
    mcse: float
    heavy_tail: bool


def metric_shown(results: Results, name: str) -> Shown:
    """Return one of `Results.metrics`."""
    summary, value = results.internals.variants.summary, results.summary[name]
    return Shown(
        value,
        results.summary[f"{name}_mcse"],
        value.copy(data=summary.heavy_tail(name)),
        value.copy(data=summary.mcse_bound(name)),
        owned_factors(results, value.copy(data=defined(results, name)), [name]),
    )


def expression_shown(results: Results, expression: Quantity) -> Shown:
    """Return an expression, as in `Results.evaluate`."""
    evaluation = Evaluation(expression, results.internals.variants, _LEVEL)
    intervals = evaluation.intervals
    # Where nothing varied, the interval's width is its allowance for events not yet seen.
    unvaried = (intervals.mcse == 0) & ~intervals.heavy_tail
    shown = evaluation.labelled(
        value=evaluation.value,
        mcse=intervals.mcse,
        heavy_tail=intervals.heavy_tail,
        mcse_bound=np.where(unvaried, (intervals.below + intervals.above) / (2 * _Z), 0),
    )
    shown = without_made_up_names(shown)
    return Shown(
        shown["value"], shown["mcse"], shown["heavy_tail"], shown["mcse_bound"], evaluation.owned()
    )


def absent_elements(results: Results, expression: Quantity) -> Array:
    """Return where an expression is NaN whatever the results, as at a cell that is left out."""
    variants = variants_for(results.internals.variants, expression)
    by_variant = on_variants(expression, variants, "The expression")
    return Reading(by_variant.values, variants).absent().ravel()


def owned_factors(results: Results, present: xr.DataArray, names: Collection[str]) -> Owned:
    """Return where each factor is a cell's own, in some variables of the summary."""
    return results.internals.variants.summary.owned(present, names)


def owned_by_replicates(results: Results, present: xr.DataArray, names: Collection[str]) -> Owned:
    """Return where each factor is a cell's own, in some variables of the replicates."""
    variables = [results.replicates.variables[name] for name in names]
    # These take a pass over the replicates, which most studies never ask for.
    totals = (
        loaded(each.sum("replicate")) if "replicate" in each.dims else each for each in variables
    )
    ownership = results.internals.variants.summary.ownership
    return ownership.owned(present, names, totals)


def defined(results: Results, metric: str) -> Array:
    """Return where a metric has its inputs, which tells a NaN value from an absent one."""
    return results.internals.variants.summary.defined[metric].values


def reduced_counts(results: Results, metric: str) -> Array:
    """Return the replicates behind each element of a metric that some lack, and NaN elsewhere."""
    sampling = results.internals.variants.sampling
    counts = np.where(sampling.lacking(metric) > 0, sampling.replicates_behind(metric), np.nan)
    return counts.reshape(results.summary[metric].shape)


def gaps_of(results: Results, names: Iterable[str]) -> list[xr.Variable]:
    """Return where completed replicates lack an element, for those of some variables with gaps."""
    found = map(results.internals.variants.cells.lacking, names)
    return [gaps for gaps in found if gaps is not None]


def count_of(results: Results, kind: str) -> xr.DataArray:
    """Return the replicates that are "completed", "failed", "warned", "excluded" or "attempted".

    Plain results have none that are excluded, even if an output of theirs has that name.
    """
    return selectable(results.internals.variants.summary.count(kind))


def is_count(results: Results, quantity: object) -> bool:
    """Return whether a quantity is the name of a count of replicates."""
    return isinstance(quantity, str) and quantity in results.internals.variants.summary.counts


def has_lacking_terms(results: Results) -> bool:
    """Return whether any completed replicate lacks what some metric is computed from."""
    return bool(results.internals.variants.summary.metrics_with_lacking)


def non_finite_notes(results: Results) -> list[str]:
    """Return the notes that say which outputs were NaN or infinite, and how often."""
    record = results.internals.record
    return Availability(record, results.internals.variants.cells).non_finite_notes


def text_outputs(results: Results) -> list[str]:
    """Return the outputs whose values are categories."""
    return [str(name) for name, output in results.replicates.items() if is_text(output.variable)]


def levels_as_written(results: Results) -> Levels:
    """Return, by factor and label, what a function that names the factor receives."""
    record = results.internals.record
    stored = {} if record is None else levels_stored_in(record)
    return {**stored, **results.internals.variants.summary.levels}


def claims_about_laws(results: Results) -> list[Claim]:
    """Return the claims about distributions, if the results were judged in this process."""
    return list(results.internals.variants.summary.claims_about_laws)


def standard_metrics(results: Results) -> list[str]:
    """Return the metrics that can be computed again without the study's code."""
    return list(results.internals.variants.summary.standard)


def on_first_replicates(results: Results, metric: str, count: int, in_cells: Array) -> Estimated:
    """Return one of the `standard_metrics` as it was after `count` replicates.

    `in_cells` is a flat mask of the cells to compute. The arrays are by flat cell too.
    """
    variants = results.internals.variants
    start = results.replicates.isel(replicate=slice(count))
    cells = Cells(start, results.series, dependent=variants.cells.dependent)
    value, mcse, traits = variants.summary.standard[metric].summarise(cells, in_cells)
    return Estimated(value, mcse, has(traits, Trait.HEAVY_TAIL))


def dependent_blocks(results: Results, outputs: Iterable[str] = ()) -> xr.Variable:
    """Return each cell's number of blocks if its errors come from whole ones, and else 0.

    Some `outputs`, such as timings, are dependent where the others are not.
    """
    cells = results.internals.variants.cells.for_variables(outputs)
    return cells.variable(cells.blocks)


@np.errstate(all="ignore")
def mean_of(terms: Array, blocks: int, measure: str = "mean") -> SampleMean:
    """Return the mean of the finite `terms` by replicate, with the error that `measure` has.

    `blocks` is the cell's entry in `dependent_blocks`.
    """
    column = terms[:, None]
    stretch = Stretch((column,), np.isfinite(column))
    value, mcse, traits = Terms(RECIPES[measure], lambda: [stretch], blocks).estimate()
    return SampleMean(value.item(), mcse.item(), has(traits, Trait.HEAVY_TAIL).item())


def standard_measures(results: Results) -> dict[str, Standard]:
    """Return the metrics that are built-in measures, each with its inputs and options."""
    return results.internals.variants.summary.standard


def distinct_cells(results: Results, metrics: Collection[str] = ()) -> Array:
    """Return the flat positions of the cells that differ in their outputs, or in some metrics."""
    return results.internals.variants.summary.distinct_cells(results.series, metrics)
