"""Teaches pickle the objects that studies hold, and that it would refuse or get wrong.

A recipe is what ``__reduce__`` returns: a function that makes the object, and its arguments.
"""

from __future__ import annotations

import functools
import importlib
import io
import marshal
import sys
import threading
import types
import typing
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from simkit._engine.fingerprints import jitted
from simkit._engine.isolation.streams import global_generators
from simkit._engine.patches import numba_internals
from simkit._engine.usercode.functions import is_cache, is_users_cache
from simkit._engine.usercode.modules import is_user_module

_LOCK_NAMES = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


def in_two_steps(
    make: Callable[..., Any], arguments: tuple[Any, ...], fill: Callable[..., None], state: object
) -> tuple[Any, ...]:
    """Return a recipe that makes an object and then fills it, so its state may refer to it."""
    list_items = dict_items = None
    return make, arguments, state, list_items, dict_items, fill


def recipe(value: Any) -> Any:
    """Return how to make an object again, or NotImplemented if pickle knows."""
    kind = type(value)
    # A frozen scipy distribution holds numpy's global generator. A copy would not be reseeded.
    for index, generator in enumerate(global_generators()):
        if value is generator:
            return _global_generator, (index,)
    if (
        kind.__module__ == "simkit._spec.declaring.study"
    ):  # It would bring along its claims and figures.
        return type(None), ()
    if kind is types.CodeType:  # cloudpickle drops the file name, which tracebacks need.
        return marshal.loads, (marshal.dumps(value),)
    if module_and_name := _find_sentinel(value):
        return _library_member, module_and_name
    # These would be looked up by name, in a module that has only what the program uses.
    if kind in (typing.TypeVar, typing.ParamSpec) and is_user_module(value.__module__):
        return kind, (value.__name__,)
    if kind is typing.NewType and is_user_module(value.__module__):
        return kind, (value.__name__, value.__supertype__)
    if kind is typing.ForwardRef:  # From Python 3.14 on, it holds all the globals of its module.
        make = functools.partial(typing.ForwardRef, module=value.__forward_module__)
        return make, (value.__forward_arg__,)
    if numba_internals.is_jitted(value) and is_user_module(value.__module__):
        return jitted.recipe(value)
    if numba_internals.is_pickling_wrapper(value):
        return numba_internals.plain_recipe(value)
    if kind in _LOCK_NAMES:
        return _new_lock, (_LOCK_NAMES[kind],)
    if kind is weakref.WeakKeyDictionary:
        return kind, (dict(value),)
    if is_cache(value) and is_users_cache(value):
        return _new_cache, (value.__wrapped__, value.cache_parameters())
    if kind is np.lib.npyio.NpzFile:
        return _archive_in_memory, (dict(value),)
    return NotImplemented


def _find_sentinel(value: object) -> tuple[str, str] | None:
    """Return the module and name of a library's marker object, such as its "no default".

    The library tests for it with ``is``, which a copy would fail.
    """
    kind = type(value)
    if kind is object:
        modules = list(sys.modules)
    elif kind.__bases__ == (object,) and getattr(value, "__dict__", None) == {}:
        modules = [kind.__module__]
    else:
        return None
    for module in modules:
        for name, member in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if member is value and not is_user_module(module):
                return module, name
    return None


def _global_generator(index: int) -> object:
    return global_generators()[index]


def _library_member(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)


def _new_lock(name: str) -> object:
    return getattr(threading, name)()


def _new_cache(function: Any, options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _archive_in_memory(arrays: dict[str, Any]) -> object:
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return np.load(file, allow_pickle=True)


def _memory_owner(array: Any) -> Any:
    return array.base if type(array.base) is np.ndarray else array


def views_among(arrays: Iterable[Any]) -> set[int]:
    """Return the ids of the arrays that are writable views of memory which another of them uses."""
    writable = {id(array): array for array in arrays if array.flags.writeable}.values()
    arrays_per_owner = Counter(id(_memory_owner(array)) for array in writable)
    view_ids = set()
    for array in writable:
        owner = _memory_owner(array)
        can_be_a_buffer = owner.flags.forc and not owner.dtype.hasobject
        if owner is not array and arrays_per_owner[id(owner)] > 1 and can_be_a_buffer:
            view_ids.add(id(array))
    return view_ids


def view_recipe(view: Any) -> Any:
    """Return how to make an array again as a view of its base. Pickle would make it a copy."""
    offset = view.ctypes.data - view.base.ctypes.data
    return np.ndarray, (view.shape, view.dtype, view.base, offset, view.strides)
