"""Replicates that are not in memory, which a large study has as dask arrays.

Small studies have numpy arrays, which pass through these functions as they are.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
import psutil
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from simkit._spec.errors import StudyError
from simkit._spec.lazy import Box, lazy_array
from simkit._spec.lazy import is_lazy as is_lazy_array

VALUES_READ_AT_ONCE = 2**21
"""Of each variable. A measure has several inputs, and about ten temporaries of that size."""
BYTES_TO_WORK_ON_A_VALUE = 80
"""Resampling or sorting a whole sample takes about ten arrays of its size."""
_FIRST_REPLICATES = 64
_ALWAYS_FITS = 2**27
_Data = TypeVar("_Data", xr.Variable, xr.DataArray, xr.Dataset)


def is_lazy(data: xr.Variable | xr.DataArray | xr.Dataset) -> bool:
    """Return whether any of some values have yet to be read."""
    if isinstance(data, xr.Dataset):
        return any(map(is_lazy, data.data_vars.variables.values()))
    return is_lazy_array(data.data)  # To ask for its chunks takes longer than a small cell's sums.


def loaded(data: _Data) -> _Data:
    """Return some data in memory. They are read in this thread, and never on a user's cluster."""
    if not is_lazy(data):
        return data
    from dask.local import get_sync

    require_memory(data.nbytes, "Reading these replicates", "Select fewer cells or outputs.")
    return data.compute(scheduler=get_sync)


def loaded_at(variable: xr.Variable, place: Mapping[Any, slice]) -> xr.Variable:
    """Return some slices of a variable, in memory. It need not have all their dimensions."""
    source = _source_of(variable)
    if source is None:
        return loaded(variable.isel(place, missing_dims="ignore"))
    values = source[tuple(place.get(dim, slice(None)) for dim in variable.dims)]
    return xr.Variable(variable.dims, values, fastpath=True)


def _source_of(variable: xr.Variable) -> Any:
    """Return the array that `dask.array.from_array` has made a variable of, or else None.

    That reads just the slice that it is asked for, where dask would read whole chunks of it.
    """
    if not is_lazy(variable):
        return None
    key = f"original-{variable.data.name}"
    return variable.data.dask.layers.get(key, {}).get(key)


def selected(data: xr.Dataset, positions: Mapping[str, list[int]]) -> xr.Dataset:
    """Return ``data.isel(positions)``, of which `loaded_at` can still read just a slice."""
    for dim, along in positions.items():
        whole, data = data, data.isel({dim: along})
        for name, variable in whole.data_vars.variables.items():
            if dim in variable.dims and is_lazy(variable):
                chosen = data.variables[name]
                read = functools.partial(_at_positions, variable, dim, along)
                data[name] = chosen.copy(data=lazy_array(read, chosen.data.chunks, chosen.dtype))
    return data


def _at_positions(variable: xr.Variable, dim: str, positions: list[int], box: Box) -> NDArray[Any]:
    place = dict(zip(variable.dims, box, strict=True))
    levels = [loaded_at(variable, place | {dim: slice(at, at + 1)}) for at in positions[place[dim]]]
    return np.concatenate([level.values for level in levels], variable.get_axis_num(dim))


def first_replicates(replicates: xr.Dataset) -> xr.Dataset:
    """Return replicates to try a function on: the first few if they are lazy, and else all."""
    if not is_lazy(replicates):
        return replicates
    return loaded(replicates.isel(replicate=slice(_FIRST_REPLICATES)))


@contextlib.contextmanager
def reading_here(data: xr.Dataset, *, refuse: bool = False) -> Iterator[None]:
    """Make a user's function that asks for lazy values read them in this thread, or be refused."""
    if not is_lazy(data):
        yield
        return
    import dask
    from dask.local import get_sync

    def refusal(*_: object, **__: object) -> NoReturn:
        raise RuntimeError("The replicates are not in memory.")

    with dask.config.set(scheduler=refusal if refuse else get_sync):
        yield


def elementwise(
    function: Callable[..., NDArray[Any]], variables: Sequence[xr.Variable], dtype: DTypeLike
) -> xr.Variable:
    """Return a function of each element of some variables, in the shape of the first.

    It is lazy if the first is. Unlike with dask's own functions, `loaded_at` can read any slice.
    """
    first = variables[0]
    if not is_lazy(first):
        data = _on_parts(function, list(map(loaded, variables)))
    else:
        data = lazy_array(functools.partial(_on_box, function, variables), first.data.chunks, dtype)
    return xr.Variable(first.dims, data, fastpath=True)


def _on_box(
    function: Callable[..., NDArray[Any]], variables: Sequence[xr.Variable], box: Box
) -> NDArray[Any]:
    place = dict(zip(variables[0].dims, box, strict=True))
    return _on_parts(function, [loaded_at(each, place) for each in variables])


def _on_parts(function: Callable[..., NDArray[Any]], parts: Sequence[xr.Variable]) -> NDArray[Any]:
    return function(*(broadcast(part, parts[0].sizes) for part in parts))


def replaced(variable: xr.Variable, where: xr.Variable, value: object) -> xr.Variable:
    """Return a copy of a variable that has one value in some places."""
    result = elementwise(functools.partial(_with_value, value), [variable, where], variable.dtype)
    result.attrs = dict(variable.attrs)
    return result


def _with_value(value: object, values: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    values = values.copy()
    values[places] = value
    return values


def broadcast(variable: xr.Variable, sizes: Mapping[Any, int]) -> NDArray[Any]:
    """Return a variable's values over the dimensions in `sizes`, in their order."""
    if variable.dims == tuple(sizes):
        return variable.values
    return np.asarray(variable.set_dims(dict(sizes)).values)  # type: ignore[no-untyped-call]


def require_memory(needed: int, what: str, advice: str) -> None:
    """Refuse something that needs more bytes than this process can still get."""
    if needed <= _ALWAYS_FITS:
        return
    from distributed.system import memory_limit

    within_limit = memory_limit() - psutil.Process().memory_info().rss
    free = max(0, min(psutil.virtual_memory().available, within_limit))
    if needed > free:
        raise StudyError(
            f"{what} needs about {needed / 1e9:.3g} GB of memory at once, but only "
            f"{free / 1e9:.3g} GB is free. {advice}"
        )
