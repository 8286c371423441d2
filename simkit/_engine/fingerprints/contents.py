"""Takes an object apart into the values that define it, for hashing.

For most objects, those are what pickle would save. Some libraries' objects have addresses in
memory, locks or open files in that state, so a hash of it would never repeat. They have readers.
"""

import copyreg
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simkit._engine.fingerprints.newer_pythons import attributes_of, recipe_of

_PICKLE_PROTOCOL = 4
# A recipe from __reduce_ex__ has a function and its arguments. It may go on with these.
_STATE, _LIST_ITEMS, _DICT_ITEMS = 2, 3, 4
# These attributes change with the library's release, and not with the object.
_IGNORED_ATTRIBUTES = ("__doc__", "_sklearn_version")


class PickledState(NamedTuple):
    """What pickle would rebuild an object from."""

    recipe: list[Any]
    """As from ``__reduce_ex__``, with None for a state that is given as `attributes`."""
    attributes: dict[Any, Any]


def pickled_state_of(value: Any) -> PickledState | str:
    """Return what pickle would save of an object, or the name under which it would look it up."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduced: Any = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
    if isinstance(reduced, str):
        return reduced
    recipe: list[Any] = []
    attributes = {}
    for position, part in enumerate(recipe_of(value, reduced)[: _DICT_ITEMS + 1]):
        if position == _STATE and isinstance(part, dict):
            items = attributes_of(part).items()
            attributes = {key: item for key, item in items if key not in _IGNORED_ATTRIBUTES}
            recipe.append(None)
        elif position in (_LIST_ITEMS, _DICT_ITEMS) and part:
            recipe.append(list(part))  # They come as an iterator.
        else:
            recipe.append(part)
    return PickledState(recipe, attributes)


def _read_tree(tree: Any) -> list[Any]:
    return [tree.data, tree.indices, tree.leafsize, tree.boxsize]


def _read_variable(variable: Any) -> Iterator[Any]:
    yield variable.dims
    yield dict(variable.attrs)
    if variable.chunks is None:
        # A lazy variable keeps what is read through it, so the values are read through a copy.
        yield variable.copy(deep=False).values
    else:
        for part in variable.data.blocks.ravel():
            yield part.compute(scheduler="synchronous")


def _read_data_array(array: Any) -> list[Any]:
    return [array.name, array.variable, dict(array.coords.variables)]


def _read_dataset(dataset: Any) -> list[Any]:
    return [dict(dataset.attrs), list(dataset.coords), dict(dataset.variables)]


def _read_tensor(tensor: Any) -> list[Any]:
    return [str(tensor.dtype), np.asarray(tensor.detach().cpu().to_dense().tolist())]


# Classes are given by module and name, so that no library is imported only to test for them.
_READERS: dict[tuple[str, str], Callable[[Any], Iterable[Any]]] = {
    ("scipy.spatial", "cKDTree"): _read_tree,
    ("xarray", "Variable"): _read_variable,
    ("xarray", "DataArray"): _read_data_array,
    ("xarray", "Dataset"): _read_dataset,
    ("numpy.lib.npyio", "NpzFile"): lambda archive: archive.items(),
    ("torch", "Tensor"): _read_tensor,
}


def contents_of(value: object) -> Iterator[Any] | None:
    """Return the values that define an object, one at a time, or None if it has no reader."""
    for (module, name), read in _READERS.items():
        cls = getattr(sys.modules.get(module), name, None)
        if cls is not None and isinstance(value, cls):
            return iter(read(value))
    return None
