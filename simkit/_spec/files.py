"""Writes files so that no reader ever sees one half written, or takes one for another."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from simkit._spec.errors import StudyError
from simkit._spec.platforms import other_spelling, replace_file

EXPORTING = "export"
"""The owner of the exports' temporary files."""


def replace_files(
    folder: Path, writers: Mapping[str, Callable[[Path], object]], owner: str | None = None
) -> None:
    """Call each writer on a temporary path, and only then give each file its name, in order.

    The temporary files are this process's, unless they have an `owner`, of which only one may be
    writing. Any that a killed owner has left are then written over.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # The temporary names are short, since a real one may already be as long as a name can be.
    temporary = {
        name: folder / f".{owner or os.getpid()}.{i}.tmp" for i, name in enumerate(writers)
    }
    try:
        for name, write in writers.items():
            write(temporary[name])
        for name, path in temporary.items():
            replace_file(path, folder / name)
    finally:
        for path in temporary.values():
            path.unlink(missing_ok=True)


def bytes_left_by(owner: str, folder: Path) -> int:
    """Return the size of the temporary files that an owner's next `replace_files` frees."""
    sizes = []
    for path in folder.glob(f".{owner}.*.tmp"):
        with contextlib.suppress(FileNotFoundError):  # A run may just have finished with it.
            sizes.append(path.stat().st_size)
    return sum(sizes)


def require_own_name(path: Path, owner: str) -> None:
    """Refuse the path of a study or a figure if the disk takes it for that of another."""
    if other := other_spelling(path):
        raise StudyError(
            f"This disk ignores case, so {path} would be {path.with_name(other)}, which is there "
            f"already. Give the {owner} another name, or rename {other!r} if it is the same one."
        )
