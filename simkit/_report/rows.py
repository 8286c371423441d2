"""The rows of a table of results: one for each cell that was computed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.results import Results
from simkit._present.frames import (
    FRAGILE,
    Quantity,
    Selection,
    check_selection,
    exists,
    label_columns,
    measured,
    selected,
    tidy,
)
from simkit._present.words import label_text

COUNTS = ("completed", "failed", "warned")
ANY = "any"
"""The label of a factor that a row does not depend on."""


@dataclass(frozen=True)
class Block:
    """The quantities that share their dimensions.

    Attributes
    ----------
    frame
        Labels as text; ``_defined<i>`` and the columns of `Measured` for quantity i; and, if its
        rows are cells, ``_completed``, ``_failed`` and ``_warned``.
    """

    frame: pd.DataFrame
    quantities: dict[str, Quantity]

    @property
    def fragile(self) -> bool:
        """Whether any entry has a question mark."""
        return bool(self.frame.filter(like=FRAGILE).eq(True).any(axis=None))

    @property
    def counts(self) -> list[str]:
        """The counts that belong beside the measures: none, unless something went wrong."""
        seen = [n for n in COUNTS[1:] if f"_{n}" in self.frame and self.frame[f"_{n}"].any()]
        return ["completed", *seen] if seen else []


def blocks(results: Results, quantities: Mapping[str, Quantity], select: Selection) -> list[Block]:
    """Return the quantities of a cell in one block, and those of each kind of array in another."""
    cell_dims = set(results.series.dims)
    by_dims: dict[frozenset[object], dict[str, pd.DataFrame]] = {}
    for label, quantity in quantities.items():
        parts = measured(
            results, quantity, "Each of metrics", select if len(quantities) == 1 else None
        )
        value = parts.value
        shown = (
            xr.ones_like(value, bool) if callable(quantity) else exists(results, quantity, value)
        )
        members = by_dims.setdefault(frozenset(value.dims) - cell_dims, {})
        columns = parts.columns() | {"_defined": shown}
        members[label] = tidy(value, {f"{n}{len(members)}": each for n, each in columns.items()})
    check_selection(select, results, *(f for each in by_dims.values() for f in each.values()))
    found = []
    for _, members in sorted(by_dims.items(), key=lambda item: len(item[0])):
        frame = _rows(results, [selected(each, select) for each in members.values()])
        if len(frame):
            found.append(Block(frame, {label: quantities[label] for label in members}))
    return found


def _merged(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    shared = [name for name in label_columns(left) if name in right]
    return left.merge(right, "outer", shared) if shared else left.merge(right, "cross")


def _rows(results: Results, frames: list[pd.DataFrame]) -> pd.DataFrame:
    frame = frames[0]
    for other in frames[1:]:
        frame = _merged(frame, other)
    flags = [name for name in frame.columns if name.startswith("_defined")]
    frame = frame.assign(**{name: frame[name].eq(True) for name in flags})
    frame = frame[frame[flags].any(axis="columns")]
    are_cells = all(dim in frame for dim in results.series.dims)
    if are_cells:
        columns = {f"_{name}": results.summary[name] for name in COUNTS}
        cells = tidy(results.series, columns | {"_series": results.series})
        cells = cells[[*results.series.dims, *columns, "_series"]]
        frame = _merged(frame, cells[cells["_series"] >= 0])
        frame = frame.dropna(subset=["_series", *flags])
    coords = results.summary.coords
    order = [*(n for each in results.series.dims for n in coords if coords[n].dims == (each,))]
    labels = sorted(
        label_columns(frame), key=lambda n: order.index(n) if n in order else len(order)
    )
    # Merging loses the declared order wherever the quantities' labels differ.
    for name in labels:
        known = [each[name].cat.categories.tolist() for each in frames if name in each]
        if name in coords and coords[name].dtype.kind not in "iuf":
            known.insert(0, coords[name].values.tolist())
        levels = list(dict.fromkeys(level for each in known for level in each))
        if not any(isinstance(level, str) for level in levels):
            levels.sort()
        frame[name] = pd.Categorical(frame[name], levels, ordered=True)
    frame = frame.sort_values(labels, kind="stable") if labels else frame
    if "scenario" in labels and len(factors := [n for n in labels if n != "scenario"]) > 0:
        numbered = coords["scenario"].dtype.kind in "iu"
        if numbered and not frame.duplicated(factors).any():
            frame, labels = frame.drop(columns="scenario"), factors
    frame = frame[[*labels, *(name for name in frame if name not in labels)]]
    for name in labels:
        texts = np.array([*map(label_text, frame[name].cat.categories.tolist()), ""], object)
        frame[name] = texts[frame[name].cat.codes]
    return _once(frame, [n for n in labels if n in order]) if are_cells else frame


def _once(frame: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    """Keep one of the copies that broadcasting made, with `ANY` for the labels that differ."""
    copies = frame.groupby([n for n in frame if n not in factors], dropna=False, sort=False)
    if copies.ngroups == len(frame):
        return frame
    differ = copies[factors].transform("nunique") > 1
    merged = frame.assign(**{name: frame[name].mask(differ[name], ANY) for name in factors})
    # Copies may fall into sets that no labels describe, as when a truth depends on the factor.
    once = merged.drop_duplicates()
    unclear = once.duplicated(label_columns(frame), keep=False)
    apart = merged["_series"].isin(once["_series"][unclear])
    return merged.mask(apart, frame, axis=0).drop_duplicates()
