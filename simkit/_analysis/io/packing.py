"""The compact forms that text and flags take in the netCDF files."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simkit._spec.outputs.text_outputs import (
    CATEGORIES,
    categories_of,
    codes_of,
    is_text,
    text_variable,
)


def with_text_coded(replicates: xr.Dataset) -> xr.Dataset:
    """Replace text by small integers, since netCDF's strings are large and cannot be missing."""
    coded = replicates.copy()
    for name, variable in replicates.data_vars.variables.items():
        if is_text(variable):
            coded[name] = codes_of(variable)
            coded[name].attrs = variable.attrs | {CATEGORIES: json.dumps(categories_of(variable))}
    return coded


def with_text_restored(coded: xr.Dataset) -> xr.Dataset:
    """Undo `with_text_coded`."""
    replicates = coded.copy()
    for name, codes in coded.data_vars.variables.items():
        if CATEGORIES in codes.attrs:
            categories = json.loads(codes.attrs[CATEGORIES])
            replicates[name] = text_variable(codes.dims, codes.data, categories)
            replicates[name].attrs = codes.attrs | replicates[name].attrs
    return replicates


def end_to_end(flags: Iterable[xr.Variable]) -> NDArray[np.bool_]:
    """Return flags as one array, since writing each variable takes milliseconds however small."""
    return np.concatenate([np.zeros(0, bool), *(variable.values.ravel() for variable in flags)])


def taken_apart(
    joined: xr.Variable, sizes: Mapping[str, Mapping[Any, int]]
) -> dict[str, xr.Variable]:
    """Undo `end_to_end`, given the dimensions of each variable."""
    variables, start = {}, 0
    for name, size_of in sizes.items():
        stop = start + math.prod(size_of.values())
        flags = joined.values[start:stop].reshape(tuple(size_of.values()))
        variables[name] = xr.Variable(tuple(size_of), flags)
        start = stop
    return variables
