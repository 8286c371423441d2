"""The cells that the rows of a table belong to.

The rows with the same labels are one series. Where a label is missing, the series does not own that
factor, and fills the cell at each of its levels.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.io.reading.columns import Columns
from simkit._analysis.io.reading.values import (
    coded,
    combinations,
    first_of_each,
    in_order_of_a_stretch,
    is_blank,
    refuse,
)
from simkit._analysis.summary.cells import describe
from simkit._analysis.summary.ownership import OWNERS
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.grid import MAX_CELLS

_HOW_TO_KEEP = ' If a label is "NA" or "None", read the file with keep_default_na=False.'


class Design(NamedTuple):
    """The series of a table, and where they lie."""

    series_of_row: Array
    codes: pd.DataFrame
    """By series, the position of its label in each of `labels`, or -1."""
    labels: dict[str, Array]
    cells: xr.DataArray
    """Over the cell dimensions, the series that fills each cell, or -1."""

    @property
    def factors(self) -> list[str]:
        """The factors, without the names of a design table's rows."""
        is_table = any(name not in self.cells.dims for name in self.cells.coords)
        others = (*OWNERS, "scenario") if is_table else OWNERS
        return [str(name) for name in self.cells.coords if name not in others]

    def labels_of(self, series: int) -> dict[str, Any]:
        """Return the labels that a series has."""
        codes = {str(name): column.iloc[series] for name, column in self.codes.items()}
        return {name: self.labels[name][code].item() for name, code in codes.items() if code >= 0}

    def uses(self) -> dict[Any, dict[Any, list[str]]]:
        """Return, by dgp and estimator, the factors that any of its series has."""
        owner = self._numbers(list(OWNERS))
        owned = (self.codes[self.factors] >= 0).groupby(owner).any()
        uses: dict[Any, dict[Any, list[str]]] = {}
        for number, series in enumerate(first_of_each(owner)):
            labels = self.labels_of(series)
            factors = [name for name in self.factors if owned[name][number]]
            uses.setdefault(labels.get("dgp", ""), {})[labels.get("estimator", "")] = factors
        return uses

    def data_cells(self) -> Array:
        """Return a number for each series, which those that see the same data sets share.

        A factor that some estimator does without cannot be one of the data.
        """
        owner, dgp = self._numbers(list(OWNERS)), self._numbers(["dgp"])
        codes = self.codes[self.factors]
        of_all = (codes >= 0).groupby(owner).transform("any").groupby(dgp).transform("all")
        return combinations([dgp, *codes.where(of_all, -1).to_numpy().T], len(codes))

    def nested_factors(self) -> list[str]:
        """Return the factors that one dgp and estimator has in only some of its series."""
        by_owner = (self.codes[self.factors] >= 0).groupby(self._numbers(list(OWNERS)))
        return [name for name in self.factors if (by_owner[name].nunique() > 1).any()]

    def _numbers(self, names: list[str]) -> Array:
        keys = [self.codes[name].to_numpy() for name in names if name in self.codes]
        return combinations(keys, len(self.codes))


def read_design(columns: Columns) -> Design:
    """Find a table's series, and lay them out on a grid or along a design table."""
    by_name = _label_columns(columns)
    by_row, labels = {}, {}
    for name, column in by_name.items():
        by_row[name], labels[name] = coded(column, sort_numbers=not columns.is_own)
    series_of_row = combinations(list(by_row.values()), len(columns.table))
    first = first_of_each(series_of_row)
    codes = pd.DataFrame({name: each[first] for name, each in by_row.items()}, range(len(first)))
    if columns.is_own:
        _restore_order(codes, labels)

    factors = [name for name in labels if name not in OWNERS]
    scenarios = _scenarios(codes[factors], labels, is_own=columns.is_own)
    if scenarios is None and "scenario" in factors and columns.is_own and len(factors) > 1:
        factors.remove("scenario")
        codes = codes.drop(columns="scenario")
    design = Design(series_of_row, codes, labels, _empty_cells(labels, factors, scenarios))
    _fill_cells(design, scenarios)
    for name in design.nested_factors():
        columns.notes.append(
            f"Rows with no level of {name!r} are shown at each of its levels. To show them once, "
            'give the column that decides whether it applies as a dgp: factors={"dgp": ..., ...}.'
        )
    return design


def _empty_cells(
    labels: dict[str, Array], factors: list[str], scenarios: pd.DataFrame | None
) -> xr.DataArray:
    """Return `Design.cells`, with no series in them yet."""
    dims, along_scenario = factors, {}
    if scenarios is not None:
        along_scenario = {name: ("scenario", labels[name][scenarios[name]]) for name in factors}
        dims, labels = ["scenario"], {"scenario": np.arange(len(scenarios))} | labels
    coords = {dim: labels[dim] for dim in ("dgp", *dims, "estimator") if dim in labels}
    shape = tuple(map(len, coords.values()))
    if math.prod(shape) > MAX_CELLS:
        refuse(f"crossing {', '.join(coords)} gives over {MAX_CELLS:,} cells. Is each a factor?")
    return xr.DataArray(np.full(shape, -1), {**coords, **along_scenario}, tuple(coords))


def _label_columns(columns: Columns) -> dict[str, pd.Series]:
    """Return the column of each factor that has any level, and then that of the estimator."""
    table = columns.table
    estimator = _estimator_column(table, columns.estimator)
    by_name = {}
    for name, header in columns.factors.items():
        column = table[header]
        # Stata has no missing text but "", which an estimator without the factor has throughout.
        if estimator is not None and not columns.is_own:
            is_unused = pd.Series(is_blank(column)).groupby(estimator).transform("all")
            column = column.mask(is_unused.eq(True))
        if column.notna().any():
            by_name[name] = column
    if estimator is not None:
        by_name["estimator"] = estimator
    incomplete = [
        by_name[name].name for name in OWNERS if name in by_name and by_name[name].hasnans
    ]
    refuse(*(f"the column {header!r} has missing values.{_HOW_TO_KEEP}" for header in incomplete))
    return by_name


def _estimator_column(table: pd.DataFrame, headers: list[str]) -> pd.Series | None:
    """Return the estimator of each row. Several columns make labels such as "MI, m=5"."""
    if len(headers) < 2:
        return table[headers[0]] if headers else None
    parts = {header: coded(table[header].mask(is_blank(table[header]))) for header in headers}
    numbers = combinations([codes for codes, _ in parts.values()], len(table))
    names = []
    for row in first_of_each(numbers):
        words = [
            str(labels[codes[row]])
            if labels.dtype.kind == "U"
            else f"{header}={labels[codes[row]]}"
            for header, (codes, labels) in parts.items()
            if codes[row] >= 0
        ]
        names.append(", ".join(words) or None)
    if len(set(names)) < len(names):
        refuse(f"two combinations of {headers} give the same label. Join them in one column.")
    return pd.Series(np.array(names, object)[numbers], name=", ".join(map(str, headers)))


def _restore_order(codes: pd.DataFrame, labels: dict[str, Array]) -> None:
    """Put levels in the order of a stretch of rows that has them all, since the first may not."""
    earlier: list[Array] = []
    for name, levels in labels.items():
        stretch = combinations(earlier, len(codes))
        codes[name], labels[name] = in_order_of_a_stretch(codes[name].to_numpy(), levels, stretch)
        earlier.append(codes[name].to_numpy())


def _scenarios(
    codes: pd.DataFrame, labels: dict[str, Array], *, is_own: bool
) -> pd.DataFrame | None:
    """Return the codes of a design table's rows, or None if the factors are to be crossed."""
    if codes.shape[1] < 2:
        return None
    if "scenario" in codes:
        named = codes[codes["scenario"] >= 0].drop_duplicates()
        by_name = named.where(named >= 0).groupby("scenario")
        if (by_name.nunique() == 1).all(axis=None):
            rows = by_name.first().reset_index().astype(int)
            return rows if _covers(rows, codes) else None
    if is_own:
        return None
    rows = codes[(codes >= 0).all(axis=1)].drop_duplicates().reset_index(drop=True)
    # A grid that lacks a few cells is still a grid, as it is after ``where``.
    is_sparse = 2 * len(rows) <= math.prod([len(labels[str(name)]) for name in codes])
    return rows if is_sparse and "scenario" not in codes and _covers(rows, codes) else None


def _matching(scenarios: pd.DataFrame, codes: pd.DataFrame) -> list[list[int]]:
    """Return, for each series, the rows of a design table that agree with all its labels."""

    @functools.cache
    def rows_by_codes(lacked: tuple[bool, ...]) -> dict[tuple[int, ...], list[int]]:
        """Return the rows by the codes of a series that lacks some factors and belongs to them."""
        rows: dict[tuple[int, ...], list[int]] = {}
        for row, of_row in enumerate(np.where(lacked, -1, scenarios).tolist()):
            rows.setdefault(tuple(of_row), []).append(row)
        return rows

    return [
        rows_by_codes(tuple(code < 0 for code in of_series)).get(tuple(of_series), [])
        for of_series in codes[scenarios.columns].to_numpy().tolist()
    ]


def _covers(scenarios: pd.DataFrame, codes: pd.DataFrame) -> bool:
    return all(_matching(scenarios, codes))


def _fill_cells(design: Design, scenarios: pd.DataFrame | None) -> None:
    """Put each series in its cells, and refuse two that claim the same one."""
    cells = design.cells.values
    rows_of = [] if scenarios is None else _matching(scenarios, design.codes)
    # With no columns, pandas 2 would give no records at all from ``to_dict``.
    for series, row in enumerate(design.codes.to_numpy().tolist()):
        codes = zip(design.codes.columns, row, strict=True)
        index: dict[Any, Any] = {name: code if code >= 0 else slice(None) for name, code in codes}
        if scenarios is not None:
            index["scenario"] = rows_of[series]
        place = tuple(index[dim] for dim in design.cells.dims)
        if (other := int(np.max(cells[place]))) >= 0:
            one, two = design.labels_of(other), design.labels_of(series)
            refuse(
                f"the column {min(one.keys() ^ two.keys())!r} has missing values, which mean that "
                "the factor does not apply. But there are rows both at "
                f"{describe(one) or 'no level'} and at {describe(two) or 'no level'}. "
                f"Fill in the level.{_HOW_TO_KEEP}"
            )
        cells[place] = series
