"""Refuses a study whose results would not fit."""

import shutil
from pathlib import Path

import psutil

from simkit._engine.progress import file_size
from simkit._spec.errors import StudyError

_MEMORY_FACTOR = 3  # The summary and the exports need working space beside the values.


def dataset_bytes(cells: int, replicates: int, numbers: int) -> int:
    """Return the size of the replicates, whose every cell has room for every output."""
    return cells * replicates * (1 + 8 * max(numbers, 1))


def check_size(name: str, folder: Path, cells: int, replicates: int, numbers: int) -> None:
    """Raise `StudyError` unless the results fit in memory, and twice on the disk."""
    size = dataset_bytes(cells, replicates, numbers)
    existing = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    # A disk that is merely full is reported when a write fails: its space can be freed.
    for need, have, what in (
        (_MEMORY_FACTOR * size, psutil.virtual_memory().total, "memory"),
        (2 * size, shutil.disk_usage(existing).total, f"disk at {existing}"),
    ):
        if need > have:
            raise StudyError(
                f"Study {name!r} is too large: {cells:,} cells x {replicates:,} replicates x "
                f"{max(numbers, 1):,} numbers take {file_size(size)}, which needs "
                f"{file_size(need)} of {what}, and there is {file_size(have)}. Use fewer "
                "replicates or cells, or a score that reduces large outputs."
            )
