"""A summary on the replicates that all the levels of one dimension or factor completed."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.derived.adding import add_derived
from simkit._analysis.expressions.calling import UnknownName
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.lazy import broadcast, loaded, replaced
from simkit._analysis.reanalysis.excluding import (
    anywhere_in_group,
    excluding,
    unmatched,
    with_exclusions_of,
)
from simkit._analysis.setting_aside import Shelf
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.choosing import Metric
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.summary.summarise import summarise_again
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.outputs.lacking import LACKING
from simkit._spec.record import Record


def matched(
    variants: Variants, record: Record, along: str, among: Sequence[Any] | None = None
) -> Variants:
    """Return variants in which the levels of `along` that are paired use the same replicates.

    If they are `among` some levels, the others are left as they are. A level with no completed
    replicate has no say. What cannot be computed again, since its code is gone, is missing.
    """
    cells, summary = variants.cells, variants.summary
    if along not in cells.series.coords:
        return variants
    groups = paired_groups(cells, summary, along)
    if among is not None:
        labels = broadcast(cells.series[along].variable, cells.series.sizes).ravel()
        alone = groups.max() + 1 + np.arange(cells.size)
        groups = np.where(np.isin(labels, list(among)), groups, alone)
    return _on_record(variants, record, on_same_replicates(record, groups))


def matched_terms(variants: Variants, record: Record, dim: str, among: Sequence[Any]) -> Variants:
    """Like `matched`, for some terms along a dimension of an output, which replicates may lack."""
    labels = variants.summary.values[dim].values.tolist()
    terms = {dim: [labels.index(label) for label in among]}
    each_alone = np.arange(variants.cells.size)
    return _on_record(variants, record, on_same_replicates(record, each_alone, terms))


def _on_record(variants: Variants, whole: Record, record: Record) -> Variants:
    """Return the variants of a record that is the `whole` one, or has fewer of its replicates."""
    if record is whole:
        return variants
    cells, summary = variants.cells, variants.summary
    metrics: dict[str, Metric] = {**summary.standard, **summary.custom}
    if summary.retransform is None:
        metrics = {n: metric for n, metric in metrics.items() if not summary.takes_retransformed(n)}
    retransform = with_exclusions_of(record, summary.retransform)
    again = summarise_again(record, metrics, cells.dependent, retransform)
    result = Variants(again, record.replicates, record.series, with_limits=variants.with_limits)
    # A name that is missing matters only if the quantity that is asked for uses it.
    with contextlib.suppress(UnknownName):
        add_derived(summary.quantities, result, Shelf(None))
    return result


def on_same_replicates(
    record: Record, groups: Array, terms: Mapping[str, list[int]] | None = None
) -> Record:
    """Return a record in which the cells of a group use the same replicates, or else `record`.

    So do some `terms`, which are positions along a dimension of an output. A cell with no completed
    replicate has no say.
    """
    cells = Cells.of(record)
    excluded = unmatched(cells, groups, has_a_say=cells.completed_count > 0)
    if with_gaps := _with_shared_gaps(record, cells, groups, terms or {}):
        record = dataclasses.replace(record, replicates=record.replicates.assign(with_gaps))
    return excluding(record, excluded)


def needs_its_code(verb: str, name: str, who: str) -> StudyError:
    """Return the error for a variable that `matched` could not compute again."""
    return StudyError(
        f"{verb} must recompute {name!r} on the replicates that {who} completed, but stored "
        "results do not hold the code behind it. Give that to reanalyse first, or use the results "
        "of sk.run, which computes nothing twice."
    )


def paired_groups(cells: Cells, summary: Summary, along: str) -> Array:
    """Number the cells, so that those which are paired and differ only `along` agree."""
    compared = {"scenario", along}
    if along == "scenario":
        compared.update(set(summary.ownership.factors) - set(cells.dims))
    keys = {"_family": summary.by_cell(CellFact.FAMILY)}
    for name in {*cells.dims, *summary.ownership.factors} - compared:
        keys[name] = broadcast(cells.series[name].variable, cells.series.sizes).ravel()
    return pd.DataFrame(keys).groupby(list(keys), dropna=False).ngroup().to_numpy()


def _with_shared_gaps(
    record: Record, cells: Cells, groups: Array, terms: Mapping[str, list[int]]
) -> dict[str, xr.Variable]:
    """Return the variables that change if what one of a group or of `terms` lacks, all do."""
    changed = {}
    for name in map(str, record.replicates.data_vars):
        if (lacking := cells.lacking(name)) is None:
            continue
        shared = anywhere_in_group(cells, lacking, groups)
        for dim in terms.keys() & shared.dims:
            is_among = xr.Variable(dim, np.isin(np.arange(shared.sizes[dim]), terms[dim]))
            shared = shared | (is_among & (shared & is_among).any(dim))
        # A truth that cells share has to keep its values for those that are not paired.
        shared = shared.all([dim for dim in cells.dims if dim not in lacking.dims]) & ~lacking
        if name in record.returned:
            shared = shared & cells.counted_everywhere("completed")
            shared = shared & record.returned.variables[name]
        if loaded(shared.any()):
            gap = np.nan if cells.is_text(name) else LACKING
            changed[name] = replaced(record.replicates.variables[name], shared, gap)
    return changed
