"""The netCDF files are held to those that xarray writes through h5netcdf."""

import h5py
import numpy as np
import pytest
import xarray as xr

from simkit._analysis.io.netcdf.image import FileImage
from simkit._analysis.io.netcdf.reading import read_netcdf
from simkit._analysis.io.netcdf.writing import write_netcdf

NUMBERS = np.arange(24.0).reshape(2, 3, 4)
DATASETS = {
    "types": xr.Dataset(
        {
            "x": (("n", "by", "replicate"), np.where(NUMBERS == 5, np.nan, NUMBERS)),
            "transposed": (("replicate", "by", "n"), NUMBERS.T),
            "broadcast": (("n", "by"), np.broadcast_to(np.float32(0.5), (2, 3))),
            "flags": (("n", "by"), NUMBERS[..., 0] > 4),
            "status": ("n", np.array([-1, 2], np.int8), {"codes": [1, 2], "one": 1, "of": "é"}),
            "truth": 1.5,
            "θ": ("by", np.array([1, 2, 255], np.uint8)),
        },
        {"n": [10, 2**62], "by": ["a", "", "é\n"]},
    ),
    "design table": xr.Dataset(
        {"x": ("scenario", [1.0, 2.0]), "truth": 0},
        {
            "scenario": np.array(["one", "two"], object),
            "rho": ("scenario", [0.1, 0.2]),
            "law": ("scenario", ["t", "normal"]),
            "unused": ("other", [1, 2, 3]),
        },
    ),
    "empty": xr.Dataset(
        {"x": (("n", "term"), np.zeros((2, 0))), "flags": ("_output", np.zeros(0, bool))},
        {"term": np.array([], str)},
    ),
    "named as a dimension": xr.Dataset({"series": (("n", "series"), NUMBERS[0])}),
}


def described(path):
    """Return all that HDF5 knows of each dataset, with names in place of references."""
    with h5py.File(path) as file:
        return {
            name: {
                "layout": (stored.dtype, stored.shape, stored.maxshape),
                "scales": [[scale.name for scale in axis.values()] for axis in stored.dims],
                **{
                    key: repr(stored.attrs[key])
                    for key in stored.attrs
                    if key not in ("DIMENSION_LIST", "REFERENCE_LIST")
                    # It means something only on a dimension. h5netcdf 1.8 puts it on all.
                    and (key != "_Netcdf4Dimid" or stored.is_scale)
                },
            }
            for name, stored in file.items()
        }


@pytest.mark.parametrize("case", DATASETS)
def test_files_are_written_and_read_as_by_xarray(case, tmp_path):
    dataset, stamps = DATASETS[case], {"about": "long " * 20_000, "simkit_format": 2}
    ours, theirs = tmp_path / "ours.nc", tmp_path / "theirs.nc"
    write_netcdf(dataset, stamps, ours)
    encoding = {name: {"_FillValue": None} for name in dataset.variables}
    dataset.assign_attrs(stamps).to_netcdf(theirs, engine="h5netcdf", encoding=encoding)

    assert described(ours) == described(theirs)
    expected = xr.load_dataset(theirs, engine="h5netcdf")
    for found in (xr.load_dataset(ours, engine="h5netcdf"), read_netcdf(ours), read_netcdf(theirs)):
        xr.testing.assert_identical(found, expected)
        assert list(found.data_vars) == list(expected.data_vars)
        for name, variable in expected.variables.items():
            assert found[name].dtype == variable.dtype


def test_an_image_is_like_a_real_file(tmp_path):
    rng = np.random.default_rng(0)
    image = FileImage()
    with (tmp_path / "real").open("w+b") as real:
        for file in (image, real):
            file.truncate(1000)
        for start, length in rng.integers(1, (900, 40), size=(30, 2)).tolist():
            content = rng.bytes(length)
            for file in (image, real):
                file.seek(start)
                file.write(content)
                file.seek(max(0, start - 20))
            assert image.read(50) == real.read(50)
    image.save(tmp_path / "image")
    assert (tmp_path / "image").read_bytes() == (tmp_path / "real").read_bytes()
