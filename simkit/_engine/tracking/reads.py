"""One use of an input, and what a program's code already shows about such uses."""

from __future__ import annotations

import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from simkit._engine.fingerprints.inputs import Input


class Stamp(NamedTuple):
    """What shows cheaply that a file has changed."""

    size: int
    modified: int


NOT_A_FILE = Stamp(size=-1, modified=-1)
"""A pipe or a device. It is no input, since hashing it would take its contents from the caller."""


def stamp_of(path: str) -> Stamp | None:
    """Return a file's stamp, or None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else NOT_A_FILE


class Read(NamedTuple):
    """An input, with the stamp that it had when it was read if it is a file that existed."""

    input: Input
    stamp: Stamp | None = None


class TrackingHints(NamedTuple):
    """What a program's code shows about its components, by their titles."""

    keepers: Mapping[str, frozenset[str]]
    """The components that can keep something where this one will find it."""
    named_files: Mapping[str, list[Input]]
    """Files that it names, and may use in a way that Python does not report."""
