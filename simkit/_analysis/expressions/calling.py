"""Calling a user's expression, and saying what is wrong with it."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.uncertainty.halves import Array
from simkit._spec.errors import StudyError, did_you_mean

Expression = Callable[..., Any]
UNNAMED = "_axis_"
"""The start of the dimension names given to a plain array."""
_MISSING = r"'Dataset' object has no attribute '(\w+)'|No variable named '(\w+)'"


class UnknownName(StudyError):
    """A metric or an expression names something that the results do not have."""


@contextmanager
def exact_and_quiet() -> Iterator[None]:
    """Make labels join exactly, and silence the warnings that wild values would cause."""
    with (
        xr.set_options(arithmetic_join="exact"),  # type: ignore[no-untyped-call]
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


def call(expression: Expression, data: xr.Dataset, *, deep: bool = True) -> xr.DataArray:
    """Return an expression's result as a labelled array of numbers. It may alter its own copy."""
    result = expression(data.copy(deep=deep))
    if isinstance(result, pd.Series | pd.DataFrame):
        result = xr.DataArray(result)
    elif not isinstance(result, xr.DataArray | xr.Dataset | dict):
        values = np.asarray(result)
        if values.dtype.kind in "biuf":
            result = xr.DataArray(values, dims=[f"{UNNAMED}{i}" for i in range(values.ndim)])
    if not isinstance(result, xr.DataArray) or result.dtype.kind not in "biuf":
        kind = (
            f"values of type {result.dtype}" if hasattr(result, "dtype") else type(result).__name__
        )
        raise StudyError(f"must return a number or a DataArray of numbers, but returned {kind}.")
    return result


def call_or_explain(expression: Expression, data: xr.Dataset, subject: str) -> xr.DataArray:
    """Like `call`, but any failure is a `StudyError` about `subject`."""
    try:
        return call(expression, data)
    except StudyError as error:
        raise StudyError(f"{subject} {error}") from None
    except Exception as error:
        if missing := re.search(_MISSING, str(error)):
            name = missing[1] or missing[2]
            names = [str(each) for each in data.variables if not str(each).endswith("_mcse")]
            raise UnknownName(
                f"{subject} names {name!r}, which the results do not have."
                f"{did_you_mean(name, names)} They have: {', '.join(names)}."
            ) from error
        raise StudyError(f"{subject} {_explain(error, data)}") from error


def _explain(error: Exception, data: xr.Dataset) -> str:
    text = str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)
    index = re.search(r"not all values found in index '(\w+)'", text)
    if index and index[1] in data.coords:
        labels = data[index[1]].values.tolist()
        shown = ", ".join(map(repr, labels[:20])) + ", ..." * (len(labels) > 20)
        typed = error.__cause__.args[0] if isinstance(error.__cause__, KeyError) else None
        label = "a label" if typed is None else repr(typed)
        hint = did_you_mean(typed, labels) if isinstance(typed, str) else ""
        return f"selects {label}, which {index[1]!r} does not have.{hint} Its labels are {shown}."
    if "join='exact'" in text:
        return f"combines arrays whose labels differ. Select the same labels in each. ({text})"
    return f"raised {type(error).__name__}: {text}"


def values_like(first: xr.DataArray, expression: Expression, data: xr.Dataset) -> Array:
    """Return the expression on other data, or infinities if it fails or has other labels there."""
    try:
        result = call(expression, data)
    except Exception:
        return np.full(first.shape, np.inf)
    if result.dims != first.dims or result.shape != first.shape or not same_labels(first, result):
        return np.full(first.shape, np.inf)
    return result.values.astype(float)


def same_labels(first: xr.DataArray, second: xr.DataArray) -> bool:
    """Return whether `second` has the labels of `first` along each of the dimensions of `first`."""
    mine, theirs = first.coords.variables, second.coords.variables
    return all(
        dim in theirs and np.array_equal(mine[dim].values, theirs[dim].values)
        for dim in first.dims
        if dim in mine
    )


def agree(first: Array, second: Array) -> Array:
    """Return where two results are the same but for rounding."""
    return np.isclose(first, second, rtol=1e-11, atol=0, equal_nan=True)
