"""Finds the containers of very many plain values, and makes watched twins of them."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from simkit._engine.isolation.deep_copy import read_only_view
from simkit._engine.isolation.sharing import SCALARS, is_immutable, is_never_copied
from simkit._engine.isolation.watched import WATCHED_KINDS, watched_like

# Smaller containers are quick to rebuild for each call, and keep their exact types that way.
_FEWEST_ITEMS, _FEWEST_PARTS = 32, 2000
_PARTS_OF_AN_ARRAY = 5  # A view takes as long to make as so many numbers take to pass on.
_DEEPEST = 50  # It keeps the recursion short, and ends it in a container that holds itself.
_VALUE_TYPES = (
    *(bytes, complex, range, enum.Enum, decimal.Decimal, fractions.Fraction),
    *(datetime.date, datetime.time, datetime.timedelta),
)


def is_unchanging(value: Any) -> bool:
    """Whether nothing can alter a value, or anything within it."""
    if type(value) in SCALARS or isinstance(value, _VALUE_TYPES):
        return True
    if isinstance(value, tuple):
        return all(map(is_unchanging, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _is_frozen(type(value)) and all(map(is_unchanging, _attributes(value)))
    return is_immutable(value) or is_never_copied(value)


@functools.lru_cache(maxsize=64)
def _is_frozen(kind: Any) -> bool:
    """Whether a dataclass's instances gain no attributes, as a plain subclass's or a cache can."""
    parameters = vars(kind).get("__dataclass_params__")
    members = (member for base in kind.__mro__ for member in vars(base).values())
    has_cache = any(isinstance(member, functools.cached_property) for member in members)
    return parameters is not None and parameters.frozen and not has_cache


def _attributes(record: Any) -> list[Any]:
    """Return a dataclass's fields, and whatever else ``__post_init__`` has given it."""
    fields = {field.name: getattr(record, field.name, None) for field in dataclasses.fields(record)}
    return list((fields | getattr(record, "__dict__", {})).values())


def _is_container(value: object) -> bool:
    # A twin shares its factory with the original, so a factory that draws or counts would alter it.
    if type(value) is defaultdict:
        return is_unchanging(value.default_factory)
    return type(value) in WATCHED_KINDS or type(value) in (tuple, frozenset)


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and not value.dtype.hasobject


def _items(container: Any) -> Collection[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else container


class LargeContainers:
    """Makes the twins of one setup's large containers. Parts that they share stay shared."""

    def __init__(self) -> None:
        self.twins: dict[int, Any] = {}
        """By the id of each container, at any depth."""
        self._parts: dict[tuple[int, bool], int | None] = {}
        self._lists: list[list[Any]] = []
        self._lists_as_made: list[list[Any]] = []
        self._sets_and_values: list[Collection[Any]] = []
        """Each twin of a set, and the live view of the values of each twin of a dict."""
        self._their_items_as_made: list[Any] = []
        self._views: list[Any] = []
        self._shapes_as_made: list[tuple[int, ...]] = []

    def is_large(self, value: Any, *, with_arrays: bool) -> bool:
        """Whether a value holds very many others: containers, unchanging values or arrays."""
        if not _is_container(value) or len(value) < _FEWEST_ITEMS:
            return False
        parts = self._count_parts(value, with_arrays, depth=0)
        return parts is not None and parts >= _FEWEST_PARTS

    def twin(self, value: Any) -> Any:
        """Return an equal value, in which every container that could be altered is watched."""
        if _is_plain_array(value):
            self._views.append(view := read_only_view(value))
            self._shapes_as_made.append(value.shape)
            return view
        if not _is_container(value):
            return value
        if id(value) not in self.twins:
            self.twins[id(value)] = self._new_twin(value)
        return self.twins[id(value)]

    def differ(self) -> bool:
        """Whether a twin was altered without its methods.

        That is how `heapq` and numba work, and an object whose ``__dict__`` is a twin. A read-only
        view can still be given another shape.
        """
        items = list(itertools.chain.from_iterable(self._sets_and_values))
        try:
            return (
                self._lists != self._lists_as_made
                or items != self._their_items_as_made
                or [view.shape for view in self._views] != self._shapes_as_made
            )
        except (ValueError, TypeError):  # An item has given way to an array.
            return True

    def _count_parts(self, container: Any, with_arrays: bool, depth: int) -> int | None:
        """Return how many values lie within a container, or None if one cannot be watched."""
        items = _items(container)
        if SCALARS.issuperset(map(type, items)):
            return len(items)
        if depth == _DEEPEST:
            return None
        key = id(container), with_arrays
        if key not in self._parts:
            self._parts[key] = self._count_nested_parts(items, with_arrays, depth)
        return self._parts[key]

    def _count_nested_parts(
        self, items: Collection[Any], with_arrays: bool, depth: int
    ) -> int | None:
        total = len(items)
        for item in items:
            if _is_container(item):
                parts = self._count_parts(item, with_arrays, depth + 1)
                if parts is None:
                    return None
                total += parts
            elif with_arrays and _is_plain_array(item):
                total += _PARTS_OF_AN_ARRAY
            elif not is_unchanging(item):
                return None
        return total

    def _new_twin(self, container: Any) -> Any:
        values = container.values() if isinstance(container, dict) else container
        if isinstance(container, set | frozenset):
            contents: Any = list(container)  # A set's order depends on how it was filled.
        elif SCALARS.issuperset(map(type, values)):
            contents = container
        elif isinstance(container, dict):
            contents = {key: self.twin(item) for key, item in container.items()}
        else:
            contents = list(map(self.twin, container))
        if type(container) not in WATCHED_KINDS:
            return type(container)(contents)
        twin = watched_like(container, contents)
        if isinstance(twin, list):
            self._lists.append(twin)
            self._lists_as_made.append(contents)
        else:
            items = twin.values() if isinstance(twin, dict) else twin
            self._sets_and_values.append(items)
            self._their_items_as_made.extend(items)
        return twin
