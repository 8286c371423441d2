"""The summary as data frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.summary.cells import broadcast
from simkit._analysis.summary.stored_summary import COUNTS, Summary


def _block(
    summary: Summary, metrics: Sequence[str], extra: Sequence[str], *, for_display: bool = False
) -> pd.DataFrame:
    """Return a row for each element that has any of `metrics`, which share their dimensions."""
    values = summary.values
    sizes = values.variables[metrics[0]].sizes
    kept = np.any([summary.defined[name].values for name in metrics], axis=0).ravel()

    def column(variable: xr.Variable) -> np.ndarray:
        return np.asarray(broadcast(variable, sizes).ravel()[kept])

    columns = {}
    for dim in sizes:
        columns[dim] = column(values[dim].variable)
        for name, coordinate in values.coords.variables.items():
            if coordinate.dims == (dim,) and name != dim:
                columns[name] = column(coordinate)
    for name in metrics:
        columns |= {each: column(values.variables[each]) for each in (name, f"{name}_mcse")}
        if (fragile := summary.fragile(name)).any():
            columns[f"{name}_heavy_tail"] = fragile.ravel()[kept]
        if for_display:
            columns[f"{name}_mcse_bound"] = summary.mcse_bound(name).ravel()[kept]
    return pd.DataFrame(columns | {name: column(values.variables[name]) for name in extra})


def _joined(blocks: list[pd.DataFrame], labels: Sequence[object]) -> pd.DataFrame:
    """Concatenate, with labels first. Whole-number labels stay so where some rows lack them."""
    for block in blocks:
        for name in set(block.columns) & set(labels):
            if block[name].dtype.kind == "i" and not all(name in other for other in blocks):
                block[name] = block[name].astype("Int64")
    table = pd.concat(blocks, ignore_index=True)
    return table[sorted(table.columns, key=lambda name: name not in labels)]


def wide(summary: Summary, *, for_display: bool = False) -> pd.DataFrame:
    """Return a row for each cell, then one for each element of the metrics that are arrays."""
    values = summary.values
    by_dims: dict[tuple[object, ...], list[str]] = {}
    for name in sorted(summary.defined, key=lambda name: values.variables[name].ndim):
        by_dims.setdefault(values.variables[name].dims, []).append(name)
    measured = {name + suffix for name in summary.defined for suffix in ("", "_mcse")}
    others = [str(name) for name in values.data_vars if name not in measured]
    blocks = [
        _block(
            summary,
            names,
            [n for n in others if {*values.variables[n].dims} <= {*dims}],
            for_display=for_display,
        )
        for dims, names in by_dims.items()
    ]
    return _joined(blocks, [*values.coords, *values.sizes])


def tidy(summary: Summary) -> pd.DataFrame:
    """Return a row for each cell and metric."""
    labels = [*summary.values.coords, *summary.values.sizes]
    heading = "metric_name" if "metric" in labels else "metric"
    blocks = []
    any_fragile = any(summary.fragile(name).any() for name in summary.defined)
    for name in summary.defined:
        block = _block(summary, [name], COUNTS)
        block = block.rename(columns={name: "value", f"{name}_mcse": "mcse"})
        block.insert(list(block.columns).index("value"), heading, name)
        if any_fragile:
            flags = f"{name}_heavy_tail"
            block["heavy_tail"] = block.pop(flags) if flags in block else False
        blocks.append(block)
    return _joined(blocks, labels)
