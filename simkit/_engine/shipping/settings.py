"""The process-wide settings that a script's top level may make, and that workers are given too."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class _Setting(NamedTuple):
    """How to read and to apply a setting. Both functions are first given the library's module."""

    library: str
    read: Callable[[Any], Any]
    apply: Callable[[Any, Any], object]


def _read_start_method(multiprocessing: Any) -> Any:
    """Return the start method without fixing it, as asking for the default would."""
    default, *_ = multiprocessing.get_all_start_methods()
    return multiprocessing.get_start_method(allow_none=True) or default


_SETTINGS = {
    "recursion limit": _Setting(
        "sys",
        read=lambda sys: sys.getrecursionlimit(),
        apply=lambda sys, limit: sys.setrecursionlimit(limit),
    ),
    # dask starts its workers by spawning, which they would take for the user's choice.
    "start method": _Setting(
        "multiprocessing",
        read=_read_start_method,
        apply=lambda multiprocessing, method: multiprocessing.set_start_method(method, force=True),
    ),
    "decimal context": _Setting(
        "decimal",
        read=lambda decimal: decimal.getcontext().copy(),
        apply=lambda decimal, context: decimal.setcontext(context.copy()),
    ),
    "scikit-learn": _Setting(
        "sklearn",
        read=lambda sklearn: sklearn.get_config(),
        apply=lambda sklearn, config: sklearn.set_config(**config),
    ),
}


def current_settings(libraries: Collection[str]) -> dict[str, Any]:
    """Return this process's settings, for Python and for those of some libraries that it has."""
    settings = {}
    for name, setting in _SETTINGS.items():
        is_in_use = setting.library in libraries and setting.library in sys.modules
        if is_in_use or setting.library in sys.stdlib_module_names:
            settings[name] = setting.read(importlib.import_module(setting.library))
    return settings


@contextmanager
def settings_applied(settings: dict[str, Any]) -> Iterator[None]:
    """Return a context in which the settings from `current_settings` hold."""
    with ExitStack() as stack:
        for name, value in settings.items():
            setting = _SETTINGS[name]
            library = importlib.import_module(setting.library)
            stack.callback(setting.apply, library, setting.read(library))
            setting.apply(library, value)
        yield
