"""Has Python report each file that is opened, and each environment variable that is read."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Protocol

_EVENTS = frozenset({"open", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect"})
# A file that is opened for update, as a memory map's may be, is still an input.
_WRITING_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


class Listener(Protocol):
    """Is told of each use, with the frame that made it."""

    def on_write(self, path: str) -> None: ...
    def on_read(self, path: str, frame: FrameType, *, is_folder: bool) -> None: ...
    def on_variable(self, name: str, frame: FrameType) -> None: ...


_listener: Listener | None = None


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Return a context in which every thread's uses go to a listener."""
    global _listener
    _install_audit_hook()
    outer_listener, outer_class = _listener, type(os.environ)
    _listener = listener
    os.environ.__class__ = _ReportingEnvironment
    try:
        yield
    finally:
        _listener = outer_listener
        os.environ.__class__ = outer_class


class _ReportingEnvironment(type(os.environ)):  # type: ignore[misc]
    """Python has no audit event for reading a variable, so ``os.environ`` is given this class."""

    def __getitem__(self, name: str) -> Any:
        if _listener is not None and isinstance(name, str):
            _listener.on_variable(name, sys._getframe(1))
        return super().__getitem__(name)


@functools.cache
def _install_audit_hook() -> None:
    sys.addaudithook(_on_audit_event)  # A hook cannot be removed, so one serves every listener.


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Tell the listener of each use of a file or folder that Python reports, and ignore the rest.

    The `arguments` are those of the event: (path, mode, flags) for "open", and the source and then
    the destination for "os.rename". The others begin with their path.
    """
    if event not in _EVENTS or _listener is None:
        return
    frame = sys._getframe().f_back
    target = arguments[1] if event == "os.rename" else arguments[0]
    if frame is None or not isinstance(target, str | bytes | os.PathLike):
        return  # It is a file descriptor, whose file was reported when it was opened.
    path = os.fsdecode(target)
    if event == "os.rename" or (event == "open" and arguments[2] & _WRITING_FLAGS):
        _listener.on_write(path)
    else:
        _listener.on_read(path, frame, is_folder=event in ("os.listdir", "os.scandir"))
