"""A record without some of its completed replicates."""

import dataclasses
import hashlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import broadcast, elementwise, replaced
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.ownership import Ownership
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.record import STATUS_ATTRIBUTES, Record, Status


def anywhere_in_group(cells: Cells, flags: xr.Variable, groups: Array) -> xr.Variable:
    """Return, in each cell, the flags that any cell of its group has. `groups` numbers each cell's.

    The flags lie along ``replicate``, and may have further dimensions after it.
    """
    own_dims = flags.dims[flags.get_axis_num("replicate") + 1 :]
    inner = {str(dim): flags.sizes[dim] for dim in own_dims}
    return cells.made_by(partial(_of_groups, cells, flags, groups, inner), inner, bool)


def _of_groups(
    cells: Cells,
    flags: xr.Variable,
    groups: Array,
    inner: dict[str, int],
    chosen: Array,
    rows: slice,
) -> Array:
    """Return a slab of `anywhere_in_group`."""
    distinct, group_of_chosen = np.unique(groups[chosen], return_inverse=True)
    by_group = np.zeros((len(distinct), rows.stop - rows.start, *inner.values()), bool)
    members = np.flatnonzero(np.isin(groups, distinct))
    for start in range(0, len(members), len(chosen)):
        together = members[start : start + len(chosen)]
        own = cells.take(flags, together, rows)
        places = np.searchsorted(distinct, groups[together])
        for index in np.flatnonzero(own.reshape(len(own), -1).any(axis=1)):
            by_group[places[index]] |= own[index]
    return np.asarray(by_group[group_of_chosen])


def unmatched(
    cells: Cells, groups: Array, has_a_say: Array, rejected: xr.Variable | None = None
) -> xr.Variable:
    """Return the completed replicates that a cell of the same group lacks, or has `rejected`."""
    unusable = cells.made_by(partial(_unusable, cells, has_a_say, rejected), {}, bool)
    in_group = anywhere_in_group(cells, unusable, groups)
    return elementwise(np.logical_and, [cells.counted_everywhere("completed"), in_group], bool)


def _unusable(
    cells: Cells, has_a_say: Array, rejected: xr.Variable | None, chosen: Array, rows: slice
) -> Array:
    """Return the replicates of a slab that the others of their group must do without."""
    flags = ~cells.counted("completed", chosen, rows)
    if rejected is not None:
        flags |= cells.take(rejected, chosen, rows)
    return np.asarray(flags & has_a_say[chosen, np.newaxis])


def _patterns(cells: Cells, flags: xr.Variable) -> Array | None:
    """Number the cells, so that those with the same flags agree. None if no flag is set."""
    digests: dict[int, Any] = {}
    for slab in cells.slabs():
        in_slab = cells.take(flags, *slab)
        for index in np.flatnonzero(in_slab.any(axis=1)):
            positions = slab.rows.start + np.flatnonzero(in_slab[index])
            digests.setdefault(slab.cells[index], hashlib.sha256()).update(positions.tobytes())
    if not digests:
        return None
    patterns = np.full(cells.size, "", object)
    patterns[list(digests)] = [digest.hexdigest() for digest in digests.values()]
    return pd.factorize(patterns)[0]


def excluding(record: Record, excluded: xr.Variable) -> Record:
    """Return a record in which some completed replicates are `EXCLUDED`."""
    cells = Cells.of(record)
    pattern_of_cell = _patterns(cells, excluded)
    if pattern_of_cell is None:
        return record
    replicates = _blanked(record.replicates, excluded, record)
    series = cells.series_told_apart(pattern_of_cell)
    about = record.about
    if len(np.unique(series)) > len(np.unique(record.series)):
        about = about | {"uses_once_excluded": _factors_used(record, cells, pattern_of_cell)}
    return dataclasses.replace(record, replicates=replicates, series=series, about=about)


def with_exclusions_of(record: Record, retransform: Retransform | None) -> Retransform | None:
    """Return a `Retransform` whose replicates lack those that a record has excluded."""
    if retransform is None:
        return None
    excluded = record.replicates.variables["status"] == int(Status.EXCLUDED)
    return lambda known: _blanked(retransform(known), excluded, record)


def _blanked(replicates: xr.Dataset, excluded: xr.Variable, record: Record) -> xr.Dataset:
    """Mark some replicates, and make a record's outputs NaN there, so that nothing can use them."""
    status = replicates.variables["status"]
    variables = {"status": replaced(status, excluded, Status.EXCLUDED)}
    variables["status"].attrs = dict(STATUS_ATTRIBUTES)
    for name in map(str, record.returned.data_vars):
        variables[name] = replaced(replicates.variables[name], excluded, np.nan)
    return replicates.assign(variables)


def _factors_used(
    record: Record, cells: Cells, pattern_of_cell: Array
) -> dict[str, dict[str, list[str]]]:
    """Return `About.uses`, with the factors along which an estimator's exclusions differ."""
    ownership = Ownership.of(record.about)
    owned = ownership.owned(cells.labelled(cells.wanted), (), [cells.variable(pattern_of_cell)])
    by_cell = {name: broadcast(owned[name], cells.series.sizes).ravel() for name in owned}

    def used_by(dgp: str, estimator: str) -> list[str]:
        rows = cells.of_dgps([dgp]) & cells.of_estimators([estimator])
        return [name for name in ownership.factors if by_cell[name][rows].all()]

    return {
        dgp: {estimator: used_by(dgp, estimator) for estimator in by_estimator}
        for dgp, by_estimator in ownership.by_estimator.items()
    }
