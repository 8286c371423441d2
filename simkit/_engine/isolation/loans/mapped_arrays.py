"""Copies of large arrays that cost nothing until they are written to.

The arrays are written once to a temporary file, and each copy is a private mapping of that file.
The operating system then copies only the pages that are written to. A read-only view would not do
for a library's object: compiled code may ignore the flag or refuse the array, and the library may
catch the error.
"""

import gc
import mmap
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64  # In bytes, enough for any vector instruction.
_MOST_UNUSED = 32  # Mappings. Some systems allow a process only 256 file descriptors.


class MappedArrays:
    """Makes writable copies of arrays."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._placed: list[tuple[NDArray[Any], int, tuple[int, ...]]] = []
        """Each array, with the offset and the strides of its copy."""
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._in_use = 0
        """How many of them outlasted the latest full collection."""
        offset = 0
        for array in arrays:
            is_packed = array.flags.c_contiguous or array.flags.f_contiguous
            packed = array if is_packed else array.copy(order="K")
            self._file.seek(offset)
            self._file.write(packed.ravel(order="K").view(np.uint8).data)
            self._placed.append((array, offset, packed.strides))
            offset += (array.nbytes // _ALIGNMENT + 1) * _ALIGNMENT
        self._file.flush()

    def copies(self) -> dict[int, NDArray[Any]]:
        """Return a new copy of each array, by the array's id, laid out as `deepcopy` would."""
        self._release_unused()
        memory = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)
        self._mappings.add(memory)
        return {
            id(array): np.ndarray(array.shape, array.dtype, memory, offset, strides)
            for array, offset, strides in self._placed
        }

    def _release_unused(self) -> None:
        """Collect the copies that only reference cycles keep, since each holds a file descriptor.

        Most are young. A full collection is slow, so it is made only if that leaves many.
        """
        if len(self._mappings) < self._in_use + _MOST_UNUSED:
            return
        gc.collect(generation=1)
        if len(self._mappings) > self._in_use + _MOST_UNUSED * 3 // 4:
            gc.collect()
            self._in_use = len(self._mappings)
