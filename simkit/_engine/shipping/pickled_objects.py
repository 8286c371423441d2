"""Teaches pickle the objects that studies hold, and that it would refuse or get wrong."""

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
from collections.abc import Iterable
from typing import Any

import numpy as np

from simkit._engine.fingerprints import jitted
from simkit._engine.isolation.streams import global_generators
from simkit._engine.usercode.modules import is_user_module, is_users_cache

_LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


def _global_generator(index: int) -> object:
    return global_generators()[index]


def _home_of(sentinel: object) -> tuple[str, str] | None:
    """Find a library's marker object, such as its "no default", which a copy would not equal."""
    kind = type(sentinel)
    if kind is not object and (kind.__bases__ != (object,) or getattr(sentinel, "__dict__", True)):
        return None
    for module_name in list(sys.modules) if kind is object else [kind.__module__]:
        for name, member in list(getattr(sys.modules.get(module_name), "__dict__", {}).items()):
            if member is sentinel and not is_user_module(module_name):
                return module_name, name
    return None


def _member(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)


def _lock(kind: str) -> object:
    return getattr(threading, kind)()


def _cached(function: Any, options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _archive(arrays: dict[str, Any]) -> object:
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    return np.load(file, allow_pickle=True)


def _owner(array: Any) -> Any:
    return array.base if type(array.base) is np.ndarray else array


def views_among(arrays: Iterable[Any]) -> set[int]:
    """Return the ids of the arrays that are writable views of memory which another of them uses."""
    distinct = {id(array): array for array in arrays if array.flags.writeable}.values()
    users = Counter(id(_owner(array)) for array in distinct)
    return {
        id(array)
        for array in distinct
        if (owner := _owner(array)) is not array
        and users[id(owner)] > 1
        and owner.flags.forc
        and not owner.dtype.hasobject
    }


def view_recipe(view: Any) -> Any:
    """Return how to make an array again as a view of its base, which pickle would part it from."""
    offset = view.ctypes.data - view.base.ctypes.data
    return np.ndarray, (view.shape, view.dtype, view.base, offset, view.strides)


def recipe(value: Any) -> Any:
    """Return how to make an object again, or NotImplemented if pickle knows."""
    kind = type(value)
    # A frozen scipy distribution holds numpy's global generator. A copy would not be reseeded.
    for index, generator in enumerate(global_generators()):
        if value is generator:
            return _global_generator, (index,)
    if kind.__module__ == "simkit._spec.study":
        return type(None), ()
    if kind is types.CodeType:  # cloudpickle drops the file name, which tracebacks need.
        return marshal.loads, (marshal.dumps(value),)
    if home := _home_of(value):
        return _member, home
    # These would be looked up by name, in a module that has only what the program uses.
    if kind in (typing.TypeVar, typing.ParamSpec) and is_user_module(value.__module__):
        return kind, (value.__name__,)
    if kind is typing.NewType and is_user_module(value.__module__):
        return kind, (value.__name__, value.__supertype__)
    if jitted.is_jitted(value) and is_user_module(value.__module__):
        return jitted.recipe(value)
    if kind.__module__ == "numba.core.serialize":  # It would use a pickler of numba's own.
        return value._reduce()
    if kind in _LOCKS:
        return _lock, (_LOCKS[kind],)
    if kind is weakref.WeakKeyDictionary:
        return kind, (dict(value),)
    if kind is functools._lru_cache_wrapper and is_users_cache(value):
        return _cached, (value.__wrapped__, value.cache_parameters())
    if kind is np.lib.npyio.NpzFile:
        return _archive, (dict(value),)
    return NotImplemented
