"""A k-d tree whose leaves are measured whole, with vector instructions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.neighbours.exact_order import Floats, Space, include
from simkit._compiled.neighbours.lanes import LANES, lanes_at_most, lowest_bit
from simkit._compiled.neighbours.shortlist import (
    NO_LIMIT,
    Integers,
    Shortlist,
    Slack,
    empty_shortlist,
    finish,
    measure,
    trim,
)

_SAMPLE = 15
"""Points that choose a node's split. Any split is correct, as nodes keep their true bounds."""
_LOPSIDED = 8
"""Each child gets at least one part in this many, which bounds the depth and the node count."""
_DEPTH = 160
"""More than the levels of a tree over 2^31 points."""
_GRACE = 8
"""Queries' worth of leaves allowed in advance, so that one slow query does not decide."""


class Tree(NamedTuple):
    """Points in the order of the leaves, and the nodes over them."""

    columns: Floats
    rows: Integers
    nodes: Integers
    """Start, stop and first child, which is 0 at a leaf. The second child follows the first."""
    boxes: Floats
    """By node and feature, the least and the greatest coordinate."""


def build_tree(points: Floats) -> Tree:
    """Index the rows of `points`."""
    count, features = points.shape
    nodes = 2 * count * _LOPSIDED // LANES + 1
    tree = Tree(
        np.zeros((features, count + LANES)),
        np.arange(count, dtype=np.int32),
        np.empty((nodes, 3), np.int32),
        np.empty((nodes, features, 2)),
    )
    _grow(points, tree, np.empty(_SAMPLE))
    return tree


@kernel(_nrt=False)
def _split(points: Floats, rows: Integers, sample: Floats) -> int:
    """Partition `rows` near the median of their widest feature, and return where."""
    step = len(rows) // _SAMPLE
    feature = 0
    widest = 0.0
    for candidate in range(points.shape[1]):
        spread = 0.0
        for i in range(_SAMPLE - 1):
            spread += abs(points[rows[i * step], candidate] - points[rows[-1 - i], candidate])
        if spread > widest:
            feature, widest = candidate, spread
    values = points[:, feature]
    for i in range(_SAMPLE):
        sample[i] = values[rows[i * step]]
    cut = 0.0
    best = 2 * _SAMPLE
    for value in sample:
        imbalance = -_SAMPLE
        for other in sample:
            imbalance += 2 if other < value else 0
        if abs(imbalance) < best or (abs(imbalance) == best and value > cut):
            cut = value
            best = abs(imbalance)
    # This partition adds its comparisons, since branches on the data would be mispredicted.
    below = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[np.uintp(below)] = rows[np.uintp(below)], row
        below += values[np.uint32(row)] < cut
    least = len(rows) // _LOPSIDED
    return min(max(below, least), len(rows) - least) if below else len(rows) // 2


@kernel(_nrt=False)
def _grow(points: Floats, tree: Tree, sample: Floats) -> None:
    columns, rows, nodes, boxes = tree
    nodes[0, 0], nodes[0, 1] = 0, len(points)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if stop - start > LANES:
            middle = start + _split(points, rows[start:stop], sample)
            nodes[count, 0], nodes[count, 1] = start, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
            nodes[node, 2] = count
            count = count + 2
        node += 1
    for node in range(count - 1, -1, -1):
        child = nodes[node, 2]
        for feature in range(points.shape[1]):
            low = np.inf
            high = -np.inf
            if child:
                low = min(boxes[child, feature, 0], boxes[child + 1, feature, 0])
                high = max(boxes[child, feature, 1], boxes[child + 1, feature, 1])
            else:
                for i in range(nodes[node, 0], nodes[node, 1]):
                    value = columns[feature, i] = points[rows[i], feature]
                    low, high = min(low, value), max(high, value)
            boxes[node, feature, 0], boxes[node, feature, 1] = low, high


@kernel(_nrt=False, forceinline=True)
def _box_key(box: Floats, point: Floats, norm: int) -> int:
    total = 0.0
    for feature in range(len(point)):
        closest = min(max(point[feature], box[feature, 0]), box[feature, 1])
        total = include(total, closest - point[feature], norm)
    return np.float32(total).view(np.int32)  # type: ignore[return-value]


def search_tree(
    space: Space, tree: Tree, points: Floats, slack: Slack, allowance: float, out: Integers
) -> int:
    """Fill each row of `out` with the training rows nearest to that one of `points`.

    Give up once the queries take more than `allowance` leaves each, and return how many are done.
    """
    shortlist = empty_shortlist(len(tree.rows), out.shape[1])
    scratch = np.empty((_DEPTH, 2), np.int64), np.empty(LANES), np.empty(LANES, np.int32)
    return _search(space, tree, points, slack, allowance, shortlist, *scratch, out)


@kernel(_nrt=False)
def _search(
    space: Space,
    tree: Tree,
    points: Floats,
    slack: Slack,
    allowance: float,
    shortlist: Shortlist,
    stack: NDArray[np.int64],
    totals: Floats,
    keys: Integers,
    out: Integers,
) -> int:
    k = out.shape[1]
    leaves = 0
    for query in range(len(points)):
        point = points[query]
        count = 0
        limit = NO_LIMIT
        crowded = k + k // 2
        stack[0, 0], stack[0, 1], depth = 0, 0, 1
        while depth:
            depth -= 1
            if stack[depth, 1] > limit:
                continue
            node = stack[depth, 0]
            start = tree.nodes[node, 0]
            stop = tree.nodes[node, 1]
            child = tree.nodes[node, 2]
            if child:
                first = _box_key(tree.boxes[child], point, space.norm)
                second = _box_key(tree.boxes[child + 1], point, space.norm)
                # The farther child is pushed first, so that the nearer is searched first. Adding
                # the comparison chooses the child without a branch that would be mispredicted.
                stack[depth, 0], stack[depth, 1] = child + (first <= second), max(first, second)
                depth += 1
                stack[depth, 0], stack[depth, 1] = child + (first > second), min(first, second)
                depth += 1
                continue
            leaves += 1
            if leaves > allowance * (query + _GRACE):
                return query
            measure(tree.columns, start, point, space.norm, totals, keys)
            in_leaf = ~(-2 << (stop - start - 1))  # One bit for each of its points, up to all 64.
            wanted = lanes_at_most(keys, 0, limit) & in_leaf
            while wanted:
                lane = lowest_bit(wanted)
                place = np.uintp(count)
                shortlist.keys[place] = keys[lane]
                shortlist.rows[place] = tree.rows[np.uintp(start + lane)]
                wanted, count = wanted & (wanted - 1), count + 1
            if count >= crowded:
                count, limit = trim(shortlist, count, k, slack)
                crowded = count + count // 2
        finish(space, query, shortlist, count, slack, out[query])
    return len(points)
