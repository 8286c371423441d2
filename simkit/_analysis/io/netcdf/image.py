"""A file that is put together in memory, without a copy of the large arrays in it."""

import io
import os
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._analysis.io.netcdf.flat import runs_of
from simkit._spec.lazy import Box, store


class _Gap(NamedTuple):
    """The place of an array in an open file, which is filled a box at a time."""

    file: BinaryIO
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __setitem__(self, box: Box, values: NDArray[Any]) -> None:
        flat = np.ascontiguousarray(values, self.dtype).reshape(-1)
        written = 0
        for run in runs_of(box, self.shape):
            self.file.seek(self.start + run.start * self.dtype.itemsize)
            self.file.write(flat[written : written + len(run)].view(np.uint8).data)
            written += len(run)

    def __dask_tokenize__(self) -> object:
        return id(self)


class FileImage(io.RawIOBase):
    """A binary file that only lists what is written to it, and where.

    HDF5 crashes the process when a disk fills under it, so it is given one of these. The arrays
    are then placed in the gaps that it has left for them.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[int, memoryview]] = []
        self._lazy_arrays: dict[int, Any] = {}
        self._position = 0
        self._size = 0

    def place(self, start: int, content: memoryview) -> None:
        """Put bytes at a position. They are not copied, so they must not change."""
        self._parts.append((start, content))
        self._size = max(self._size, start + len(content))

    def place_lazy(self, start: int, array: Any) -> None:
        """Put a dask array at a position. It is computed as the file is saved."""
        self._lazy_arrays[start] = array
        self._size = max(self._size, start + array.nbytes)

    def save(self, path: Path) -> None:
        """Write the file to disk."""
        with path.open("wb") as file:
            for start, content in self._parts:
                file.seek(start)
                file.write(content)
            file.truncate(self._size)
            if arrays := self._lazy_arrays:
                gaps = [_Gap(file, start, each.shape, each.dtype) for start, each in arrays.items()]
                store(list(arrays.values()), gaps)
                # After a power cut, a gap that had not reached the disk would read as zeros.
                file.flush()
                os.fsync(file.fileno())

    def write(self, buffer: Any) -> int:
        content = memoryview(bytes(buffer))
        self.place(self._position, content)
        self._position += len(content)
        return len(content)

    def readinto(self, buffer: Any) -> int:
        """Fill a buffer with what was last written at each position, and zeros in any gap."""
        target = memoryview(buffer).cast("B")
        target[:] = bytes(len(target))
        for start, content in self._parts:
            offset = start - self._position
            first, last = max(offset, 0), min(offset + len(content), len(target))
            if first < last:
                target[first:last] = content[first - offset : last - offset]
        self._position += len(target)
        return len(target)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        return self._size
