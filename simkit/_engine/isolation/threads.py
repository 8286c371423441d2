"""Holds numerical libraries to one thread, so that results do not depend on the number of cores."""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from threadpoolctl import ThreadpoolController

from simkit._spec.platforms import accelerate_on_one_thread

_MODULE_SETS_KEPT = 4  # Each copy of the program has modules of its own.
_SECONDS_WORTH_A_SEARCH = 0.1


@functools.lru_cache(maxsize=_MODULE_SETS_KEPT)
def _libraries_loaded_with(_modules: frozenset[str]) -> ThreadpoolController:
    """Search the process for libraries with threads, which takes longer than a small task."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Return a context in which each library that has been loaded uses one thread."""
    began = perf_counter()
    with _libraries_loaded_with(frozenset(sys.modules)).limit(limits=1), accelerate_on_one_thread():
        yield
    # A component may load a library without importing anything, as ctypes does.
    if perf_counter() > began + _SECONDS_WORTH_A_SEARCH:
        _libraries_loaded_with.cache_clear()
