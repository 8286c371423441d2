"""What a function object holds beside its code: captured variables, defaults and a cache."""

import functools
import sys
from types import CellType, FunctionType
from typing import Any

from simkit._engine.usercode.modules import is_user_module

_CACHE_TYPE = type(functools.cache(abs))


def cells_of(function: FunctionType) -> dict[str, CellType]:
    """Return the cells of a function's closure, in order, by the name of their variable."""
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def captured_by(function: FunctionType) -> dict[str, Any]:
    """Return the values in a function's closure, without the variables that are not yet set."""
    captured = {}
    # Data that hold a closure come here on every replicate, so this avoids further calls.
    names = function.__code__.co_freevars
    for position, cell in enumerate(function.__closure__ or ()):
        try:
            captured[names[position]] = cell.cell_contents
        except ValueError:  # The cell is empty.
            continue
    return captured


def defaults_of(function: FunctionType) -> dict[str, Any]:
    """Return a function's default arguments by name.

    Positional ones come last to first. That order is part of some stored fingerprints.
    """
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    return defaults | (function.__kwdefaults__ or {})


def is_cache(value: object) -> bool:
    """Whether a value comes from ``functools.cache`` or ``functools.lru_cache``."""
    return isinstance(value, _CACHE_TYPE)


def is_users_cache(cache: Any) -> bool:
    """Whether the user has made a cache, even if the function within it is a library's."""
    module = sys.modules.get(cache.__module__)
    is_in_its_module = getattr(module, getattr(cache, "__name__", ""), None) is cache
    return is_user_module(cache.__module__) or not is_in_its_module
