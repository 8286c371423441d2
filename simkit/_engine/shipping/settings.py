"""The process-wide settings that a script's top level may make, and that workers are given too."""

from __future__ import annotations

import decimal
import functools
import importlib
import multiprocessing
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class Setting(NamedTuple):
    """How to read and to make a setting, given the library that has it."""

    library: str
    read: Callable[[Any], Any]
    make: Callable[[Any, Any], object]


def _start_method(_: object) -> str:
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


_SETTINGS = {
    "recursion limit": Setting(
        "sys", lambda _: sys.getrecursionlimit(), lambda _, limit: sys.setrecursionlimit(limit)
    ),
    # dask starts its workers by spawning, which they would take for the user's choice.
    "start method": Setting(
        "multiprocessing",
        _start_method,
        lambda _, method: multiprocessing.set_start_method(method, force=True),
    ),
    "decimal context": Setting(
        "decimal",
        lambda _: decimal.getcontext().copy(),
        lambda _, context: decimal.setcontext(context.copy()),
    ),
    "scikit-learn": Setting(
        "sklearn", lambda learn: learn.get_config(), lambda learn, given: learn.set_config(**given)
    ),
}


def current_settings(libraries: Collection[str]) -> dict[str, Any]:
    """Return this process's settings, for Python and for some libraries if they are loaded."""
    return {
        name: setting.read(sys.modules[setting.library])
        for name, setting in _SETTINGS.items()
        if setting.library in sys.stdlib_module_names
        or (setting.library in libraries and setting.library in sys.modules)
    }


@contextmanager
def settings_made(settings: dict[str, Any]) -> Iterator[None]:
    """Make some settings for a while."""
    with ExitStack() as stack:
        for name, value in settings.items():
            setting = _SETTINGS[name]
            library = importlib.import_module(setting.library)
            stack.callback(functools.partial(setting.make, library, setting.read(library)))
            setting.make(library, value)
        yield
