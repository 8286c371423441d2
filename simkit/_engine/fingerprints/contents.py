"""What some libraries' objects hold, where their pickled state differs in every process.

That state has addresses in memory, locks or open files in it, so a hash of it would never repeat.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np


def _tree(tree: Any) -> list[Any]:
    return [tree.data, tree.indices, tree.leafsize, tree.boxsize]


def _blocks(variable: Any) -> Iterator[Any]:
    if variable.chunks is None:
        # A copy, since a lazy variable keeps what is read through it.
        yield variable.copy(deep=False).values
    else:
        for block in variable.data.blocks.ravel():
            yield block.compute(scheduler="synchronous")


def _variable(variable: Any) -> Iterator[Any]:
    yield from (variable.dims, dict(variable.attrs))
    yield from _blocks(variable)


def _data_array(array: Any) -> list[Any]:
    return [array.name, array.variable, dict(array.coords.variables)]


def _dataset(dataset: Any) -> list[Any]:
    return [dict(dataset.attrs), list(dataset.coords), dict(dataset.variables)]


def _tensor(tensor: Any) -> list[Any]:
    return [str(tensor.dtype), np.asarray(tensor.detach().cpu().to_dense().tolist())]


_READERS: dict[tuple[str, str], Callable[[Any], Iterable[Any]]] = {
    ("scipy.spatial", "cKDTree"): _tree,
    ("xarray", "Variable"): _variable,
    ("xarray", "DataArray"): _data_array,
    ("xarray", "Dataset"): _dataset,
    ("numpy.lib.npyio", "NpzFile"): lambda archive: archive.items(),
    ("torch", "Tensor"): _tensor,
}


def contents_of(value: object) -> Iterator[Any] | None:
    """Return the parts that define such an object, one at a time, or None for any other."""
    for (module, name), read in _READERS.items():
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return iter(read(value))
    return None
