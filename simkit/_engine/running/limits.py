"""Refuses a study whose results would not fit."""

import shutil
from pathlib import Path

from simkit._engine.progress import file_size
from simkit._spec.errors import StudyError
from simkit._spec.files import EXPORTING, bytes_left_by
from simkit._spec.record import bytes_per_replicate

_COPIES_IN_MEMORY = 4  # The journal, the Dataset, and the working space of the summary.
_LEAST_BYTES_PER_CELL = 200  # For its place in the plan, the manifest and the summary.
_ALWAYS_FITS_IN_MEMORY = 2**27  # Python and the libraries take more than this.
_LABEL_BYTES = 8  # The exports list the number of each replicate.
_ADVICE = "fewer replicates or cells, or a score that reduces large outputs"


def dataset_bytes(cells: int, replicates: int, numbers: int) -> int:
    """Return the size of the replicates, if each takes some `numbers` in every cell."""
    return cells * replicates * bytes_per_replicate(max(numbers, 1))


def check_size(
    name: str,
    folder: Path | None,
    cells: int,
    replicates: int,
    numbers: int,
    *,
    still_to_store: int = 0,
    exports: bool = True,
) -> None:
    """Raise `StudyError` unless the results fit in the free disk, or with no `folder` in memory.

    `still_to_store` is how many bytes the journal has to grow by.
    """
    size = dataset_bytes(cells, replicates, numbers)

    def too_large(why: str) -> StudyError:
        return StudyError(
            f"Study {name!r} is too large: {cells:,} cells x {replicates:,} replicates x "
            f"{max(numbers, 1):,} numbers take {file_size(size)}{why}"
        )

    if folder is not None:
        folder = folder.absolute()
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        free = shutil.disk_usage(existing).free + bytes_left_by(EXPORTING, folder)
        exported = size + _LABEL_BYTES * replicates if exports else 0
        parts = {"the journal": max(0, still_to_store), "the exports": exported}
        if sum(parts.values()) > free:
            needs = " and ".join(f"{file_size(n)} for {what}" for what, n in parts.items() if n)
            raise too_large(
                f". It needs {needs}, and the disk at {existing} has {file_size(free)} free. "
                f"Free some space, choose another --root, or use {_ADVICE}."
                + _on_earlier_exports(folder)
            )
    in_memory = cells * _LEAST_BYTES_PER_CELL + (_COPIES_IN_MEMORY * size if folder is None else 0)
    if in_memory > _ALWAYS_FITS_IN_MEMORY:
        from distributed.system import memory_limit  # Its import would slow a small run.

        if in_memory > memory_limit():
            way_out = "fewer cells" if folder else f"a root, to keep them on disk, or {_ADVICE}"
            raise too_large(
                f", which needs {file_size(in_memory)} of memory, and there is "
                f"{file_size(memory_limit())}. Use {way_out}."
            )


def _on_earlier_exports(folder: Path) -> str:
    earlier = folder / "replicates.nc"
    if not earlier.exists():
        return ""
    return (
        f" The earlier {earlier.name} ({file_size(earlier.stat().st_size)}) stays until the new "
        "one is whole. You may delete it, since the journal has every result."
    )
