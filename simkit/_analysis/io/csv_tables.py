"""The tables among the exports, as CSV. pandas writes the same text, at a quarter of the speed."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from simkit._analysis.io.apostrophes import is_formula_or_value
from simkit._analysis.uncertainty.arrays import Array

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_ROWS_AT_ONCE = 2**14
"""The text of a number takes ten times its memory, so a long table is written in parts."""


class Column(NamedTuple):
    """A column of a table. Anything but plain numbers and flags is an array of objects."""

    name: str
    values: Array


Columns = list[Column]


def columns_of(table: pd.DataFrame) -> Columns:
    """Return a table's columns, after its index if that has a name."""
    columns = []
    if table.index.name is not None:
        columns.append(Column(str(table.index.name), table.index.to_numpy(object)))
    if table.empty:  # pandas takes as long to hand over a column that has nothing in it.
        return columns + [Column(name, np.zeros(0)) for name in table.columns.tolist()]
    for name, series in table.items():
        is_plain = isinstance(series.dtype, np.dtype)
        columns.append(Column(str(name), series.to_numpy(None if is_plain else object)))
    return columns


def write_csv(columns: Columns, run_id: str, path: Path) -> None:
    """Write a table with the id of its run in each row."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join([*(_quoted(column.name) for column in columns), "run_id"]) + os.linesep)
        line_end = f",{run_id}{os.linesep}"
        for start in range(0, len(columns[0].values), _ROWS_AT_ONCE):
            texts = [_texts(values[start : start + _ROWS_AT_ONCE]) for _, values in columns]
            file.write(line_end.join(map(",".join, zip(*texts, strict=True))) + line_end)


def _texts(values: Array) -> list[str]:
    """Return the text of each value, with an apostrophe before what a spreadsheet would alter.

    To find a float's shortest digits is most of the work, so that is done once for equal values.
    """
    if values.dtype.kind == "f":
        values = values.astype(float, copy=False)
        codes, bits = pd.factorize(values.view(np.int64))  # By its bits, -0.0 is not 0.0.
        texts = list(map(repr, bits.view(float).tolist()))
        codes[np.isnan(values)] = -1
    else:
        codes, distinct = pd.factorize(values)
        texts = list(map(_text, distinct.tolist()))
    # A missing value has the code -1, and so the last text.
    return list(np.array([*texts, ""], object)[codes].tolist())


def _text(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    return _quoted(f"'{value}" if is_formula_or_value(value) else value)


def _quoted(text: str) -> str:
    """Quote a text if RFC 4180 requires it. The csv module would search every number too."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
