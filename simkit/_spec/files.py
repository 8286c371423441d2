"""Writes files so that no reader ever sees one half written."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path


def replace_files(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Call each writer on a temporary path, and only then give each file its name, in order."""
    folder.mkdir(parents=True, exist_ok=True)
    # The temporary names are short, since a real one may already be as long as a name can be.
    temporary = {name: folder / f".{os.getpid()}.{i}.tmp" for i, name in enumerate(writers)}
    try:
        for name, write in writers.items():
            write(temporary[name])
        for name, path in temporary.items():
            path.replace(folder / name)
    finally:
        for path in temporary.values():
            path.unlink(missing_ok=True)
