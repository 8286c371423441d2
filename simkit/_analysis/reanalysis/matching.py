"""A summary on the replicates that all the levels of one dimension or factor completed."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.derived.adding import add_derived
from simkit._analysis.expressions.calling import UnknownName
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.reanalysis.excluding import anywhere_in_group, excluding, with_exclusions_of
from simkit._analysis.setting_aside import Shelf
from simkit._analysis.summary.cells import Cells, broadcast
from simkit._analysis.summary.choosing import Metric
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.summary.summarise import summarise_again
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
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
    groups = _groups(cells, summary, along)
    if among is not None:
        labels = broadcast(cells.series[along].variable, cells.series.sizes).ravel()
        alone = groups.max() + 1 + np.arange(cells.size)
        groups = np.where(np.isin(labels, list(among)), groups, alone)
    unusable = ~cells.completed & (cells.completed_count > 0)[:, np.newaxis]
    excluded = cells.completed & anywhere_in_group(unusable, groups)
    with_gaps = _with_shared_gaps(record, cells, groups)
    if not excluded.any() and not with_gaps:
        return variants

    record = dataclasses.replace(record, replicates=record.replicates.assign(with_gaps))
    record = excluding(record, excluded)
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


def needs_its_code(verb: str, name: str, who: str) -> StudyError:
    """Return the error for a variable that `matched` could not compute again."""
    return StudyError(
        f"{verb} must recompute {name!r} on the replicates that {who} completed, but stored "
        "results do not hold the code behind it. Give that to reanalyse first, or use the results "
        "of sk.run, which computes nothing twice."
    )


def _groups(cells: Cells, summary: Summary, along: str) -> Array:
    """Number the cells, so that those which are paired and differ only `along` agree."""
    compared = {"scenario", along}
    if along == "scenario":
        compared.update(summary.ownership.factors)
    keys = {"_family": summary.by_cell(CellFact.FAMILY)}
    for name in {*cells.dims, *summary.ownership.factors} - compared:
        keys[name] = broadcast(cells.series[name].variable, cells.series.sizes).ravel()
    return pd.DataFrame(keys).groupby(list(keys), dropna=False).ngroup().to_numpy()


def _with_shared_gaps(record: Record, cells: Cells, groups: Array) -> dict[str, xr.Variable]:
    """Return the outputs that change if what one cell of a group lacks is lacking in all."""
    changed = {}
    for name in map(str, record.returned.data_vars):
        if (lacking := cells.lacking(name)) is None:
            continue
        values, own = cells.output(name), cells.flat(lacking)
        shared = anywhere_in_group(own, groups) & ~own
        shared &= with_trailing_axes(cells.completed, own.ndim)
        shared &= cells.flat(record.returned.variables[name])[:, np.newaxis]
        if shared.any():
            with_gaps = np.where(shared, np.nan if cells.is_text(name) else LACKING, values)
            variable = record.replicates.variables[name]
            changed[name] = variable.copy(data=with_gaps.reshape(variable.shape))
    return changed
