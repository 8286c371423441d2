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
_LARGEST_ARRAY_BYTES = 2**16  # A larger array is not saved, so a change to it counts as an edit.

Contents = list[Any]
"""What a holder refers to directly. A container within it is a holder of its own.

That is the value of a variable, the items of a list or set, the bytes of an array, or the keys and
values of a dict or class in turn. One flat list lets all of them be compared in the same way.
"""


class StateHolder:
    """A dict, list, set, small array, class or closure cell, or else one name of a namespace."""

    def __init__(self, container: Any, name: str | None = None) -> None:
        self._container = container
        self._name = name
        self.key: Hashable = id(container), name

    @staticmethod
    def can_hold(value: object) -> bool:
        """Whether a value is a container whose contents can be saved and put back."""
        if isinstance(value, np.ndarray):
            is_plain = type(value) is np.ndarray and not value.dtype.hasobject
            return is_plain and value.flags.writeable and value.nbytes <= _LARGEST_ARRAY_BYTES
        return isinstance(value, dict | list | set)

    def read(self) -> Contents:
        """Return what it holds."""
        container = self._container
        if self._name is not None:
            return [container.get(self._name, _UNSET)]
        if isinstance(container, types.CellType):
            return [container.cell_contents]
        if isinstance(container, np.ndarray):
            return [container.tobytes()]
        if isinstance(container, dict | type):
            mapping = vars(container) if isinstance(container, type) else container
            return [key_or_value for item in mapping.items() for key_or_value in item]
        return list(container)

    def by_name(self, contents: Contents) -> dict[Any, Any]:
        """Return what `read` returned by variable or key. A list, set or array has neither."""
        if self._name is not None or isinstance(self._container, types.CellType):
            (value,) = contents
            return {self._name: value}
        if isinstance(self._container, dict | type):
            return dict(zip(contents[::2], contents[1::2], strict=True))
        return {}

    def holds(self, contents: Contents) -> bool:
        """Whether it still holds the very objects that `read` returned."""
        current = self.read()
        if isinstance(self._container, np.ndarray):
            return current == contents
        return len(current) == len(contents) and all(map(operator.is_, current, contents))

    def write(self, contents: Contents) -> None:
        """Put back what `read` returned."""
        container = self._container
        if self._name is not None:
            (value,) = contents
            if value is _UNSET:
                container.pop(self._name, None)
            else:
                container[self._name] = value
        elif isinstance(container, types.CellType):
            (container.cell_contents,) = contents
        elif isinstance(container, np.ndarray):
            (data,) = contents
            container[...] = np.frombuffer(data, container.dtype).reshape(container.shape)
        elif isinstance(container, list):
            container[:] = contents
        elif isinstance(container, set):
            container.clear()
            container.update(contents)
        else:
            self._write_mapping(self.by_name(contents))

    def _write_mapping(self, wanted: dict[Any, Any]) -> None:
        """Change only the entries that differ, since a class refuses to have some of them set."""
        container = self._container
        remove: Any
        put: Any
        if isinstance(container, type):
            current = dict(vars(container))
            remove, put = type.__delattr__, type.__setattr__  # These pass by a metaclass's hooks.
        else:
            current = dict(container)
            remove, put = operator.delitem, operator.setitem
        for key in current.keys() - wanted.keys():
            remove(container, key)
        for key, value in wanted.items():
            if current.get(key, _UNSET) is not value:
                put(container, key, value)


class SavedState(NamedTuple):
    """A holder, with what it held at some moment."""

    holder: StateHolder
    contents: Contents

    def newly_assigned(self) -> list[Any]:
        """Return the objects that the holder's variables or keys have been given since."""
        before = self.holder.by_name(self.contents)
        current = self.holder.by_name(self.holder.read())
        return [value for name, value in current.items() if before.get(name, _UNSET) is not value]

    def restore(self) -> None:
        if not self.holder.holds(self.contents):
            self.holder.write(self.contents)


def save(holders: Iterable[StateHolder]) -> list[SavedState]:
    """Return some holders with what they hold."""
    return [SavedState(holder, holder.read()) for holder in holders]


@contextmanager
def restored(holders: Iterable[StateHolder]) -> Iterator[None]:
    """Return a context that puts back, at its end, what some holders held at its start."""
    before = save(holders)
    try:
        yield
    finally:
        for saved in before:
            saved.restore()


class Leftover(NamedTuple):
    """A change that a run in this process has made to a holder."""

    before: SavedState
    after: Contents
    writers: frozenset[str]
    """The digests of the components that may have made it."""


_leftovers: dict[Hashable, Leftover] = {}


def remember(leftover: Leftover) -> None:
    """Keep a leftover for later runs in this process."""
    _leftovers[leftover.before.holder.key] = leftover


def leftovers() -> list[Leftover]:
    """Return the leftovers. One whose holder the user has changed since is an edit, and goes."""
    for key, leftover in list(_leftovers.items()):
        if not leftover.before.holder.holds(leftover.after):
            del _leftovers[key]
    return list(_leftovers.values())


@contextmanager
def undone(changes: list[Leftover]) -> Iterator[None]:
    """Return a context in which some leftovers are taken back."""
    with restored(change.before.holder for change in changes):
        for change in changes:
            change.before.restore()
        yield


def undo_running() -> None:
    """Take back every leftover for good."""
    for leftover in leftovers():
        leftover.before.restore()
    _leftovers.clear()
