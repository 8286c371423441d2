"""Send points down a tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Array = NDArray[Any]


@kernel()
def predict(tree: Array, columns: Array) -> Array:
    """Return the value of the leaf that each point reaches. `columns` is X transposed.

    Each node partitions all its points at once, which needs no branch that depends on the data.
    """
    count = columns.shape[1]
    values = np.empty(count)
    points = np.arange(count).astype(np.uint32)
    spare = np.empty(count, np.uint32)
    starts, stops = np.zeros(len(tree), np.uint64), np.zeros(len(tree), np.uint64)
    stops[0] = count
    for index in range(len(tree)):
        node = tree[index]
        start = starts[index]
        stop = stops[index]
        left = node["left"]
        threshold = node["threshold"]
        value = node["value"]
        if not left:
            for i in range(start, stop):
                values[points[i]] = value
            continue
        column = columns[node["feature"]]
        middle = start
        moved = np.uint64(0)
        for i in range(start, stop):
            point = points[i]
            points[middle] = spare[moved] = point
            goes_left = np.uint64(column[point] <= threshold)
            middle += goes_left
            moved += np.uint64(1) - goes_left
        for i in range(moved):
            points[middle + i] = spare[i]
        starts[left], stops[left] = start, middle
        starts[left + 1], stops[left + 1] = middle, stop
    return values
