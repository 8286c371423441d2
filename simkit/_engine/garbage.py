"""Keeps Python's garbage collector from walking the records of a wide study again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Return a context, or decorator, for code that makes many objects and no cycles.

    It must call no component, whose garbage may be large.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
