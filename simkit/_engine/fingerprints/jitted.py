"""The user's numba functions, which freeze the values of their globals when they compile.

A compiled function is known by a key: a hash of its code, of what that reaches, and of its options.
"""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.patches import numba_renewal
from simkit._engine.patches.numba_internals import (
    ValuesOnly,
    declared_signatures,
    dispatcher_of,
    is_jitted,
    is_vectorized,
)
from simkit._engine.usercode.modules import is_user_module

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
    dispatcher = dispatcher_of(function)
    digest = Fingerprint(function, function.__name__).digest
    signatures = declared_signatures(function)
    return f"{digest} {dispatcher.targetoptions} {dispatcher.locals} {signatures}"


def recompile_edited(functions: Iterable[Any]) -> None:
    """Renew functions if what they use has changed. Helpers must come before their callers.

    The user's own are also renewed when they are first met. They may have been compiled before an
    edit, or be in numba's cache on disk, which overlooks edits of globals and of other files.
    """
    for function in functions:
        if not (is_jitted(function) or is_vectorized(function)):
            continue
        key = _key_of(function)
        is_trusted_at_first = not is_user_module(function.__module__)
        old_key = _key_when_compiled.setdefault(function, key if is_trusted_at_first else "")
        if key != old_key:
            _shared_by_key.pop(old_key, None)
            _twins.pop(function, None)
            _renew(function)
            _key_when_compiled[function] = key
        if is_jitted(function):
            _share(key, function)


def _renew(function: Any) -> None:
    for helper in Fingerprint(function, function.__name__).functions:
        numba_renewal.renew_overloads(helper)
    if is_jitted(function):
        numba_renewal.renew_jitted(function)
    else:
        numba_renewal.renew_vectorized(function)


def recipe(function: Any) -> tuple[Any, ...]:
    """Return how to pickle a jitted function."""
    signatures = declared_signatures(function) or None
    parts = function.py_func, signatures, function.locals, function.targetoptions
    return _load, (_key_of(function), *parts)


def _share(key: str, function: Any) -> None:
    _shared_by_key[key] = function
    if len(_shared_by_key) > _MOST_SHARED_FUNCTIONS:
        _shared_by_key.popitem(last=False)


def _load(
    key: str, python_function: Any, signatures: Any, local_types: Any, options: dict[str, Any]
) -> Any:
    import numba

    # If calls have changed a variable that a function has frozen, a copy has to compile it anew.
    # Otherwise it would repeat the frozen value, and the checks of a run could not see the fault.
    if key not in _shared_by_key or _key_of(_shared_by_key[key]) != key:
        _share(key, numba.jit(signatures, locals=local_types, **options)(python_function))
    return _shared_by_key[key]
