"""The form that a text output has in `Record.replicates`."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from simkit._spec.lazy import is_lazy, on_each_chunk
from simkit._spec.names import level_dimension
from simkit._spec.reading.text import as_text

CATEGORIES = "categories"
"""The attribute that lists a text output's categories."""
TEXT_DTYPE: Any = pd.Index(["text"]).dtype
"""What pandas gives to a column of text: "str" from pandas 3 on, and object before."""


def text_variable(
    dims: Iterable[Any], codes: NDArray[Any], categories: Sequence[str]
) -> xr.Variable:
    """Return a text output, given positions among `categories` that are NaN or -1 for no text."""
    text = on_each_chunk(functools.partial(as_text, categories=categories), codes, object)
    if is_lazy(text):
        variable = xr.Variable(tuple(dims), text)
    else:
        variable = xr.Variable(tuple(dims), np.empty(codes.shape, object))
        # The constructor would pass the objects through pandas, to look for dates among them.
        variable.values[...] = text
    variable.attrs[CATEGORIES] = list(categories)
    return variable


def is_text(variable: xr.Variable) -> bool:
    """Whether a variable is a text output."""
    return CATEGORIES in variable.attrs and variable.dtype.kind == "O"


def categories_of(variable: xr.Variable) -> list[str]:
    """Return the categories of a text output, in the order that the summary gives them."""
    return list(variable.attrs[CATEGORIES])


def with_categories_first(variable: xr.Variable, first: Iterable[str]) -> xr.Variable:
    """Return a text output whose categories start with some, whether or not those occur in it."""
    reordered = variable.copy(deep=False)
    categories = dict.fromkeys([*first, *categories_of(variable)])
    reordered.attrs = variable.attrs | {CATEGORIES: list(categories)}
    return reordered


def codes_of(variable: xr.Variable) -> xr.Variable:
    """Return the position of each entry of a text output among its categories, or -1 for NaN."""
    positions = functools.partial(_positions, categories=categories_of(variable))
    return xr.Variable(variable.dims, on_each_chunk(positions, variable.data, np.int16))


def _positions(text: NDArray[np.object_], categories: list[str]) -> NDArray[np.int16]:
    codes = pd.Index(categories, dtype=object).get_indexer(pd.Index(text.ravel(), dtype=object))
    return codes.astype(np.int16).reshape(text.shape)


def categories_by_dimension(replicates: xr.Dataset) -> dict[str, list[str]]:
    """Return the categories of each text output, by the dimension that they lie along."""
    return {
        level_dimension(str(name)): categories_of(variable)
        for name, variable in replicates.data_vars.variables.items()
        if is_text(variable)
    }
