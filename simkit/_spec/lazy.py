"""Replicates that are too large to hold, as dask arrays that read them a chunk at a time.

dask is imported only once such an array is made, since a small study would wait for it.
"""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simkit._spec.errors import RunError

if TYPE_CHECKING:
    import xarray as xr

LAZY_ABOVE_BYTES = 2**28
"""Replicates that take more stay on disk. With ``root=None`` there is no disk, so they never do."""
CHUNK_BYTES = 2**25
"""The most that one chunk of all the variables takes, unless a single replicate takes more."""

Box = tuple[slice, ...]
"""A part of an array: along each axis, a slice with a start, a stop and no step."""
Chunks = tuple[tuple[int, ...], ...]
"""Along each axis, the length of each chunk."""


def is_large(size_in_bytes: int) -> bool:
    """Whether replicates of some size are left on disk."""
    return size_in_bytes > LAZY_ABOVE_BYTES


def is_lazy(array: object) -> bool:
    """Whether an array is one of dask's."""
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def replicates_are_gone(path: Path) -> RunError:
    """Return the error for lazy replicates whose file no longer has them."""
    return RunError(
        f"These results read their replicates from {path}, which no longer has them: since the "
        "results were made, the study has been run again or pruned, or its folder has been moved "
        "or replaced. Get them again, with sk.run or sk.load."
    )


def chunk_lengths(sizes: Mapping[str, int], bytes_per_replicate: int) -> dict[str, int]:
    """Return how long a chunk is along the dimensions of ``status``, which have some `sizes`.

    A chunk is a run of whole cells or a part of one, and is consecutive in C order.
    """
    room = max(1, CHUNK_BYTES // bytes_per_replicate)
    lengths = {}
    for dim in reversed(list(sizes)):
        lengths[dim] = max(1, min(sizes[dim], room))
        room //= max(1, sizes[dim])
    return lengths


def chunks_of(sizes: Mapping[Any, int], lengths: Mapping[str, int]) -> Chunks:
    """Return the chunks of an array, which is whole along any dimension that `lengths` lacks."""

    def cut(size: int, length: int) -> tuple[int, ...]:
        return tuple(min(length, size - start) for start in range(0, size, length))

    return tuple(cut(size, lengths[d]) if d in lengths else (size,) for d, size in sizes.items())


def boxes_of(chunks: Chunks) -> Iterator[Box]:
    """Yield the place of each chunk, in C order."""
    edges = [itertools.accumulate(lengths, initial=0) for lengths in chunks]
    return itertools.product(*[itertools.starmap(slice, itertools.pairwise(e)) for e in edges])


def shape_of(box: Box) -> tuple[int, ...]:
    """Return the shape of what lies in a box."""
    return tuple(along.stop - along.start for along in box)


def parts_of(variable: xr.Variable) -> Iterator[dict[Hashable, slice]]:
    """Yield the indexers of a variable's chunks, in C order. One in memory is a single chunk."""
    for box in boxes_of(variable.chunks or tuple((size,) for size in variable.shape)):
        yield dict(zip(variable.dims, box, strict=True))


class _Source:
    """What dask takes for an array on disk. It may ask for less than a chunk."""

    def __init__(
        self, read: Callable[[Box], NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
    ) -> None:
        self._read = read
        self.shape = shape
        self.ndim = len(shape)
        self.dtype = np.dtype(dtype)

    def __getitem__(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        box: list[slice] = []
        within: list[int | slice] = []
        for axis, size in enumerate(self.shape):
            wanted = range(size)[key[axis] if axis < len(key) else slice(None)]
            if isinstance(wanted, int):
                box.append(slice(wanted, wanted + 1))
                within.append(0)
            else:
                rising = wanted if wanted.step > 0 else wanted[::-1]
                box.append(slice(rising[0], rising[-1] + 1) if rising else slice(0, 0))
                within.append(slice(None, None, wanted.step))
        shape = shape_of(tuple(box))
        values = self._read(tuple(box)) if math.prod(shape) else np.empty(shape, self.dtype)
        return np.asarray(values[tuple(within)])


def lazy_array(read: Callable[[Box], NDArray[Any]], chunks: Chunks, dtype: DTypeLike) -> Any:
    """Return a dask array, any part of which `read` returns."""
    import dask.array

    source = _Source(read, tuple(map(sum, chunks)), dtype)
    meta = np.empty((0,) * source.ndim, dtype)
    name = f"replicates-{uuid.uuid4().hex}"
    return dask.array.from_array(  # type: ignore[no-untyped-call]
        source, chunks, name=name, fancy=False, meta=meta
    )


def on_each_chunk(
    function: Callable[[NDArray[Any]], NDArray[Any]], array: Any, dtype: DTypeLike
) -> Any:
    """Apply a function of each element to an array in memory, or to each chunk of a lazy one."""
    if not is_lazy(array):
        return function(array)
    return array.map_blocks(function, meta=np.empty((0,) * array.ndim, dtype))


def computed(array: Any) -> NDArray[Any]:
    """Return an array in memory. It is read in this thread, whatever dask's default scheduler."""
    if not is_lazy(array):
        return np.asarray(array)
    from dask.local import get_sync

    return np.asarray(array.compute(scheduler=get_sync))


def store(arrays: Sequence[Any], targets: Sequence[Any]) -> None:
    """Assign each chunk of some lazy arrays to its `Box` of their targets, in this thread."""
    import dask.array
    from dask.local import get_sync

    dask.array.store(list(arrays), list(targets), lock=False, scheduler=get_sync)
