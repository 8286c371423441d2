import subprocess
import sys

import pytest

PROGRAM = """
import sys
import numpy as np, xarray as xr
from simkit._engine.patches.xarray_imports import spare_xarray_importing_dask

fills_masks = hasattr(xr.core.variable, "array_type")  # xarray 2025.10 leaves a lazy mask alone.
spare_xarray_importing_dask()
xr.Dataset({"x": ("n", np.ones(2))}, {"n": [1, 2]})
assert "dask" not in sys.modules

import dask.array
masked = dask.array.from_array(np.ma.masked_array([1.0, 2.0], [False, True]))
lazy = xr.DataArray(masked)
assert lazy.chunks == ((2,),) and lazy.isnull().values.tolist() == [False, fills_masks]
"""


@pytest.mark.processes
def test_xarray_imports_no_dask_and_still_knows_its_arrays():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
