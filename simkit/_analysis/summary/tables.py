"""Labelled arrays as data frames, and the summary in its two forms: wide and tidy."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import broadcast
from simkit._analysis.summary.ownership import distinct_positions
from simkit._analysis.summary.stored_summary import Summary
from simkit._analysis.uncertainty.arrays import Array


def frame_of(
    template: xr.DataArray,
    columns: Mapping[str, xr.Variable | xr.DataArray],
    encode: Callable[[Array], Any] = np.asarray,
) -> pd.DataFrame:
    """Return a row for each element of `template`, with its labels and then the `columns` there.

    The labels are those of each dimension, followed by any other coordinate along it, such as the
    factors of a design table. `encode` is given each set of labels, and may make it categorical.
    """
    sizes = dict(template.sizes)
    table = {}
    for dim, size in sizes.items():
        positions = broadcast(xr.Variable(dim, np.arange(size)), sizes).ravel()
        along = [name for name, coord in template.coords.variables.items() if coord.dims == (dim,)]
        for name in dict.fromkeys([dim, *along]):
            table[str(name)] = encode(_labels(template, name)).take(positions)
    for name, column in columns.items():
        variable = column.variable if isinstance(column, xr.DataArray) else column
        table[name] = broadcast(variable, sizes).ravel()
    return pd.DataFrame(table)


def _labels(template: xr.DataArray, name: Hashable) -> Array:
    """Return a coordinate's values, or the positions along a dimension that has none."""
    coordinate = template.coords.variables.get(name)
    return np.arange(template.sizes[name]) if coordinate is None else coordinate.values


def wide(summary: Summary, *, with_bounds: bool = False) -> pd.DataFrame:
    """Return the summary with a column for each metric, as in summary.csv and in displays.

    There is a row for each distinct cell, and then for each element of the metrics that are arrays.
    The counts of replicates and the known values, such as a fixed truth, stand beside them.

    A proportion that was 0 or 1 throughout has an MCSE of zero, although an event may only have
    been too rare to occur. `with_bounds` adds ``<metric>_mcse_bound``, which is about the largest
    MCSE that such a proportion could really have, and 0 for any other value.
    """
    variables = summary.values.variables
    metrics_by_dims: dict[tuple[object, ...], list[str]] = {}
    for name in sorted(summary.metric_names, key=lambda name: variables[name].ndim):
        metrics_by_dims.setdefault(variables[name].dims, []).append(name)
    for name in summary.derived:
        own_dims = variables[name].dims
        # It stands beside the first metrics that have its dimensions, as a known value would.
        fitting = (dims for dims in metrics_by_dims if set(own_dims) <= set(dims))
        metrics_by_dims.setdefault(next(fitting, own_dims), []).append(name)
    names = [*summary.metric_names, *summary.derived]
    metrics_and_mcses = {*names, *(f"{name}_mcse" for name in names)}
    counts_and_known_values = [
        str(name) for name in summary.values.data_vars if name not in metrics_and_mcses
    ]

    frames = []
    for dims, metrics in metrics_by_dims.items():
        columns = {}
        for name in metrics:
            columns[name] = variables[name]
            columns[f"{name}_mcse"] = variables[f"{name}_mcse"]
            if (heavy_tail := summary.heavy_tail(name)).any():
                columns[f"{name}_heavy_tail"] = variables[name].copy(data=heavy_tail)
            if with_bounds:
                columns[f"{name}_mcse_bound"] = variables[name].copy(data=summary.mcse_bound(name))
        counts_of_others = {
            f"{name}_completed" for name in summary.metrics_with_lacking if name not in metrics
        }
        for name in counts_and_known_values:
            if set(variables[name].dims) <= set(dims) and name not in counts_of_others:
                columns[name] = variables[name]
        frames.append(_distinct_rows(summary, metrics, columns))
    return _concatenated(frames, summary)


def tidy(summary: Summary) -> pd.DataFrame:
    """Return a row for each distinct cell and metric, for `Results.to_dataframe`."""
    variables, labels = summary.values.variables, _label_names(summary)
    heading = "metric_name" if "metric" in labels else "metric"
    names = [*summary.metric_names, *summary.derived]
    any_heavy_tail = any(summary.heavy_tail(name).any() for name in names)
    frames = []
    for name in names:
        # A derived quantity may combine cells, and then no one cell's counts are its own.
        counts = () if name in summary.derived else summary.counts
        columns = {column: variables[column] for column in (name, f"{name}_mcse", *counts)}
        if counts and summary.metrics_with_lacking:
            lacking = variables[name].copy(data=summary.lacking(name))
            columns["_lacking"] = lacking
            columns["completed"] = -lacking + variables["completed"]
        if any_heavy_tail:
            columns[f"{name}_heavy_tail"] = variables[name].copy(data=summary.heavy_tail(name))
        # The columns are renamed afterwards, so that none can replace a factor of the same name.
        frame = _distinct_rows(summary, [name], columns).rename(
            columns={name: "value", f"{name}_mcse": "mcse", f"{name}_heavy_tail": "heavy_tail"}
        )
        frame = frame.rename(
            columns={"_lacking": "lacking_count" if "lacking" in labels else "lacking"}
        )
        frame.insert(list(frame.columns).index("value"), heading, name)
        frames.append(frame)
    return _concatenated(frames, summary)


def _label_names(summary: Summary) -> list[object]:
    return [*summary.values.coords, *summary.values.sizes]


def _distinct_rows(
    summary: Summary, metrics: Sequence[str], columns: Mapping[str, xr.Variable]
) -> pd.DataFrame:
    """Return a row for each distinct element that has any of `metrics`, which share dimensions.

    A factor that a row does not have is missing there.
    """
    template = summary.values[metrics[0]]
    alike = [name for name in metrics if summary.values.variables[name].dims == template.dims]
    defined = template.copy(data=np.any([summary.where_defined(name) for name in alike], axis=0))
    owned = summary.owned(defined, columns.keys())
    frame = frame_of(template, columns)
    for name, flags in owned.items():
        if not flags.values.all():
            is_own = broadcast(flags, template.sizes).ravel()
            frame[name] = nullable(frame[name]).where(is_own)
    rows = distinct_positions(defined, owned)
    return frame if len(rows) == len(frame) else frame.take(rows)


def nullable(labels: pd.Series) -> pd.Series:
    """Return labels in a type in which whole numbers stay whole when some are missing."""
    return labels.convert_dtypes() if labels.dtype.kind in "iu" else labels


def _concatenated(frames: list[pd.DataFrame], summary: Summary) -> pd.DataFrame:
    """Concatenate, with labels first. Whole-number labels stay so where some rows lack them."""
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    labels = _label_names(summary)
    for frame in frames:
        for name in set(frame.columns) & set(labels):
            if not all(name in other for other in frames):
                frame[name] = nullable(frame[name])
    table = pd.concat(frames, ignore_index=True)
    for name in set(summary.counts) & set(table.columns):
        if table[name].hasnans:
            table[name] = table[name].astype("Int64")
    label_columns = [name for name in table.columns if name in labels]
    other_columns = [name for name in table.columns if name not in labels]
    return table[label_columns + other_columns]
