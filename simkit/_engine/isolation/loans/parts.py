"""Finds the parts of a setup that would be costly to copy for each call."""

import contextlib
import copy
import enum
import gc
import pickle
import types
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from simkit._engine.isolation.copying import is_record, with_attributes_of
from simkit._engine.isolation.deep_copy import may_hold_closures
from simkit._engine.isolation.loans.containers import LargeContainers, is_unchanging
from simkit._engine.isolation.sharing import SCALARS, held_by, is_never_copied
from simkit._engine.isolation.tables import (
    LARGE_TABLE_CELLS,
    columns_of_objects,
    is_table,
    read_only_table,
)
from simkit._spec.reading.frames import is_from, is_old_pandas

# Less than this is copied in about the time that it takes to provide a stand-in.
_LARGE_BYTES, _LARGE_TREE_NODES = 2**14, 256
_PICKLING_ERRORS = (pickle.PicklingError, TypeError, AttributeError)


class _Place(enum.Enum):
    """Where a part lies, which decides what `lend` does with it."""

    REBUILT = "within plain containers and records, where arrays and tables are lent"
    USERS_OBJECT = "where arrays are lent"
    LIBRARYS_OBJECT = "where everything is copied"


class LargeParts:
    """The costly parts of a setup, by the way in which each can be lent."""

    def __init__(self, setup: Any) -> None:
        self.arrays: list[Any] = []
        """Those within a library's objects."""
        self.tables: dict[int, Any] = {}
        """A copy of each, by the id of the original."""
        self.trees: dict[int, Any] = {}
        """Likewise, of the fitted trees and search trees, which keep their nodes to themselves."""
        self.read_only_tables: dict[int, Any] = {}
        """A view of each table that lies in no object. Unlike the others, it needs no check."""
        self.containers = LargeContainers()
        met = list(self._search(setup))
        twins = self.containers.twins
        self.twins = {id(part): twins[id(part)] for part in met if id(part) in twins}
        """Of the large containers, and of those within them that the rest of the setup holds."""

    def checksum(self) -> int | None:
        """Return a checksum of the tables and trees, or None if they cannot be pickled."""
        attributes = [getattr(tree, "__dict__", None) for tree in self.trees.values()]
        buffers: list[pickle.PickleBuffer] = []
        with contextlib.suppress(*_PICKLING_ERRORS):
            held = self.tables, self.trees, attributes
            total = zlib.crc32(pickle.dumps(held, protocol=5, buffer_callback=buffers.append))
            for buffer in buffers:
                total = zlib.crc32(buffer.raw(), total)
            return total
        return None

    def _search(self, setup: Any) -> Iterator[Any]:
        """Yield each object that is not within a large part, and note the large parts."""
        seen = set()
        waiting = [(setup, _Place.REBUILT)]
        while waiting:
            part, place = waiting.pop()
            if id(part) in seen or is_never_copied(part):
                continue
            seen.add(id(part))
            yield part
            if within := self._note(part, place):
                inner = _place_within(part, place)
                waiting += [(item, inner) for item in within if type(item) not in SCALARS]

    def _note(self, part: Any, place: _Place) -> list[Any]:
        """Note a part if it is large, or else return the objects within it."""
        is_in_library = place is _Place.LIBRARYS_OBJECT
        if isinstance(part, np.ndarray):
            if is_in_library and _is_large_array(part):
                self.arrays.append(part)
        elif is_table(part):
            self._note_table(part, place)
        elif _is_large_tree(part):
            self.trees[id(part)] = copy.deepcopy(part)
        elif self.containers.is_large(part, with_arrays=not is_in_library):
            self.containers.twin(part)
        else:
            return _within(part)
        return []

    def _note_table(self, table: Any, place: _Place) -> None:
        if table.size < LARGE_TABLE_CELLS:
            return
        of_objects = columns_of_objects(table).values()
        if not all(all(map(is_unchanging, column)) for column in of_objects):
            return
        if place is not _Place.REBUILT:
            self.tables[id(table)] = table.copy()
        elif of_objects or not is_old_pandas():
            with contextlib.suppress(*_PICKLING_ERRORS):
                self.read_only_tables[id(table)] = with_attributes_of(table, read_only_table(table))


def _place_within(holder: Any, place: _Place) -> _Place:
    is_rebuilt = type(holder) in (dict, list) or isinstance(holder, tuple) or is_record(holder)
    if place is _Place.REBUILT and is_rebuilt:
        return place
    lends_arrays = isinstance(holder, types.FunctionType) or may_hold_closures(holder)
    if place is not _Place.LIBRARYS_OBJECT and lends_arrays:
        return _Place.USERS_OBJECT
    return _Place.LIBRARYS_OBJECT


def _within(part: Any) -> list[Any]:
    if isinstance(part, types.FunctionType):
        return held_by(part)
    if is_from(part, "sklearn.neighbors", "KDTree", "BallTree"):  # They hide their arrays from gc.
        return list(part.__getstate__())
    return gc.get_referents(part)


def _is_large_array(array: Any) -> bool:
    return type(array) is np.ndarray and not array.dtype.hasobject and array.nbytes >= _LARGE_BYTES


def _is_large_tree(part: Any) -> bool:
    if is_from(part, "sklearn.tree._tree", "Tree"):
        return bool(part.node_count >= _LARGE_TREE_NODES)
    return is_from(part, "scipy.spatial", "cKDTree") and part.size >= _LARGE_TREE_NODES
