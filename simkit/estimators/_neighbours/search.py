"""Exact neighbour search, by whichever algorithm is quicker."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simkit._compiled.neighbours.brute_force import (
    centre_with_norms,
    empty_strip,
    empty_table,
    fill_table,
    search_table,
)
from simkit._compiled.neighbours.exact_order import L2, Space, largest_magnitude
from simkit._compiled.neighbours.kd_tree import build_tree, search_tree
from simkit._compiled.neighbours.shortlist import (
    GREATEST_UNSCALED,
    LEAST_UNSCALED,
    PLAIN_SLACK,
    SINGLE_ROUNDING,
    UNDERFLOW,
    Integers,
    Slack,
    empty_shortlist,
)
from simkit.estimators._checks import Floats
from simkit.estimators._neighbours.distances import norm_and_factor

_DOUBLE_ROUNDING = 2.0**-53
_LARGEST = 1e100
"""Beside larger coordinates, the squares of ordinary distances could underflow."""
_LEAST_UNIT = 2.0**-1000
_HELD = 2**24
"""The most neighbours held in memory at once."""


class Size(NamedTuple):
    """All that the cost of a search is judged by."""

    rows: int
    features: int
    queries: int
    norm: int


class Problem(NamedTuple):
    """A search, with its points mapped to where the distance is a plain norm."""

    space: Space
    points: Floats
    queries: Floats
    slack: Slack
    """Covers the rounding in that map, and in keys made from the mapped points."""
    unit: float
    """What a distance of 1 in `space` is in the caller's units."""

    @property
    def size(self) -> Size:
        rows, features = self.points.shape
        return Size(rows, features, len(self.queries), self.space.norm)


def pose(X: Floats, X_test: Floats, distance: str | ArrayLike, seed: int) -> Problem:
    """Set up the search for the rows of `X` that are nearest to each row of `X_test`."""
    largest = max(largest_magnitude(X), largest_magnitude(X_test))
    if largest > _LARGEST:
        raise ValueError(
            f"data.X and data.X_test must be at most {_LARGEST:g} in size, but reach {largest:g}."
        )
    norm, factor = norm_and_factor(distance, X)
    features = X.shape[1]
    growth, margin = PLAIN_SLACK
    if factor is None:
        factor = np.ones((1, features))
        points = X
        queries = X_test
    else:
        centre = _centre(X)
        points, queries = X - centre, X_test - centre
        extent = np.maximum(abs(points).max(axis=0), abs(queries).max(axis=0, initial=0))
        rounding_error = 4 * (features + 2) * _DOUBLE_ROUNDING * float((abs(factor) * extent).sum())
        points, queries = (
            rows * factor if len(factor) == 1 else rows @ factor.T for rows in (points, queries)
        )
        largest = max(largest_magnitude(points), largest_magnitude(queries))
    unit = _unit(largest)
    if points is not X:
        margin += 4 * (rounding_error / unit) ** 2 / SINGLE_ROUNDING
    if unit != 1:
        factor = factor / unit
        points = points / unit
        queries = queries / unit
    space = Space(X, X_test, np.ascontiguousarray(factor), norm, seed, 0)
    return Problem(space, points, queries, (growth, margin), unit)


def _centre(points: Floats) -> Floats:
    """Return a median of a few rows: cheap, and not drawn away by outliers."""
    sample = np.sort(points[:: len(points) // 64 + 1], axis=0)
    return sample[len(sample) // 2]  # type: ignore[no-any-return]


def _unit(largest: float) -> float:
    """Return a power of two, so exact to divide by, that keeps squares within float32's range."""
    if largest == 0 or not math.isfinite(largest) or LEAST_UNSCALED <= largest < GREATEST_UNSCALED:
        return 1.0
    _, exponent = math.frexp(largest)
    return max(2.0 ** (exponent - 1) / (GREATEST_UNSCALED / 2), _LEAST_UNIT)


def nearest_rows(problem: Problem, k: int) -> Iterator[tuple[int, Integers]]:
    """Yield blocks: the first query, and the `k` nearest training rows of each from it on."""
    size = max(_HELD // k, 1)
    for first in range(0, len(problem.queries), size):
        block = _between(problem, first, first + size)
        out = np.empty((len(block.queries), k), np.int32)
        allowance = leaves_worth_visiting(block.size, k)
        done = by_kd_tree(block, out, allowance) if allowance else 0
        if done < len(out):
            by_brute_force(_between(block, done, len(out)), out[done:])
        yield first, out


def _between(problem: Problem, start: int, stop: int) -> Problem:
    if start == 0 and stop >= len(problem.queries):
        return problem
    space = problem.space
    space = space._replace(queries=space.queries[start:stop], first=space.first + start)
    return problem._replace(space=space, queries=problem.queries[start:stop])


def leaves_worth_visiting(size: Size, k: int) -> float:
    """Return how many of a tree's leaves cost as much as brute force, or 0 to build no tree.

    How well a tree prunes depends on the data's intrinsic dimension, so with many features it is
    tried wherever building is cheap. The costs are rough, and decide nothing but speed.
    """
    rows, features, queries, _ = size
    # Costs are for one pair of a query and a row, for indexing one row, and for one leaf.
    pair_cost = 0.65 + 0.03 * features if by_products(size) else 0.35 + 0.2 * features
    building_cost = 15 + 2 * features
    leaf_cost = 60 + 20 * features
    leaves = rows * pair_cost / leaf_cost
    # This share of the cost of brute force may be risked on a tree that turns out not to prune.
    risked_share = min(0.7, 2 / features)
    cheap_to_build = building_cost < risked_share * queries * pair_cost
    return leaves if cheap_to_build and leaves > 3 + k / 16 else 0.0


def by_products(size: Size) -> bool:
    """Whether the search is large enough for a matrix product to be quicker than differences."""
    return size.norm == L2 and (size.features - 2) * size.rows * size.queries > 150_000


def by_kd_tree(problem: Problem, out: Integers, allowance: float = math.inf) -> int:
    """Fill rows of `out` while queries keep to `allowance` leaves each, and return how many."""
    space, points, queries, slack, _ = problem
    return search_tree(space, build_tree(points), queries, slack, allowance, out)


def by_brute_force(problem: Problem, out: Integers) -> None:
    """Fill `out` with neighbours, from the keys of all pairs, a block of queries at a time."""
    rows, features = problem.points.shape
    make_keys = _products if by_products(problem.size) else _differences
    fill, growth, margins = make_keys(problem)
    block = max(2**16 // rows, min(32 + 8 * features, 256, 2**23 // rows), 1)
    table = empty_table(min(block, len(out)), rows)
    shortlist = empty_shortlist(rows, out.shape[1])
    for first in range(0, len(out), block):
        keys = table[: len(out) - first]
        fill(slice(first, first + block), keys)
        search_table(problem.space, first, keys, growth, margins, shortlist, out)


class Keys(NamedTuple):
    """A way to compute approximate distances, and the slack that covers its error."""

    fill: Callable[[slice, Integers], object]
    """Writes the keys of some queries to a table."""
    growth: float
    margins: Floats
    """One for each query."""


def _differences(problem: Problem) -> Keys:
    space, points, queries, (growth, margin), _ = problem
    strip = empty_strip(*points.shape)

    def fill(block: slice, table: Integers) -> None:
        fill_table(points, queries[block], space.norm, strip, table)

    return Keys(fill, growth, np.full(len(queries), margin))


def _products(problem: Problem) -> Keys:
    """Get ``|x|^2 - 2 x.q + |q|^2`` from one matrix product in single precision.

    Its error is at most ``e (|x| + |q|)^2 <= e (6 |q|^2 + 3 |x - q|^2)``, with e a rounding error
    for each term. Adding the first part of that bound keeps every key positive.
    """
    _, points, queries, (growth, margin), _ = problem
    rows, features = points.shape
    right, left = (np.empty((len(part), features + 2), np.float32) for part in (points, queries))
    centre = _centre(points)
    centre_with_norms(points, centre, right)
    centre_with_norms(queries, centre, left)
    error = min((features + 8) * SINGLE_ROUNDING, 0.25)
    lengths = left[:, -2].astype(np.float64)
    bounds = 6 * error * lengths + features * UNDERFLOW
    left *= -2
    left[:, -2], left[:, -1] = 1, lengths + bounds

    def fill(block: slice, table: Integers) -> None:
        np.matmul(left[block], right.T, out=table.view(np.float32)[:, :rows])

    growth *= (1 + 3 * error) / (1 - 3 * error)
    return Keys(fill, growth, growth * (2 * bounds + margin))
