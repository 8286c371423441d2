"""The user's numba functions, which freeze the values of their globals when they compile."""

from __future__ import annotations

import sys
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint

_FUNCTIONS_KEPT = 128
_digests: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
# Copies of a program share a function whose code and constants are the same, since it has no
# state and takes seconds to compile.
_shared: OrderedDict[str, Any] = OrderedDict()


def is_jitted(value: object) -> bool:
    """Whether a value comes from ``numba.jit``."""
    return type(value).__name__ == "CPUDispatcher" and type(value).__module__.startswith("numba.")


def _key_of(function: Any) -> str:
    return f"{Fingerprint(function, function.__name__).digest} {function.targetoptions}"


def recompile_edited(functions: Iterable[Any]) -> None:
    """Compile functions again if what they use has changed since a run last called them here."""
    for function in filter(is_jitted, functions):
        key = _key_of(function)
        if _digests.setdefault(function, key) != key:
            _shared.pop(_digests[function], None)
            _digests[function] = key
            function.recompile()


def recipe(function: Any) -> tuple[Any, ...]:
    """Return how to pickle a jitted function."""
    key = _key_of(function)
    if _digests.setdefault(function, key) == key:
        _share(key, function)
    signatures = None if function._can_compile else list(function.nopython_signatures)
    return _jitted, (key, function.py_func, signatures, function.locals, function.targetoptions)


def _share(key: str, function: Any) -> None:
    _shared[key] = function
    if len(_shared) > _FUNCTIONS_KEPT:
        _shared.popitem(last=False)


def _jitted(key: str, plain: Any, signatures: Any, types_: Any, options: dict[str, Any]) -> Any:
    import numba

    if key not in _shared:
        _share(key, numba.jit(signatures, locals=types_, **options)(plain))
    return _shared[key]


def overloads_of(function: types.FunctionType) -> list[tuple[Callable[..., Any], dict[str, Any]]]:
    """Return what ``overload`` or ``register_jitable`` has registered for a plain function.

    numba has no public way to ask. A test fails if this one stops working.
    """
    templates = sys.modules.get("numba.core.typing.templates")
    registered = templates.builtin_registry.globals if templates else ()
    return [
        (each._overload_func, {"jit_options": each._jit_options, "strict": each._strict})
        for target, kind in registered
        if target is function
        for each in kind.templates
    ]


def register(function: types.FunctionType, overloads: list[tuple[Any, dict[str, Any]]]) -> None:
    """Register for a copy of a function what `overloads_of` returned."""
    for implementation, options in overloads:
        from numba.extending import overload

        overload(function, **options)(implementation)
