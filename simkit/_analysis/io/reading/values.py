"""What the entries of a column stand for, whichever program wrote them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataMissingValue  # type: ignore[attr-defined]

from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.grid import as_decimals, levels_in, stored_type
from simkit._spec.errors import StudyError
from simkit._spec.outputs.text_outputs import TEXT_DTYPE
from simkit._spec.reading.frames import columns_of, is_frame, is_from

STATA_MISSING = {4: 2.0**127, 8: 2.0**1023}
"""By the bytes of a float, the least of the values that Stata uses for ``.`` and ``.a``."""
_MISSING = re.compile(r"|\.[a-z]?|NA|N/A|NULL|#N/A|#DIV/0!|#NUM!|#VALUE!")
_LOGICAL = {"true": 1.0, "false": 0.0}
_LARGEST_WHOLE = 2**53


def refuse(*mistakes: str) -> None:
    """Raise one error that lists the mistakes, if there are any."""
    if mistakes:
        raise StudyError("from_dataframe: " + "\n  ".join(mistakes))


def as_pandas(df: Any) -> pd.DataFrame:
    """Return any table as one of pandas, with numbered rows and its named index as columns."""
    if not is_frame(df):
        refuse(
            "df must be a pandas DataFrame, or a table of polars or Arrow, but is a "
            f"{type(df).__name__}. Read a file first, as with pd.read_csv or pd.read_stata."
        )
    if is_from(df, "pyarrow", "Table"):
        df = df.to_pandas()
    elif is_from(df, "polars", "DataFrame"):
        df = _from_polars(df)
    repeated = df.columns[df.columns.duplicated()]
    refuse(*(f"df has two columns named {header!r}." for header in repeated))
    if not len(df):
        refuse("df has no rows.")
    in_index = [name for name in df.index.names if name is not None and name not in df]
    table: pd.DataFrame = df.reset_index(in_index) if in_index else df
    return table.reset_index(drop=True)


def _from_polars(df: Any) -> pd.DataFrame:
    """Convert without pyarrow, which polars' own conversion needs."""
    table = pd.DataFrame(columns_of(df))
    for name, dtype in df.schema.items():
        if is_from(dtype, "polars", "Enum"):
            table[name] = pd.Categorical(table[name], dtype.categories.to_list())
        elif is_from(dtype, "polars", "Categorical"):
            table[name] = pd.Categorical(table[name])
    return table


def without_missing_objects(column: pd.Series) -> pd.Series:
    """Return a column with NaN for the objects that pandas can make of Stata's missing values."""
    if column.dtype != object:
        return column
    is_code = column.map(lambda entry: isinstance(entry, StataMissingValue))
    return column.mask(is_code.astype(bool)).infer_objects()


def without_missing_codes(column: pd.Series) -> pd.Series:
    """Return a column with NaN for Stata's missing values, be they objects or huge numbers."""
    column = without_missing_objects(column)
    if column.dtype.kind == "f" and (least := STATA_MISSING.get(stored_type(column).itemsize)):
        return column.mask(((column >= least) & (column < np.inf)).fillna(False))
    return column


def is_blank(column: pd.Series) -> Array:
    """Return where a column is missing or empty."""
    if column.dtype.kind in "biufM":
        return np.asarray(column.isna())
    return np.asarray(column.isna() | column.isin([""]))


def numbers_in(column: pd.Series) -> Array | None:
    """Return a column as floats, in its own precision if it has one. None if it is not numbers."""
    dtype = stored_type(column)
    if dtype.kind in "biuf":
        return column.to_numpy(dtype if dtype.kind == "f" else float, na_value=np.nan)
    may_be_text = isinstance(column.dtype, pd.CategoricalDtype) and dtype == TEXT_DTYPE
    if may_be_text and column.cat.categories.inferred_type == "string":
        return None
    codes, entries = pd.factorize(column)
    numbers = [_number(entry) for entry in entries]
    return None if None in numbers else np.array([*numbers, np.nan])[codes]


def first_non_number(column: pd.Series) -> object:
    """Return an entry that keeps a column from being read as numbers."""
    entries = column.dropna().unique()
    return next((entry for entry in entries if _number(entry) is None), entries[0])


def _number(entry: Any) -> float | None:
    if isinstance(entry, str):
        entry = entry.strip()
        if _MISSING.fullmatch(entry):
            return np.nan
        entry = _LOGICAL.get(entry.lower(), entry)
    try:
        return float(entry)
    except (TypeError, ValueError):
        return None


def coded(column: pd.Series, *, sort_numbers: bool = True) -> tuple[Array, Array]:
    """Return a column's codes, which are -1 where it is missing, and its labels.

    Numbers are ascending, categories are in their own order, and text is as it first appears.
    """
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(column, sort=is_ordered or (sort_numbers and _is_numeric(column)))
    labels = np.array(list(levels_in(levels)))
    if labels.dtype.kind == "f":  # pandas has no index of half precision, so it may have widened.
        dtype = stored_type(column)
        labels = as_decimals(labels.astype(dtype) if dtype.kind == "f" else labels)
        # A column of whole numbers turns to floats as soon as one is missing.
        if (labels == np.rint(labels)).all() and (np.abs(labels) < _LARGEST_WHOLE).all():
            labels = labels.astype(int)
    elif labels.dtype.kind not in "iu":
        labels = np.array([str(level) for level in levels])
    if len(set(labels)) < len(labels):
        refuse(f"the column {column.name!r} mixes text and numbers.")
    return codes, labels


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def in_order_of_a_stretch(codes: Array, labels: Array, stretch: Array) -> tuple[Array, Array]:
    """Reorder labels as in the first stretch of rows that has them all, if one does."""
    present = pd.Series(codes[codes >= 0], stretch[codes >= 0])
    counts = present.groupby(level=0).nunique()
    if counts.max() < len(labels):
        return codes, labels
    order = present[present.index == counts.idxmax()].unique()
    return np.append(np.argsort(order), -1)[codes], labels[order]


def combinations(keys: Sequence[Array], size: int) -> Array:
    """Number the combinations of some codes from 0, as they first appear."""
    if not len(keys):
        return np.zeros(size, int)
    table = pd.DataFrame(dict(enumerate(keys)))
    return table.groupby(list(table.columns), sort=False).ngroup().to_numpy()


def first_of_each(numbers: Array) -> Array:
    """Return where each of the numbers 0, 1, ... first appears."""
    _, first = np.unique(numbers, return_index=True)
    return first
