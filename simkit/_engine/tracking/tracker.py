"""Collects what calls read, and says which of it a result depends on.

A component may read a file once, keep the contents in a cache, and use them in other cells without
reading it again. So a read counts as kept, and toward every later result that the cache could
reach, until the same call is seen to repeat the read in another turn. A turn is the calls of one
component on one chunk.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from simkit._engine.fingerprints.inputs import MISSING, Input, Kind, States, state_of
from simkit._engine.tracking.hooks import reporting_to
from simkit._engine.tracking.own_files import OwnFiles
from simkit._engine.tracking.reads import NOT_A_FILE, Read, Stamp, TrackingHints, stamp_of
from simkit._engine.tracking.relevance import (
    NOT_DATA,
    calling_files,
    input_read,
    is_read_by_user,
    is_users_file,
)
from simkit._spec.platforms import relative_path

_CHANGED_WHILE_READ = "changed while it was read"


class _Turn(NamedTuple):
    title: str
    call: object
    """None for a fixed stage, which is called once."""
    reads: set[Read]


class Tracker:
    """Tracks the calls of one program in one process."""

    def __init__(self, hints: TrackingHints | None = None) -> None:
        self._hints = hints or TrackingHints(keepers={}, named_files={})
        self._folder = str(Path.cwd())
        self._earlier_threads = {thread.ident for thread in threading.enumerate()}
        self._calling_thread = 0
        self._own_files = OwnFiles()
        self._turn: _Turn | None = None
        self._untaken_reads: set[Read] = set()
        self._libraries: set[str] = set()
        self._kept_reads: dict[str, set[Read]] = {}
        """By component, the reads whose contents it may still hold."""
        self._never_kept: set[Read] = set()
        self._last_turn_of: dict[Read, _Turn] = {}
        self._stamps: dict[str, Stamp | None] = {}
        """Of each file, at the end of the last turn that read it."""
        self._states: dict[Read, str] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Return the context in which calls are tracked."""
        self._calling_thread = threading.get_ident()
        try:
            with reporting_to(self):
                yield
        finally:
            self._turn = None

    def begin(self, title: str, call: object = None) -> None:
        """Start a turn: count what is read from now on toward a component."""
        self._turn = _Turn(title, call, reads=set())
        for input_ in self._hints.named_files.get(title, ()):
            self._note(input_, self._turn)

    def end(self) -> None:
        """End a turn, and see whether the files that it read have changed since the last."""
        reads = self._turn.reads if self._turn else ()
        self._turn = None
        for name in {read.input.name for read in reads if read.stamp}:
            stamp = stamp_of(name)
            # At first sight there is nothing to compare with, so that counts as a change too.
            self._own_files.note_turn(name, changed=stamp != self._stamps.get(name))
            self._stamps[name] = stamp

    @property
    def has_seen_any(self) -> bool:
        """Whether any call has read anything."""
        return bool(self._last_turn_of or self._libraries)

    @property
    def has_seen_reads(self) -> bool:
        """Whether any call has read a file, folder or variable, and not just used a library."""
        return bool(self._last_turn_of)

    def take_reads(self) -> set[Read]:
        """Return what has been read since this was last called."""
        taken, self._untaken_reads = self._untaken_reads, set()
        return taken

    def read_again(self, reads: set[Read]) -> None:
        """Count some earlier reads as recent, because what was made from them is used again."""
        self._untaken_reads |= reads

    def own_files(self) -> tuple[frozenset[str], frozenset[str]]:
        """Return the scratch files and the products among the files that `states` has reported."""
        scratch, products = self._own_files.scratch, self._own_files.products
        if not scratch and not products:
            return frozenset(), frozenset()
        reported = frozenset(read.input.name for read in self._states)
        return reported & scratch, reported & products

    def can_pass_on(self, title: str) -> bool:
        """Whether a component may leave something for another, as in a module's variable."""
        return any(
            title in keepers for other, keepers in self._hints.keepers.items() if other != title
        )

    def titles_that_keep(self) -> set[str]:
        """Return the components that may still hold something that they have read."""
        return {
            title for title, reads in self._kept_reads.items() if any(map(self._is_input, reads))
        }

    def states(self, reads: set[Read], titles: Iterable[str]) -> States:
        """Return the inputs of a result, with hashes, from its own reads and its components."""
        keepers = {keeper for title in titles for keeper in self._hints.keepers.get(title, ())}
        reads = reads.union(*(self._kept_reads.get(keeper, ()) for keeper in keepers))
        states = {(read.input, self._state(read)) for read in reads if self._is_input(read)}
        # The client fills in the state of a library, since workers must have the same as it has.
        libraries = {(Input(Kind.INSTALLATION, name), "") for name in self._libraries}
        return frozenset(states | libraries)

    def _is_input(self, read: Read) -> bool:
        """Whether a read is of something that the calls did not write themselves."""
        name = read.input.name
        if read.input.kind is not Kind.FILE:
            return True
        if name in self._own_files.scratch:
            return False
        if name in self._own_files.products and read.stamp != stamp_of(name):
            return False
        # A file that is gone before it was ever hashed was a scratch file too.
        return read.stamp is None or read in self._states or stamp_of(name) is not None

    def _state(self, read: Read) -> str:
        # A file is hashed here and not during the call, where it would count toward a timeout.
        if read not in self._states:
            state = state_of(read.input)
            if read.input.kind is Kind.FILE and stamp_of(read.input.name) != read.stamp:
                state = _CHANGED_WHILE_READ if read.stamp else MISSING
            self._states[read] = state
        return self._states[read]

    def on_write(self, path: str) -> None:
        """Hear from `hooks` that a file is being written."""
        if self._turn is not None:
            self._own_files.note_writing(self._name_of(path))

    def on_read(self, path: str, frame: FrameType, *, is_folder: bool) -> None:
        """Hear from `hooks` that a file is being read, or a folder listed."""
        turn = self._turn  # Another thread may end it meanwhile.
        if turn is None:
            return
        name, absolute = self._name_of(path), _absolute(path)
        if name in self._own_files.scratch or absolute.startswith(NOT_DATA):
            return
        callers = calling_files(frame)
        if self._is_unrelated_thread() and not is_users_file(callers[-1]):
            return
        if input_ := input_read(name, absolute, callers, is_folder=is_folder):
            self._note(input_, turn)

    def on_variable(self, name: str, frame: FrameType) -> None:
        """Hear from `hooks` that an environment variable is being read."""
        turn = self._turn
        if turn is not None and is_read_by_user(frame):
            self._note(Input(Kind.VARIABLE, name), turn)

    def _name_of(self, path: str) -> str:
        """Return a path in its normal form. A relative one stays so, since the project may move."""
        if Path(path).is_absolute():
            return _absolute(path)
        return relative_path(_absolute(path), self._folder)

    def _is_unrelated_thread(self) -> bool:
        """Whether this thread is one that no component can have started, such as dask's."""
        thread = threading.get_ident()
        return thread != self._calling_thread and thread in self._earlier_threads

    def _note(self, input_: Input, turn: _Turn) -> None:
        """Record that a turn has read an input, and whether its component may keep the contents.

        A call that reads the same thing again in a later turn evidently has no cache of it. From
        then on, that read counts only toward the results that make it.
        """
        if input_.kind is Kind.INSTALLATION:
            self._libraries.add(input_.name)
            return
        read = Read(input_, stamp_of(input_.name) if input_.kind is Kind.FILE else None)
        if read.stamp == NOT_A_FILE:
            return
        self._untaken_reads.add(read)
        turn.reads.add(read)
        if read in self._never_kept:
            return
        last = self._last_turn_of.get(read, turn)
        self._last_turn_of[read] = turn
        kept = self._kept_reads.setdefault(turn.title, set())
        if last is not turn and last.call is not None and last.call is turn.call:
            self._never_kept.add(read)
            kept.discard(read)
        else:
            kept.add(read)


def _absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - Path.resolve would follow links.
