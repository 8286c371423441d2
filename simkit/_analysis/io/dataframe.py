"""Results from a table of replicates that was computed elsewhere."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.analyse import analyse
from simkit._analysis.foreign import record_of
from simkit._analysis.results import Results
from simkit._analysis.summary.cells import describe
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.claim import Claim
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.grid import as_decimals, levels_in, stored_type
from simkit._spec.names import name_mistake
from simkit._spec.reading.frames import columns_of, is_frame
from simkit._spec.record import STATUS_ATTRIBUTES, Status

_MOST_VALUES = 10**9


def from_dataframe(
    df: pd.DataFrame,
    *,
    replicate: str,
    estimator: str | None,
    factors: Sequence[str] = (),
    truth: float | str | None = None,
    metrics: Mapping[str, Callable[..., Any]] | None = None,
    claims: Sequence[Claim] = (),
    name: str = "dataframe",
) -> Results:
    """Analyse a table that has a row for each replicate, estimator and combination of factors.

    Parameters
    ----------
    df : DataFrame of pandas or polars, or Arrow table
        Every column not named below is an output. ``estimate``, ``se``, ``lower``, ``upper`` and
        ``pvalue`` have their usual meanings. An output that an estimator never gives is absent
        for it. Any other missing value makes the metrics that use it NaN, with a warning.
        Levels, truths and p-values in single precision, as Stata stores them, are read as they
        print: 0.1, and not 0.10000000149.
    replicate : str
        The column that identifies the data set. Rows that share its value are paired.
    estimator : str or None
        The column that names the estimator, if there is one.
    factors : sequence of str
        The columns that hold the design's factors.
    truth : number or str, optional
        What ``estimate`` aims at, or the column that holds it.
    metrics, claims, name
        As in `Study`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator="by", truth=2)
    >>> print(results.summary.bias.values)
    [0. 2.]
    """
    factors = [factors] if isinstance(factors, str) else list(factors)
    if is_frame(df) and not isinstance(df, pd.DataFrame):
        df = pd.DataFrame(columns_of(df))
    keys = [*factors, *([] if estimator is None else [estimator]), replicate]
    if truth is None and isinstance(df, pd.DataFrame) and "truth" in df.columns:
        truth = "truth"
    outputs = _checked_outputs(df, keys, factors, truth)
    dims = [*factors, *([] if estimator is None else ["estimator"])]
    coded = [_labelled(df[key]) for key in keys[:-1]]
    coords: dict[str, Any] = {dim: labels for dim, (_, labels) in zip(dims, coded, strict=True)}
    place = tuple(codes for codes, _ in coded)
    cell_shape = tuple(len(labels) for labels in coords.values())
    data_shape = cell_shape[: len(factors)]
    data_number = np.ravel_multi_index(place[: len(factors)], data_shape) + np.zeros(len(df), int)
    place += (_replicate_numbers(df[replicate], data_number),)
    shape = (*cell_shape, int(place[-1].max()) + 1)
    if (size := np.prod(shape, dtype=float) * len(outputs)) > max(_MOST_VALUES, df.size):
        raise StudyError(
            f"from_dataframe: crossing {', '.join(keys)} gives {size:.3g} values for {len(df):,} "
            "rows. If the design is not crossed, pass one column that names the scenario."
        )

    def spread_out(column: Array) -> Array:
        values = np.full(shape, np.nan)
        values[place] = column
        return values

    layout = (*dims, "replicate")
    status = np.full(shape, Status.ABSENT, np.int8)
    status[place] = Status.OK
    variables = {"status": xr.Variable(layout, status, STATUS_ATTRIBUTES)}
    true = None
    if truth is not None:
        true = as_decimals(_numbers(df[truth]) if isinstance(truth, str) else truth)
    for output in outputs:
        variables[output] = xr.Variable(layout, spread_out(_output(df[output], true)))
    if true is not None and true.ndim:
        variables["truth"] = _truth(xr.Variable(layout, spread_out(true)), status)
    elif true is not None:
        variables["truth"] = xr.Variable((), float(true))
    replicates = xr.Dataset(variables, coords | {"replicate": np.arange(shape[-1])})
    record = record_of(replicates, outputs, name)
    results = analyse(record, metrics=metrics, claims=claims)
    for note in results.notes:
        warnings.warn(note, stacklevel=2)
    return results


def _checked_outputs(
    df: pd.DataFrame, keys: list[str], factors: list[str], truth: object
) -> list[str]:
    """Return the output columns, or raise an error that lists all that is wrong."""

    def stop_if(mistakes: list[str]) -> None:
        if mistakes:
            raise StudyError("from_dataframe: " + "\n  ".join(mistakes))

    if not isinstance(df, pd.DataFrame):
        stop_if([f"df must be a pandas DataFrame, but is a {type(df).__name__}."])
    if not (truth is None or isinstance(truth, str | Real)):
        stop_if([f"truth must be a number or the name of a column, but is {truth!r:.60}."])
    named = [*keys, *([truth] if isinstance(truth, str) and truth not in factors else [])]
    stop_if(
        ["df has no rows."] * (not len(df))
        + [f"df has two columns named {c!r}." for c in df.columns[df.columns.duplicated()]]
        + [f"the column {c!r} is given two roles." for c in {*named} if named.count(c) > 1]
        + [f"df has no column {c!r}.{did_you_mean(c, df.columns)}" for c in named if c not in df]
    )
    outputs = [column for column in df.columns if column not in named]
    mistakes = [f"the column {key!r} has missing values." for key in keys if df[key].hasnans]
    mistakes += ["df has no output columns."] * (not outputs)
    for role, columns in (("factor", factors), ("output", outputs)):
        mistakes += filter(None, (name_mistake(column, role) for column in columns))
    for column in [*outputs, *([truth] if isinstance(truth, str) else [])]:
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
    stop_if(mistakes)
    return outputs


def _numbers(column: pd.Series) -> Array:
    """Return a column as floats, in its own precision if it has one."""
    dtype = stored_type(column)
    return column.to_numpy(dtype if dtype.kind == "f" else float, na_value=np.nan)


def _output(column: pd.Series, truth: Array | None) -> Array:
    """Return an output in double precision, without breaking the ties that it has in its own."""
    values = _numbers(column)
    if column.name == "pvalue":  # In single precision 0.05 is above 0.05, and would not reject.
        return as_decimals(values)
    if truth is not None and column.name in ("estimate", "lower", "upper"):
        return np.where(values == truth.astype(values.dtype), truth, values.astype(float))
    return values.astype(float)


def _labelled(column: pd.Series) -> tuple[Array, Array]:
    """Return a column's codes and labels: numbers ascending, categories or text in their order."""
    ordered = column.dtype.kind in "iuf" or isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(column, sort=ordered)
    labels = np.array(list(levels_in(levels)))
    if labels.dtype.kind == "f":  # pandas has no index of half precision, so it may have widened.
        dtype = stored_type(column)
        labels = as_decimals(labels.astype(dtype) if dtype.kind == "f" else labels)
    elif labels.dtype.kind not in "iu":
        labels = np.array([str(level) for level in levels])
    if len(set(labels)) < len(labels):
        raise StudyError(f"from_dataframe: the column {column.name!r} mixes text and numbers.")
    return codes, labels


def _replicate_numbers(column: pd.Series, data_number: Array) -> Array:
    """Number the replicates from 0, so that rows with the same id stay paired."""
    codes = pd.factorize(column, sort=True)[0]
    cells_per_id = pd.Series(data_number).groupby(codes).nunique()
    if (cells_per_id == 1).all():  # The ids run on through the design, so each cell starts anew.
        codes = pd.Series(codes).groupby(data_number).rank(method="dense").to_numpy(int) - 1
    return np.asarray(codes)


def _truth(truth: xr.Variable, status: Array) -> xr.Variable:
    """Return the truth without its replicate dimension, if it is constant in every cell."""
    first = np.take_along_axis(truth.values, (status != Status.ABSENT).argmax(-1)[..., None], -1)
    same = (truth.values == first) | (np.isnan(truth.values) & np.isnan(first))
    fixed = (same | (status == Status.ABSENT)).all()
    return xr.Variable(truth.dims[:-1], first[..., 0]) if fixed else truth
