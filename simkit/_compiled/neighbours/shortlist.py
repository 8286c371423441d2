"""Keep and order a query's candidate neighbours, by keys that approximate their distances.

A key is the bits of a float32 that is not negative, so keys compare as integers, 64 at a time. Its
error is bounded by a slack (growth, margin): a point whose key exceeds ``growth * key + margin``
is certainly farther than one at ``key``.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats, Space, include, settle
from simkit._compiled.neighbours.lanes import (
    LANES,
    count_bits,
    lanes_at_most,
    lowest_bit,
    sort_lanes,
)

Integers = NDArray[np.int32]
Slack = tuple[float, float]

SINGLE_ROUNDING = 2.0**-24
UNDERFLOW = 2.0**-120
PLAIN_SLACK = (1 + 8 * SINGLE_ROUNDING, UNDERFLOW)
"""The slack of keys that are made from the differences of points as they were given."""
LEAST_UNSCALED, GREATEST_UNSCALED = 2.0**-20, 2.0**39
"""While the largest coordinate lies between these, squares stay within float32's range."""
NO_LIMIT = 0x7F800000
"""The key of an infinite distance."""
PADDING = NO_LIMIT + LANES
_LANE = LANES - 1
"""The low bits of a key, which give way to its lane in a sort."""


class Shortlist(NamedTuple):
    """Working memory, shared by the queries of one search."""

    keys: Integers
    rows: Integers
    ranked: NDArray[np.int64]
    """Each key above its row in one word, with a second array to merge into."""
    heap: Floats


@register_jitable  # type: ignore[untyped-decorator]
def empty_shortlist(rows: int, k: int) -> Shortlist:
    """Allocate for `k` neighbours among so many training rows."""
    both = np.empty((2, rows + 2 * LANES), np.int32)
    ranked = np.empty((2, rows), np.int64)
    return Shortlist(both[0], both[1], ranked, np.empty((k, 3)))


@kernel(_nrt=False, forceinline=True)
def measure(
    columns: Floats, start: int, point: Floats, norm: int, totals: Floats, keys: Integers
) -> None:
    """Write the keys of `len(totals)` consecutive points, which are stored by column."""
    for i in range(len(totals)):
        totals[i] = 0.0
    for feature in range(len(point)):
        column = columns[feature, start:]
        coordinate = point[feature]
        for i in range(len(totals)):
            totals[i] = include(totals[i], column[i] - coordinate, norm)
    for i in range(len(totals)):
        keys[i] = np.float32(totals[i]).view(np.int32)


@kernel(_nrt=False)
def _reach(key: np.int32, slack: Slack) -> np.int32:
    return np.float32(slack[0] * np.int32(key).view(np.float32) + slack[1]).view(np.int32)


@kernel(_nrt=False)
def limit_for(keys: Integers, count: int, k: int, slack: Slack) -> int:
    """Return a key that none of the `k` nearest exceeds, and few others fall under."""
    low, high = np.int32(NO_LIMIT), np.int32(0)
    for i in range(count):
        low, high = min(low, keys[i]), max(high, keys[i])
    padding = keys[count:]
    for i in range(LANES):
        padding[i] = PADDING
    within = count
    if k == 1:
        high = low
    while within > k + k // 8 + 1 and low < high:
        middle = (low + high) >> 1
        at_most_middle = 0
        for start in range(0, count, LANES):
            at_most_middle += count_bits(lanes_at_most(keys, start, middle))
        if at_most_middle >= k:
            high = np.int32(middle)
            within = at_most_middle
        else:
            low = np.int32(middle + 1)
    return int(_reach(high, slack))


@kernel(_nrt=False)
def trim(shortlist: Shortlist, count: int, k: int, slack: Slack) -> tuple[int, int]:
    """Drop candidates that cannot be among the `k` nearest. Return the new count, and the limit."""
    keys, rows = shortlist.keys, shortlist.rows
    limit = limit_for(keys, count, k, slack)
    kept = 0
    for start in range(0, count, LANES):
        wanted = lanes_at_most(keys, start, limit)
        while wanted:
            source, target = np.uintp(start + lowest_bit(wanted)), np.uintp(kept)
            keys[target] = keys[source]
            rows[target] = rows[source]
            wanted, kept = wanted & (wanted - 1), kept + 1
    return kept, limit


@kernel(_nrt=False)
def _sort(shortlist: Shortlist, count: int) -> None:
    """Sort by all but the keys' low bits: in runs of 64, which are then merged."""
    source, target = shortlist.ranked[0], shortlist.ranked[1]
    for start in range(0, count, LANES):
        keys = shortlist.keys[start:]
        rows = shortlist.rows[start:]
        run = source[start:]
        size = np.int32(min(LANES, count - start))
        for lane in range(LANES):
            keys[lane] = (keys[lane] if np.int32(lane) < size else PADDING) & ~_LANE | lane
        sort_lanes(keys, 0)
        for i in range(size):
            run[i] = np.int64(keys[i]) << 32 | rows[keys[i] & _LANE]
    width = LANES
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for place in range(start, stop):
                first = source[np.uintp(left)] if left < middle else PADDING << 32
                second = source[np.uintp(right)] if right < stop else PADDING << 32
                target[np.uintp(place)] = min(first, second)
                # Adding the comparisons avoids a branch that would be mispredicted half the time.
                left, right = left + (first < second), right + (second < first)
        source, target, width = target, source, 2 * width
    for i in range(count):
        shortlist.keys[i], shortlist.rows[i] = source[i] >> 32, source[i] & 0xFFFFFFFF


@kernel(_nrt=False)
def _in_doubt(earlier: np.int32, later: np.int32, slack: Slack) -> bool:
    return np.int32(later & ~_LANE) <= _reach(np.int32(earlier | _LANE), slack)  # type: ignore[return-value]


@kernel(_nrt=False)
def finish(
    space: Space, query: int, shortlist: Shortlist, count: int, slack: Slack, out: Integers
) -> None:
    """Fill `out` with the nearest candidates, in their exact order."""
    k = len(out)
    if count == 1:  # The usual case for one neighbour, where sorting would take most of the time.
        out[0] = shortlist.rows[0]
        return
    if count > max(LANES, k + k // 4):
        count, _ = trim(shortlist, count, k, slack)
    keys, rows = shortlist.keys, shortlist.rows
    if count > 2 * k + LANES:  # Mostly ties, which sorting by key would not separate.
        settle(space, query, rows[:count], shortlist.heap, out)
        return
    _sort(shortlist, count)
    for i in range(k):
        out[i] = rows[i]
    doubts = 0
    for i in range(count - 1):
        doubts += _in_doubt(keys[i], keys[i + 1], slack)
    start = 0
    while doubts and start < k:
        stop = start + 1
        while stop < count and _in_doubt(keys[stop - 1], keys[stop], slack):
            stop, doubts = stop + 1, doubts - 1
        if stop > start + 1:
            settle(space, query, rows[start:stop], shortlist.heap, out[start:stop])
        start = stop
