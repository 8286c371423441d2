"""What can be wrong with a table that is given to `from_dataframe`."""

from numbers import Real

import pandas as pd

from simkit._analysis.summary.cells import describe
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.names import name_mistake


def checked_outputs(
    df: pd.DataFrame, keys: list[str], factors: list[str], truth: object
) -> list[str]:
    """Return the output columns, or raise an error that lists all that is wrong.

    `keys` are the columns that together identify a row.
    """
    if not isinstance(df, pd.DataFrame):
        _refuse([f"df must be a pandas DataFrame, but is a {type(df).__name__}."])
    if not (truth is None or isinstance(truth, str | Real)):
        _refuse([f"truth must be a number or the name of a column, but is {truth!r:.60}."])
    truth_columns = [truth] if isinstance(truth, str) else []
    # A factor may be the truth as well.
    named = keys + [column for column in truth_columns if column not in factors]
    _refuse(_mistakes_in_columns(df, named))

    outputs = [column for column in df.columns if column not in named]
    mistakes = [f"the column {key!r} has missing values." for key in keys if df[key].hasnans]
    if not outputs:
        mistakes.append("df has no output columns.")
    for role, columns in (("factor", factors), ("output", outputs)):
        mistakes += filter(None, (name_mistake(column, role) for column in columns))
    for column in outputs + truth_columns:
        if df[column].dtype.kind not in "biuf":
            mistakes.append(
                f"the column {column!r} must hold numbers, but has type {df[column].dtype}. "
                "Drop it, or list it in factors."
            )
    if (repeated := df.duplicated(keys)).any():
        first = describe({key: df[key][repeated].iloc[0] for key in keys})
        mistakes.append(
            f"{repeated.sum()} duplicate row(s) repeat the keys of another, first {first}. "
            "Is a column missing from factors?"
        )
    _refuse(mistakes)
    return outputs


def _mistakes_in_columns(df: pd.DataFrame, named: list[str]) -> list[str]:
    """Return the mistakes that would keep the columns from being read at all."""
    mistakes = []
    if not len(df):
        mistakes.append("df has no rows.")
    for column in df.columns[df.columns.duplicated()]:
        mistakes.append(f"df has two columns named {column!r}.")
    for column in dict.fromkeys(named):
        if named.count(column) > 1:
            mistakes.append(f"the column {column!r} is given two roles.")
    for column in named:
        if column not in df:
            mistakes.append(f"df has no column {column!r}.{did_you_mean(column, df.columns)}")
    return mistakes


def _refuse(mistakes: list[str]) -> None:
    if mistakes:
        raise StudyError("from_dataframe: " + "\n  ".join(mistakes))
