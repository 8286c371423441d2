"""Reads a file that `writing` or an earlier release wrote, as `xr.load_dataset` would."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from simkit._analysis.io.netcdf import conventions


def read_netcdf(path: Path) -> xr.Dataset:
    """Return a file's dataset, in memory."""
    with h5py.File(path, "r") as file:
        stored = dict(file.items())
        dims = {
            int(each.attrs[conventions.DIMENSION_NUMBER]): name
            for name, each in stored.items()
            if each.is_scale
        }
        variables = {
            name.removeprefix(conventions.NOT_A_COORDINATE): _variable(each, dims)
            for name, each in stored.items()
            if not _is_bare_dimension(each)
        }
        attributes = _attributes(file)
    coordinates = attributes.pop("coordinates", "").split()
    for variable in variables.values():
        coordinates += variable.attrs.pop("coordinates", "").split()
    dataset = xr.Dataset(variables, attrs=attributes)
    return dataset.set_coords(coordinates) if coordinates else dataset


def _is_bare_dimension(stored: h5py.Dataset) -> bool:
    return bool(stored.is_scale and stored.attrs["NAME"].startswith(conventions.NOT_A_VARIABLE))


def _variable(stored: h5py.Dataset, dims_by_number: dict[int, str]) -> xr.Variable:
    numbers = stored.attrs[conventions.DIMENSION_NUMBERS].tolist() if stored.ndim else []
    attributes = _attributes(stored)
    if h5py.check_string_dtype(stored.dtype):
        values = stored.asstr()[...].astype(str)
    else:
        values = stored[...].astype(attributes.pop("dtype", stored.dtype), copy=False)
    return xr.Variable([dims_by_number[number] for number in numbers], values, attributes)


def _attributes(owner: h5py.Dataset | h5py.File) -> dict[str, Any]:
    """Return the attributes that are not netCDF's own. A list of one number is that number."""
    stored = owner.attrs
    attributes = {name: stored[name] for name in stored if name not in conventions.RESERVED}
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.shape == (1,):
            attributes[name] = value[0]
    return attributes
