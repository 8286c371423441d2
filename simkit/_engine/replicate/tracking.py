"""Notes the files, folders, environment variables and libraries that calls use as they run."""

from __future__ import annotations

import functools
import importlib.util
import os
import stat
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from simkit._engine.fingerprints.inputs import MISSING, Input, Kind, States, state_of
from simkit._engine.usercode.modules import SOURCES_PREFIX, is_installed

CHANGED_WHILE_READ = "changed while it was read"
_EVENTS = frozenset({"open", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect"})
_SIMKIT = str(Path(__file__).parents[2]) + os.sep
_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", "/lib/", "/usr/lib/", "/usr/share/", _SIMKIT)
_NOT_A_FILE = -1, -1
_COMPILER_CACHES = (".nbi", ".nbc")
# A file that changes under this many runs of calls in a row is one that the calls write themselves.
_ROUNDS_OF_CHANGE = 3
_MOST_PRODUCTS = 100  # Files that calls write once and then read. Any more are scratch files.


class TrackingHints(NamedTuple):
    """What a program's code shows about its components, by their titles."""

    keepers: Mapping[str, frozenset[str]]
    """The components that can keep something where this one will find it."""
    named: Mapping[str, list[Input]]
    """Files that it names, and may use in a way that Python does not report."""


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
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else _NOT_A_FILE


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


class OwnFiles:
    """Tells the files that the components write themselves, such as logs, from their inputs."""

    def __init__(self) -> None:
        self.scratch: set[str] = set()
        """Written again and again, so that reading them means nothing."""
        self.products: set[str] = set()
        """Written once, as a cache on the disk is. From then on they are inputs."""
        self._changes: Counter[str] = Counter()

    def note_writing(self, name: str) -> None:
        """Note that Python has opened a file for writing."""
        if name in self.products or len(self.products) >= _MOST_PRODUCTS:
            self.scratch.add(name)
        else:
            self.products.add(name)

    def note_change(self, name: str, *, changed: bool) -> None:
        """Note whether a file changed while calls used it, as when another program writes it."""
        self._changes[name] = self._changes[name] + 1 if changed else 0
        if self._changes[name] >= _ROUNDS_OF_CHANGE:
            self.scratch.add(name)


class Tracker:
    """Collects what calls read. A round is a run of calls of one component in one cell.

    What a component has read once it may keep, and use in other cells without reading it again. So
    a read counts as kept until the same call is seen to make it in another round.
    """

    def __init__(self, hints: TrackingHints) -> None:
        self._keepers, self._named = hints
        self._folder = str(Path.cwd())
        self._other_threads = {thread.ident for thread in threading.enumerate()}
        self._title: str | None = None
        self._call: object = None
        self._round, self._thread = 0, 0
        self._recent: set[Read] = set()
        self._in_this_round: set[Read] = set()
        self._kept: dict[str, set[Read]] = {}
        self._last_read: dict[Read, tuple[object, int]] = {}
        self._read_every_time: set[Read] = set()
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._states: dict[Read, str] = {}
        self._libraries: set[str] = set()
        self._own = OwnFiles()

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
        for input_ in self._named.get(title, ()):
            if input_.kind is Kind.FILE:
                self._note_file(input_.name)
            else:
                self._note(Read(input_))

    def end(self) -> None:
        """End a round."""
        self._title = None
        if not self._in_this_round:
            return
        for name in {read.input.name for read in self._in_this_round if read.stamp}:
            stamp = _stamp(name)
            # At first sight there is nothing to compare with, so that counts as a change too.
            self._own.note_change(name, changed=stamp != self._stamps.get(name))
            self._stamps[name] = stamp
        self._in_this_round.clear()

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

    def own_files(self) -> tuple[frozenset[str], frozenset[str]]:
        """Return the scratch files and the products among the files that were reported as read."""
        if not self._own.scratch and not self._own.products:
            return frozenset(), frozenset()
        reported = frozenset(read.input.name for read in self._states)
        return reported & self._own.scratch, reported & self._own.products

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
        name = read.input.name
        if read.input.kind is not Kind.FILE:
            return True
        if name in self._own.scratch or (name in self._own.products and read.stamp != _stamp(name)):
            return False
        # One that is gone before it was ever hashed was a scratch file too.
        return read.stamp is None or read in self._states or _stamp(name) is not None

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
        self._in_this_round.add(read)
        if read in self._read_every_time:
            return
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
        given = arguments[1] if event == "os.rename" else arguments[0]
        if not isinstance(given, str | bytes | os.PathLike):
            return
        absolute = os.path.abspath(os.fsdecode(given))  # noqa: PTH100 - links stay as they are.
        name = absolute if Path(os.fsdecode(given)).is_absolute() else self._relative(absolute)
        if event == "os.rename" or (event == "open" and _is_for_writing(arguments[2])):
            self._own.note_writing(name)
        elif name not in self._own.scratch and not absolute.startswith(_NOT_DATA):
            is_folder = event in ("os.listdir", "os.scandir")
            self._note_path(name, absolute, list(_callers(frame)), is_folder=is_folder)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._folder)

    def _note_path(self, name: str, absolute: str, callers: list[str], *, is_folder: bool) -> None:
        thread = threading.get_ident()
        if thread != self._thread and thread in self._other_threads and not _is_users(callers[-1]):
            return  # The business of a thread that no component started, such as dask's.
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
        if (stamp := _stamp(name)) != _NOT_A_FILE:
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
