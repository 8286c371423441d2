"""What a user's function has made, cell by cell, on its way to being a variable of a record.

Made from lazy replicates, it is as large as they are, so it waits in a temporary file. To call the
function again for each read would be slower, and wrong if the user had since changed what it uses.
"""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError


class _Scratch:
    """A file with no name, which is gone when nothing uses it, or when the process is killed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, values: Array) -> int:
        """Write an array, and return where it starts."""
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                self._file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
                self._file.flush()
        except OSError as error:
            raise StudyError(
                "What a transform or keep makes of large results waits in a temporary file, but "
                f"that could not be written in {tempfile.gettempdir()}: {error}. Set the "
                "environment variable TMPDIR to a folder with more room."
            ) from error
        return start

    def read_into(self, values: Array, start: int) -> None:
        """Fill an array with what was written from some place on."""
        with self._lock:
            self._file.seek(start)
            self._file.readinto(values.reshape(-1).view(np.uint8).data)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "What a transform or keep has made of large results is in a temporary file of this "
            "process, so it cannot be pickled. Have the other process call sk.load on the study's "
            'folder, or compute what it needs here, as with .compute(scheduler="threads").'
        )


class _OnDisk:
    """An array in a scratch file, of which any range of rows can be read."""

    def __init__(self, values: Array, scratch: _Scratch) -> None:
        self.shape, self.dtype = values.shape, values.dtype
        self._scratch, self._start = scratch, scratch.append(values)

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        values = np.empty((stop - start, *self.shape[1:]), self.dtype)
        row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._scratch.read_into(values, self._start + start * row_bytes)
        return values


class Part(NamedTuple):
    """Some replicates of a made variable, in cells that are copies of each other."""

    cells: Array
    rows: slice
    values: Array | _OnDisk


class PartMaker:
    """Makes the parts of some cells, which share one file if their replicates are lazy."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._scratch = _Scratch() if cells.is_lazy else None

    def part(self, copies: Array, rows: slice, on_completed: Array, gap: Any) -> Part:
        """Return a part from its values on the completed replicates, with `gap` in the others."""
        values = on_completed
        if len(values) < rows.stop - rows.start:
            values = np.full((rows.stop - rows.start, *values.shape[1:]), gap, values.dtype)
            values[self._cells.completed_in(copies[0], rows)] = on_completed
        return Part(copies, rows, _OnDisk(values, self._scratch) if self._scratch else values)


class Filler:
    """Writes into a slab whatever some parts have of it."""

    def __init__(
        self, parts: Iterable[Part], encode: Callable[[Array], Array] = np.asarray
    ) -> None:
        self._encode = encode
        self._parts_by_cell: dict[int, list[Part]] = {}
        for part in parts:
            for cell in part.cells.tolist():
                self._parts_by_cell.setdefault(cell, []).append(part)

    def filled(self, slab: Array, cells: Array, rows: slice) -> Array:
        """Fill the slab of some cells and rows, and return it."""
        for index, cell in enumerate(cells.tolist()):
            for _, own, values in self._parts_by_cell.get(cell, ()):
                start, stop = max(rows.start, own.start), min(rows.stop, own.stop)
                if start < stop:
                    made = self._encode(values[start - own.start : stop - own.start])
                    slab[index, start - rows.start : stop - rows.start] = made
        return slab
