"""Copies that keep one component's changes to its arguments from reaching another.

Data are copied for every call, so the usual containers are rebuilt here by hand, which is many
times faster than `deep_copy`.
"""

import copy as standard_copy
import dataclasses
import itertools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._engine.isolation.deep_copy import (
    COPYING_ERRORS,
    NO_STAND_INS,
    StandIns,
    deep_copy,
    read_only_view,
)
from simkit._engine.isolation.sharing import (
    LONG,
    SCALARS,
    has_state,
    is_long_and_flat,
    is_never_copied,
)
from simkit._engine.isolation.tables import copy_table, is_table
from simkit._engine.isolation.watched import Watched
from simkit._engine.patches.numba_internals import as_plain_dict, is_typed_dict
from simkit._spec.errors import StudyError
from simkit._spec.reading.frames import is_old_pandas
from simkit._spec.train_test import TrainTest

_SCALAR_BYTES = 32
_TABLE_ENTRY_BYTES = 8
_UNKNOWN_OBJECT_BYTES = 2**19  # It may be a fitted model, so few should be held at once.
_DEEPEST = 20  # What is nested more deeply is likely to hold itself.


class _TooDeepError(Exception):
    """A value may hold itself, so going through it part by part might never end."""


def is_container(value: object) -> bool:
    """Whether a value is known by its contents, and not by its identity."""
    return isinstance(value, dict | list | set | np.ndarray) or is_table(value)


def is_record(value: object) -> bool:
    """Whether a value is no more than its attributes, as a dataclass is."""
    kind = type(value)
    has_fields = kind is types.SimpleNamespace or dataclasses.is_dataclass(kind)
    return has_fields and hasattr(value, "__dict__")


def copy(value: Any, depth: int = 0) -> Any:
    """Return a deep copy. `depth` is the number of containers that the value lies within."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        return value.__copy__()  # It keeps the layout in memory, on which rounding can depend.
    if kind in SCALARS:
        return value
    if depth > _DEEPEST:
        raise _TooDeepError
    inner = depth + 1
    try:
        # Outputs are mostly short dicts of scalars, for which this saves a call each.
        if kind is dict and len(value) < LONG:
            return {
                key: item if type(item) in SCALARS else copy(item, inner)
                for key, item in value.items()
            }
        # A small replicate of a learner is mostly the copying of one of these.
        if kind is tuple or kind is TrainTest:
            parts = [part if part is None else copy(part, inner) for part in value]
            return tuple.__new__(kind, parts)
        return _rebuild(value, lambda item: copy(item, inner), lending=False)
    except _TooDeepError:
        if depth:
            raise
    return _copy_object(value, lending=False, stand_ins=NO_STAND_INS)


def lend(value: Any, stand_ins: StandIns = NO_STAND_INS, depth: int = 0) -> Any:
    """Return a copy whose arrays are read-only views, and so cost nothing however large.

    It has the `stand_ins` in place of some of the value's parts.
    """
    if stand_ins and id(value) in stand_ins:
        return stand_ins[id(value)]
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        return read_only_view(value)
    if kind in SCALARS:
        return value
    if depth > _DEEPEST:
        raise _TooDeepError
    try:
        return _rebuild(
            value, lambda item: lend(item, stand_ins, depth + 1), lending=True, stand_ins=stand_ins
        )
    except _TooDeepError:
        if depth:
            raise
    return _copy_object(value, lending=True, stand_ins=stand_ins)


def lend_table(table: Any) -> Any:
    """Return a frame or Series that shares its cells with another, until it is written to.

    Before pandas 3 a write would reach both, so there the cells are copied at once.
    """
    return with_attributes_of(table, table.copy(deep=is_old_pandas()))


def _rebuild(
    value: Any,
    copy_item: Callable[[Any], Any],
    *,
    lending: bool,
    stand_ins: StandIns = NO_STAND_INS,
) -> Any:
    """Return a new container or object, with `copy_item` of whatever the old one holds."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(copy_item, value))
    if kind is dict or kind is list:
        return _rebuild_container(value, copy_item)
    if isinstance(value, tuple) and hasattr(kind, "_make"):  # It is a named tuple.
        return kind._make(map(copy_item, value))
    if isinstance(value, Watched):
        return copy_item(value.copy())
    if is_table(value):
        return with_attributes_of(value, copy_table(value, copy_item, lending=lending))
    if is_typed_dict(value):
        return _copy_typed_dict(value)
    if is_never_copied(value) or (kind is types.FunctionType and not has_state(value)):
        return value
    if is_record(value):
        copied = standard_copy.copy(value)
        vars(copied).update(copy_item(vars(value)))
        return copied
    return _copy_object(value, lending=lending, stand_ins=stand_ins)


def _copy_object(value: Any, *, lending: bool, stand_ins: StandIns) -> Any:
    """Copy a value the slow way, which suits any object, even one that holds itself."""
    try:
        copied = deep_copy(value, lending=lending, stand_ins=stand_ins)
    except RecursionError:
        raise StudyError(
            f"data, setups and outputs are copied for each function that uses them, but a "
            f"{type(value).__name__} is nested too deeply for that. Let its parts refer to each "
            "other by number or by name."
        ) from None
    except COPYING_ERRORS as error:
        raise StudyError(
            f"data, setups and outputs are copied for each function that uses them, but a "
            f"{type(value).__name__} cannot be ({error}). Return arrays, or another object that "
            "can."
        ) from None
    return with_attributes_of(value, copied) if isinstance(value, np.ndarray) else copied


def _rebuild_container(container: Any, copy_item: Callable[[Any], Any]) -> Any:
    if is_long_and_flat(container):
        return container.copy()
    if type(container) is list:
        return list(map(copy_item, container))
    return {key: copy_item(item) for key, item in container.items()}


def _copy_typed_dict(typed_dict: Any) -> Any:
    """Copy one of numba's dicts. Its type fixes that its arrays are writable, so none is lent."""
    copied = typed_dict.copy()
    for key, item in as_plain_dict(typed_dict).items():
        if type(item) not in SCALARS:
            copied[key] = copy(item)
    return copied


def with_attributes_of(original: Any, copied: Any) -> Any:
    """Carry over what a library has set on an array or frame, such as patsy's design_info."""
    if hasattr(copied, "__dict__"):
        for name, value in getattr(original, "__dict__", {}).items():
            if not name.startswith("_"):
                vars(copied)[name] = value
    return copied


def approximate_bytes(value: Any) -> int:
    """Return about how many bytes a value holds. A list is judged by its first item."""
    try:
        return _bytes_within(value, depth=0)
    except _TooDeepError:
        return _UNKNOWN_OBJECT_BYTES


def _bytes_within(value: Any, depth: int) -> int:
    if type(value) in SCALARS:
        return _SCALAR_BYTES
    if isinstance(value, np.ndarray | np.generic):
        return value.nbytes
    if depth > _DEEPEST:
        raise _TooDeepError
    if isinstance(value, dict | tuple):
        items = value.values() if isinstance(value, dict) else value
        return sum(map(_bytes_within, items, itertools.repeat(depth + 1)))
    if is_typed_dict(value):
        return _bytes_within(as_plain_dict(value), depth)
    if isinstance(value, list):
        return len(value) * _bytes_within(value[0], depth + 1) if value else 0
    if is_table(value):
        return int(_TABLE_ENTRY_BYTES * value.size)
    return _UNKNOWN_OBJECT_BYTES
