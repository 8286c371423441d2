"""Arrays as a file has them: flat, in C order."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.lazy import (
    Box,
    Chunks,
    boxes_of,
    chunk_lengths,
    chunks_of,
    computed,
    is_lazy,
    lazy_array,
    shape_of,
)


def runs_of(box: Box, shape: tuple[int, ...]) -> Iterator[range]:
    """Yield the flat positions of what lies in a box of an array, in the fewest ranges."""
    lengths = shape_of(box)
    last_cut = max((axis for axis, size in enumerate(shape) if lengths[axis] < size), default=0)
    inner_corner = [along.start for along in box[last_cut:]]
    for outer in itertools.product(*[range(along.start, along.stop) for along in box[:last_cut]]):
        start = int(np.ravel_multi_index((*outer, *inner_corner), shape))
        yield range(start, start + math.prod(lengths[last_cut:]))


def flat_chunks(chunks: Chunks) -> Chunks:
    """Return chunks of the same sizes along a single axis."""
    return (tuple(math.prod(shape_of(box)) for box in boxes_of(chunks)),)


def ravelled(array: Any) -> Any:
    """Return an array along a single axis. A lazy one stays in small chunks."""
    if not is_lazy(array):
        return array.ravel()
    sizes = {str(axis): size for axis, size in enumerate(array.shape)}
    consecutive = array.rechunk(chunks_of(sizes, chunk_lengths(sizes, array.dtype.itemsize)))
    return np.concatenate([block.ravel() for block in consecutive.blocks.ravel()])


def unravelled(flat: Any, like: Any) -> Any:
    """Undo `ravelled`, giving the shape and any chunks of another array."""
    if not is_lazy(flat):
        return flat.reshape(like.shape)
    return lazy_array(functools.partial(_box_of, flat, like.shape), like.chunks, flat.dtype)


def _box_of(flat: Any, shape: tuple[int, ...], box: Box) -> NDArray[Any]:
    runs = list(runs_of(box, shape))
    first = runs[0].start
    around = computed(flat[first : runs[-1].stop])
    parts = [around[run.start - first : run.stop - first] for run in runs]
    return np.concatenate(parts).reshape(shape_of(box))
