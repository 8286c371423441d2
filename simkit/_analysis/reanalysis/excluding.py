"""A record without some of its completed replicates."""

import dataclasses

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.summary.cells import Cells, broadcast
from simkit._analysis.summary.ownership import Ownership
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.record import STATUS_ATTRIBUTES, Record, Status


def anywhere_in_group(flags: Array, groups: Array) -> Array:
    """Return, by cell, the flags that any cell of its group has. `groups` numbers each cell's."""
    distinct, group_of_cell = np.unique(groups, return_inverse=True)
    by_group = np.zeros((len(distinct), *flags.shape[1:]), bool)
    for cell in np.flatnonzero(flags.reshape(len(flags), -1).any(axis=1)):
        by_group[group_of_cell[cell]] |= flags[cell]
    return np.asarray(by_group[group_of_cell])


def excluding(record: Record, excluded: Array) -> Record:
    """Return a record in which some completed replicates, by cell and replicate, are `EXCLUDED`."""
    if not excluded.any():
        return record
    cells = Cells.of(record)
    replicates = _blanked(record.replicates, cells.variable(excluded, ["replicate"]), record)
    patterns = np.array([row.tobytes() for row in np.packbits(excluded, axis=1)], object)
    pattern_of_cell, _ = pd.factorize(patterns)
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
    variables = {"status": status.copy(data=np.where(excluded, np.int8(Status.EXCLUDED), status))}
    variables["status"].attrs = dict(STATUS_ATTRIBUTES)
    for name in map(str, record.returned.data_vars):
        variables[name] = replicates.variables[name].copy()
        variables[name].values[broadcast(excluded, variables[name].sizes)] = np.nan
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
