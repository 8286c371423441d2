"""Writes a Dataset as xarray would with no fill values, so that it reads back the same."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from h5py import h5a, h5d, h5ds, h5p, h5s, h5t

from simkit._analysis.io.netcdf import conventions
from simkit._analysis.io.netcdf.image import FileImage
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.lazy import chunk_lengths, chunks_of, computed, is_lazy, lazy_array

_TEXT = h5py.string_dtype()
_NO_LABELS = np.dtype(">f4")
"""The type that netCDF gives the scale of a dimension without labels, which holds nothing."""


def write_netcdf(dataset: xr.Dataset, attributes: Mapping[str, Any], path: Path) -> None:
    """Write a dataset of numbers, flags and text, with some more global attributes."""
    coordinates_of, other_coordinates = _coordinate_lists(dataset)
    image = FileImage()
    with h5py.File(image, "w", track_order=True) as file:
        contents = _Contents(file, image)
        for dim, size in _sizes(dataset).items():
            labels = dataset.variables.get(dim)
            if labels is not None and labels.dims == (dim,):
                contents.add_labels(dim, labels)
            else:
                contents.add_bare_dimension(dim, size)
        for name, variable in dataset.variables.items():
            if variable.dims != (name,):
                contents.add_variable(str(name), variable, coordinates_of[name])
        _set_attributes(file.id, {**dataset.attrs, **attributes, **other_coordinates})
        _set_attributes(file.id, {conventions.PROPERTIES: _properties()})
    image.save(path)


def _sizes(dataset: xr.Dataset) -> dict[str, int]:
    """Return the size of each dimension, in the order in which the variables first have them."""
    variables = dataset.variables.values()
    return {str(dim): size for variable in variables for dim, size in variable.sizes.items()}


def _coordinate_lists(dataset: xr.Dataset) -> tuple[dict[Any, dict[str, str]], dict[str, str]]:
    """Return the attributes that name the coordinates which are not dimensions, as CF has it.

    Each variable lists those that lie along it, and the file lists any that are left over.
    """
    dims_of = {
        str(name): set(coordinate.dims)
        for name, coordinate in dataset.coords.variables.items()
        if name not in dataset.dims
    }

    def attribute(names: set[str]) -> dict[str, str]:
        return {"coordinates": " ".join(sorted(names))} if names else {}

    by_variable, left_over = {}, set(dims_of)
    for name, variable in dataset.variables.items():
        along = set()
        if name not in dims_of and name not in variable.dims:
            along = {other for other, dims in dims_of.items() if dims <= set(variable.dims)}
        by_variable[name] = attribute(along)
        left_over -= along
    return by_variable, attribute(left_over)


def _properties() -> np.bytes_:
    """Return what netCDF records of the libraries that wrote a file."""
    return np.bytes_(f"version=2,hdf5={h5py.version.hdf5_version},h5py={h5py.__version__}")


class _Contents:
    """The dimensions and variables of an open file. The dimensions are added first."""

    def __init__(self, file: h5py.File, image: FileImage) -> None:
        self._file = file.id
        self._image = image
        self._scales: dict[Any, h5d.DatasetID] = {}
        self._numbers: dict[Any, int] = {}
        self._unicode_names = h5p.create(h5p.LINK_CREATE)
        self._unicode_names.set_char_encoding(h5t.CSET_UTF8)
        self._filled_by_hdf5 = _creation_options()
        self._left_as_a_gap = _creation_options()
        self._left_as_a_gap.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        self._left_as_a_gap.set_fill_time(h5d.FILL_TIME_NEVER)

    def add_labels(self, dim: str, labels: xr.Variable) -> None:
        """Add a dimension with its coordinate."""
        stored = self._store(dim, _values_of_labels(labels))
        self._make_scale(dim, stored, dim.encode())
        self._describe(stored, labels, {})

    def add_bare_dimension(self, dim: str, size: int) -> None:
        """Add a dimension that has no coordinate."""
        stored = self._create(dim, (size,), _NO_LABELS, self._filled_by_hdf5)
        self._make_scale(dim, stored, conventions.NOT_A_VARIABLE + b"%10d" % size)

    def add_variable(self, name: str, variable: xr.Variable, attributes: dict[str, str]) -> None:
        """Add any variable but the coordinate of a dimension, with some more attributes."""
        if name in self._scales:
            name = conventions.NOT_A_COORDINATE + name
        stored = self._store(name, variable.data)
        for axis, dim in enumerate(variable.dims):
            h5ds.attach_scale(stored, self._scales[dim], axis)
        self._describe(stored, variable, attributes)

    def _make_scale(self, dim: str, stored: h5d.DatasetID, scale_name: bytes) -> None:
        h5ds.set_scale(stored, scale_name)
        self._numbers[dim] = len(self._scales)
        self._scales[dim] = stored
        _set_attribute(stored, conventions.DIMENSION_NUMBER, np.array(self._numbers[dim], np.int32))

    def _describe(self, stored: h5d.DatasetID, variable: xr.Variable, more: dict[str, str]) -> None:
        if variable.dims:
            numbers = np.array([self._numbers[dim] for dim in variable.dims], np.int32)
            _set_attribute(stored, conventions.DIMENSION_NUMBERS, numbers)
        _set_attributes(stored, variable.attrs | more)
        if variable.dtype.kind == "b":
            _set_attributes(stored, {"dtype": "bool"})

    def _store(self, name: str, values: Array) -> h5d.DatasetID:
        """Add an array. Numbers go from where they are to the disk, and never through HDF5."""
        if is_lazy(values) and values.size and values.dtype.kind in "biuf":
            values = values.astype(np.int8) if values.dtype.kind == "b" else values
            stored = self._create(name, values.shape, values.dtype, self._left_as_a_gap)
            self._image.place_lazy(stored.get_offset(), values)
            return stored
        values = _storable(computed(values))
        if values.dtype.kind == "O" or not values.size:
            stored = self._create(name, values.shape, values.dtype, self._filled_by_hdf5)
            stored.write(h5s.ALL, h5s.ALL, values)
        else:
            stored = self._create(name, values.shape, values.dtype, self._left_as_a_gap)
            self._image.place(stored.get_offset(), values.reshape(-1).view(np.uint8).data)
        return stored

    def _create(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], options: h5p.PropDCID
    ) -> h5d.DatasetID:
        if 0 in shape:  # In netCDF, only a dimension that can grow may be empty.
            options = options.copy()
            options.set_chunk(tuple(size or 1 for size in shape))
        return h5d.create(
            self._file,
            name.encode(),
            _type_in_file(dtype),
            _space(shape),
            dcpl=options,
            lcpl=self._unicode_names,
        )


def _values_of_labels(labels: xr.Variable) -> Any:
    """Return a dimension's labels. Very many, such as a range of replicates, come in chunks."""
    (dim,) = labels.dims
    length = chunk_lengths({str(dim): labels.size}, labels.dtype.itemsize or 1)
    if length[str(dim)] >= labels.size:
        return labels.values
    return lazy_array(lambda box: labels[box].values, chunks_of(labels.sizes, length), labels.dtype)


def _creation_options() -> h5p.PropDCID:
    """Return the options of a dataset whose attributes keep their order, as netCDF requires."""
    options = h5p.create(h5p.DATASET_CREATE)
    options.set_attr_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    options.set_obj_track_times(False)
    return options


def _storable(values: Array) -> Array:
    """Return an array in C order and in a type that netCDF has, in which flags are bytes."""
    if values.dtype.kind == "O":
        values = np.array(values.tolist())
    if values.dtype.kind == "U":
        return values.astype(_TEXT, order="C")
    if values.dtype.kind == "b":
        values = values.view(np.int8)
    return np.asarray(values, order="C")


@functools.cache
def _type_in_file(dtype: np.dtype[Any]) -> h5t.TypeID:
    return h5t.py_create(dtype, logical=True)


@functools.cache
def _type_in_memory(dtype: np.dtype[Any]) -> h5t.TypeID:
    return h5t.py_create(dtype)


@functools.lru_cache
def _space(shape: tuple[int, ...]) -> h5s.SpaceID:
    """Return HDF5's form of a shape, in which a dimension can grow if it is empty."""
    return h5s.create_simple(shape, tuple(size or h5s.UNLIMITED for size in shape))


def _set_attributes(owner: Any, attributes: Mapping[Any, Any]) -> None:
    """Set attributes. netCDF has a single text as a scalar, but a single number as a list."""
    for name, value in attributes.items():
        values = np.asarray(value) if isinstance(value, str | bytes) else np.atleast_1d(value)
        _set_attribute(owner, name, _storable(values))


def _set_attribute(owner: Any, name: str, values: Array) -> None:
    stored = h5a.create(owner, name.encode(), _type_in_file(values.dtype), _space(values.shape))
    stored.write(values, _type_in_memory(values.dtype))
