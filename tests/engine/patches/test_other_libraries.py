import abc
import copy
import ctypes
import enum
import importlib
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from simkit._engine.patches import python_internals
from simkit._engine.patches.imports import reporting_imports
from simkit._engine.patches.numpy_internals import state_memory
from simkit._engine.patches.scipy_internals import is_distribution
from simkit._engine.patches.xarray_internals import is_unread_variable


def test_writing_a_generators_memory_sets_all_of_its_state():
    written, assigned = np.random.SFC64(0), np.random.SFC64(1)
    memory = state_memory(written)
    np.random.Generator(written).integers(9, dtype=np.uint32)  # This buffers half a word.
    memory[:] = np.array([5, 6, 7, 8, 0], np.uint64).tobytes()
    assigned.state = assigned.state | {"state": {"state": np.array([5, 6, 7, 8], np.uint64)}}
    one, other = (np.random.Generator(bits) for bits in (written, assigned))
    assert np.array_equal(one.random(5, np.float32), other.random(5, np.float32))


def test_every_kind_of_scipy_distribution_is_recognised():
    kinds = [stats.norm, stats.norm(), stats.binom, stats.binom(3, 0.5), stats.Normal()]
    kinds += [stats.multivariate_normal([0, 0]), stats.Normal() + 1]
    assert all(map(is_distribution, kinds))
    assert not is_distribution(stats.qmc.Sobol(1))


def test_an_abstract_class_gives_up_its_registry():
    abstract = abc.ABCMeta("Abstract", (), {"__slots__": ()})
    abstract.register(tuple)
    assert python_internals.virtual_subclasses(abstract) == [tuple]
    attributes = dict(vars(abstract))
    del attributes[python_internals.ABC_BOOKKEEPING]
    assert pickle.loads(pickle.dumps(attributes)) == attributes


def test_an_enumeration_gives_up_its_data_type():
    assert python_internals.data_type_of(enum.IntEnum("Size", "SMALL")) is int
    assert python_internals.data_type_of(enum.Enum("Side", "UP")) is object


@pytest.mark.parametrize("load", [__import__, importlib.import_module])
def test_an_import_is_reported_even_if_it_fails(load):
    events = []
    with reporting_imports(lambda: events.append("start"), lambda: events.append("end")):
        try:
            load("no_such_module")
        except ImportError:
            events.append("failed")
    assert events == ["start", "end", "failed"]


@pytest.mark.processes
@pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc"
)
@pytest.mark.parametrize(
    "use",
    ["sk.estimators.least_squares", "sk.run(sk.Study('a', grid={}, dgp=lambda: 1), **here)"],
    ids=["a built-in", "a run"],
)
def test_simkit_makes_glibc_keep_large_arrays_on_its_heap(use):
    script = f"""
        import ctypes, numpy, simkit as sk
        class Info(ctypes.Structure):
            _fields_ = [(name, ctypes.c_size_t) for name in
                        "arena ordblks smblks hblks hblkhd a b c d e".split()]
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Info
        def is_mapped_alone():
            before = mallinfo().hblks
            arrays.append(numpy.empty(20 * 2**20, numpy.uint8))
            return mallinfo().hblks > before
        arrays = []
        print(is_mapped_alone())
        here = dict(root=None, workers=0, replicates=1, progress=False)
        {use}
        print(is_mapped_alone())
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.check_output(command, text=True).split() == ["True", "False"]


@pytest.mark.parametrize("function", [lambda: 0, [].pop], ids=["Python's", "compiled"])
def test_a_deep_copy_takes_a_function_from_the_memo_and_otherwise_shares_it(function):
    python_internals.let_memo_replace_functions()
    assert copy.deepcopy([function], {id(function): "stand-in"}) == ["stand-in"]
    assert copy.deepcopy([function])[0] is function


def test_a_variable_is_unread_until_it_is_loaded(tmp_path):
    xr.Dataset({"a": ("i", [1.0])}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with xr.open_dataset(tmp_path / "a.nc", engine="h5netcdf") as opened:
        assert is_unread_variable(opened.variables["a"])
        assert not is_unread_variable(opened.load().variables["a"])
