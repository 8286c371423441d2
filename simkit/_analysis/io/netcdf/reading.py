"""Reads a file that `writing` or an earlier release wrote, as `xr.load_dataset` would."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from simkit._analysis.io.netcdf import conventions
from simkit._spec.lazy import Box, Chunks, lazy_array, replicates_are_gone

Sizes = Mapping[str, Mapping[str, int]]
"""For each variable of a file, the size of each of its dimensions."""


def read_netcdf(
    path: Path, lazy_chunks: Callable[[Sizes], Mapping[str, Chunks]] = lambda _: {}
) -> xr.Dataset:
    """Return a file's dataset, in memory but for the variables to which `lazy_chunks` gives some.

    Those are read for as long as the file has the ``run_id`` that it has now. If a dimension's
    labels are among them, they are taken to count from 0.
    """
    with h5py.File(path, "r") as file:
        stored = dict(file.items())
        dims = {
            int(each.attrs[conventions.DIMENSION_NUMBER]): name
            for name, each in stored.items()
            if each.is_scale
        }
        sizes = {
            name: dict(zip(_dims_of(each, dims), each.shape, strict=True))
            for name, each in stored.items()
            if not _is_bare_dimension(each)
        }
        attributes = _attributes(file)
        chunks = lazy_chunks(sizes)
        variables = {}
        for name, size_of in sizes.items():
            each, own_attributes = stored[name], _attributes(stored[name])
            dtype = np.dtype(own_attributes.pop("dtype", each.dtype))
            values: Any
            if name not in chunks:
                values = _values(each, ..., dtype)
            elif each.is_scale:
                values = pd.RangeIndex(each.size)
            else:
                read = functools.partial(_read_box, path.absolute(), attributes["run_id"], name)
                values = lazy_array(functools.partial(read, dtype), chunks[name], dtype)
            variable = xr.Variable(tuple(size_of), values, own_attributes)
            variables[name.removeprefix(conventions.NOT_A_COORDINATE)] = variable
    coordinates = attributes.pop("coordinates", "").split()
    for variable in variables.values():
        coordinates += variable.attrs.pop("coordinates", "").split()
    dataset = xr.Dataset(variables, attrs=attributes)
    return dataset.set_coords(coordinates) if coordinates else dataset


def _is_bare_dimension(stored: h5py.Dataset) -> bool:
    return bool(stored.is_scale and stored.attrs["NAME"].startswith(conventions.NOT_A_VARIABLE))


def _dims_of(stored: h5py.Dataset, dims_by_number: dict[int, str]) -> list[str]:
    numbers = stored.attrs[conventions.DIMENSION_NUMBERS].tolist() if stored.ndim else []
    return [dims_by_number[number] for number in numbers]


def _values(stored: h5py.Dataset, index: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if h5py.check_string_dtype(stored.dtype):
        return np.asarray(stored.asstr()[index].astype(str))
    return np.asarray(stored[index].astype(dtype, copy=False))


def _read_box(path: Path, run_id: str, name: str, dtype: np.dtype[Any], box: Box) -> NDArray[Any]:
    """Read part of a variable. The file is not kept open, since Windows could not replace it."""
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("run_id") == run_id:
                return _values(file[name], box, dtype)
    except OSError as error:
        raise replicates_are_gone(path) from error
    raise replicates_are_gone(path)


def _attributes(owner: h5py.Dataset | h5py.File) -> dict[str, Any]:
    """Return the attributes that are not netCDF's own. A list of one number is that number."""
    stored = owner.attrs
    attributes = {name: stored[name] for name in stored if name not in conventions.RESERVED}
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.shape == (1,):
            attributes[name] = value[0]
    return attributes
