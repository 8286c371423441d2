"""What results depend on beyond their fingerprint, and how each such thing is told apart."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from simkit._engine.fingerprints.hashing import DIGEST_LENGTH, digest_of
from simkit._engine.usercode.project import shown
from simkit._engine.usercode.syntax import meaning_of_source
from simkit._spec.errors import first_few

MISSING = "missing"
"""The state of an input that does not exist."""
_MOST_NAMES_SHOWN = 4


class Kind(StrEnum):
    """The kinds of input. The journal stores these words."""

    FILE = "file"
    FOLDER = "folder"
    """The names of the files in a folder."""
    PRESENCE = "presence"
    """Whether a file exists."""
    VARIABLE = "environment variable"
    NAME = "name"
    """Something of the user's that a component may look up by name."""
    VERSION = "version"
    """The version number of a library."""
    INSTALLATION = "installation"
    """The sizes and times of a library's files."""
    UNKNOWN = "unknown"


LIBRARY = (Kind.VERSION, Kind.INSTALLATION)
ON_THE_WORKER = (Kind.FILE, Kind.FOLDER, Kind.PRESENCE, Kind.VARIABLE)
"""The kinds whose state is that of the machine which runs the components."""


class Input(NamedTuple):
    """A file, variable, name or library."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        """Name the input as a message to the user does, such as "the library scipy"."""
        if self.kind is Kind.NAME and self.name.startswith("file:"):
            return f"the file {self.name.removeprefix('file:')}.py"
        if self.kind is Kind.NAME:
            return self.name.rpartition(":")[2] or "the names that it can look up"
        if self.kind in LIBRARY:
            return f"the library {self.name}"
        if self.kind is Kind.PRESENCE:
            return f"the presence of {shown(self.name)}"
        return f"the {self.kind} {shown(self.name)}"


States = frozenset[tuple[Input, str]]
"""Some inputs, each with a hash of what it was. Those of a stored piece are its origin."""


UNTRACKED = Input(Kind.UNKNOWN, ""), MISSING
"""Part of the origin of a piece from format 1 of the journal, which recorded no inputs."""


def state_of_source(source: bytes) -> str:
    """Hash a Python file, in which comments and layout do not count."""
    return digest_of(meaning_of_source(source))


def state_of(input_: Input) -> str:
    """Hash a file, folder or environment variable, as this process sees it."""
    kind, name = input_
    try:
        if kind is Kind.VARIABLE:
            return digest_of(os.environ[name])
        path = Path(name)
        if kind is Kind.PRESENCE:
            return "present" if path.exists() else MISSING
        if kind is Kind.FOLDER:
            return digest_of(*sorted(entry.name for entry in path.iterdir()))
        if path.suffix == ".py":
            return state_of_source(path.read_bytes())
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]
    except (KeyError, OSError):
        return MISSING


def states_of(inputs: Iterable[Input]) -> dict[Input, str]:
    """Return the state of each of some inputs."""
    return {input_: state_of(input_) for input_ in inputs}


def listing(inputs: Iterable[Input]) -> str:
    """Name a few inputs, for a message."""
    names = list(dict.fromkeys(map(str, sorted(inputs))))
    return first_few(names, _MOST_NAMES_SHOWN)
