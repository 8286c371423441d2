"""Cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Array = NDArray[Any]


@kernel()
def collapse_points(tree: Array) -> Array:
    """Return the least penalty at which each node is no longer split; 0 for a leaf.

    A branch collapses at the largest mean gain of a connected set of splits that includes its
    top. Averaging the splits that outlast the mean so far reaches that in a few rounds.
    """
    points = np.zeros(len(tree))
    waiting = np.empty(len(tree), np.uint32)
    for top in range(len(tree) - 1, -1, -1):
        points[top] = tree[top]["gain"]
        waiting[0] = top
        while tree[top]["left"]:
            seen = 0
            queued = 1
            total = 0.0
            while seen < queued:
                node = tree[waiting[seen]]
                seen, total = seen + 1, total + node["gain"]
                for child in range(node["left"], node["left"] + 2):
                    if points[child] > points[top]:
                        waiting[queued] = child
                        queued += 1
            if not total / queued > points[top]:
                break
            points[top] = total / queued
    for index in range(len(tree)):
        left = tree[index]["left"]
        if left:
            points[left] = min(points[left], points[index])
            points[left + 1] = min(points[left + 1], points[index])
    return points


@kernel()
def add_losses(
    tree: Array,
    columns: Array,
    y: Array,
    classes: int,
    held_out: Array,
    penalties: Array,
    changes: Array,
) -> None:
    """Add the loss on the rows `held_out` to `changes`, as differences along sorted `penalties`.

    A node predicts from the penalty at which it collapses until its parent does.
    """
    first = np.searchsorted(penalties, collapse_points(tree))
    for row in held_out:
        index = 0
        until = len(penalties)
        while until:
            node = tree[index]
            if first[index] < until:
                error = y[row] - node["value"]
                loss = np.float64(error != 0) if classes else error * error
                changes[first[index]] += loss
                changes[until] -= loss
                until = first[index]
            # The right child follows the left, and adding the comparison avoids a branch.
            index = node["left"] + (columns[node["feature"], row] > node["threshold"])
