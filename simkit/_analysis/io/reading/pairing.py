"""Which rows of a table come from the same data set, and which fits have no row."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from simkit._analysis.io.reading.columns import Columns
from simkit._analysis.io.reading.design import Design
from simkit._analysis.io.reading.doubts import notes_on_skipped_ids
from simkit._analysis.io.reading.values import combinations, refuse
from simkit._analysis.summary.cells import describe
from simkit._analysis.uncertainty.arrays import Array, up_to_last
from simkit._spec.errors import counted
from simkit._spec.names import MEANINGFUL_OUTPUTS

_FEWEST_ROWS_OF_A_LEVEL = 5
"""With fewer, the values of an output may well be equally frequent by chance."""
_LIKE_A_FACTOR = "has each of its values equally often, as a factor does"
_LEAST_SHARE_NOT_RUN = 0.1
"""Rows that stop this far short of the others' are a shorter run, and not a string of failures."""


def replicate_numbers(columns: Columns, design: Design, terms: Sequence[Array]) -> Array:
    """Number the data sets from 0, so that rows of the same one stay paired."""
    table = columns.table
    data_cell = design.data_cells()[design.series_of_row]
    element = combinations([design.series_of_row, *terms], len(table))
    if columns.replicate is None:
        return _by_order(columns, design, element, data_cell)
    ids = table[columns.replicate]
    if ids.hasnans:
        refuse(f"the column {columns.replicate!r} has missing values.")
    codes, _ = pd.factorize(ids, sort=True)
    if (repeated := pd.DataFrame({"element": element, "id": codes}).duplicated()).any():
        first = describe({key: table[key][repeated].iloc[0] for key in columns.keys})
        refuse(
            f"{repeated.sum()} duplicate row(s) repeat the keys of another, first {first}. "
            "Is a column missing from factors, or from estimator?"
        )
    columns.notes += notes_on_skipped_ids(ids, data_cell)
    cells_per_id = pd.Series(data_cell).groupby(codes).nunique()
    if (cells_per_id == 1).all():  # The ids run on through the design, so each cell starts anew.
        codes = pd.Series(codes).groupby(data_cell).rank(method="dense").to_numpy(int) - 1
        # Such ids never repeat, so no duplicate row gives a forgotten factor away.
        columns.notes += [
            f"The column {header!r} {_LIKE_A_FACTOR}, but is pooled. If it is one, list it in "
            "factors=."
            for header in _forgotten_factors(columns, element)
            if not _is_balanced_by_chance(table[header], element, codes)
        ]
    return np.asarray(codes)


def _by_order(columns: Columns, design: Design, element: Array, data_cell: Array) -> Array:
    """Pair rows by their order, unless the table shows that this would mismatch them."""
    by_element = pd.Series(element).groupby(element)
    numbers, counts = by_element.cumcount().to_numpy(), by_element.transform("size")
    most = counts.groupby(data_cell).transform("max")
    if (is_short := counts < most).any():
        row = int(is_short.argmax())
        labels = design.labels_of(design.series_of_row[row])
        labels |= {name: columns.table[header][row] for name, header in columns.terms.items()}
        refuse(
            f"without replicate=, rows are paired by their order. But {describe(labels)} has "
            f"{counted(counts[row], 'row')} where another has {most[row]:,}, so the order does not "
            "say which data set each is from. Name the column that does, as replicate=."
        )
    for header in _forgotten_factors(columns, element):
        refuse(
            f"the column {header!r} {_LIKE_A_FACTOR}, and would be pooled. List it in factors= or "
            "outputs=, or pass replicate=."
        )
    if len(design.codes) == data_cell.max() + 1:
        return numbers
    for header, column in columns.table.items():
        if header not in columns.keys and _pairs_otherwise(column, element, data_cell, numbers):
            refuse(
                f"the column {header!r} seems to identify the data sets, and pairs the rows "
                f"otherwise than their order does. Pass replicate={header!r}, or drop the column."
            )
    columns.notes.append(
        "Rows are paired by their order: each estimator's first row is taken to be from the same "
        "data set, and so on. If a column identifies the data set, pass it as replicate=."
    )
    return numbers


def _forgotten_factors(columns: Columns, element: Array) -> Iterator[Hashable]:
    """Yield the headers of the spare columns that look like factors."""
    chosen = [
        header
        for name, header in columns.outputs.items()
        if columns.outputs_were_chosen or name in MEANINGFUL_OUTPUTS
    ]
    if len(columns.outputs) == 1:  # If that were a factor, there would be nothing to analyse.
        chosen = list(columns.outputs.values())
    for header, column in columns.table.items():
        if header in (*columns.keys, *chosen, "status", "message"):
            continue
        levels, _ = pd.factorize(column)
        counts = np.bincount(combinations([element, levels], len(column)))
        is_split = len(counts) > element.max() + 1
        if is_split and counts.min() == counts.max() >= _FEWEST_ROWS_OF_A_LEVEL:
            yield header


def _is_balanced_by_chance(column: pd.Series, element: Array, ids: Array) -> bool:
    """Whether a column is an indicator whose values come in no pattern, by row or by id.

    A fair coin falls equally often on each side in 8% of runs of 100. A factor's levels come in
    runs of one length, as the loops that made the table have left them.
    """
    if not column.isin([0, 1]).all():
        return False
    values = 2 * element + column.to_numpy(int)
    for order in (np.argsort(element, kind="stable"), np.lexsort((ids, element))):
        ends = np.flatnonzero(np.diff(values[order], prepend=-1, append=-1))
        if np.ptp(np.diff(ends)) == 0:
            return False
    return True


def _pairs_otherwise(column: pd.Series, element: Array, data_cell: Array, numbers: Array) -> bool:
    """Whether a column has an id for each data set, which disagrees with some `numbers`."""
    if column.dtype.kind == "f" and not (column % 1 == 0).all():
        return False
    ids, _ = pd.factorize(column)
    rows = pd.DataFrame({"element": element, "cell": data_cell, "id": ids, "number": numbers})
    if rows.duplicated(["element", "id"]).any():
        return False
    # Ids are shared between estimators, which a counter of the rows is not.
    by_id = rows.groupby(["cell", "id"])["number"]
    return bool((by_id.size() > 1).mean() > 0.5 and (by_id.nunique() > 1).any())


def missing_fits(has_row: Array, design: Design, columns: Columns) -> Array:
    """Return, by series and replicate, where others have a row on a data set and this one has none.

    A series that was run on only a stretch of the data sets has not failed on the rest.
    """
    data_cell = design.data_cells()
    fits = np.zeros((data_cell.max() + 1, has_row.shape[1]), int)
    np.add.at(fits, data_cell, has_row)
    missing = (fits[data_cell] > 0) & ~has_row
    if columns.is_own:  # The cells of a study may stop at any count, but they leave no gaps.
        missing &= up_to_last(has_row)
    shorter = []
    for series in np.flatnonzero(missing.any(axis=1)).tolist():
        of_data_sets = fits[data_cell[series]]
        shares_none = (of_data_sets[has_row[series]] == 1).all()
        if shares_none or _is_shorter_run(has_row[series, of_data_sets > 0]):
            missing[series] = False
            shorter.append(series)
    if columns.is_own and missing.any():
        columns.notes.append(
            f"Counted as failed: {counted(int(missing.sum()), 'fit')} with no row, on data sets "
            "that others have. To exclude fits, leave their rows in and use reanalyse(keep=...)."
        )
    if shorter:
        columns.notes.append(
            f"In {counted(len(shorter), 'cell')}, first {describe(design.labels_of(shorter[0]))}, "
            "the rows cover only a stretch of the data sets that others have. The rest count as "
            "not run. If those fits failed, add rows with missing values for them."
        )
    return np.asarray(missing)


def _is_shorter_run(has_row: Array) -> bool:
    """Whether rows are one unbroken stretch: well short of the end, or at most half of all."""
    positions = np.flatnonzero(has_row)
    absent = len(has_row) - len(positions)
    if absent < 2 or (np.diff(positions) > 1).any():
        return False
    stops_early = positions[0] == 0 and absent >= _LEAST_SHARE_NOT_RUN * len(has_row)
    return bool(stops_early or absent >= len(positions))
