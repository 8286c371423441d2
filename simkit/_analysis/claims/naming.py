"""What a claim's sides and cells are called."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.expressions.calling import UNNAMED
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.lazy import broadcast
from simkit._analysis.scenarios.arrays import index_of
from simkit._analysis.scenarios.index import SCENARIO
from simkit._analysis.summary.ownership import Owned
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.stating.quantity import Quantity, names_in

Labels = dict[str, Array]
"""By dimension or factor, a text such as "n=10" for each cell, or "" where the cell lacks it."""

_SELECTING_METHODS = ("sel", "isel", "drop_sel", "drop_isel", "squeeze")


def side_name(side: Quantity, summary: xr.Dataset) -> str:
    """Return a function's own name, or the one variable that it only selects from, or else "".

    The name of the resulting array would not do, since ``2 * s.risk`` is still called "risk".
    """
    if isinstance(side, str):
        return side
    if not callable(side):
        return ""
    own_name = getattr(side, "__name__", "")
    if own_name.isidentifier() and own_name.strip("_"):
        return own_name.strip("_")
    try:
        first = next(iter(names_in(side)), "")
        result = side(_Selection(summary, first if first in summary.variables else ""))
    except Exception:  # It does more than select.
        return ""
    return result.variable_name if isinstance(result, _Selection) else ""


class _Selection:
    """Stands in for the summary. It lets an expression pick a variable and cells, and no more."""

    def __init__(self, summary: xr.Dataset, variable_name: str = "") -> None:
        self._summary = summary
        self.variable_name = variable_name

    def __getattr__(self, name: str) -> Any:
        if name in _SELECTING_METHODS:
            return lambda *positional, **keywords: self
        return self[name]

    def __getitem__(self, name: str) -> "_Selection":
        if self.variable_name or name not in self._summary.variables:
            raise AttributeError(name)
        return _Selection(self._summary, name)


def labels_of(template: xr.DataArray, owned: Owned) -> Labels:
    """Return the labels of each element. Positions stand in for labels that a dimension lacks."""
    variables = {dim: xr.Variable(dim, np.arange(size)) for dim, size in template.sizes.items()}
    variables.update(template.coords.variables)
    if (index := index_of(template)) and index.is_named_by_factors:
        del variables[SCENARIO]
    labels = {}
    for name, variable in variables.items():
        shown_name = str(name).replace(UNNAMED, "dim_")
        by_element = broadcast(variable, template.sizes).ravel().tolist()
        texts = np.array([f"{shown_name}={label}" for label in by_element], object)
        if name in owned:
            texts[~broadcast(owned[str(name)], template.sizes).ravel()] = ""
        labels[shown_name] = texts
    return labels


def joined(labels: Labels, cell_count: int) -> list[str]:
    """Return a name such as "n=10, estimator=t" for each cell."""
    if not labels:
        return [""] * cell_count
    return [", ".join(filter(None, parts)) for parts in zip(*labels.values(), strict=True)]


class CellNames(NamedTuple):
    """The labels that tell a claim's cells apart, and those that all of them have."""

    cells: list[str]
    scope: str


def cell_names(labels: Labels, kept: Array, along: str, variants: Variants) -> CellNames:
    """Name the `kept` cells. The factor that a trend runs `along` is always part of a name."""
    varying, shared = {}, []
    for name in _worth_naming(labels, variants):
        texts = labels[name][kept]
        if name != along and (texts == texts[0]).all():
            shared.append(texts[0])
        else:
            varying[name] = texts
    return CellNames(joined(varying, len(kept)), ", ".join(filter(None, shared)))


def selected_by_one_side(left: xr.DataArray, right: xr.DataArray) -> set[Hashable]:
    """Return the labels that one side selects and that may not describe the other.

    A side that is the same in every variant, such as a known value, serves for any label.
    """
    names = set()
    for side, other in ((left, right), (right, left)):
        if not np.array_equal(other.values[1:], other.values[:-1], equal_nan=True):
            selected = {name for name, coord in side.coords.variables.items() if coord.ndim == 0}
            names |= selected - set(other.coords)
    return names


def labels_of_one_side(side: xr.DataArray, difference: xr.DataArray, variants: Variants) -> str:
    """Return what one side selects and the other does not, such as each one's estimator."""
    coords, in_difference = side.coords.variables, difference.coords.variables
    own = {}
    for name, coord in coords.items():
        is_lost = name not in in_difference or coord.ndim < in_difference[name].ndim
        if is_lost and _has_one_level(coord):
            own[str(name)] = coord.values.ravel().tolist()[0]
    if own.keys() & set(variants.summary.ownership.factors):
        own.pop(SCENARIO, None)  # The factors already say which row it is.
    return ", ".join(f"{name}={own[name]}" for name in _worth_naming(own, variants))


def _worth_naming(names: Iterable[str], variants: Variants) -> list[str]:
    """Return names in the study's order, without those that have one level in the whole study."""
    coords: Mapping[Hashable, xr.Variable] = variants.summary.values.coords.variables
    present = list(names)
    order = ["dgp", SCENARIO, *variants.summary.ownership.factors, "estimator", *coords, *present]
    constant = {name for name in present if name in coords and _has_one_level(coords[name])}
    return [str(name) for name in dict.fromkeys(order) if name in present and name not in constant]


def _has_one_level(coord: xr.Variable) -> bool:
    return len(pd.unique(coord.values.ravel())) == 1
