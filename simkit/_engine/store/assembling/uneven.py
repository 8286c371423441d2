"""Outputs whose terms differ between replicates, put in a form that the replicates alone decide.

A stored piece lists the terms of all its replicates, of which a run may use only some. So the terms
that are kept, and their order, come from the values that were read.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simkit._engine.plan.work import Output
from simkit._engine.store.rows import StoredPiece
from simkit._spec.declaring.grid import Label
from simkit._spec.lazy import computed, parts_of
from simkit._spec.outputs.lacking import is_lacking
from simkit._spec.record import Status


def uneven_outputs(stored_pieces: Iterable[StoredPiece]) -> set[str]:
    """Return the outputs of which some completed replicate may lack a term that another has."""
    by_series: dict[int, set[tuple[Output, ...]]] = {}
    for stored in stored_pieces:
        if stored.completed:
            by_series.setdefault(stored.series, set()).add(stored.outputs)
    uneven = set()
    for listings in set(map(frozenset, by_series.values())):
        forms = [{(one.name, one.shape, one.labels) for one in listed} for listed in listings]
        uneven |= {name for name, _, _ in set.union(*forms) - set.intersection(*forms)}
        uneven |= {one.name for listed in listings for one in listed if one.shortest is not None}
    return uneven


def _completed(status: NDArray[np.int8], ndim: int) -> NDArray[np.bool_]:
    completed: NDArray[np.bool_] = (status == Status.OK) | (status == Status.WARNED)
    return completed.reshape(completed.shape + (1,) * (ndim - 2))


def returned_elements(values: NDArray[np.float64], status: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Return the elements that each row has on some replicate.

    `values` is by row, replicate and element, and is `LACKING` wherever nothing was read into it.
    """
    return np.asarray((_completed(status, values.ndim) & ~is_lacking(values)).any(axis=1))


def settle_lacking(
    values: NDArray[np.float64], status: NDArray[np.int8], returned: NDArray[np.bool_]
) -> None:
    """Leave `LACKING` only in completed replicates, at the elements that their row has returned."""
    values[~(_completed(status, values.ndim) & returned[:, np.newaxis])] = np.nan


def without_unused(
    replicates: xr.Dataset,
    returned: xr.Dataset,
    uneven: Collection[str],
    declared: Mapping[str, list[Label]],
) -> tuple[xr.Dataset, xr.Dataset]:
    """Drop the outputs and terms that no replicate has, and put the other terms in order.

    `declared` has the labels that the study gives to some dimensions. Those stay, and come first.
    """
    outer_dims = replicates["status"].dims
    unused = [name for name in uneven if name in returned and not returned[name].any()]
    dims = {dim for name in uneven if name in replicates for dim in replicates[name].dims}
    replicates, returned = replicates.drop_vars(unused), returned.drop_vars(unused)
    for dim in map(str, dims.difference(outer_dims)):
        along = [str(name) for name, variable in replicates.items() if dim in variable.dims]
        if not along:
            replicates, returned = replicates.drop_vars(dim), returned.drop_vars(dim)
            continue
        order = dict.fromkeys(range(len(declared.get(dim, ()))))
        for name in along:
            for has_value in _has_value(replicates, returned, name):
                order |= dict.fromkeys(_by_first_appearance(has_value, dim))
        positions = list(order)
        labels = replicates[dim].values
        # Numbers that came in no one order are sorted, so that they can be sliced.
        is_numbered = dim not in declared and labels.dtype.kind in "iuf"
        if is_numbered and any(_lacks_any(replicates.variables[name]) for name in along):
            positions.sort(key=labels.__getitem__)
        if positions != list(range(len(labels))):
            replicates, returned = (
                replicates.isel({dim: positions}),
                returned.isel({dim: positions}),
            )
    return replicates, returned


def _lacks_any(variable: xr.Variable) -> bool:
    return any(is_lacking(computed(variable[part].data)).any() for part in parts_of(variable))


def _has_value(replicates: xr.Dataset, returned: xr.Dataset, name: str) -> Iterator[xr.Variable]:
    """Yield, chunk by chunk, where a variable was given a value. For an output that may be NaN."""
    variable = replicates.variables[name]
    for part in parts_of(variable):
        values = computed(variable[part].data)
        if name not in returned:
            yield xr.Variable(variable.dims, ~np.isnan(values))
            continue
        status = replicates.variables["status"].isel(part, missing_dims="ignore")
        completed = xr.Variable(status.dims, _completed(computed(status.data), ndim=2))
        in_cell = returned.variables[name].isel(part, missing_dims="ignore")
        yield xr.Variable(variable.dims, ~is_lacking(values)) & completed & in_cell


def _by_first_appearance(has_value: xr.Variable, dim: str) -> list[int]:
    """Return the positions along a dimension that have a value, by first cell and replicate."""
    by_term = has_value.transpose(dim, ...).values.reshape(has_value.sizes[dim], -1)
    present = np.flatnonzero(by_term.any(axis=1))
    positions: list[int] = present[
        np.argsort(by_term.argmax(axis=1)[present], kind="stable")
    ].tolist()
    return positions
