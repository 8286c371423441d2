"""Keeps xarray from importing dask only to learn that an array is not one of dask's.

It does so for the first variable that it makes, which adds a sixth to a run's imports. Until dask
is imported no such array can exist, so the answers are known.
"""

import sys
from typing import Any

import xarray.core.variable
import xarray.namedarray.utils
from xarray.namedarray.pycompat import array_type
from xarray.namedarray.utils import is_dask_collection


def _array_type(library: Any) -> Any:
    if library == "dask" and "dask.array" not in sys.modules:
        return ()
    return array_type(library)


def _is_dask_collection(value: object) -> bool:
    return "dask" in sys.modules and is_dask_collection(value)


def spare_xarray_importing_dask() -> None:
    """Replace the two functions through which xarray asks."""
    vars(xarray.core.variable)["array_type"] = _array_type
    vars(xarray.namedarray.utils)["is_dask_collection"] = _is_dask_collection
