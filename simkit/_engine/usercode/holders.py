"""The places where a component can keep something between calls, and what running leaves there.

Running in the user's own process can fill a cache, fit a model or set a module's variable. That is
no edit, and workers must not inherit it, so the next run looks at the program as it was before.
"""

from __future__ import annotations

import operator
import types
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

_UNSET = object()
_LARGEST_ARRAY = 2**16  # Bytes. A larger one is not copied, so a change to it counts as an edit.


class StateHolder:
    """A dict, list, set, small array, class or closure cell, or else one name of a namespace."""

    def __init__(self, holder: Any, name: str | None = None) -> None:
        self._holder, self._name = holder, name
        self.key: Hashable = id(holder), name

    @staticmethod
    def can_hold(value: object) -> bool:
        """Whether a value is a container that a store can save and restore."""
        if isinstance(value, np.ndarray):
            plain = type(value) is np.ndarray and not value.dtype.hasobject
            return plain and value.flags.writeable and value.nbytes <= _LARGEST_ARRAY
        return isinstance(value, dict | list | set)

    def read(self) -> list[Any]:
        """Return the objects that it holds now. Keys and values alternate."""
        holder = self._holder
        if self._name is not None:
            return [holder.get(self._name, _UNSET)]
        if isinstance(holder, types.CellType):
            return [holder.cell_contents]
        if isinstance(holder, np.ndarray):
            return [holder.tobytes()]
        if isinstance(holder, dict | type):
            mapping = vars(holder) if isinstance(holder, type) else holder
            return [each for item in mapping.items() for each in item]
        return list(holder)

    def by_name(self, contents: list[Any]) -> dict[Any, Any]:
        """Return what `read` returned by variable or key. A list, set or array has none."""
        if self._name is not None or isinstance(self._holder, types.CellType):
            return {self._name: contents[0]}
        if isinstance(self._holder, dict | type):
            return dict(zip(contents[::2], contents[1::2], strict=True))
        return {}

    def holds(self, contents: list[Any]) -> bool:
        """Whether it holds the very objects that `read` returned."""
        now = self.read()
        if isinstance(self._holder, np.ndarray):
            return now == contents
        return len(now) == len(contents) and all(map(operator.is_, now, contents))

    def write(self, contents: list[Any]) -> None:
        """Put back what `read` returned."""
        holder = self._holder
        if self._name is not None:
            holder[self._name] = contents[0]
            if contents[0] is _UNSET:
                del holder[self._name]
        elif isinstance(holder, types.CellType):
            holder.cell_contents = contents[0]
        elif isinstance(holder, np.ndarray):
            holder[...] = np.frombuffer(contents[0], holder.dtype).reshape(holder.shape)
        elif isinstance(holder, list):
            holder[:] = contents
        elif isinstance(holder, set):
            holder.clear()
            holder.update(contents)
        else:
            self._write_mapping(self.by_name(contents))

    def _write_mapping(self, wanted: dict[Any, Any]) -> None:
        holder = self._holder
        is_class = isinstance(holder, type)
        now = dict(vars(holder) if is_class else holder)
        remove: Any = type.__delattr__ if is_class else operator.delitem
        put: Any = type.__setattr__ if is_class else operator.setitem
        for key in now.keys() - wanted.keys():
            remove(holder, key)
        for key, value in wanted.items():
            if now.get(key, _UNSET) is not value:
                put(holder, key, value)


class SavedState(NamedTuple):
    """A store, with what it held at some moment."""

    holder: StateHolder
    contents: list[Any]

    def newly_assigned(self) -> list[Any]:
        """Return the objects that the store's variables or keys have been given since."""
        before, now = self.holder.by_name(self.contents), self.holder.by_name(self.holder.read())
        return [value for name, value in now.items() if before.get(name, _UNSET) is not value]

    def restore(self) -> None:
        if not self.holder.holds(self.contents):
            self.holder.write(self.contents)


def save(holders: Iterable[StateHolder]) -> list[SavedState]:
    """Return what some stores hold now."""
    return [SavedState(holder, holder.read()) for holder in holders]


@contextmanager
def restored(holders: Iterable[StateHolder]) -> Iterator[None]:
    """Leave some stores as they are now, whatever happens meanwhile."""
    before = save(holders)
    try:
        yield
    finally:
        for saved in before:
            saved.restore()


class Leftover(NamedTuple):
    """What a run in this process did to a store."""

    before: SavedState
    after: list[Any]
    writers: frozenset[str]
    """The digests of the components that may have done it."""


_leftovers: dict[Hashable, Leftover] = {}


def remember(leftover: Leftover) -> None:
    """Note a change that running has made."""
    _leftovers[leftover.before.holder.key] = leftover


def leftovers() -> list[Leftover]:
    """Return the changes that runs have made, and that the user has not touched since."""
    for key, leftover in list(_leftovers.items()):
        if not leftover.before.holder.holds(leftover.after):
            del _leftovers[key]
    return list(_leftovers.values())


@contextmanager
def undone(changes: list[Leftover]) -> Iterator[None]:
    """Take some changes back for a while."""
    with restored(change.before.holder for change in changes):
        for change in changes:
            change.before.restore()
        yield


def undo_running() -> None:
    """Take back every change that runs have made."""
    for leftover in leftovers():
        leftover.before.restore()
    _leftovers.clear()
