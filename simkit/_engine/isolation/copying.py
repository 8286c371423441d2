"""Copies that keep one component's changes to its arguments from reaching another.

Data are copied for every call, so the usual containers are rebuilt here by hand, which is many
times faster than `deep_copy`.
"""

import copy as standard_copy
import dataclasses
import functools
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
from simkit._engine.isolation.watched import Watched
from simkit._engine.patches.numba_internals import as_plain_dict, is_typed_dict
from simkit._spec.errors import StudyError
from simkit._spec.reading.frames import is_from, is_old_pandas, is_text_of_objects
from simkit._spec.train_test import TrainTest

_SCALAR_BYTES = 32
_TABLE_ENTRY_BYTES = 8
_UNKNOWN_OBJECT_BYTES = 2**19  # It may be a fitted model, so few should be held at once.


def is_container(value: object) -> bool:
    """Whether a value is known by its contents, and not by its identity."""
    if isinstance(value, dict | list | set | np.ndarray):
        return True
    return is_from(value, "pandas", "DataFrame", "Series")


def is_record(value: object) -> bool:
    """Whether a value is no more than its attributes, as a dataclass is."""
    kind = type(value)
    has_fields = kind is types.SimpleNamespace or dataclasses.is_dataclass(kind)
    return has_fields and hasattr(value, "__dict__")


def copy(value: Any) -> Any:
    """Return a deep copy."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        return value.__copy__()  # It keeps the layout in memory, on which rounding can depend.
    # Outputs are mostly short dicts of scalars, for which this saves a call each.
    if kind is dict and len(value) < LONG:
        return {key: item if type(item) in SCALARS else copy(item) for key, item in value.items()}
    if kind in SCALARS:
        return value
    if kind is TrainTest:  # A small replicate of a learner is mostly the copying of one of these.
        return tuple.__new__(kind, [part if part is None else copy(part) for part in value])
    return _rebuild(value, copy, lending=False)


def lend(value: Any) -> Any:
    """Return a copy whose arrays are read-only views, and so cost nothing however large."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        return read_only_view(value)
    if kind in SCALARS:
        return value
    return _rebuild(value, lend, lending=True)


def lend_with(value: Any, stand_ins: StandIns) -> Any:
    """Return what `lend` does, but with stand-ins for some of the value's parts."""
    if id(value) in stand_ins:
        return stand_ins[id(value)]
    if type(value) is np.ndarray or type(value) in SCALARS:
        return lend(value)
    lend_item = functools.partial(lend_with, stand_ins=stand_ins)
    return _rebuild(value, lend_item, lending=True, stand_ins=stand_ins)


def lend_table(table: Any) -> Any:
    """Return a frame or Series that shares its cells with another, until it is written to.

    Before pandas 3 a write would reach both, so there the cells are copied at once.
    """
    return _with_attributes_of(table, table.copy(deep=is_old_pandas()))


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
    if is_from(value, "pandas", "DataFrame", "Series"):
        return _with_attributes_of(value, _copy_table(value, deep=not lending or is_old_pandas()))
    if is_typed_dict(value):
        return _copy_typed_dict(value)
    if is_never_copied(value) or (kind is types.FunctionType and not has_state(value)):
        return value
    if is_record(value):
        copied = standard_copy.copy(value)
        vars(copied).update(copy_item(vars(value)))
        return copied
    try:
        copied = deep_copy(value, lending=lending, stand_ins=stand_ins)
    except COPYING_ERRORS as error:
        raise StudyError(
            f"data, setups and outputs are copied for each function that uses them, but a "
            f"{kind.__name__} cannot be ({error}). Return arrays, or another object that can."
        ) from None
    return _with_attributes_of(value, copied) if isinstance(value, np.ndarray) else copied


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


def _copy_table(table: Any, *, deep: bool) -> Any:
    """Copy a frame or Series, and the lists or arrays in its cells, which pandas would share."""
    copied = table.copy(deep=deep)
    if table.ndim == 1:
        may_hold_containers = table.dtype == object and not is_text_of_objects(table)
        return copied.map(copy).astype(object) if may_hold_containers else copied
    for position in np.flatnonzero(table.dtypes.to_numpy() == np.dtype(object)):
        copied.isetitem(position, _copy_table(table.iloc[:, position], deep=deep))
    return copied


def _with_attributes_of(original: Any, copied: Any) -> Any:
    """Carry over what a library has set on an array or frame, such as patsy's design_info."""
    if hasattr(copied, "__dict__"):
        for name, value in getattr(original, "__dict__", {}).items():
            if not name.startswith("_"):
                vars(copied)[name] = value
    return copied


def approximate_bytes(value: Any) -> int:
    """Return about how many bytes a value holds. A list is judged by its first item."""
    if type(value) in SCALARS:
        return _SCALAR_BYTES
    if isinstance(value, np.ndarray | np.generic):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(approximate_bytes, value.values()))
    if is_typed_dict(value):
        return approximate_bytes(as_plain_dict(value))
    if isinstance(value, list):
        return len(value) * approximate_bytes(value[0]) if value else 0
    if isinstance(value, tuple):
        return sum(map(approximate_bytes, value))
    if is_from(value, "pandas", "DataFrame", "Series"):
        return int(_TABLE_ENTRY_BYTES * value.size)
    return _UNKNOWN_OBJECT_BYTES
