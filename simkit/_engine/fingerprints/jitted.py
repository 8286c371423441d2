"""The user's numba functions, which freeze the values of their globals when they compile.

A compiled function is known by a key: a hash of its code, of what that reaches, and of its options.
"""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.patches.numba_internals import ValuesOnly, has_fixed_signatures, is_jitted

_MOST_SHARED_FUNCTIONS = 128

_key_when_compiled: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
# Copies of a program share the functions that have the same key, since a compiled function has no
# state and takes seconds to compile.
_shared_by_key: OrderedDict[str, Any] = OrderedDict()
_twins: weakref.WeakKeyDictionary[Any, ValuesOnly | None] = weakref.WeakKeyDictionary()


def twin_without_dict(function: Any) -> ValuesOnly | None:
    """Return `values_only` of a function, which is compiled once until the function is edited."""
    from simkit._engine.patches.numba_returns import values_only  # It imports numba.

    if function not in _twins:
        _twins[function] = values_only(function)
    return _twins[function]


def _key_of(function: Any) -> str:
    return f"{Fingerprint(function, function.__name__).digest} {function.targetoptions}"


def recompile_edited(functions: Iterable[Any]) -> None:
    """Compile functions again if what they use has changed since a run last called them here."""
    for function in filter(is_jitted, functions):
        key = _key_of(function)
        old_key = _key_when_compiled.setdefault(function, key)
        if old_key != key:
            _shared_by_key.pop(old_key, None)
            _key_when_compiled[function] = key
            _twins.pop(function, None)
            function.recompile()


def recipe(function: Any) -> tuple[Any, ...]:
    """Return how to pickle a jitted function."""
    key = _key_of(function)
    is_up_to_date = _key_when_compiled.setdefault(function, key) == key
    if is_up_to_date:
        _share(key, function)
    signatures = list(function.nopython_signatures) if has_fixed_signatures(function) else None
    return _load, (key, function.py_func, signatures, function.locals, function.targetoptions)


def _share(key: str, function: Any) -> None:
    _shared_by_key[key] = function
    if len(_shared_by_key) > _MOST_SHARED_FUNCTIONS:
        _shared_by_key.popitem(last=False)


def _load(
    key: str, python_function: Any, signatures: Any, local_types: Any, options: dict[str, Any]
) -> Any:
    import numba

    if key not in _shared_by_key:
        _share(key, numba.jit(signatures, locals=local_types, **options)(python_function))
    return _shared_by_key[key]
