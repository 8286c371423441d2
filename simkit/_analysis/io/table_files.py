"""A table of fits as a file for another program: CSV, Parquet or Stata."""

import csv
import importlib.util
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Final

import pandas as pd

from simkit._analysis.io.apostrophes import looks_protected, with_apostrophes
from simkit._analysis.io.reading.values import STATA_MISSING
from simkit._spec.errors import RunError, StudyError, require_one_of
from simkit._spec.files import replace_files
from simkit._spec.outputs.text_outputs import TEXT_DTYPE

_STATA_WITH_UNICODE: Final = 118
"""The format of Stata 14 and later."""


def check_format(path: Path) -> None:
    """Refuse a file whose suffix is of no format that can be written here."""
    require_one_of("The file's suffix", path.suffix.lower(), _WRITERS, StudyError)
    if path.suffix.lower() == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise StudyError(
            'Writing Parquet needs pyarrow: pip install "simkit-mc[parquet]". '
            "A .csv or .dta file needs nothing more."
        )


def write_table(table: pd.DataFrame, path: Path) -> list[str]:
    """Write a table in the format of a path's suffix, and return notes on what had to change."""
    write = _WRITERS[path.suffix.lower()]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            replace_files(path.parent, {path.name: lambda temporary: write(table, temporary)})
        except OSError as error:
            raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error
    return [str(warning.message).strip() for warning in caught]


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    # With these line ends, a label is quoted if it holds either of the two characters.
    with_apostrophes(table).to_csv(
        path, index=False, encoding="utf-8", lineterminator=csv.excel.lineterminator
    )


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    table.to_parquet(path, engine="pyarrow", index=False)


def _write_stata(table: pd.DataFrame, path: Path) -> None:
    """Write a .dta file. Stata takes empty text for missing, and has no infinite numbers."""
    table = with_apostrophes(table, lambda text: not text or looks_protected(text))
    for name, column in table.items():
        if column.dtype == TEXT_DTYPE or isinstance(column.dtype, pd.StringDtype):
            table[name] = column.fillna("")
        elif column.dtype.kind in "iu" and column.hasnans:
            table[name] = column.astype(float)
        elif column.dtype.kind == "f" and (column.abs() >= STATA_MISSING[8]).any():
            table[name] = column.map(str).where(column.notna(), "")
            warnings.warn(f"Stata has no infinity, so {name!r} is written as text.", stacklevel=1)
    try:
        table.to_stata(path, write_index=False, version=_STATA_WITH_UNICODE)
    except ValueError as error:
        raise StudyError(f"Stata cannot hold this table: {error} Use .csv or .parquet.") from error


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".dta": _write_stata,
}
