"""Searches that are so small that Python's share of the time would matter.

A compiled loop does one for each of many data sets. A single search is a stack of one.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.neighbours.lanes import LANES
from simkit._compiled.neighbours.shortlist import Integers
from simkit._compiled.neighbours.small_searches import search_each
from simkit.estimators._checks import Floats
from simkit.estimators._chunks import Flags
from simkit.estimators._neighbours.distances import PLAIN_NORMS
from simkit.estimators._neighbours.search import (
    Size,
    by_products,
    leaves_worth_visiting,
    nearest_rows,
    pose,
)

_MOST_KEYS = 2**18  # The keys of all pairs are held at once, and should stay in the cache.
_NO_DISTANCES = np.empty((0, 0, 0))


class Found(NamedTuple):
    """The neighbours in each data set, nearest first."""

    nearest: Integers
    distances: Floats
    is_searched: Flags
    """The other data sets need `pose`, and row 0 stands for each of their neighbours."""


def is_small(X: Floats, X_test: Floats, distance: Any, k: int) -> bool:
    """Whether `search_small` takes data sets of this shape, and is the quickest way for them."""
    if not isinstance(distance, str) or distance not in PLAIN_NORMS:
        return False
    return _suits_a_table(*X.shape, len(X_test), PLAIN_NORMS[distance], k)


@functools.lru_cache
def _suits_a_table(rows: int, features: int, queries: int, norm: int, k: int) -> bool:
    size = Size(rows, features, queries, norm)
    fits = 0 < (rows + LANES) * queries <= _MOST_KEYS
    return fits and not by_products(size) and not leaves_worth_visiting(size, k)


def search_small(
    X: Floats,
    X_test: Floats,
    distance: Any,
    seeds: NDArray[np.int64],
    k: int,
    *,
    with_distances: bool = False,
) -> Found:
    """Search each of some stacked data sets, with its own seed for ties."""
    nearest = np.zeros((*X_test.shape[:2], k), np.int32)
    distances = np.zeros(nearest.shape) if with_distances else _NO_DISTANCES
    is_searched = np.empty(len(X), bool)
    search_each(X, X_test, PLAIN_NORMS[distance], seeds, nearest, distances, is_searched)
    return Found(nearest, distances, is_searched)


def blocks_of_neighbours(
    X: Floats, X_test: Floats, distance: Any, seed: int, k: int
) -> Iterator[tuple[int, Integers]]:
    """Yield what `nearest_rows` does for one data set of any size, as stacks of one."""
    if is_small(X, X_test, distance, k):
        found = search_small(X[None], X_test[None], distance, np.array([seed]), k)
        if found.is_searched[0]:
            yield 0, found.nearest
            return
    for first, nearest in nearest_rows(pose(X, X_test, distance, seed), k):
        yield first, nearest[None]
