"""The definition of nearer: by distance in double precision, and then by a random number.

Searches work with cheaper approximations, and come here wherever those cannot tell. So every
search gives the same neighbours, whatever the algorithm and however many are wanted.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Floats = NDArray[np.float64]

L1, L2, LINF = range(3)


class Space(NamedTuple):
    """Training rows, queries, and the distance ``norm(factor (x - query))`` between them."""

    X: Floats
    queries: Floats
    factor: Floats
    """A square matrix, or one row that stands for a diagonal one."""
    norm: int
    seed: int
    first: int
    """How many queries came before these, in earlier blocks."""


@kernel(_nrt=False)
def tie_breaker(seed: int, query: int, item: int) -> int:
    """Return 52 random bits for a query and an item: SplitMix64, read at their position."""
    position = (np.uint64(query) << np.uint64(32)) + np.uint64(item)
    word = np.uint64(seed) + position * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(word >> np.uint64(12))  # type: ignore[return-value]


@kernel(_nrt=False)
def include(total: float, gap: float, norm: int) -> float:
    """Add one coordinate to a distance. L2 distances stay squared."""
    if norm == L2:
        return total + gap * gap
    return total + abs(gap) if norm == L1 else max(total, abs(gap))


@kernel(_nrt=False, forceinline=True)
def _distance(space: Space, query: int, row: int) -> float:
    # Subtracting first keeps points that mirror each other about the query exactly tied.
    x = space.X[np.uintp(row)]
    z = space.queries[np.uintp(query)]
    factor = space.factor
    total = 0.0
    for i in range(len(x)):
        if len(factor) == 1:
            gap = factor[0, i] * (x[i] - z[i])
        else:
            gap = 0.0
            for j in range(len(x)):
                gap += factor[i, j] * (x[j] - z[j])
        total = include(total, gap, space.norm)
    return total


@kernel(_nrt=False)
def largest_magnitude(points: Floats) -> float:
    """Return the greatest absolute value, comparing bits as integers since that vectorises."""
    largest = 0
    for bits in points.view(np.int64).flat:
        largest = max(largest, int(bits) & 0x7FFFFFFFFFFFFFFF)
    return np.int64(largest).view(np.float64)


@kernel(_nrt=False)
def fill_distances(space: Space, nearest: NDArray[np.int32], out: Floats) -> None:
    """Write each query's distance to each of its neighbours."""
    for query in range(len(nearest)):
        for rank in range(nearest.shape[1]):
            total = _distance(space, query, nearest[query, rank])
            out[query, rank] = np.sqrt(total) if space.norm == L2 else total


@kernel(_nrt=False)
def _entry(heap: Floats, place: int) -> tuple[float, float, float]:
    return heap[place, 0], heap[place, 1], heap[place, 2]


@kernel(_nrt=False)
def _replace_farthest(heap: Floats, size: int, entry: tuple[float, float, float]) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _entry(heap, child) < _entry(heap, child + 1):
            child += 1
        if _entry(heap, child) < entry:
            break
        heap[place, 0], heap[place, 1], heap[place, 2] = _entry(heap, child)
        place = child
    heap[place, 0], heap[place, 1], heap[place, 2] = entry


@kernel(_nrt=False)
def settle(space: Space, query: int, rows: NDArray[Any], heap: Floats, out: NDArray[Any]) -> None:
    """Fill `out` with the nearest of `rows`, in order, through a heap of (distance, tie, row)."""
    for place in range(len(out)):
        heap[place, 0] = np.inf
    for row in rows:
        drawn = tie_breaker(space.seed, space.first + query, row)
        entry = _distance(space, query, row), float(drawn), float(row)
        if entry < _entry(heap, 0):
            _replace_farthest(heap, len(out), entry)
    for size in range(len(out) - 1, -1, -1):
        out[size] = heap[0, 2]
        _replace_farthest(heap, size, _entry(heap, size))
