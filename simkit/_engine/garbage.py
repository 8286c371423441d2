"""Keeps Python's garbage collector from walking the records of a wide study again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Python 3.12 freezes a few hundred objects itself. `gc.freeze` takes in many thousands.
_MOST_FROZEN_BY_PYTHON = 1000

_sparing_records: ContextVar[bool] = ContextVar("sparing_records", default=False)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Return a context, or decorator, for code that makes many objects and no cycles.

    It must call no component, whose garbage may be large.
    """
    was_enabled = gc.isenabled()
    try:
        if was_enabled:  # Otherwise another thread may have paused it, and be about to resume it.
            if _sparing_records.get():
                gc.collect()  # Or what is garbage already would be spared too.
            gc.disable()
        yield
    finally:
        if _sparing_records.get():
            gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def records_spared() -> Iterator[None]:
    """Return a context in which the collector skips all that exists, or is made while it is paused.

    Those objects are still freed when nothing refers to them, and their cycles afterwards.
    """
    if is_frozen():  # That is the user's doing, and Python can only thaw all at once.
        yield
        return
    token = _sparing_records.set(True)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        _sparing_records.reset(token)


def is_frozen() -> bool:
    """Whether `gc.freeze` is in force."""
    return gc.get_freeze_count() > _MOST_FROZEN_BY_PYTHON
