"""Notes the files, folders, environment variables and libraries that calls use as they run."""

from __future__ import annotations

import functools
import importlib.util
import os
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from simkit._engine.inputs import MISSING, Input, Kind, States, state_of
from simkit._engine.usercode import SOURCES_PREFIX, is_installed

CHANGED_WHILE_READ = "changed while it was read"
_PROCESS_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_EVENTS = frozenset({"open", "os.rename", "os.listdir", "os.scandir", *_PROCESS_STARTS})
_SIMKIT = str(Path(__file__).parents[1]) + os.sep
_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", "/lib/", "/usr/lib/", "/usr/share/", _SIMKIT)
_COMPILER_CACHES = (".nbi", ".nbc")
_CLOCK_TICK = 0.02  # Seconds by which a file's time can lag behind the clock.


class Habits(NamedTuple):
    """What a program's code shows about its components, by their titles."""

    keepers: Mapping[str, frozenset[str]]
    """The components that can keep something where this one will find it."""
    named_files: Mapping[str, list[str]]
    """Files that it names, and that a compiled library would open unseen by Python."""


class Read(NamedTuple):
    """An input, with the size and time that it had when it was read if it is a file."""

    input: Input
    stamp: tuple[int, int] | None = None


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    # Hashing a pipe would take its contents away from the component.
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else (-1, -1)


@functools.cache
def _is_users(file: str) -> bool:
    return not file.startswith(("<frozen", _SIMKIT)) and not is_installed(file)


def _library_of(path: str) -> str | None:
    """Return the top-level name of the installed library that a file belongs to."""
    parts = Path(path).parts
    for folder in ("site-packages", "dist-packages"):
        if folder in parts[:-1]:
            below = [part for part in parts[parts.index(folder) + 1 :] if part != "__pycache__"]
            return below[0].partition(".")[0] if below else None
    return None


def _callers(frame: FrameType | None) -> Iterator[str]:
    """Yield the files of the frames from a frame outward, up to the first that is the user's."""
    while frame is not None:
        yield frame.f_code.co_filename
        if _is_users(frame.f_code.co_filename):
            return
        frame = frame.f_back


class Tracker:
    """Collects what calls read.

    What a component has read once it may keep, and use in other cells without reading it again.
    """

    def __init__(self, habits: Habits) -> None:
        self._keepers, self._named_files = habits
        self._started, self._folder = time.time(), str(Path.cwd())
        self._title: str | None = None
        self._call: object = None
        self._round, self._thread = 0, 0
        self._recent: set[Read] = set()
        self._kept: dict[str, set[Read]] = {}
        self._last_read: dict[Read, tuple[object, int]] = {}
        self._read_every_time: set[Read] = set()
        self._stamps: Counter[Input] = Counter()
        self._states: dict[Read, str] = {}
        self._libraries: set[str] = set()
        self._starts_processes = False
        self.written: set[str] = set()
        """The files that the components make themselves, which are no inputs."""

    @contextmanager
    def active(self) -> Iterator[None]:
        """Return the context in which calls are tracked."""
        global _active
        _install_hook()
        outer, kind = _active, type(os.environ)
        # Python has no audit event for reading an environment variable.
        _active, os.environ.__class__ = self, _TrackedEnvironment
        self._thread = threading.get_ident()
        try:
            yield
        finally:
            _active, os.environ.__class__, self._title = outer, kind, None

    def begin(self, title: str, call: object = None) -> None:
        """Count what is read from now on toward a component."""
        self._title, self._call = title, call
        self._round += 1
        for name in self._named_files.get(title, ()):
            self._note_file(name)

    def end(self) -> None:
        self._title = None

    @property
    def has_seen_any(self) -> bool:
        """Whether any call has read anything."""
        return bool(self._last_read or self._libraries)

    def take(self) -> set[Read]:
        """Return what has been read since this was last called."""
        taken, self._recent = self._recent, set()
        return taken

    def read_again(self, reads: set[Read]) -> None:
        """Count some earlier reads as recent, because what was made from them is used again."""
        self._recent |= reads

    def mistaken_for_inputs(self) -> frozenset[str]:
        """Return the files that were reported as read, and have been written since."""
        if not self.written:
            return frozenset()
        return frozenset(
            read.input.name for read in self._states if read.input.name in self.written
        )

    def can_pass_on(self, title: str) -> bool:
        """Whether a component may leave something for another, as in a module's variable."""
        return any(title in found for other, found in self._keepers.items() if other != title)

    def titles_that_keep(self) -> set[str]:
        """Return the components that may still hold something that they have read."""
        return {title for title, reads in self._kept.items() if any(map(self._is_input, reads))}

    def states(self, reads: set[Read], titles: Iterable[str]) -> States:
        """Return some reads with their hashes, and those that some components may have kept."""
        keepers = {keeper for title in titles for keeper in self._keepers.get(title, ())}
        every = reads.union(*(self._kept.get(keeper, ()) for keeper in keepers))
        found = {(read.input, self._state(read)) for read in every if self._is_input(read)}
        # The client knows the libraries, since workers must have the same.
        return frozenset(found | {(Input(Kind.INSTALLATION, n), "") for n in self._libraries})

    def _is_input(self, read: Read) -> bool:
        if read.input.kind is not Kind.FILE:
            return True
        # One that is gone before it was ever hashed was a scratch file.
        is_gone = read.stamp and read not in self._states and not _stamp(read.input.name)
        return read.input.name not in self.written and not is_gone

    def _state(self, read: Read) -> str:
        # Hashed here and not in the call, where a large file would count toward a timeout.
        if read not in self._states:
            state = state_of(read.input)
            if read.input.kind is Kind.FILE and _stamp(read.input.name) != read.stamp:
                state = CHANGED_WHILE_READ if read.stamp else MISSING
            self._states[read] = state
        return self._states[read]

    def _note(self, read: Read) -> None:
        assert self._title is not None
        self._recent.add(read)
        if read in self._read_every_time:
            return
        if read not in self._last_read:
            self._stamps[read.input] += 1
            if self._stamps[read.input] > 2:  # Nobody edits a file that often during a run.
                self.written.add(read.input.name)
        call, round_ = self._last_read.get(read, (None, 0))
        self._last_read[read] = self._call, self._round
        kept = self._kept.setdefault(self._title, set())
        if call is not None and call is self._call and round_ != self._round:
            self._read_every_time.add(read)
            kept.discard(read)
        else:
            kept.add(read)

    def note_variable(self, name: str, frame: FrameType | None) -> None:
        """Note an environment variable, if the user's own code reads it."""
        if self._title is not None:
            *between, reader = _callers(frame)
            through_os = all(file.startswith("<frozen") or file == os.__file__ for file in between)
            if through_os and _is_users(reader):
                self._note(Read(Input(Kind.VARIABLE, name)))

    def note_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Note one of Python's audit events."""
        if self._title is None:
            return
        if event in _PROCESS_STARTS:
            self._starts_processes = True
            return
        given = arguments[1] if event == "os.rename" else arguments[0]
        if not isinstance(given, str | bytes | os.PathLike):
            return
        absolute = os.path.abspath(os.fsdecode(given))  # noqa: PTH100 - links stay as they are.
        name = absolute if Path(os.fsdecode(given)).is_absolute() else self._relative(absolute)
        if event == "os.rename" or (event == "open" and _is_for_writing(arguments[2])):
            self.written.add(name)
        elif name not in self.written and not absolute.startswith(_NOT_DATA):
            self._note_path(name, absolute, list(_callers(frame)), is_folder=event != "open")

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._folder)

    def _note_path(self, name: str, absolute: str, callers: list[str], *, is_folder: bool) -> None:
        if threading.get_ident() != self._thread and not _is_users(callers[-1]):
            return  # Another thread's business, such as dask's.
        if is_installed(absolute):
            if not is_folder and (library := _library_of(absolute)):
                self._libraries.add(library)
        elif any(file.startswith("<frozen importlib") for file in callers):
            if name.endswith((".py", ".pyc")) and SOURCES_PREFIX not in name:
                self._note_file(_source_of(name))
        elif is_folder:
            self._note(Read(Input(Kind.FOLDER, name)))
        # linecache reads the code itself, for a traceback or a warning.
        elif not name.endswith(_COMPILER_CACHES) and not any("linecache" in f for f in callers):
            self._note_file(name)

    def _note_file(self, name: str) -> None:
        stamp = _stamp(name)
        is_new = stamp is not None and stamp[1] / 1e9 > self._started - _CLOCK_TICK
        if self._starts_processes and is_new:
            self.written.add(name)  # By a program that a component has started.
        elif stamp != (-1, -1):
            self._note(Read(Input(Kind.FILE, name), stamp))


def _is_for_writing(flags: int) -> bool:
    # A file that is opened for update, as a memory map's may be, is still an input.
    return bool(flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC))


def _source_of(path: str) -> str:
    try:
        return importlib.util.source_from_cache(path)
    except ValueError:
        return path


_active: Tracker | None = None


class _TrackedEnvironment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        if _active is not None and isinstance(name, str):
            _active.note_variable(name, sys._getframe(1))
        return super().__getitem__(name)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _active is not None and (frame := sys._getframe().f_back):
        _active.note_event(event, arguments, frame)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_audit)  # A hook cannot be removed, so there is one for all trackers.
